"""How well self-play learns tic-tac-toe. Results are exact: every game that a champion can meet is played out.

python benchmarks/tic_tac_toe.py --seeds 200 201 202 --seconds 60
python benchmarks/tic_tac_toe.py --seeds 100 --generations 500 --set self_play.hall_of_fame=0
"""

import argparse
import functools
import time
import tomllib

import numpy as np

import neatgpu as ng

LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))
EMPTY = (0,) * 9  # a board is what the mover sees
WIN, DRAW, LOSS = np.eye(3)


def after(board, cell):
    return tuple(-1 if i == cell else -mark for i, mark in enumerate(board))


def is_lost(board):
    return any(board[a] == board[b] == board[c] == -1 for a, b, c in LINES)


def free_cells(board):
    return [cell for cell, mark in enumerate(board) if not mark]


@functools.cache
def value(board):
    """For the mover, under perfect play."""
    return -1 if is_lost(board) else max((-value(after(board, cell)) for cell in free_cells(board)), default=0)


def perfect_cells(board):
    return [cell for cell in free_cells(board) if -value(after(board, cell)) == value(board)]


def chances(policy, choices):
    """Of a win, a draw and a loss over both seats, against one who picks evenly among `choices(board)`."""

    @functools.cache
    def outcome(board, is_policys_move):
        if is_lost(board):
            return LOSS if is_policys_move else WIN
        if all(board):
            return DRAW
        cells = [policy.act(np.array(board), mask=np.array(board) == 0)] if is_policys_move else choices(board)
        assert not any(board[cell] for cell in cells), "an illegal move"
        return np.mean([outcome(after(board, cell), not is_policys_move) for cell in cells], axis=0)

    return (outcome(EMPTY, True) + outcome(EMPTY, False)) / 2


def shown(shares):
    return "wins {:.2%}, draws {:.2%}, losses {:.2%}".format(*shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", required=True)
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--generations", type=int)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE", help="settings, as in TOML")
    arguments = parser.parse_args()
    config = tomllib.loads("\n".join(arguments.set))
    config["limits"] = {"seconds": arguments.seconds, "generations": arguments.generations}
    found = []
    for seed in arguments.seeds:
        began = time.process_time()
        result = ng.evolve("tic-tac-toe", seed=seed, config=config, device=arguments.device, progress=False)
        cost = f"{result.generations} generations, {result.env_steps:,} moves, {time.process_time() - began:.0f} CPU s"
        found.append([chances(result.champion, choices) for choices in (free_cells, perfect_cells)])
        print(f"seed {seed}: {cost}; random: {shown(found[-1][0])}; perfect: {shown(found[-1][1])}", flush=True)
    random, perfect = np.mean(found, axis=0)
    print(f"mean; random: {shown(random)}; perfect: {shown(perfect)}")
    print(f"under 2% losses to the random player: {sum(each[0][2] < 0.02 for each in found)} of {len(found)}")


if __name__ == "__main__":
    main()
