"""A deceptive maze. Driving straight at the goal ends in a pocket, and the way there first leads away from it.

The robot has six range sensors, and four that say in which quarter around it the goal lies. It sets its turn and speed.
"""

import math

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

import neatgpu as ng

Vector = NDArray[np.float64]

START, GOAL = (12.0, 12.0), (12.0, 88.0)
REACHED = 5.0  # the distance from the goal
# From (x, y) to (x, y).
WALLS = (
    (0.0, 0.0, 100.0, 0.0),
    (100.0, 0.0, 100.0, 100.0),
    (100.0, 100.0, 0.0, 100.0),
    (0.0, 100.0, 0.0, 0.0),
    (0.0, 72.0, 86.0, 72.0),
    (30.0, 72.0, 30.0, 10.0),
    (0.0, 30.0, 18.0, 44.0),
    (48.0, 0.0, 48.0, 60.0),
    (48.0, 60.0, 38.0, 40.0),
    (66.0, 72.0, 66.0, 10.0),
    (66.0, 10.0, 56.0, 30.0),
    (82.0, 0.0, 82.0, 50.0),
    (70.0, 72.0, 74.0, 90.0),
    (50.0, 100.0, 44.0, 82.0),
    (30.0, 72.0, 26.0, 88.0),
)
SENSORS = (-math.pi / 2, -math.pi / 4, 0.0, math.pi / 4, math.pi / 2, math.pi)  # their angles to the heading
SIGHT, CLEARANCE, FASTEST, SHARPEST = 50.0, 1.5, 2.5, 0.4


def reset(rng: np.random.Generator) -> Vector:
    """The robot's first position and heading."""
    return np.array([*START, math.pi / 2])


def free_way(x: float, y: float, angle: float) -> float:
    """How far a ray gets, up to SIGHT."""
    dx, dy, nearest = math.cos(angle), math.sin(angle), SIGHT
    for i in range(len(WALLS)):
        to_x, to_y = WALLS[i][0] - x, WALLS[i][1] - y
        along_x, along_y = WALLS[i][2] - WALLS[i][0], WALLS[i][3] - WALLS[i][1]
        per_cross = 1.0 / (dx * along_y - dy * along_x + 1e-12)
        distance, share = (to_x * along_y - to_y * along_x) * per_cross, (to_x * dy - to_y * dx) * per_cross
        nearest = min(nearest, distance if distance >= 0.0 and abs(share - 0.5) <= 0.501 else SIGHT)
    return nearest


def observe(state: Vector, out: Vector) -> None:
    x, y, heading = state
    for i in range(6):
        out[i] = free_way(x, y, heading + SENSORS[i]) / SIGHT
    ahead = (GOAL[0] - x) * math.cos(heading) + (GOAL[1] - y) * math.sin(heading)
    left = (GOAL[1] - y) * math.cos(heading) - (GOAL[0] - x) * math.sin(heading)
    out[6], out[7] = float(ahead > abs(left)), float(-ahead > abs(left))
    out[8], out[9] = float(left >= abs(ahead)), float(-left > abs(ahead))


def to_goal(state: Vector) -> float:
    return math.sqrt((state[0] - GOAL[0]) ** 2 + (state[1] - GOAL[1]) ** 2)


def step(state: Vector, action: Vector) -> tuple[float, bool]:
    """Turn and move the robot. A move that would come too near a wall is not made."""
    state[2] += SHARPEST * min(max(action[0], -1.0), 1.0)
    speed = FASTEST * (min(max(action[1], -1.0), 1.0) + 1.0) / 2.0
    if free_way(state[0], state[1], state[2]) > speed + CLEARANCE:
        state[0] += speed * math.cos(state[2])
        state[1] += speed * math.sin(state[2])
    return 0.0, to_goal(state) <= REACHED


def score(state: Vector, total: float, steps: int) -> float:
    return -to_goal(state)


def behaviour(state: Vector, out: Vector) -> None:
    out[0], out[1] = state[0], state[1]


maze = ng.CompiledEnvironment(
    name="maze",
    observation_space=spaces.Box(0, 1, (10,)),
    action_space=spaces.Box(-1, 1, (2,)),
    max_steps=200,
    threshold=-REACHED,
    reset=reset,
    observe=observe,
    step=step,
    score=score,
    behaviour=behaviour,
    behaviour_size=2,
)
