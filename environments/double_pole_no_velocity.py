"""The double pole with its velocities hidden, and Gruau's fitness, which rewards bringing the system to rest.

The state goes on with the number of steps balanced, and a ring of the unrest in the last of them.
"""

import dataclasses
import itertools
from typing import Any

import numpy as np
from gymnasium import spaces

import neatgpu as ng

from .double_pole import BALANCED, SCALES, START, Vector, double_pole
from .double_pole import step as move

STEPS, WINDOW = 1000, 100
COUNT, RING = 6, 7  # places in the state
TEST_STARTS = [
    (4.32 * x - 2.16, 2.7 * speed - 1.35, 0.12566304 * angle - 0.06283152, 0.30019504 * spin - 0.15009752, 0.0, 0.0)
    for x, speed, angle, spin in itertools.product([0.05, 0.25, 0.5, 0.75, 0.95], repeat=4)
]
STARTS_TO_PASS = 200


def reset(rng: np.random.Generator) -> Vector:
    return np.concatenate([START, np.zeros(1 + WINDOW)])


def observe(state: Vector, out: Vector) -> None:
    for i in range(3):
        out[i] = state[2 * i] / SCALES[2 * i]


def step(state: Vector, action: Vector) -> tuple[float, bool]:
    balanced, failed = move(state, action)
    if not failed:
        state[RING + int(state[COUNT]) % WINDOW] = abs(state[0]) + abs(state[1]) + abs(state[2]) + abs(state[3])
        state[COUNT] += 1.0
    return 0.1 * balanced / STEPS, failed


def score(state: Vector, total: float, steps: int) -> float:
    if state[COUNT] <= WINDOW:
        return total
    unrest = 1e-30  # perfect rest must not score infinity, which would rank last
    for i in range(WINDOW):
        unrest += state[RING + i]
    return total + 0.9 * 0.75 / unrest


def _test_start(rng: np.random.Generator) -> tuple[float, ...]:
    """One of the 625 starts of the generalization test.

    The episodes of an evaluation have consecutive seeds, so 625 of them meet every start once.
    """
    seeds: Any = rng.bit_generator.seed_seq
    return TEST_STARTS[int(seeds.entropy) % len(TEST_STARTS)]


_POSITIONS = spaces.Box(-np.inf, np.inf, (3,))
long_test = dataclasses.replace(double_pole, observation_space=_POSITIONS, observe=observe)
wide_test = dataclasses.replace(long_test, max_steps=STEPS, reset=_test_start)


def _steps_balanced(test: ng.CompiledEnvironment, policy: ng.Policy, episodes: int) -> Any:
    """How long the policy balances from each start.

    It plays on the CPU, so that the answer is the same on any device.
    """
    return ng.evaluate(test, policy, episodes=episodes, config=ng.Config(), device="cpu").scores


def generalization(policy: ng.Policy) -> int:
    """From how many of the 625 test starts the policy balances for 1,000 steps."""
    return int(np.count_nonzero(_steps_balanced(wide_test, policy, len(TEST_STARTS)) == STEPS))


def success(policy: ng.Policy) -> bool:
    return _steps_balanced(long_test, policy, 1).item() == BALANCED and generalization(policy) >= STARTS_TO_PASS


double_pole_no_velocity = ng.CompiledEnvironment(
    name="double-pole-no-velocity",
    observation_space=_POSITIONS,
    action_space=spaces.Box(-1, 1, (1,)),
    max_steps=STEPS,
    reset=reset,
    observe=observe,
    step=step,
    score=score,
    success=success,
)
