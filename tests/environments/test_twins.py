"""Each compiled twin against the installed Gymnasium."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose

import neatgpu as ng
from neatgpu.tasks.compiled_task import CompiledTask
from neatgpu.tasks.gym_ids import threshold_of
from neatgpu.tasks.registry import own_task, registered_tasks

# Boxes of states that reach past every wall, speed limit and ending.
REACH = {
    "CartPole-v1": ([-2.6, -3, -0.25, -3], [2.6, 3, 0.25, 3]),
    "Acrobot-v1": ([-3.14, -3.14, -12.5, -28], [3.14, 3.14, 12.5, 28]),
    "MountainCar-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "MountainCarContinuous-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "Pendulum-v1": ([-10, -8], [10, 8]),
}
pytestmark = pytest.mark.parametrize("name", REACH)


def real_step(env, state, action):
    env.reset()
    env.unwrapped.state = np.array(state)
    return env.step(action)[:3]


def test_the_twin_declares_what_gymnasium_registers(name):
    twin, env = own_task(name), gym.make(name)
    assert name in registered_tasks()
    assert (twin.observation_space, twin.action_space) == (env.observation_space, env.action_space)
    assert (twin.max_steps, twin.threshold) == (env.spec.max_episode_steps, threshold_of(env.spec))
    for seed in range(5):
        assert_allclose(twin.to_gymnasium().reset(seed=seed)[0], env.reset(seed=seed)[0], atol=1e-7)


def test_plain_steps_from_injected_states(name):
    twin, env, rng = own_task(name).to_gymnasium(), gym.make(name), np.random.default_rng(0)
    endings = set()
    for state in rng.uniform(*REACH[name], (1500, len(REACH[name][0]))):
        discrete = isinstance(env.action_space, gym.spaces.Discrete)
        action = int(rng.integers(env.action_space.n)) if discrete else rng.uniform(-3, 3, 1).astype(np.float32)
        found, expected = real_step(twin, state, action), real_step(env, state, action)
        assert_allclose(found[0], expected[0], rtol=1e-6, atol=1e-6)
        assert found[1:] == (pytest.approx(expected[1], rel=1e-6), expected[2])
        endings.add(found[2])
    assert endings == ({False} if name == "Pendulum-v1" else {False, True})


def test_compiled_steps_from_injected_states(name, device):
    """Two-step episodes show the ending; one-step episodes show the reward, and the observation as a behaviour."""
    twin, env = own_task(name), gym.make(name)
    size = twin.observation_space.shape[0]
    outputs = gym.spaces.flatdim(twin.action_space)
    genomes = [
        ng.Genome(size, outputs, [ng.Node(i % outputs, bias=bias)]) for i, bias in enumerate([0.4, 9, -9, -0.3, 1])
    ]
    # Acrobot's equations at top speed magnify float32's rounding ten thousand times in one step.
    scale = [1, 1, 0.4, 0.4] if (name, device) == ("Acrobot-v1", "cuda") else 1
    states = np.random.default_rng(1).uniform(*REACH[name], (150, len(REACH[name][0]))) * scale
    for state in states.astype(np.float32).astype(np.float64):
        once = dataclasses.replace(
            twin, max_steps=1, reset=lambda rng, state=state: state, behaviour=twin.observe, behaviour_size=size
        )
        trial = ng.Trial(seeds=(0,), device=device)
        first = CompiledTask(once).evaluate(ng.Population(genomes), trial)
        second = CompiledTask(dataclasses.replace(once, max_steps=2)).evaluate(ng.Population(genomes), trial)
        actions = [ng.Policy(genome, None, twin.action_space).act(np.zeros(size)) for genome in genomes]
        observations, rewards, ended = zip(*(real_step(env, state, action) for action in actions), strict=True)
        assert_allclose(first.behaviours, observations, rtol=1e-4, atol=2e-4 if name == "Acrobot-v1" else 5e-6)
        assert_allclose(first.fitness, rewards, rtol=1e-5, atol=1e-5)
        assert second.steps == 2 * len(genomes) - sum(ended)


def real_episode(env, genome, seed):
    """The score, and then the last observation."""
    policy, score, ended = ng.Policy(genome, env.observation_space, env.action_space), 0.0, False
    observation, _ = env.reset(seed=seed)
    while not ended:
        observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
        score, ended = score + reward, terminated or truncated
    return score, *observation


def test_whole_episodes_agree_with_gymnasium(name, device):
    twin, env, seeds = own_task(name), gym.make(name), range(3)
    size = twin.observation_space.shape[0]
    sizes = {"inputs": size, "outputs": gym.spaces.flatdim(twin.action_space)}
    population = ng.Evolution(ng.Config(population=12), **sizes, seed=0).ask()

    def compiled(device, nudge=0.0):
        nudged = dataclasses.replace(twin, reset=lambda rng: np.add(twin.reset(rng), nudge))
        task = CompiledTask(dataclasses.replace(nudged, behaviour=twin.observe, behaviour_size=size))
        played = [task.evaluate(population, ng.Trial(seeds=(seed,), device=device)) for seed in seeds]
        return np.vstack([np.c_[each.fitness, each.behaviours] for each in played])

    real = np.array([real_episode(env, genome, seed) for seed in seeds for genome in population])
    if device == "cpu":
        assert_allclose(compiled("cpu"), real, rtol=1e-4, atol=1e-4)
    else:  # float32 may part from the real episode only where a slightly different start does so too
        nudged = [compiled("cpu", nudge)[:, 0] for nudge in (-1e-4, -1e-5, 1e-5, 1e-4)]
        steady = np.isclose(nudged, real[:, 0], rtol=1e-3).all(axis=0)
        assert steady.mean() > 0.5
        assert_allclose(compiled("cuda")[steady, 0], real[steady, 0], rtol=1e-3)
