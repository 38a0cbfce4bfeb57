import dataclasses
import importlib.util

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu.tasks.compiled_task import CompiledTask
from neatgpu.tasks.gym_task import GymTask
from neatgpu.tasks.registry import own_task
from neatgpu.tasks.resolve import resolve_task

from support import grown, linear
from toy_envs import Echo

SHORT = {"population": 12, "limits.generations": 3, "validation": {"episodes": 4, "test_episodes": 4}}


def resolved(task, env_args=None, **settings):
    return resolve_task(task, ng.Config(evaluation=settings).evaluation, env_args or {}, 0)


def test_scores_and_statistics_equal_those_of_a_hand_written_loop():
    genomes = [grown(seed, recurrent=True, inputs=2, outputs=3) for seed in range(4)]
    normalization = ng.Normalization([200, 150], [900, 2500])
    trial = ng.Trial(seeds=(3, 4, 5), normalization=normalization, track_observations=True)
    found = resolved(Echo).evaluate(ng.Population(genomes), trial)

    env, seen, scores = Echo(), [], np.zeros((4, 3))
    for i, j in np.ndindex(4, 3):
        policy = ng.Policy(genomes[i], env.observation_space, env.action_space, normalization=normalization)
        observation, _ = env.reset(seed=trial.seeds[j])
        for _ in range(5):
            seen.append(observation.astype(float))
            observation, reward, *_ = env.step(policy.act(observation))
            scores[i, j] += reward
    assert_array_equal(found.scores, scores)
    assert found.steps == 60
    assert_allclose([found.normalization.mean, found.normalization.variance], [np.mean(seen, 0), np.var(seen, 0)])


def test_nested_spaces_evolve_in_workers():
    parts = {"b": spaces.Box(-1, 1, (2, 2)), "d": spaces.Discrete(3, start=2), "m": spaces.MultiDiscrete([2, 3])}
    space = spaces.Tuple([spaces.Dict(parts), spaces.MultiBinary(2)])
    config = SHORT | {"population": 40, "limits.generations": 15}
    result = ng.evolve(lambda: Echo(space, space), config=config, seed=0, workers=2, progress=False)
    assert result.history[-1].mean_fitness > result.history[0].mean_fitness + 20
    assert space.contains(result.champion.act(space.sample()))


def test_normalization_learns_the_observations_and_the_champion_keeps_it():
    config = SHORT | {"evaluation.normalize": True, "limits.generations": 12, "weight.std": 0.01, "bias.std": 0.01}
    seen = []
    watch = [lambda generation: seen.append(generation.champion)]
    ng.evolve(
        lambda: Echo(action_space=spaces.Box(-1, 1, (3,))), config=config, seed=0, workers=0, callbacks=watch, out="run"
    )
    stored = ng.load("run").normalization
    assert_array_equal(stored.mean, seen[-1].normalization.mean)
    assert_allclose([stored.mean, np.sqrt(stored.variance)], [[200, 200], [57.7, 57.7]], rtol=0.25)


def test_keyword_arguments_reach_an_id_and_a_factory():
    genome = ng.Genome(2, 3)
    for task in ("Echo-v0", "toy_envs:Echo-v0", Echo):
        assert ng.evaluate(task, genome, episodes=2, env_args={"length": 9}, workers=0).steps == 18


def test_the_users_own_environment_is_used_and_left_open():
    env = Echo()
    env.close = pytest.fail
    assert ng.evaluate(env, ng.Genome(2, 3), episodes=1).steps == env.steps == 5


def test_remake_gives_each_episode_an_environment_without_a_past():
    def remembering():
        return gym.wrappers.NormalizeReward(Echo())

    twins, config = [ng.Genome(2, 3)] * 2, {"evaluation.remake": True}
    assert len(set(ng.evaluate(remembering, twins, workers=0).fitness)) == 2
    assert len(set(ng.evaluate(remembering, twins, workers=0, config=config).fitness)) == 1


def test_episodes_without_an_end_are_cut():
    endless = {"env_args": {"length": -1}, "episodes": 1, "workers": 0}
    assert ng.evaluate(Echo, ng.Genome(2, 3), **endless).steps == 10_000
    assert ng.evaluate(Echo, ng.Genome(2, 3), config={"evaluation.max_steps": 7}, **endless).steps == 7


def test_an_exploding_genome_scores_nan():
    exploding = linear(2, 3, [], [(-1, 0, 1.0), (0, 0, 30.0, True)])
    fitness = ng.evaluate(Echo, [exploding, ng.Genome(2, 3)], env_args={"length": 50}, workers=0).fitness
    assert np.isnan(fitness).tolist() == [True, False]


def test_a_twin_stands_in_only_for_the_plain_environment(monkeypatch):
    assert isinstance(resolved("CartPole-v1"), CompiledTask)
    assert isinstance(resolved("CartPole-v1", compiled=False), GymTask)
    assert isinstance(resolved("CartPole-v1", {"sutton_barto_reward": True}), GymTask)
    assert isinstance(resolved(lambda: gym.wrappers.ClipReward(gym.make("CartPole-v1"), 0, 0.5)), GymTask)
    assert isinstance(resolved("CartPole-v0"), GymTask)
    spec = gym.spec("Pendulum-v1")
    wrappers = (gym.wrappers.ClipAction.wrapper_spec(),)
    for change in (
        {"kwargs": {"g": 2.0}},
        {"max_episode_steps": 9},
        {"entry_point": Echo},
        {"additional_wrappers": wrappers},
    ):
        monkeypatch.setitem(gym.registry, "Pendulum-v1", dataclasses.replace(spec, **change))
        assert isinstance(resolved("Pendulum-v1"), GymTask)


def test_a_twins_champion_is_tested_in_the_real_environment(monkeypatch):
    real = gym.make("CartPole-v1").unwrapped
    monkeypatch.setattr(type(real), "step", lambda self, action: (np.zeros(4, np.float32), -3.0, True, False, {}))
    result = ng.evolve("CartPole-v1", seed=0, progress=False)
    assert (result.validation_score >= 475, result.test_score, result.solved) == (True, -3, False)


def test_max_steps_applies_to_the_twin_and_to_the_real_environment():
    task, trial = resolved("Pendulum-v1", max_steps=300), ng.Trial(seeds=(0,))
    population = ng.Population([ng.Genome(3, 1)])
    assert task.evaluate(population, trial).steps == task.test(population, trial).steps == 300


def test_a_compiled_environment_of_the_users_can_run_uncompiled():
    environment, genome = dataclasses.replace(own_task("CartPole-v1"), stands_in_for=None), grown(inputs=4)
    uncompiled = ng.evaluate(environment, genome, config={"evaluation.compiled": False}, workers=0)
    assert_array_equal(uncompiled.scores, ng.evaluate(environment, genome, device="cpu").scores)


@pytest.mark.parametrize(
    ("task", "arguments", "message"),
    [
        ("Cartpole-v1", {}, "unknown task 'Cartpole-v1'; the nearest is 'CartPole-v1'"),
        ("LunarLander-v2", {}, "the nearest is 'LunarLander-v3'"),
        ("CartPole", {}, "the nearest is 'CartPole-v1'"),
        ("XOR", {}, "the nearest is 'xor'"),
        ("nowhere:Thing-v0", {}, "cannot import the task's module 'nowhere'"),
        ("Echo-v0", {"env_args": {"lenght": 3}}, "Echo-v0 cannot be made: .*lenght"),
        ("xor", {"env_args": {"a": 3}}, "env_args are for a Gymnasium id"),
        (lambda: Echo(spaces.Text(5)), {}, "observation space Text is not supported"),
        (lambda: Echo(None, spaces.Tuple([spaces.Sequence(spaces.Discrete(2))])), {}, "action space Sequence is not"),
        (lambda: 3, {}, "must return a gymnasium.Env"),
        (lambda policy: 3.0, {}, "ng.FitnessFunction"),
        (7, {}, "the task must be a Gymnasium id"),
        ("Echo-v0", {"workers": -1}, "workers must be at least 0"),
    ],
)
def test_a_task_that_cannot_work_is_named(task, arguments, message):
    with pytest.raises(ng.UsageError, match=message):
        ng.evolve(task, **arguments)


@pytest.mark.skipif(importlib.util.find_spec("mujoco") is not None, reason="needs MuJoCo to be missing")
def test_a_missing_extra_gives_the_install_line():
    with pytest.raises(ng.UsageError, match=r'Hopper-v5 needs the mujoco extra; .* pip install "neatgpu\[mujoco\]"'):
        ng.evolve("Hopper-v5")
