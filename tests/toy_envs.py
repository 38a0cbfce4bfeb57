"""Small environments for the tests. Worker processes import this module too."""

import os
import random
import time

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numba.core.compiler_lock import global_compiler_lock

import neatgpu as ng


class Echo(gym.Env):
    """Five steps of random observations. It fails on an action outside its space, and pays for large ones."""

    def __init__(self, observation_space=None, action_space=None, fault=None, length=5):
        self.observation_space = observation_space or spaces.Box(100, 300, (2,))
        self.action_space = action_space or spaces.Discrete(3)
        self.fault, self.length = fault, length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.steps += 1
        if self.fault:
            FAULTS[self.fault]()
        flat = spaces.flatten(self.action_space, action)
        return (
            self.observation_space.sample(),
            flat @ np.arange(1.0, len(flat) + 1),
            self.steps == self.length,
            False,
            {},
        )


FAULTS = {
    "raise": lambda: 1 / 0,
    "die": lambda: os._exit(7),
    "hang": lambda: time.sleep(600),
    "dawdle": lambda: time.sleep(0.1),
    "compile": global_compiler_lock(lambda: time.sleep(2.5)),
    "print": lambda: print("chatter", flush=True),
}
gym.register("Echo-v0", Echo)


class Cue(gym.Env):
    """Shows a sign, and `delay` blank steps later pays for an action whose every part is high or low to match it."""

    def __init__(self, action_space=None, delay=0):
        self.observation_space, self.action_space = spaces.Box(-1, 1, (1,)), action_space or spaces.Discrete(2)
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.steps = (-1, 1)[seed % 2], 0
        return np.float32([self.sign]), {}

    def step(self, action):
        self.steps += 1
        ended = self.steps > self.delay
        return np.float32([0]), ended * float(np.mean((np.ravel(action) > 0) == (self.sign > 0))), ended, False, {}


def observe(state, out):
    for i in range(3):
        out[i] = state[i]


def drift(state, action, noise):
    state[0] = 0.5 * state[0] + 0.2 * action[0] + 0.1 * noise[0]
    state[1] = 0.5 * state[1] + 0.2 * action[1] - 0.1 * noise[1]
    state[2] -= 0.125
    return state[0] - state[1] ** 2, state[2] < 0


def where(state, out):
    out[0], out[1] = state[0], state[1]


DRIFT = ng.CompiledEnvironment(
    name="drift",
    observation_space=spaces.Box(-np.inf, np.inf, (3,)),
    action_space=spaces.Box(np.float32([-1, 2]), np.float32([1, 3])),
    max_steps=12,
    reset=lambda rng: [rng.normal(), rng.normal(), rng.integers(20) / 8],
    observe=observe,
    step=drift,
    noise_size=2,
    score=lambda state, total, steps: total + 10 * steps + state[0],
    behaviour=where,
    behaviour_size=2,
)


class Careless(Echo):
    """It draws from the global generators."""

    def __init__(self):
        super().__init__()
        self.level = np.random.uniform()

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward * self.level + random.random() + np.random.normal(), *rest
