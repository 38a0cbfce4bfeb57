"""How long a large checkpoint takes to save and to load, and a large genome to edit.

    NUMBA_NUM_THREADS=1 python benchmarks/loading.py [checkpoints] [edits]

Times are the process's CPU time, so other work on the machine and waiting for the disk do not count. Each is the median
of `--repeats` calls, after a small case has loaded the compiled code.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import neatgpu as ng
from neatgpu.runs.checkpoint import checkpoint_from, write_checkpoint
from neatgpu.storage.archive import read_archive

from machine import hardware, verdict

GENOMES, GENERATIONS = 100_000, 20
INPUTS, HIDDEN, OUTPUTS = 24, 500, 8  # two full layers have 16,000 connections
MOST_SAVES_FOR_A_LOAD = 5


def cpu_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return statistics.median(times)


def checkpoint_times(folder: Path, genomes: int, repeats: int) -> dict[str, float]:
    """The times for a run that is far from its target, so that its genomes go on growing apart."""
    rng = np.random.default_rng(0)
    task = ng.Dataset(rng.normal(size=(16, 4)), rng.normal(size=(16, 2)))
    changes = {"population": genomes, "limits.generations": GENERATIONS, "genome.output_activation": "identity"}
    config = ng.preset("default").updated(changes)
    ng.evolve(task, config=config, seed=0, device="cpu", out=folder, progress=False)
    file, copy = folder / "checkpoint.npz", folder / "copy.npz"
    checkpoint = checkpoint_from(read_archive(file, "run"))
    assert checkpoint.generation == GENERATIONS
    works = {
        "save": lambda: write_checkpoint(copy, checkpoint),
        "load": lambda: checkpoint_from(read_archive(file, "run")),
        "Evolution.load": lambda: ng.Evolution.load(file),
        "resume, which saves again": lambda: ng.resume(folder, task=task, progress=False),
    }
    return {name: cpu_seconds(work, repeats) for name, work in works.items()}


def checkpoints(repeats: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        checkpoint_times(Path(folder, "small"), 50, 1)
        times = checkpoint_times(Path(folder, "large"), GENOMES, repeats)
        print(f"{GENOMES:,} genomes, {Path(folder, 'large', 'checkpoint.npz').stat().st_size / 1e6:.0f} MB")
    for name, seconds in times.items():
        print(f"  {name}: {seconds:.3f} s, {seconds / times['save']:.1f} times the save")
    saves = max(times["load"], times["Evolution.load"]) / times["save"]
    return verdict(f"a load takes at most {MOST_SAVES_FOR_A_LOAD} saves", saves <= MOST_SAVES_FOR_A_LOAD)


def edit_times(hidden: int, repeats: int) -> dict[str, float]:
    middle = range(OUTPUTS, OUTPUTS + hidden)
    ends = [(-1 - i, node) for node in middle for i in range(INPUTS)]
    ends += [(node, output) for node in middle for output in range(OUTPUTS)]
    genome = ng.Genome(INPUTS, OUTPUTS, map(ng.Node, middle), (ng.Connection(*pair) for pair in ends))
    population, last = ng.Population([genome]), genome.connections[-1]
    # A genome keeps its records once they are read, so each edit gets one that has none yet.
    works = {
        "replace_connection": lambda: population[0].replace_connection(last, weight=0.5),
        "replace_node": lambda: population[0].replace_node(middle[-1], bias=0.5),
        "add_connection": lambda: population[0].add_connection(-1, 0),
        "add_node": lambda: population[0].add_node(last),
        "remove_connection": lambda: population[0].remove_connection(last),
        "remove_node": lambda: population[0].remove_node(middle[-1]),
    }
    return {name: cpu_seconds(work, repeats) for name, work in works.items()}


def edits(repeats: int) -> None:
    edit_times(2, 1)
    print(f"a genome of {HIDDEN * (INPUTS + OUTPUTS):,} connections")
    for name, seconds in edit_times(HIDDEN, repeats).items():
        print(f"  {name}: {seconds * 1000:.1f} ms")


if __name__ == "__main__":
    parts = ["checkpoints", "edits"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), help="by default, both")
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    wanted = set(arguments.parts or parts)
    if unknown := wanted - set(parts):
        parser.error(f"there is no part {min(unknown)!r}")
    print(hardware())
    if "edits" in wanted:
        edits(arguments.repeats)
    if "checkpoints" in wanted and not checkpoints(arguments.repeats):
        raise SystemExit(1)
