"""Small Gymnasium environments for the tests. Worker processes import this module too."""

import os
import time

import gymnasium as gym
import numpy as np
from gymnasium import spaces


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
    "print": lambda: print("chatter", flush=True),
}
gym.register("Echo-v0", Echo)
