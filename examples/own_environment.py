"""An environment of your own, whose whole episodes run on the GPU, or on compiled CPU code without one.

A drone must reach the origin and hover there, in a gusty wind that changes with its height.
Also runs as `neatgpu evolve own_environment:drone` from this folder.
"""

import math

import numpy as np
from gymnasium import spaces

import neatgpu as ng

DT = 0.1
WIND_BY_HEIGHT = np.array([-0.3, 0.0, 0.2, 0.4])


def reset(rng):
    return [*rng.uniform(-2, 2, 2), 0.0, 0.0]


def observe(state, out):
    for i in range(4):
        out[i] = state[i]


def wind(height):
    return WIND_BY_HEIGHT[int(min(max(height + 2, 0), 3))]


def step(state, action, noise):
    x, y, x_speed, y_speed = state
    state[2] = x_speed + DT * (action[0] + wind(y) + 0.2 * noise[0])
    state[3] = y_speed + DT * (action[1] - 0.3)
    state[0], state[1] = x + DT * state[2], y + DT * state[3]
    distance = math.hypot(state[0], state[1])
    return math.exp(-distance), distance > 5


drone = ng.CompiledEnvironment(
    name="drone",
    observation_space=spaces.Box(-np.inf, np.inf, (4,)),
    action_space=spaces.Box(-1, 1, (2,)),
    max_steps=150,
    threshold=120,
    noise_size=1,
    reset=reset,
    observe=observe,
    step=step,
)

if __name__ == "__main__":
    ng.check_environment(drone)  # names any line that a device cannot compile; needs no GPU
    result = ng.evolve(drone, seed=0, config={"population": 500})
    print(f"solved: {result.solved}, test score {result.test_score:.0f} on {result.device}")
