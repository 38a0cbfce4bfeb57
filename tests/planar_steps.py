"""Episodes of a planar twin beside those of real Box2D, from one seed."""

import copy
import functools
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from neatgpu.tasks.box2d.finding import twin_for
from neatgpu.tasks.box2d.twin import one_step
from neatgpu.tasks.marshalling import physics_of

KINDS = {
    "lander": ("LunarLander-v3", {}),
    "windy lander": ("LunarLander-v3", {"continuous": True, "gravity": -9.0, "enable_wind": True}),
    "walker": ("BipedalWalker-v3", {}),
    "hardcore": ("BipedalWalkerHardcore-v3", {}),
}


class Episode(NamedTuple):
    observations: np.ndarray
    rewards: np.ndarray


@functools.cache
def twin_and_physics(kind):
    name, arguments = KINDS[kind]
    twin = twin_for(gym.spec(name), arguments)
    return twin, physics_of(twin, "cpu")


def heuristic(kind, env):
    """Gymnasium's own controller, for one episode."""
    from gymnasium.envs.box2d import bipedal_walker, lunar_lander

    if "lander" in kind:
        return functools.partial(lunar_lander.heuristic, env)
    return bipedal_walker.BipedalWalkerHeuristics().step_heuristic


def both_episodes(kind, seed, controller=heuristic):
    """The real episode and the twin's. Each follows its own observations, and both get the same random numbers."""
    (name, arguments), (twin, physics) = KINDS[kind], twin_and_physics(kind)
    env = gym.make(name, **arguments)
    first = env.reset(seed=seed)[0]
    noise, (state, terrain) = copy.deepcopy(env.unwrapped.np_random), twin.reset(np.random.default_rng(seed))

    def twin_step(action):
        nonlocal state
        state, reward, terminated = one_step(physics, state, terrain, action, noise.random(twin.noise_size))
        return state[-len(first) :].astype(np.float32), reward, terminated

    starts = (first, env.step), (state[-len(first) :].astype(np.float32), twin_step)
    return [_episode(*each, controller(kind, env), twin.max_steps) for each in starts]


def _episode(observation, step, act, max_steps):
    observations, rewards, terminated = [observation], [], False
    while not terminated and len(rewards) < max_steps:
        observation, reward, terminated = step(act(observation))[:3]
        observations.append(observation)
        rewards.append(reward)
    return Episode(np.array(observations), np.array(rewards, np.float64))
