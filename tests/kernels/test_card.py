"""A card with a display's watchdog, or with little memory, gives the same bits."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import neatgpu as ng
from neatgpu.environments.cartpole import cartpole
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.devices import to_device
from neatgpu.kernels.exploration import Noise
from neatgpu.tasks.compiled_task import CompiledTask
from neatgpu.tasks.marshalling import physics_of

from nvrtc import compile_for_hopper
from support import grown, linear, wide
from toy_envs import DRIFT

LONG = dataclasses.replace(DRIFT, max_steps=60, reset=lambda rng: [rng.normal(), 0, rng.integers(5, 70)])
TRIAL = ng.Trial(
    seeds=(1, 2, 3), device="cuda", normalization=ng.Normalization([0, 0, 9], [1, 1, 99]), track_observations=True
)


def genomes():
    return ng.Population([*(grown(seed, recurrent=True) for seed in range(4)), wide(150), wide(500), wide(2500)])


def scoring():
    found = CompiledTask(LONG).evaluate(genomes(), TRIAL)
    return found.scores, found.lengths, found.behaviours, found.normalization.variance


def exploring():
    rng = np.random.default_rng(0)
    noise = Noise(rng.standard_normal((100, 2, 5), np.float32), rng.random((7, 2), np.float32))
    return CompiledTask(LONG).explore(genomes().flatten(), TRIAL, Noise._make(to_device(x, "cuda") for x in noise))


def passes():
    networks, x = genomes().flatten().to("cuda"), np.random.default_rng(0).normal(size=(300, 3))
    return networks.forward(x), *networks.step(x[:5]), *networks.loss_and_gradient(x, x[:, :2])


def robots():
    pytest.importorskip("mujoco")
    batch = np.random.default_rng(0).normal(0, 0.1, (5000, 108))
    links = [ng.Connection(source, output, 0.0) for output in range(6) for source in range(-17, 0)]
    genome = ng.Genome(17, 6, connections=links)
    return [ng.evaluate("Walker2d-v5", genome, parameters=batch, episodes=1, device="cuda").scores]


@pytest.mark.gpu
@pytest.mark.parametrize("work", [scoring, exploring, passes, robots])
def test_short_shifts_and_little_scratch_change_nothing(work, monkeypatch, request):
    from neatgpu.kernels.cuda import card, networks, program

    expected, shifts, longest = work(), card.shifts, [0]

    def counted(*sizes):
        for count, shift in enumerate(shifts(*sizes), 1):
            longest[0] = max(longest[0], count)
            yield shift

    monkeypatch.setattr(card, "has_watchdog", lambda: True)
    monkeypatch.setattr(card, "_SHIFT_SECONDS", 1e-5)
    monkeypatch.setattr(card, "_MOST_SCRATCH_BYTES", 30_000)
    monkeypatch.setattr(card, "shifts", counted)
    monkeypatch.setattr(networks, "_BRIEF", 0)
    program.compiled.cache_clear()
    request.addfinalizer(program.compiled.cache_clear)
    for found, wanted in zip(work(), expected, strict=True):
        assert_array_equal(to_device(found, "cpu"), to_device(wanted, "cpu"))
    assert longest[0] > 3


def large_networks():
    """Of several sizes and depths, so that squads finish apart, and with neurons that quads cannot hold."""
    plain = [wide(hidden, seed=hidden) for hidden in (400, 401, 450, 600, 900)]
    others = [plain[0].replace_node(node, aggregation=kind) for node, kind in ((0, "max"), (9, "product"), (1, "mean"))]
    chain = linear(3, 2, range(2, 400), [(-1, 2, 1.0), *((i, i + 1, 1.0) for i in range(2, 399)), (399, 0, 1.0)])
    return ng.Population([*plain, *others, chain, grown(0)])


@pytest.mark.gpu
def test_a_squad_gives_the_bits_of_a_single_thread(monkeypatch):
    from neatgpu.kernels.cuda import grouping, launching

    launches, in_squads = [], launching.in_squads
    monkeypatch.setattr(launching, "in_squads", lambda *terms: launches.append(terms[1].size) or in_squads(*terms))
    shared, shared_experience = CompiledTask(LONG).evaluate(large_networks(), TRIAL), exploring()
    monkeypatch.setattr(grouping, "_MOST_VALUES", (95, 1500))
    alone, experience = CompiledTask(LONG).evaluate(large_networks(), TRIAL), exploring()
    assert launches == [9, 1]
    assert_array_equal(shared_experience.samples.get(), experience.samples.get())
    assert_array_equal(shared_experience.rewards.get(), experience.rewards.get())
    assert np.isfinite(alone.scores).all()
    assert_array_equal(shared.scores, alone.scores)
    assert_array_equal(shared.normalization.variance, alone.normalization.variance)


def halved(z):
    return 0.5 * z


@pytest.mark.gpu
@pytest.mark.parametrize("activations", [["tanh"], ["relu", "sin", "sigmoid"], ["tanh", "halved"]])
def test_squads_of_plain_sums_give_those_bits_too_when_episodes_end_apart(monkeypatch, activations):
    from neatgpu.kernels.cuda import grouping

    ng.register_activation("halved", halved)
    genomes = [wide(hidden, 4, seed=hidden) for hidden in range(400, 700, 23)]
    for i, name in enumerate(activations):
        genomes = [genome.replace_node(5 + i, activation=name) for genome in genomes]
    task, population = CompiledTask(cartpole), ng.Population(genomes)
    trial = ng.Trial(seeds=(1, 2, 3), device="cuda")
    shared = task.evaluate(population, trial)
    monkeypatch.setattr(grouping, "_MOST_VALUES", (95, 1500))
    alone = task.evaluate(ng.Population(genomes), trial)
    assert len(np.unique(alone.lengths)) > 3
    assert_array_equal(shared.scores, alone.scores)


def test_the_kernels_compile_for_a_watchdog():
    pytest.importorskip("cupy")
    from neatgpu.kernels.cuda import program

    used, physics = ((0, BUILT_IN["sigmoid"]),), physics_of(DRIFT, "cuda")
    sources = program.forward_source(used), program.propagation_source(used, True)
    rollouts = (program.rollout_source(used, physics, exploring, squads=True) for exploring in (False, True))
    for source in (*sources, *rollouts):
        assert compile_for_hopper("#define WATCHED 1\n" + source)
