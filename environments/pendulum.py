"""Pendulum-v1: swing a pendulum up with a weak motor, and hold it there."""

import math

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

import neatgpu as ng

Vector = NDArray[np.float64]

GRAVITY, DT = 10.0, 0.05
STRONGEST, FASTEST = 2.0, 8.0


def reset(rng: np.random.Generator) -> Vector:
    return rng.uniform([-math.pi, -1.0], [math.pi, 1.0])


def observe(state: Vector, out: Vector) -> None:
    out[0], out[1], out[2] = math.cos(state[0]), math.sin(state[0]), state[1]


def step(state: Vector, action: Vector) -> tuple[float, bool]:
    angle, spin = state
    torque = min(max(action[0], -STRONGEST), STRONGEST)
    from_upright = (angle + math.pi) % (2 * math.pi) - math.pi
    state[1] = min(max(spin + DT * (1.5 * GRAVITY * math.sin(angle) + 3.0 * torque), -FASTEST), FASTEST)
    state[0] = angle + DT * state[1]
    return -(from_upright**2 + 0.1 * spin**2 + 0.001 * torque**2), False


_BOUND = np.array([1, 1, FASTEST], np.float32)
pendulum = ng.CompiledEnvironment(
    name="Pendulum-v1",
    observation_space=spaces.Box(-_BOUND, _BOUND),
    action_space=spaces.Box(-STRONGEST, STRONGEST, (1,)),
    max_steps=200,
    threshold=-200.0,
    reset=reset,
    observe=observe,
    step=step,
    stands_in_for="gymnasium.envs.classic_control.pendulum:PendulumEnv",
)
