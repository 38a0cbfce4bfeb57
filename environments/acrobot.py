"""Acrobot-v1: swing a two-link chain above the bar, with torque at the middle joint only."""

import math

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

import neatgpu as ng

Vector = NDArray[np.float64]

GRAVITY, DT = 9.8, 0.2
FASTEST_UPPER, FASTEST_LOWER = 4 * math.pi, 9 * math.pi


def reset(rng: np.random.Generator) -> NDArray[np.float32]:
    return rng.uniform(-0.1, 0.1, 4).astype(np.float32)


def observe(state: Vector, out: Vector) -> None:
    for joint in range(2):
        out[2 * joint] = math.cos(state[joint])
        out[2 * joint + 1] = math.sin(state[joint])
        out[4 + joint] = state[2 + joint]


def accelerations(a: float, b: float, a_spin: float, b_spin: float, torque: float) -> tuple[float, float]:
    """Sutton and Barto's equations, for links of unit mass, length and inertia that balance at their middles."""
    sin, cos = math.sin(b), math.cos(b)
    inertia, coupling = 3.5 + cos, 1.25 + 0.5 * cos
    lower_load = 0.5 * GRAVITY * math.sin(a + b)
    upper_load = lower_load + 1.5 * GRAVITY * math.sin(a) - sin * b_spin * (0.5 * b_spin + a_spin)
    ratio = coupling / inertia
    lower = (torque + ratio * upper_load - 0.5 * a_spin**2 * sin - lower_load) / (1.25 - coupling * ratio)
    return -(coupling * lower + upper_load) / inertia, lower


def wrapped(angle: float) -> float:
    return angle if abs(angle) <= math.pi else (angle + math.pi) % (2 * math.pi) - math.pi


def step(state: Vector, action: int) -> tuple[float, bool]:
    """One step of fourth-order Runge-Kutta. `u` and `v` are the joints' speeds at each stage."""
    a, b, u1, v1 = state
    torque = action - 1.0
    du1, dv1 = accelerations(a, b, u1, v1, torque)
    u2, v2 = u1 + DT / 2 * du1, v1 + DT / 2 * dv1
    du2, dv2 = accelerations(a + DT / 2 * u1, b + DT / 2 * v1, u2, v2, torque)
    u3, v3 = u1 + DT / 2 * du2, v1 + DT / 2 * dv2
    du3, dv3 = accelerations(a + DT / 2 * u2, b + DT / 2 * v2, u3, v3, torque)
    u4, v4 = u1 + DT * du3, v1 + DT * dv3
    du4, dv4 = accelerations(a + DT * u3, b + DT * v3, u4, v4, torque)
    state[0] = wrapped(a + DT / 6 * (u1 + 2 * u2 + 2 * u3 + u4))
    state[1] = wrapped(b + DT / 6 * (v1 + 2 * v2 + 2 * v3 + v4))
    state[2] = min(max(u1 + DT / 6 * (du1 + 2 * du2 + 2 * du3 + du4), -FASTEST_UPPER), FASTEST_UPPER)
    state[3] = min(max(v1 + DT / 6 * (dv1 + 2 * dv2 + 2 * dv3 + dv4), -FASTEST_LOWER), FASTEST_LOWER)
    above_the_bar = -math.cos(state[0]) - math.cos(state[0] + state[1]) > 1.0
    return 0.0 if above_the_bar else -1.0, above_the_bar


_BOUND = np.array([1, 1, 1, 1, FASTEST_UPPER, FASTEST_LOWER], np.float32)
acrobot = ng.CompiledEnvironment(
    name="Acrobot-v1",
    observation_space=spaces.Box(-_BOUND, _BOUND),
    action_space=spaces.Discrete(3),
    max_steps=500,
    threshold=-100.0,
    reset=reset,
    observe=observe,
    step=step,
    stands_in_for="gymnasium.envs.classic_control.acrobot:AcrobotEnv",
)
