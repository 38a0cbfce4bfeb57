"""Experience from the kernels and from workers, against a plain loop over the same environment."""

import dataclasses

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import neatgpu as ng
from neatgpu.kernels.devices import is_gpu_array, to_device
from neatgpu.kernels.exploration import RUNNING, TERMINATED, TRUNCATED, Noise
from neatgpu.tasks.compiled_task import CompiledTask, UncompiledTask
from neatgpu.workers.options import WorkerOptions

from support import grown, wide
from toy_envs import DRIFT

STEPS, SEEDS, NORMALIZATION = 30, (3, 1, 4, 15, 9), ng.Normalization([0.1, 0.5, 1], [1, 0.001, 4])
DECODERS = {
    "range": (DRIFT.action_space, 2, lambda y: np.clip([y[0], 2.5 + y[1] / 2], [-1, 2], [1, 3])),
    "choice": (spaces.MultiDiscrete([2, 3]), 5, lambda y: [y[:2].argmax(), y[2:].argmax()]),
    "switch": (spaces.MultiBinary(2), 2, lambda y: y > 0),
}


def one_lane(environment, genome, noise, seeds, decode):
    env, policy, rows, ending = environment.to_gymnasium(), ng.Policy(genome, normalization=NORMALIZATION), [], None
    for draw in noise:
        if ending != RUNNING:
            policy.reset()
            seen = env.reset(seed=next(seeds))[0]
        sample = policy.forward(seen) + draw
        following, reward, terminated, truncated, _ = env.step(decode(sample))
        ending = TERMINATED if terminated else TRUNCATED if truncated else RUNNING
        rows.append((seen, following, sample, [reward], [ending]))
        seen = following
    return [np.array(column) for column in zip(*rows, strict=True)]


def assert_plays_as_in_python(make_task, kind, lanes, device):
    space, outputs, decode = DECODERS[kind]
    environment, rng = dataclasses.replace(DRIFT, action_space=space), np.random.default_rng(0)
    genomes = [wide(size, outputs=outputs) for size in (8, 150, 500)]
    genomes.append(grown(1, recurrent=True, outputs=outputs))
    genomes[-1] = genomes[-1].replace_node(0, activation="tanh").replace_node(1, activation="identity")
    noise = Noise(rng.standard_normal((STEPS, outputs, lanes), np.float32), rng.random((4, outputs), np.float32))
    trial = ng.Trial(seeds=SEEDS, device=device, normalization=NORMALIZATION, track_observations=True)
    with make_task(environment) as task:
        found = task.explore(ng.Population(genomes).flatten(), trial, Noise._make(to_device(x, device) for x in noise))
    assert all(is_gpu_array(table) == (device == "cuda") for table in found)
    *tables, moments = (to_device(table, "cpu") for table in found)
    assert set(np.unique(tables[-1])) == {RUNNING, TERMINATED, TRUNCATED}
    for i, genome in enumerate(genomes):
        for lane in (0, lanes - 1):
            seeds = (SEEDS[(lane + turn * lanes) % len(SEEDS)] for turn in range(STEPS))
            seen, following, *rest = one_lane(
                environment, genome, noise.scales[i] * noise.draws[..., lane], seeds, decode
            )
            offsets = [each - NORMALIZATION.mean for each in (seen, following)]
            inputs = [(each / np.sqrt(NORMALIZATION.variance)).clip(-10, 10) for each in offsets]
            for table, expected in zip(tables, [*inputs, *rest], strict=True):
                assert_allclose(table[i, ..., lane], expected, atol=3e-3)
            assert_allclose(moments[i, lane], [offsets[0].sum(axis=0), (offsets[0] ** 2).sum(axis=0)], atol=3e-3)


@pytest.mark.parametrize(("kind", "lanes"), [("range", 1), ("range", 37), ("choice", 3), ("switch", 2)])
def test_the_kernels(kind, lanes, device):
    assert_plays_as_in_python(CompiledTask, kind, lanes, device)


@pytest.mark.parametrize(("kind", "workers"), [("range", 2), ("choice", 0), ("switch", 0)])
def test_gymnasium(kind, workers):
    assert_plays_as_in_python(
        lambda each: UncompiledTask(each, ng.Config().evaluation, WorkerOptions(workers)), kind, 3, "cpu"
    )
