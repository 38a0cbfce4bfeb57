"""One environment in two forms: single, and natively vectorised in any array library and autoreset mode."""

import functools
import importlib

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

LIMIT = 6


def start_of(seed):
    """The position, and the steps that it lives."""
    return np.random.default_rng(seed).normal(size=2).astype(np.float32), 2 + seed % 7


class Puck(gym.Env):
    """A reset without a seed repeats the last episode."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (2,)), spaces.Box(-1, 3, (2,))

    def reset(self, *, seed=None, options=None):
        self.seed = self.seed if seed is None else seed
        (self.position, self.life), self.steps = start_of(self.seed), 0
        return self.position, {}

    def step(self, action):
        self.position, self.steps = 0.5 * self.position - 0.25 * action, self.steps + 1
        info = {"behaviour": [self.position[1], self.steps]}
        return self.position, float(self.position[0]), self.steps == self.life, self.steps == LIMIT, info


def library_on(name, device):
    """The module, and a function from NumPy's arrays to its own."""
    if name == "numpy":
        xp = importlib.import_module("cupy" if device == "cuda" else "numpy")
        return xp, xp.array
    if name == "torch":
        torch = importlib.import_module("torch")
        return torch, functools.partial(torch.tensor, device=device)
    jax = importlib.import_module("jax")
    return jax.numpy, functools.partial(jax.device_put, device=jax.devices(device)[0])


class Pucks(gym.vector.VectorEnv):
    single_observation_space, single_action_space = Puck.observation_space, Puck.action_space

    def __init__(self, num_envs, mode="NextStep", library="numpy", device="cpu"):
        self.num_envs, self.mode = num_envs, AutoresetMode(mode)
        self.metadata = {"autoreset_mode": self.mode, "seed_per_lane": True}
        self.xp, self.own = library_on(library, device)

    def reset(self, *, seed=None, options=None):
        if options:
            return self.restart(self.checked(options["reset_mask"])), {}
        self.start, self.life = (self.own(np.array(column)) for column in zip(*map(start_of, seed), strict=True))
        self.position, self.steps, self.ended = self.start, 0 * self.life, self.life < 0
        return self.position, {}

    def step(self, actions):
        assert self.mode is not AutoresetMode.DISABLED or self.xp is not np or not self.ended.any()
        self.position, self.steps = 0.5 * self.position - 0.25 * self.checked(actions), self.steps + 1
        if self.mode is AutoresetMode.NEXT_STEP:
            self.restart(self.ended)
        rewards, terminated, truncated = self.position[:, 0], self.steps == self.life, self.steps == LIMIT
        self.ended, info = terminated | truncated, self.info()
        if self.mode is AutoresetMode.SAME_STEP:
            final = {"final_obs": self.position, "final_info": info}
            self.restart(self.ended)
            info = self.info() | final
        return self.position, rewards, terminated, truncated, info

    def restart(self, lanes):
        self.position = self.xp.where(lanes[:, None], self.start, self.position)
        self.steps, self.ended = self.steps * ~lanes, self.ended & ~lanes
        return self.position

    def info(self):
        return {"behaviour": self.xp.stack([self.position[:, 1], 0 * self.position[:, 1] + self.steps], 1)}

    def checked(self, array):
        assert type(array) is type(self.position)
        assert array.__dlpack_device__() == self.position.__dlpack_device__()
        return array


gym.register("Pucks-v0", vector_entry_point=Pucks)
