"""Small environments with masks or two players. They raise or pay dearly for an illegal action."""

import dataclasses

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import neatgpu as ng

ILLEGAL = -1000.0


def _observe(state, out):
    out[0], out[1], out[2] = state[0] / 16.0, state[2], 1.0 - 2.0 * state[1]


def _mask(state, out):
    for i in range(5):
        out[i] = (int(state[0]) + i) % 3 != 0


def _take(state, action, noise):
    """Take 1 to 3 stones, and bet on a coin. A won bet gives another move, so turns do not alternate."""
    stones, guess = int(action[0]), int(action[1]) + 1
    if (int(state[0]) + stones - 1) % 3 == 0 or (int(state[0]) + 3 + guess) % 3 == 0:
        return ILLEGAL, True
    state[0], state[2] = state[0] - stones, float(noise[0] > 0.5)
    state[1] = state[1] if guess == state[2] else 1.0 - state[1]
    return 0.25 * stones + guess, state[0] <= 0.0


def _left(state, out):
    out[0] = state[0]


PILE = ng.CompiledEnvironment(
    name="pile",
    observation_space=spaces.Box(-10, 10, (3,)),
    action_space=spaces.MultiDiscrete([3, 2], start=[1, -1]),
    max_steps=18,
    reset=lambda rng: [rng.integers(20, 45), rng.integers(2), 0],
    observe=_observe,
    step=_take,
    action_mask=_mask,
    noise_size=1,
    noise_kind="uniform",
    behaviour=_left,
    behaviour_size=1,
)
SHARED_PILE = dataclasses.replace(PILE, name="shared pile", player=lambda state: int(state[1]))


def _pull(state, action, noise):
    state[0], state[1], state[2] = state[0] + action[0], 1.0 - state[1], action[1]
    return action[0] * action[1], False


TUG = dataclasses.replace(SHARED_PILE, name="tug", action_space=spaces.Box(-1, 3, (2,)), step=_pull, action_mask=None)


class Doors(gym.Env):
    """Each step locks two of four doors, and the best door is the highest open one. Locks are in the mask alone."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(4, start=10)
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._left = self.np_random.integers(2, 6)
        return self._shown()

    def step(self, action):
        assert self._open[action - 10], "a locked door"
        reward, self._left = float(action - 10 == np.flatnonzero(self._open)[-1]), self._left - 1
        observation, info = self._shown()
        return observation, reward, self._left == 0, False, info

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)

    def _shown(self):
        self._open = self.np_random.permutation(np.array([1, 1, 0, 0], np.int8))
        return np.ones(1, np.float32), {"action_mask": self._open}
