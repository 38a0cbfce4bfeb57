"""CartPole with its velocities hidden."""

import dataclasses

import gymnasium as gym
import numpy as np

import neatgpu as ng
from neatgpu.environments.cartpole import cartpole

from scoring import score_in_gymnasium


def positions(state: np.ndarray, out: np.ndarray) -> None:
    out[0], out[1] = state[0], state[2]


_POSITIONS = gym.spaces.Box(-np.inf, np.inf, (2,))
BLINKERED = dataclasses.replace(
    cartpole, name="positions", stands_in_for=None, observation_space=_POSITIONS, observe=positions
)


def score_without_velocities(policy: ng.Policy) -> float:
    return score_in_gymnasium("CartPole-v1", lambda seen: policy.act(seen[::2]), policy.reset)
