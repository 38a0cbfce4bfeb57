import functools
import math
import pickle

import numpy as np
import pytest

import neatgpu as ng
from neatgpu.kernels import costs, gradients, reference
from neatgpu.kernels.activations import BUILT_IN, slopes_of
from neatgpu.kernels.devices import is_gpu_array, to_device, to_host
from neatgpu.kernels.flat import layout_of, propagate
from neatgpu.kernels.layout import AGGREGATIONS
from neatgpu.kernels.propagation import GIVEN, Propagation

from nvrtc import compile_for_hopper
from support import grown, linear, wide


@functools.cache
def varied(recurrent):
    return ng.Population([grown(seed, 30, recurrent) for seed in range(8)])


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def assert_close(found, expected, tolerance=2e-5):
    np.testing.assert_allclose(to_host(found), expected, rtol=10 * tolerance, atol=tolerance * np.abs(expected).max())


def reference_outputs(layout, x):
    """For x of (steps, batch, inputs)."""
    state, outputs = None, []
    for inputs in x:
        y, state = reference.step(layout, inputs, state)
        outputs.append(y)
    return np.stack(outputs, axis=1)


def reference_gradients(networks, x, cotangent):
    return reference.vjp(layout_of(networks), np.broadcast_to(x, (len(networks), *x.shape[-3:])), cotangent)


def central_differences(function, point):
    steps = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
    return np.reshape([(function(point + step) - function(point - step)) / 2e-6 for step in steps], point.shape)


@pytest.mark.parametrize("recurrent", [False, True])
def test_gradients_match_float64_finite_differences(device, recurrent):
    for genome in varied(recurrent):
        networks, x, cotangent = ng.Population([genome]).flatten(), normal(4, 2, 3), normal(1, 4, 2, 2)
        layout, parameters = layout_of(networks), networks.parameters.astype(np.float64)

        def objective(parameters, x, layout=layout, cotangent=cotangent):
            return (reference_outputs(layout._replace(parameters=parameters), x) * cotangent).sum()

        by_parameters = central_differences(functools.partial(objective, x=x), parameters)
        by_x = central_differences(functools.partial(objective, parameters), x.astype(np.float64))[None]
        for found, tolerance in (
            (reference_gradients(networks, x, cotangent), 1e-7),
            (networks.to(device).vjp(x, cotangent, time_axis=0), 2e-5),
        ):
            assert_close(found[0], by_parameters, tolerance)
            assert_close(found[1], by_x, tolerance)


def torch_outputs(torch, genome, weights, biases, x):
    """From the genes, so that neither flattening nor any formula of ours takes part."""
    functional = torch.nn.functional
    activations = {name: getattr(torch, name) for name in ("sigmoid", "tanh", "sin", "relu", "selu", "abs")} | {
        "sigmoid_steep": lambda z: torch.sigmoid(4.9 * z),
        "gauss": lambda z: torch.exp(-z * z),
        "hat": lambda z: torch.relu(1 - z.abs()),
        "softplus": functional.softplus,
        "softplus_steep": lambda z: functional.softplus(z, beta=5),
        "elu": functional.elu,
        "lelu": lambda z: functional.leaky_relu(z, 0.005),
        "identity": lambda z: z,
        "clamped": lambda z: z.clamp(-1, 1),
    }
    aggregations = {
        "sum": lambda terms: terms.sum(0),
        "product": lambda terms: terms.prod(0),
        "max": lambda terms: terms.max(0).values,
        "min": lambda terms: terms.min(0).values,
        "mean": lambda terms: terms.mean(0),
        "median": lambda terms: terms.quantile(0.5, dim=0),
        "maxabs": lambda terms: terms.gather(0, terms.abs().argmax(0, keepdim=True))[0],
    }
    nodes, zero = {node.id: (node, bias) for node, bias in zip(genome.nodes, biases, strict=True)}, 0 * x[0, :, 0]

    @functools.cache
    def value(name, step):
        if step < 0 or name < 0:
            return zero if step < 0 else x[step, :, -1 - name]
        node, bias = nodes[name]
        links = [pair for pair in zip(genome.connections, weights, strict=True) if pair[0].enabled]
        terms = [weight * value(link.source, step - link.recurrent) for link, weight in links if link.target == name]
        total = aggregations[node.aggregation](torch.stack(terms)) if terms else zero + (node.aggregation == "product")
        return activations[node.activation](bias + node.response * total)

    return torch.stack([torch.stack([value(i, step) for i in range(genome.outputs)], -1) for step in range(len(x))])


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("cost", ["mse", "sigmoid_cross_entropy", "softmax_cross_entropy"])
def test_gradients_match_pytorch_autograd(device, recurrent, cost):
    torch = pytest.importorskip("torch")
    population, x, target = varied(recurrent), normal(5, 70, 3), np.abs(normal(5, 70, 2))
    networks, functional = population.flatten().to(device), torch.nn.functional
    loss, gradient = networks.loss_and_gradient(x, target, cost, time_axis=0)
    measure = {"mse": functional.mse_loss, "sigmoid_cross_entropy": functional.binary_cross_entropy_with_logits}
    as_genes, unexpressed = population.with_parameters(gradient), population.with_parameters(0 * gradient)
    for i, genome in enumerate(population):
        weights, biases = (torch.tensor(each, requires_grad=True) for each in numbers_in(genome))
        y = torch_outputs(torch, genome, weights, biases, torch.tensor(x).double()).reshape(-1, 2)
        expected = measure.get(cost, functional.cross_entropy)(y, torch.tensor(target).double().reshape(-1, 2))
        slopes = torch.autograd.grad(expected, [weights, biases], materialize_grads=True)
        assert loss[i] == pytest.approx(expected.item(), rel=1e-5)
        found = np.concatenate(numbers_in(as_genes[i])) - np.concatenate(numbers_in(unexpressed[i]))
        assert_close(found, np.concatenate(slopes))


def numbers_in(genome):
    return np.array([link.weight for link in genome.connections]), np.array([node.bias for node in genome.nodes])


def test_every_activation_has_its_slope(device):
    link = [ng.Connection(-1, 0, 1.0)]
    population = ng.Population([ng.Genome(1, 1, [ng.Node(0, activation=name)], link) for name in BUILT_IN])
    z = np.concatenate([np.linspace(-6.01, 6.3, 90), [-100, -61, -20, 20, 61, 100]]).astype(np.float32)
    _, found = population.flatten().to(device).vjp(z[:, None], np.ones((len(z), 1)))
    for (name, function), slopes in zip(BUILT_IN.items(), found[:, :, 0], strict=True):
        expected = [(function(each + 1e-6) - function(each - 1e-6)) / 2e-6 for each in z.tolist()]
        np.testing.assert_allclose(slopes, expected, rtol=1e-4, atol=2e-6, err_msg=name)


@pytest.mark.parametrize("aggregation", AGGREGATIONS)
def test_aggregations_with_no_terms_ties_and_zeros(device, aggregation):
    node = [ng.Node(0, activation="identity", aggregation=aggregation, response=0.5)]
    links = [ng.Connection(-1 - i, 0, weight) for i, weight in enumerate([1.0, 1.0, -1.0, 2.0])]
    networks = ng.Population([ng.Genome(4, 1, node, links[:count]) for count in range(5)]).flatten().to(device)
    x = np.concatenate([normal(1, 20, 4), np.round(normal(1, 40, 4))], axis=1)
    cotangent = normal(5, 1, 60, 1)
    for found, expected in zip(
        networks.vjp(x, cotangent, time_axis=0), reference_gradients(networks, x, cotangent), strict=True
    ):
        assert_close(found, expected)


@pytest.mark.parametrize("name", list(costs.COSTS))
def test_costs_match_their_float64_form_and_its_differences(device, name):
    networks, x, cost = varied(False).flatten().to(device), normal(1, 70, 3), costs.COSTS[name]
    policy = {"log_likelihood": 2, "ppo_clip": 3}.get(name)
    target = np.abs(normal(1, 70, 2))
    if policy:
        target = np.stack([np.arange(70) % 2, normal(70), -np.abs(normal(70, seed=1))], -1)[None, :, :policy]
    y = reference_outputs(layout_of(networks), x)
    losses, y_gradient = cost(y, target)
    assert_close(y_gradient[:1], central_differences(lambda y: cost(y, target)[0].sum(), y[:1]), 1e-7)
    loss, gradient = networks.loss_and_gradient(x[0], target[0], name)
    assert_close(loss, losses.mean(axis=(1, 2)))
    assert_close(networks.loss(x[0], target[0], name), losses.mean(axis=(1, 2)))
    assert_close(gradient, reference_gradients(networks, x, y_gradient / 70)[0])


def test_cross_entropies_are_stable_for_huge_outputs(device):
    networks = ng.Population([linear(1, 2, [], [(-1, 0, 1e4), (-1, 1, -1e4)])]).flatten().to(device)
    loss, gradient = networks.loss_and_gradient([[1], [-1]], [1, 1], "softmax_cross_entropy")
    assert (loss.tolist(), gradient.tolist()) == ([1e4], [0.5, -0.5, 0.5, -0.5])
    loss, gradient = networks.loss_and_gradient([[1]], [[0, 0]], "sigmoid_cross_entropy")
    assert (loss.tolist(), gradient.tolist()) == ([5e3], [0.5, 0, 0.5, 0])


@pytest.mark.parametrize("hidden", [60, 150, 600])
def test_large_networks_beside_small_ones(device, hidden):
    networks = ng.Population([grown(0), wide(hidden), grown(1, recurrent=True)]).flatten().to(device)
    x, cotangent = normal(3, 3, 5, 3), normal(3, 3, 5, 2)
    for found, expected in zip(
        networks.vjp(x, cotangent, time_axis=1), reference_gradients(networks, x, cotangent), strict=True
    ):
        assert_close(found, expected)
    assert_close(networks.forward(x[0], time_axis=0), reference_outputs(layout_of(networks), x[0]))


def test_the_time_axis_may_be_any_axis_but_that_of_the_inputs(device):
    networks, x, target = varied(True).flatten().to(device), normal(6, 4, 3), normal(6, 4, 2)
    y, expected = reference_outputs(layout_of(networks), x), networks.loss_and_gradient(x, target, time_axis=0)[1]
    assert_close(networks.forward(x, time_axis=0), y)
    assert_close(networks.forward(x[:, 0], time_axis=0), y[:, :, 0])
    for axis, shape in ((1, (4, 6)), (-2, (4, 6)), (2, (8, 4, 6))):
        turned = np.broadcast_to(x.swapaxes(0, 1), (*shape, 3))
        assert_close(networks.forward(turned, time_axis=axis), y.swapaxes(1, 2))
        assert np.array_equal(networks.loss_and_gradient(turned, target.swapaxes(0, 1), time_axis=axis)[1], expected)
    assert not np.allclose(networks.loss_and_gradient(x.reshape(-1, 3), target.reshape(-1, 2))[1], expected, atol=1e-3)


def test_resets_and_a_starting_state_cut_sequences_apart(device):
    networks, x, cotangent = varied(True).flatten().to(device), normal(7, 70, 3), normal(8, 7, 70, 2)
    table, y_gradient = (to_device(each.swapaxes(-1, -2).copy(), device) for each in (x[None], cotangent))
    resets = np.zeros((1, 7, 1, 70), np.float32)
    resets[0, 3] = 1
    whole = propagate(networks, Propagation(table, y_gradient, to_device(resets, device), scoring=GIVEN, backward=True))
    parts = (networks.vjp(x[part], cotangent[:, part], time_axis=0)[0] for part in (slice(3), slice(3, 7)))
    assert_close(whole.gradient, sum(parts))

    state = to_device(np.zeros_like(networks.step(x[0])[1]), device)
    y = to_device(np.zeros((8, 4, 2, 70), np.float32), device)
    propagate(networks, Propagation(table[:, :3].copy(), state=state))
    propagate(networks, Propagation(table[:, 3:].copy(), state=state, y=y))
    assert_close(y.swapaxes(2, 3), networks.forward(x, time_axis=0)[:, 3:])


@pytest.mark.parametrize("cost", ["mse", lambda y, target: costs.mse(y, target)])
def test_chunks_add_up_to_the_whole(device, monkeypatch, cost):
    networks, x, target = varied(False).flatten().to(device), normal(2500, 3), normal(2500, 2)

    def results():
        return *networks.loss_and_gradient(x, target, cost), *networks.vjp(x, target)

    whole = results()
    assert_close(whole[0], ((networks.forward(x) - target) ** 2).mean(axis=(1, 2), dtype=np.float64))
    monkeypatch.setattr(gradients, "_CHUNK_NUMBERS", 2000)
    for found, expected in zip(results(), whole, strict=True):
        assert_close(found, expected)


def test_the_same_bits_on_every_run_and_for_any_number_of_threads(device, use_threads):
    networks, x, target, found = varied(True).flatten().to(device), normal(3, 3000, 3), normal(3, 3000, 2), set()
    for threads in (1, 2, 2):
        use_threads(threads)
        found.add(np.concatenate(networks.loss_and_gradient(x, target, time_axis=0)).tobytes())
    assert len(found) == 1


def test_a_diverging_network_leaves_its_neighbours_untouched(device):
    x, target = np.abs(normal(100, 5, 3)), normal(100, 5, 2)
    results = []
    for feedback in (0.5, 30):
        loop = linear(3, 2, [], [(-1, 0, 1), (0, 0, feedback, True)])
        networks = ng.Population([grown(0, recurrent=True), loop, grown(1, recurrent=True)]).flatten().to(device)
        loss, gradient = networks.loss_and_gradient(x, target, time_axis=0)
        first, own, last = np.split(gradient, networks.parameter_offsets[1:3])
        assert np.isfinite(loss[1]) == np.isfinite(own).all() == (feedback < 1)
        results.append(np.concatenate([loss[::2], first, last]))
    assert np.isfinite(results[0]).all()
    assert np.array_equal(*results)


def test_nan_in_a_row_reaches_the_loss_of_the_networks_that_read_it(device):
    networks = ng.Population([linear(2, 1, [], [(source, 0, 1)]) for source in (-1, -2)]).flatten().to(device)
    for cost in ("mse", "sigmoid_cross_entropy", "softmax_cross_entropy"):
        loss, gradient = networks.loss_and_gradient([[1, 2], [math.nan, 3]], [[1], [1]], cost)
        assert np.isnan([*loss, *gradient]).tolist() == [True, False, True, True, False, False]


def test_a_users_activation_needs_its_derivative(device):
    ng.register_activation("swish", lambda z: z / (1 + math.exp(-z)))
    genome = ng.Genome(1, 1, [ng.Node(0, activation="swish")], [ng.Connection(-1, 0, 1.0)])
    assert ng.Population([genome]).flatten().to(device).loss([[0]], [2]).tolist() == [4]
    with pytest.raises(ng.UsageError, match="'swish' has no derivative"):
        ng.Population([genome]).flatten().to(device).loss_and_gradient([[1]], [1])
    ng.register_activation("swish", lambda z: z * z * z, derivative=lambda z: 3 * z * z)
    assert ng.Population([genome]).flatten().to(device).vjp([[2]], [[1]])[0].tolist() == [24, 12]
    with pytest.raises(ng.UsageError, match="derivative of 'swish' must be a def"):
        ng.register_activation("swish", lambda z: z, derivative=1)


def test_networks_that_have_run_can_be_pickled(device):
    networks, x = varied(False).flatten().to(device), normal(5, 3)
    expected = networks.loss(x, x[:, :2])
    assert np.array_equal(pickle.loads(pickle.dumps(networks)).loss(x, x[:, :2]), expected)


@pytest.mark.gpu
@pytest.mark.parametrize("cost", ["mse", "log_likelihood"])
def test_cupy_arrays_stay_on_the_gpu(cost):
    networks, x, target = varied(True).flatten(), normal(3, 40, 3), np.ones((3, 40, 2), np.float32)
    changed = networks.with_parameters(to_device(0.5 * networks.parameters, "cuda"))
    on_gpu = to_device(x, "cuda"), to_device(target, "cuda")
    found = (*changed.loss_and_gradient(*on_gpu, cost, time_axis=0), *changed.vjp(*on_gpu, time_axis=0))
    assert all(map(is_gpu_array, found))
    assert np.array_equal(changed.parameters, 0.5 * networks.parameters)
    expected = (*changed.loss_and_gradient(x, target, cost, time_axis=0), *changed.vjp(x, target, time_axis=0))
    for pair in zip(found, expected, strict=True):
        assert_close(*pair)
    assert_close(changed.forward(on_gpu[0][0]), changed.forward(x[0]))
    assert_close(networks.forward(on_gpu[0][0]), networks.forward(x[0]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda n: n.loss(normal(5, 4), normal(5, 2)), r"x must have shape \(batch, 3\) or \(8, batch, 3\)"),
        (lambda n: n.loss(normal(3), normal(2)), "x must have shape"),
        (lambda n: n.loss(1.0, 1.0), "x must have shape"),
        (lambda n: n.loss(normal(4, 5, 3), normal(4, 5, 2)), "x must have shape"),
        (lambda n: n.loss(normal(5, 3), normal(4, 2)), r"target must have shape \(5, 2\) or \(8, 5, 2\)"),
        (lambda n: n.loss(normal(0, 3), normal(0, 2)), "at least one row"),
        (lambda n: n.loss(normal(5, 3), normal(5, 2), "msee"), "the nearest is 'mse'"),
        (lambda n: n.loss(normal(2, 3), [0, 2], "softmax_cross_entropy"), "from 0 to 1, got 2"),
        (lambda n: n.loss(normal(5, 3), normal(5, 2), lambda y, target: y), "cost must return losses"),
        (lambda n: n.forward(normal(4, 5, 3), time_axis=2), "time_axis must be 0 or 1"),
        (lambda n: n.forward(normal(8, 4, 5, 3), time_axis=0), "time_axis must be 1 or 2"),
        (lambda n: n.vjp(normal(5, 3), normal(8, 5, 3)), r"cotangent must have the outputs' shape, \(8, 5, 2\)"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ng.UsageError, match=message):
        call(varied(False).flatten())


def test_the_gradient_kernels_compile():
    pytest.importorskip("cupy")
    from neatgpu.kernels.cuda.program import descent_source, propagation_source

    every = tuple(enumerate(BUILT_IN.values()))
    assert len(slopes_of(dict(every))) == len(every)
    for source in (propagation_source(every, True), propagation_source(every[:1], False), descent_source()):
        assert compile_for_hopper(source)
