"""Rollout kernels against the same environment stepped in plain Python by a `Policy`."""

import dataclasses
import math

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu.tasks.compiled_task import CompiledTask

from support import grown, linear, wide
from toy_envs import DRIFT


def played_in_python(environment, genome, seeds, normalization):
    env = environment.to_gymnasium()
    policy = ng.Policy(genome, env.observation_space, env.action_space, normalization=normalization)
    scores, ends, seen = [], [], []
    for seed in seeds:
        policy.reset()
        observation, total, ended = env.reset(seed=seed)[0], 0.0, False
        while not ended:
            seen.append(observation)
            observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
            total, ended = total + reward, terminated or truncated
        scores.append(total)
        ends.append(observation[:2])
    return scores, np.mean(ends, axis=0), seen


@pytest.mark.parametrize("episodes", [1, 5, 40])
def test_scores_steps_behaviours_and_statistics(episodes, device):
    unit_range = grown(9).replace_node(0, activation="sigmoid")
    genomes = [*(grown(seed, recurrent=True) for seed in range(4)), unit_range, wide(150), wide(500)]
    seeds, normalization = tuple(range(episodes)), ng.Normalization([0.1, 0.5, 1], [1, 0.001, 4])
    trial = ng.Trial(seeds=seeds, device=device, normalization=normalization, track_observations=True)
    found = CompiledTask(DRIFT).evaluate(ng.Population(genomes), trial)

    scores, ends, seen = zip(
        *(played_in_python(DRIFT, genome, seeds, normalization) for genome in genomes), strict=True
    )
    seen = np.concatenate(seen)
    assert_allclose(found.scores, scores, atol=2e-3)
    assert_allclose(found.behaviours, ends, atol=1e-3)
    assert found.steps == found.normalization.count == len(seen)
    assert_allclose(found.normalization.mean, seen.mean(axis=0), atol=1e-4)
    assert_allclose(found.normalization.variance, seen.var(axis=0), atol=1e-4)


@pytest.mark.parametrize(
    ("space", "outputs"), [(spaces.MultiDiscrete([2, 3], start=[-1, 4]), 5), (spaces.MultiBinary(2), 2)]
)
def test_other_action_spaces(space, outputs, device):
    environment = dataclasses.replace(DRIFT, action_space=space)
    genomes = [grown(seed, outputs=outputs) for seed in range(5)]
    found = CompiledTask(environment).evaluate(ng.Population(genomes), ng.Trial(seeds=(1, 2), device=device))
    assert_allclose(found.scores, [played_in_python(environment, each, (1, 2), None)[0] for each in genomes], atol=2e-3)


def test_an_exploding_genome_cannot_win_and_harms_no_other(device):
    endless = dataclasses.replace(DRIFT, max_steps=1000, reset=lambda rng: [0, 0, 1000], score=None)
    calm, exploding = (linear(3, 2, [], [(-3, 0, 1e-4), (0, 0, weight, True)]) for weight in (0.5, 30.0))
    fitness = ng.evaluate(endless, [calm, exploding, calm], device=device).fitness
    assert math.isnan(fitness[1])
    assert fitness[0] == fitness[2] == ng.evaluate(endless, calm, device=device).fitness[0]


def test_a_score_has_the_same_bits_whatever_runs_beside_it(device, use_threads):
    population = ng.Population(grown(seed, recurrent=True) for seed in range(20))
    together = ng.evaluate(DRIFT, population, episodes=50, device=device).scores
    use_threads(3)
    assert_array_equal(ng.evaluate(DRIFT, population[5:9], episodes=7, device=device).scores, together[5:9, :7])
