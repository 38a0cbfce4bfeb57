"""A T-maze that must be learned within one life, and learned again when the high reward changes arm.

A life has 20 trials of two steps. In the first the network sees the junction and turns. In the second it sees the
reward of the arm that it took, and its action does not count. The score is the share of trials with the high reward.
"""

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

import neatgpu as ng

Vector = NDArray[np.float64]

TRIALS = 20
EARLIEST_CHANGE, LATEST_CHANGE = 5, 15  # the trials, from 0, that can be the first with the arms changed
HIGH, LOW = 1.0, 0.2
TRIAL, AT_JUNCTION, REWARD, FIRST_HIGH_ARM, CHANGE = range(5)  # the state


def reset(rng: np.random.Generator) -> Vector:
    return np.array([0, 1, 0, rng.integers(2), rng.integers(EARLIEST_CHANGE, LATEST_CHANGE + 1)], np.float64)


def observe(state: Vector, out: Vector) -> None:
    out[0], out[1] = state[AT_JUNCTION], state[REWARD]


def step(state: Vector, action: Vector) -> tuple[float, bool]:
    """A positive action turns right, into arm 1."""
    if not state[AT_JUNCTION]:
        state[TRIAL], state[AT_JUNCTION], state[REWARD] = state[TRIAL] + 1, 1.0, 0.0
        return 0.0, state[TRIAL] == TRIALS
    high_arm = state[FIRST_HIGH_ARM] if state[TRIAL] < state[CHANGE] else 1 - state[FIRST_HIGH_ARM]
    found = float(action[0] > 0) == high_arm
    state[AT_JUNCTION], state[REWARD] = 0.0, HIGH if found else LOW
    return float(found) / TRIALS, False


t_maze = ng.CompiledEnvironment(
    name="t-maze",
    observation_space=spaces.Box(0, 1, (2,)),
    action_space=spaces.Box(-1, 1, (1,)),
    max_steps=2 * TRIALS,
    threshold=0.85,
    reset=reset,
    observe=observe,
    step=step,
)
