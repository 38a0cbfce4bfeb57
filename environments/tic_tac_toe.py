"""Tic-tac-toe. A network sees nine cells, row by row: 1 for its own, -1 for the other's, and 0 for an empty one.

Its action is a cell. A win pays 1, a loss -1 and a draw 0.
"""

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

import neatgpu as ng

Vector = NDArray[np.float64]

# The state is the nine cells, with 1 for a cross and -1 for a nought, and then the count of moves. Crosses begin.
CELLS = MOVES = 9
LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))
CELL_PIXELS, PAPER, GRID, CROSS, NOUGHT = 96, (250, 250, 245), (70, 70, 70), (200, 60, 50), (40, 100, 180)


def player(state: Vector) -> int:
    return int(state[MOVES]) % 2


def mark(state: Vector) -> float:
    """That of the player who is to move."""
    return 1.0 - 2.0 * player(state)


def observe(state: Vector, out: Vector) -> None:
    out[:] = mark(state) * state[:CELLS] + 0.0  # or an empty cell could show as -0.0


def action_mask(state: Vector, out: Vector) -> None:
    out[:] = state[:CELLS] == 0.0


def step(state: Vector, action: int) -> tuple[float, bool]:
    """Mark a cell. Taking one that is not empty, which only a caller without the mask can do, loses the game."""
    own = mark(state)
    if state[action] != 0.0:
        return -1.0, True
    state[action] = own
    state[MOVES] += 1.0
    won = any(state[a] + state[b] + state[c] == 3.0 * own for a, b, c in LINES)
    return float(won), won or state[MOVES] == CELLS


def render(state: Vector) -> NDArray[np.uint8]:
    y, x = np.mgrid[: 3 * CELL_PIXELS, : 3 * CELL_PIXELS] / CELL_PIXELS
    cell = state[3 * y.astype(int) + x.astype(int)]
    across, down = abs(x % 1 - 0.5), abs(y % 1 - 0.5)  # from the middle of the cell
    image = np.full((*x.shape, 3), PAPER, np.uint8)
    image[np.maximum(across, down) > 0.48] = GRID
    image[(cell > 0) & (abs(across - down) < 0.06) & (across + down < 0.6)] = CROSS
    image[(cell < 0) & (abs(np.hypot(across, down) - 0.28) < 0.045)] = NOUGHT
    return image


tic_tac_toe = ng.CompiledEnvironment(
    name="tic-tac-toe",
    observation_space=spaces.Box(-1, 1, (CELLS,)),
    action_space=spaces.Discrete(CELLS),
    max_steps=CELLS,
    reset=lambda rng: np.zeros(CELLS + 1),
    observe=observe,
    step=step,
    action_mask=action_mask,
    player=player,
    render=render,
)
