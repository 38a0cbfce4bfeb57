"""What MAP-Elites achieves, on seeds that nothing was tuned on, and how its archive's speed compares with pyribs'.

python benchmarks/map_elites.py maze archive
python benchmarks/map_elites.py walker --steps 60000000
python benchmarks/map_elites.py walker --device cuda --seconds 120
"""

import argparse
import statistics
import sys
import time

import numpy as np

import neatgpu as ng
from neatgpu import plots
from neatgpu.search.behaviour_map import behaviour_map
from neatgpu.search.elite_archive import Tally, elites_among, survivors

from family import reaches_the_goal, spread
from machine import hardware, verdict

MAZE_SEEDS, WALKER_SEED = range(100, 120), 100
WALKER, GOOD_SCORE, JUDGED_IN_MUJOCO = "Walker2d-v5", 1500, 16
UNIT_SQUARE = np.array([[0.0, 0.0], [1.0, 1.0]])


def maze(options: argparse.Namespace) -> bool:
    limits = {"generations": 117, "stop_at": "task"}  # 30,000 evaluations, as novelty search has
    config = ng.preset("map-elites", "maze").updated({"population": 256, "limits": limits})
    results = [ng.evolve("maze", config=config, seed=s, device=options.device, progress=False) for s in MAZE_SEEDS]
    reached = sum(reaches_the_goal(result.champion) for result in results)
    print(f"{reached} of {len(results)} reach the goal; evaluations {spread(each.evaluations for each in results)}")
    return verdict("9 runs in 10", reached >= 0.9 * len(results))


def walker(options: argparse.Namespace) -> bool:
    config = ng.preset("map-elites", WALKER).updated({"limits": {"steps": options.steps, "seconds": options.seconds}})
    result = ng.evolve(WALKER, config=config, seed=WALKER_SEED, device=options.device, out=options.out)
    elites, last = result.archives["elites"], result.history[-1]
    print(f"{last.generation:,} generations, {last.env_steps:,} steps; champion {result.test_score:,.0f} in MuJoCo")
    if options.figure:
        plots.elites(result).savefig(options.figure, dpi=110)

    again = ng.evaluate(
        WALKER, elites, episodes=options.episodes, config=config, device=options.device, behaviours=True
    )
    cells = behaviour_map(config.map_elites, UNIT_SQUARE).cells
    scores = np.nan_to_num(again.fitness).clip(0)  # a robot that blew up earns nothing
    moved = np.zeros(cells.size)  # elites that now fall in one cell count once
    np.maximum.at(moved, cells.cells_of(np.nan_to_num(again.behaviours)), scores)
    for name, fitness in (("recorded", elites.fitness), ("scored again", scores), ("and placed again", moved)):
        filled, good = (fitness > 0).sum() / cells.size, (fitness > GOOD_SCORE).sum() / cells.size
        total = fitness.clip(0).sum()
        print(
            f"{name}: {filled:.1%} filled, {good:.1%} over {GOOD_SCORE}, QD {total:,.0f} ({total / last.qd_score:.1%})"
        )
    compare_with_mujoco(elites[:: -(-len(elites) // JUDGED_IN_MUJOCO)], config, options.device)
    half = verdict("half of the map over 1,500", (scores > GOOD_SCORE).sum() >= cells.size / 2)
    return verdict("90% of the QD score is kept", scores.sum() >= 0.9 * last.qd_score) and half


def compare_with_mujoco(elites: ng.Population, config: ng.Config, device: str) -> None:
    twin = ng.evaluate(WALKER, elites, episodes=3, config=config, device=device, behaviours=True)
    uncompiled = config.updated({"evaluation.compiled": False})
    real = ng.evaluate(WALKER, elites, episodes=3, config=uncompiled, workers=0, behaviours=True)
    gaps = np.abs(twin.behaviours - real.behaviours)
    print(f"{len(elites)} elites score {twin.fitness.mean():,.0f} in the twin and {real.fitness.mean():,.0f} in MuJoCo")
    print(f"their shares differ by {np.median(gaps):.4f} in the median, and by {gaps.max():.4f} at most")


def archive(options: argparse.Namespace) -> bool:
    """A GPU's generation joins a full map. Only the choice of the elites is timed, since pyribs cannot hold genomes."""
    from ribs.archives import GridArchive

    rng, ours, theirs = np.random.default_rng(0), [], []
    grid = behaviour_map(ng.Config().map_elites, UNIT_SQUARE)
    held, rival = (
        Tally(np.ones(0, int), np.ones(0), np.ones((0, 2))),
        GridArchive(solution_dim=1, dims=[32, 32], ranges=UNIT_SQUARE.T),
    )
    for _ in range(21):
        new = Tally(np.ones(16_384, int), rng.normal(size=16_384), rng.random((16_384, 2)))
        began = time.process_time()
        cells = grid.cells_of((held := held.joined(new)).behaviours)
        staying = survivors(held, cells, 1)
        held, between = held.of(staying[elites_among(cells[staying])]), time.process_time()
        rival.add(new.fitness[:, None], new.fitness, new.behaviours)
        ours.append(between - began)
        theirs.append(time.process_time() - between)
    print(
        f"milliseconds of CPU: ours {1e3 * statistics.median(ours):.1f}, pyribs {1e3 * statistics.median(theirs):.1f}"
    )
    return verdict("the same elites", np.array_equal(np.sort(held.fitness), np.sort(rival.data("objective"))))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (maze, walker, archive)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--steps", type=int, help="the walker's budget")
    parser.add_argument("--seconds", type=float, help="the walker's budget")
    parser.add_argument("--episodes", type=int, default=16, help="unseen ones, on which its elites are scored again")
    parser.add_argument("--figure", help="a file for the walker's map")
    parser.add_argument("--out", help="a folder for the walker's run")
    arguments = parser.parse_args()
    print(hardware(arguments.device))
    outcomes = [parts[name](arguments) for name in arguments.parts]
    sys.exit(not all(outcomes))
