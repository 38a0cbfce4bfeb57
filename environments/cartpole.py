"""CartPole-v1: keep a pole upright by pushing its cart left or right."""

import math

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

import neatgpu as ng

Vector = NDArray[np.float64]

GRAVITY, PUSH, DT = 9.8, 10.0, 0.02
CART_MASS, POLE_MASS, HALF_LENGTH = 1.0, 0.1, 0.5
PER_MASS = 1.0 / (CART_MASS + POLE_MASS)
TRACK_END, FALLEN = 2.4, math.radians(12)


def reset(rng: np.random.Generator) -> Vector:
    return rng.uniform(-0.05, 0.05, 4)


def observe(state: Vector, out: Vector) -> None:
    for i in range(4):
        out[i] = state[i]


def step(state: Vector, action: int) -> tuple[float, bool]:
    x, speed, angle, spin = state
    sin, cos = math.sin(angle), math.cos(angle)
    drive = ((PUSH if action == 1 else -PUSH) + POLE_MASS * HALF_LENGTH * spin**2 * sin) * PER_MASS
    swing = (GRAVITY * sin - cos * drive) / (HALF_LENGTH * (4.0 / 3.0 - POLE_MASS * PER_MASS * cos**2))
    state[0] = x + DT * speed
    state[1] = speed + DT * (drive - POLE_MASS * HALF_LENGTH * PER_MASS * swing * cos)
    state[2] = angle + DT * spin
    state[3] = spin + DT * swing
    return 1.0, abs(state[0]) > TRACK_END or abs(state[2]) > FALLEN


_BOUND = np.array([2 * TRACK_END, np.inf, 2 * FALLEN, np.inf], np.float32)
cartpole = ng.CompiledEnvironment(
    name="CartPole-v1",
    observation_space=spaces.Box(-_BOUND, _BOUND),
    action_space=spaces.Discrete(2),
    max_steps=500,
    threshold=475.0,
    reset=reset,
    observe=observe,
    step=step,
    stands_in_for="gymnasium.envs.classic_control.cartpole:CartPoleEnv",
)
