"""MountainCar-v0: rock a weak car out of a valley."""

import math

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

import neatgpu as ng

Vector = NDArray[np.float64]

LEFT_WALL, RIGHT_END, FASTEST = -1.2, 0.6, 0.07
OBSERVATIONS = spaces.Box(np.array([LEFT_WALL, -FASTEST], np.float32), np.array([RIGHT_END, FASTEST], np.float32))


def reset(rng: np.random.Generator) -> list[float]:
    return [rng.uniform(-0.6, -0.4), 0.0]


def observe(state: Vector, out: Vector) -> None:
    out[0], out[1] = state


def drive(state: Vector, force: float, flag: float) -> bool:
    """Move the car, and say whether it has reached the flag."""
    speed = min(max(state[1] + (force - 0.0025 * math.cos(3 * state[0])), -FASTEST), FASTEST)
    x = min(max(state[0] + speed, LEFT_WALL), RIGHT_END)
    state[0], state[1] = x, 0.0 if x <= LEFT_WALL and speed < 0 else speed
    return bool(x >= flag and speed >= 0)


def step(state: Vector, action: int) -> tuple[float, bool]:
    return -1.0, drive(state, 0.001 * (action - 1), 0.5)


mountain_car = ng.CompiledEnvironment(
    name="MountainCar-v0",
    observation_space=OBSERVATIONS,
    action_space=spaces.Discrete(3),
    max_steps=200,
    threshold=-110.0,
    reset=reset,
    observe=observe,
    step=step,
    stands_in_for="gymnasium.envs.classic_control.mountain_car:MountainCarEnv",
)
