import numpy as np
import pytest

import neatgpu as ng
from neatgpu.kernels.devices import is_gpu_array, to_device
from neatgpu.learning import SGD, Adam, Nesterov, Trainer
from neatgpu.learning.optimizers import clipped, moment_count, updated

from support import XOR_X, XOR_Y, grown, linear, wide

EXTRAS = {"weight_decay": 0.1, "gradient_clip": 6.0}
OPTIMIZERS = [SGD(0.1), SGD(0.1, **EXTRAS), Nesterov(0.1, 0.8, **EXTRAS), Adam(0.1), Adam(0.1, beta1=0.5, **EXTRAS)]


@pytest.fixture
def networks(device):
    return ng.Population([grown(0), wide(50), ng.Genome(3, 2), grown(1)]).flatten().to(device)


def gradients_for(networks):
    return np.random.default_rng(0).normal(size=(6, len(networks.parameters))).astype(np.float32)


def trained(networks, optimizer, gradients):
    trainer = Trainer(networks, optimizer)
    for gradient in gradients:
        trainer.apply(gradient)
    return np.split(trainer.networks.parameters, networks.parameter_offsets[1:-1])


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
def test_each_network_gets_the_float64_update_of_its_own(networks, optimizer):
    gradients, cuts = gradients_for(networks), networks.parameter_offsets[1:-1]
    starts, parts = np.split(networks.parameters.astype(np.float64), cuts), np.split(gradients, cuts, axis=1)
    for found, expected, own in zip(trained(networks, optimizer, gradients), starts, parts, strict=True):
        moments = (0.0,) * moment_count(type(optimizer))
        for count, gradient in enumerate(own.astype(np.float64), 1):
            bounded = clipped(optimizer, gradient, np.linalg.norm(gradient))
            expected, moments = updated(optimizer, expected, bounded, moments, count)
        np.testing.assert_allclose(found, expected, atol=2e-6)


@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e30])
def test_a_bad_gradient_skips_that_step_for_that_network_alone(networks, poison):
    gradients, optimizer = gradients_for(networks), Adam(0.1, gradient_clip=1.0)
    expected = trained(networks, optimizer, gradients)
    expected[1] = trained(networks, optimizer, np.delete(gradients, 2, axis=0))[1]
    gradients[2, networks.parameter_offsets[1] + 70] = poison
    assert np.array_equal(np.concatenate(trained(networks, optimizer, gradients)), np.concatenate(expected))


def test_parameters_never_overflow(networks):
    assert np.isfinite(np.concatenate(trained(networks, SGD(1e30), 1e15 * gradients_for(networks)))).all()


def test_different_topologies_learn_what_they_can(device):
    bottleneck = ng.Genome(2, 1, [ng.Node(0, activation="identity"), ng.Node(1, activation="gauss")])
    for link in ((-1, 1, 0.6), (-2, 1, -0.4), (1, 0, -0.5)):
        bottleneck = bottleneck.add_connection(*link)
    start = ng.Population([linear(2, 1, [], [(-1, 0, 1), (-2, 0, 1)]), bottleneck]).flatten().to(device)
    trainer, before = Trainer(start, Adam(0.05)), start.parameters.copy()
    first, early = trainer.step(XOR_X, XOR_Y), trainer.networks
    for _ in range(300):
        trainer.step(XOR_X, XOR_Y)
    np.testing.assert_allclose(trainer.networks.loss(XOR_X, XOR_Y), [0.25, 0], atol=1e-3)
    assert np.array_equal(first, start.loss(XOR_X, XOR_Y))
    assert np.array_equal(start.parameters, before)
    assert np.abs(early.parameters - before).max() == pytest.approx(0.05, rel=1e-4)


def test_a_step_may_have_its_own_rate(networks):
    trainer, gradient = Trainer(networks, SGD(1.0)), gradients_for(networks)[0]
    trainer.apply(gradient, rate=0.25)
    np.testing.assert_allclose(trainer.networks.parameters, networks.parameters - 0.25 * gradient, atol=1e-6)


@pytest.mark.gpu
def test_it_follows_cupy_arrays_to_the_gpu():
    networks, x = ng.Population([grown(0), grown(1)]).flatten(), np.random.default_rng(0).normal(size=(50, 3))
    moving, staying = Trainer(networks, Nesterov(0.1)), Trainer(networks, Nesterov(0.1))
    for device in ("cpu", "cuda", "cuda", "cpu"):
        loss = moving.step(to_device(x, device), to_device(x[:, :2], device))
        assert is_gpu_array(loss) == (device == "cuda")
        staying.step(x, x[:, :2])
    np.testing.assert_allclose(moving.networks.parameters, staying.networks.parameters, atol=1e-5)


def test_mistakes_are_named():
    population = ng.Population([grown(0)])
    with pytest.raises(ng.UsageError, match=r"population.flatten\(\)"):
        Trainer(population, Adam())
    with pytest.raises(ng.UsageError, match="optimizer must be"):
        Trainer(population.flatten(), "adam")
    with pytest.raises(ng.UsageError, match="gradient must have the parameters' shape"):
        Trainer(population.flatten(), Adam()).apply([1.0])
    with pytest.raises(ng.UsageError, match="rate must not be negative"):
        Trainer(population.flatten(), Adam()).apply(population.flatten().parameters, rate=-1)


def test_the_update_rules_are_those_of_the_papers():
    """Every device and the dense stacks compile or call the same rules, so those are checked against the text."""
    start, gradients = np.array([0.5, -2.0]), np.array([[0.3, -1.0], [-0.2, 4.0], [0.1, 0.5]])
    adam, nesterov, mean, square, velocity = start, start, 0, 0, 0
    by_adam, by_nesterov = (start, (0.0, 0.0)), (start, (0.0,))
    for count, gradient in enumerate(gradients, 1):
        mean, square, velocity = (
            0.8 * mean + 0.2 * gradient,
            0.9 * square + 0.1 * gradient**2,
            0.7 * velocity + gradient,
        )
        adam = adam - 0.1 * mean / (1 - 0.8**count) / (np.sqrt(square / (1 - 0.9**count)) + 0.01)
        nesterov = nesterov - 0.1 * (gradient + 0.7 * velocity)
        by_adam = updated(Adam(0.1, beta1=0.8, beta2=0.9, epsilon=0.01), by_adam[0], gradient, by_adam[1], count)
        by_nesterov = updated(Nesterov(0.1, 0.7), by_nesterov[0], gradient, by_nesterov[1], count)
    np.testing.assert_allclose([by_adam[0], by_nesterov[0]], [adam, nesterov], rtol=1e-12)
