"""Two poles of different lengths on one cart, as Stanley and Miikkulainen (2002) balanced them.

The state is the position and speed of the cart, then the angle and spin of the long pole, then those of the short one.
"""

import math

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

import neatgpu as ng

Vector = NDArray[np.float64]

GRAVITY, HINGE_FRICTION, PUSH, DT = -9.8, 2e-6, 10.0, 0.01
CART_MASS, LONG_MASS, SHORT_MASS = 1.0, 0.1, 0.01
LONG_HALF_LENGTH, SHORT_HALF_LENGTH = 0.5, 0.05
TRACK_END, FALLEN = 2.4, 0.628329
SCALES = (4.8, 2.0, 0.52, 2.0, 0.52, 2.0)
START = (0.0, 0.0, math.radians(1), 0.0, 0.0, 0.0)
BALANCED = 100_000  # steps


def reset(rng: np.random.Generator) -> Vector:
    return np.array(START)


def observe(state: Vector, out: Vector) -> None:
    for i in range(6):
        out[i] = state[i] / SCALES[i]


def pole(angle: float, spin: float, mass: float, half_length: float) -> tuple[float, float, float, float]:
    """One pole's force on the cart, its effective mass, its cosine, and what gravity and friction do to it."""
    sin, cos = math.sin(angle), math.cos(angle)
    load = GRAVITY * sin + HINGE_FRICTION / (mass * half_length) * spin
    return mass * (half_length * spin**2 * sin + 0.75 * cos * load), mass * (1.0 - 0.75 * cos**2), cos, load


def accelerations(a: float, b: float, a_spin: float, b_spin: float, force: float) -> tuple[float, float, float]:
    """The accelerations of the cart, the long pole and the short pole."""
    a_force, a_mass, a_cos, a_load = pole(a, a_spin, LONG_MASS, LONG_HALF_LENGTH)
    b_force, b_mass, b_cos, b_load = pole(b, b_spin, SHORT_MASS, SHORT_HALF_LENGTH)
    cart = (force + a_force + b_force) / (CART_MASS + a_mass + b_mass)
    return cart, -0.75 / LONG_HALF_LENGTH * (cart * a_cos + a_load), -0.75 / SHORT_HALF_LENGTH * (cart * b_cos + b_load)


def integrate(state: Vector, force: float) -> None:
    """One step of fourth-order Runge-Kutta. `u` and `v` are the poles' spins at each stage."""
    speed, a, u1, b, v1 = state[1], state[2], state[3], state[4], state[5]
    ds1, du1, dv1 = accelerations(a, b, u1, v1, force)
    u2, v2 = u1 + DT / 2 * du1, v1 + DT / 2 * dv1
    ds2, du2, dv2 = accelerations(a + DT / 2 * u1, b + DT / 2 * v1, u2, v2, force)
    u3, v3 = u1 + DT / 2 * du2, v1 + DT / 2 * dv2
    ds3, du3, dv3 = accelerations(a + DT / 2 * u2, b + DT / 2 * v2, u3, v3, force)
    u4, v4 = u1 + DT * du3, v1 + DT * dv3
    ds4, du4, dv4 = accelerations(a + DT * u3, b + DT * v3, u4, v4, force)
    state[0] += DT * speed + DT * DT / 6 * (ds1 + ds2 + ds3)
    state[1] += DT / 6 * (ds1 + 2 * ds2 + 2 * ds3 + ds4)
    state[2] += DT / 6 * (u1 + 2 * u2 + 2 * u3 + u4)
    state[3] += DT / 6 * (du1 + 2 * du2 + 2 * du3 + du4)
    state[4] += DT / 6 * (v1 + 2 * v2 + 2 * v3 + v4)
    state[5] += DT / 6 * (dv1 + 2 * dv2 + 2 * dv3 + dv4)


def step(state: Vector, action: Vector) -> tuple[float, bool]:
    """Push the cart for one step. The step that fails earns nothing, so the score is the number of steps balanced."""
    for _ in range(2):
        integrate(state, PUSH * min(max(action[0], -1.0), 1.0))
    failed = abs(state[0]) > TRACK_END or abs(state[2]) > FALLEN or abs(state[4]) > FALLEN
    return 0.0 if failed else 1.0, failed


double_pole = ng.CompiledEnvironment(
    name="double-pole",
    observation_space=spaces.Box(-np.inf, np.inf, (6,)),
    action_space=spaces.Box(-1, 1, (1,)),
    max_steps=BALANCED,
    threshold=float(BALANCED),
    reset=reset,
    observe=observe,
    step=step,
)
