"""Runs of every search, killed with SIGKILL at random moments and resumed, against the same runs unbroken.

NUMBA_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/kills.py --kills 1000

Each attempt is forked from this process, which has loaded all the code, and goes on from what the last one left. A run
is killed again and again until an attempt reaches its end. If it then differs, all its kills count as failed.
"""

import argparse
import collections
import functools
import json
import multiprocessing
import os
import random
import select
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import neatgpu as ng

from machine import hardware, verdict

GENERATIONS = 20
SHORT = {
    "population": 24,
    "limits": {"generations": GENERATIONS, "stop_at": None, "steps": None, "seconds": None},
    "validation": {"screening_episodes": 2, "episodes": 4, "test_episodes": 2},
    "ppo": {"steps": 200, "horizon": 50, "critic_width": 4, "hidden": 3, "epochs": 2, "minibatches": 4},
    "record.ancestry": True,
}
BRIEF = {"evaluation.max_steps": 30}
NORMALIZED = BRIEF | {"evaluation.normalize": True, "genome.recurrent": True}
REAL = {"evaluation.compiled": False, "evaluation.max_steps": 10}
WITH_PPO = {"ppo.every": 3}
TIMERS = (0.0, 0.0, 0.0, 0.01, 30.0)  # 0 writes each generation; with the others, lost generations are played again
MOST_KILLS_OF_A_RUN = 8
PATIENCE_SECONDS = 120
MOMENTS = ("start-up", "checkpoint write", "other write", "generation", "ending")


class Climber(ng.Search):
    """A user's own search: it moves one vector of weights toward its better samples."""

    def start(self, context):
        self.context, inputs, outputs = context, context.task.inputs, context.task.outputs
        self.genome = ng.Genome(inputs, outputs, [], [ng.Connection(-1 - i, j) for i, j in np.ndindex(inputs, outputs)])
        self.mean = np.zeros(len(ng.Population([self.genome]).flatten().parameters))

    def ask(self):
        self.samples = self.mean + self.context.rng.normal(size=(self.context.config.population, len(self.mean)))
        return ng.Batch(self.genome, self.samples)

    def tell(self, evaluation):
        self.mean = self.samples[np.argsort(-evaluation.fitness, kind="stable")[:5]].mean(axis=0)

    def state(self):
        return {"mean": self.mean}

    def restore(self, state):
        self.mean = state["mean"]


class Case(NamedTuple):
    task: str
    preset: str
    changes: dict
    share: int  # of 100 kills; a worker takes a second to start, so those cases get fewer
    workers: int = 0
    search: type[ng.Search] | None = None
    tuned: ng.Genome | None = None


CASES = {
    "NEAT": Case("Pendulum-v1", "default", NORMALIZED | {"validation.every": 3}, 12),
    "NEAT with gradient steps": Case("xor", "xor", {"learning.steps": 3}, 8),
    "es": Case("Pendulum-v1", "es", NORMALIZED | {"genome.recurrent": False, "population": 64}, 12),
    "hybrid": Case("Pendulum-v1", "hybrid", NORMALIZED | WITH_PPO, 10),
    "fine-tuning": Case("Pendulum-v1", "default", BRIEF, 8, tuned=ng.Genome(3, 1, [], [ng.Connection(-1, 0)])),
    "novelty": Case("maze", "novelty", BRIEF, 8),
    "pareto": Case("Pendulum-v1", "pareto", BRIEF, 8),
    "hyperneat": Case("xor", "hyperneat", {}, 6),
    "ctrnn": Case("Pendulum-v1", "ctrnn", BRIEF, 6),
    "own search": Case("Pendulum-v1", "default", BRIEF, 10, search=Climber),
    "NEAT, 2 workers": Case("Pendulum-v1", "default", NORMALIZED | REAL, 3, workers=2),
    "es, 2 workers": Case("Pendulum-v1", "es", REAL | {"population": 64}, 3, workers=2),
    "hybrid, 2 workers": Case("Pendulum-v1", "hybrid", REAL | WITH_PPO, 3, workers=2),
    "own search, 2 workers": Case("Pendulum-v1", "default", REAL, 3, workers=2, search=Climber),
}


def go_on(case: Case, folder: Path, seed: int, timer: float, callbacks: tuple = ()) -> None:
    """Do what a user would: resume the run, or start it again if it was killed before its first checkpoint."""
    arguments = {"workers": case.workers, "device": "cpu", "progress": False, "callbacks": callbacks}
    arguments |= {"search": case.search()} if case.search else {}
    if (folder / "checkpoint.npz").exists():
        ng.resume(folder, **arguments)
        return
    config = ng.preset(case.preset, case.task).updated(SHORT).updated(case.changes)
    start = ng.evolve if case.tuned is None else functools.partial(ng.finetune, case.tuned)
    start(case.task, config=config.updated({"record.checkpoint_seconds": timer}), seed=seed, out=folder, **arguments)


def contents(folder: Path) -> dict[str, object]:
    """Every file's name, and but for timings all that the JSON files hold: history, champion, summary and the rest."""

    def timeless(table: dict) -> dict:
        return {key: value for key, value in table.items() if not key.endswith("seconds")}

    def held(file: Path) -> object:
        texts = file.read_text().splitlines() if file.suffix == ".jsonl" else [file.read_text()]
        return [json.loads(text, object_hook=timeless) for text in texts]

    return {str(file.relative_to(folder)): ".json" in file.suffix and held(file) for file in folder.rglob("*")}


def unfinished_files(folder: Path) -> set[tuple[str, int]]:
    return {(file.name, file.stat().st_mtime_ns) for file in folder.rglob("*.partial")}


class Attempt:
    """A forked process that goes on with a run, and reports each generation's number."""

    def __init__(self, case: Case, folder: Path, seed: int, timer: float) -> None:
        (self._numbers, numbers), (self._messages, messages) = os.pipe(), os.pipe()

        def work() -> None:
            os.dup2(messages, 2)
            go_on(case, folder, seed, timer, (lambda generation: os.write(numbers, bytes([generation.generation])),))

        self.process = multiprocessing.get_context("fork").Process(target=work)
        self.process.start()
        os.close(numbers)
        os.close(messages)
        self.generations: list[int] = []

    def await_generation(self) -> bool:
        number = _read(self._numbers, 1)
        self.generations += number
        return bool(number)

    def end(self) -> str:
        """Wait for the process, and for its workers, which share its stderr. Return what they wrote there."""
        said = b"".join(iter(lambda: _read(self._messages, 2**16), b""))
        while self.await_generation():
            pass
        self.process.join()
        os.close(self._numbers)
        os.close(self._messages)
        return said.decode()


def _read(pipe: int, most: int) -> bytes:
    if not select.select([pipe], [], [], PATIENCE_SECONDS)[0]:
        raise TimeoutError("a run hangs, or its workers have outlived it")
    return os.read(pipe, most)


class Pace(NamedTuple):
    start_up: float  # seconds, with the first generation
    generation: float
    ending: float


def pace_of(case: Case, folder: Path) -> Pace:
    began, attempt = time.perf_counter(), Attempt(case, folder, 0, 0.0)
    attempt.await_generation()
    started = time.perf_counter()
    for _ in range(GENERATIONS - 1):
        attempt.await_generation()
    last = time.perf_counter()
    attempt.end()
    return Pace(started - began, (last - started) / (GENERATIONS - 1), time.perf_counter() - last)


def kill_at_random(attempt: Attempt, pace: Pace, rng: random.Random) -> None:
    """Counting generations first keeps the moments spread over the run, however busy the machine is."""
    stages = [(0, pace.start_up), (rng.randint(1, 5), 2 * pace.generation), (GENERATIONS, pace.ending)]
    ((generations, seconds),) = rng.choices(stages, weights=[2, 7, 1])
    while len(attempt.generations) < generations and GENERATIONS not in attempt.generations:
        if not attempt.await_generation():
            return
    time.sleep(rng.uniform(0, seconds))
    attempt.process.kill()


def moment_of(attempt: Attempt, left_unfinished: set[tuple[str, int]]) -> str:
    if left_unfinished:
        return "checkpoint write" if "checkpoint.npz.partial" in dict(left_unfinished) else "other write"
    if not attempt.generations:
        return "start-up"
    return "ending" if attempt.generations[-1] == GENERATIONS else "generation"


def broken_run(
    case: Case, folder: Path, seed: int, most_kills: int, pace: Pace, rng: random.Random
) -> tuple[list, str]:
    """Where each kill landed, and what went wrong, if anything."""
    moments, timer = [], rng.choice(TIMERS)
    while True:
        before, attempt = unfinished_files(folder), Attempt(case, folder, seed, timer)
        if len(moments) < min(most_kills, MOST_KILLS_OF_A_RUN):
            kill_at_random(attempt, pace, rng)
        said, status = attempt.end(), attempt.process.exitcode
        if status == -signal.SIGKILL:
            moments.append(moment_of(attempt, unfinished_files(folder) - before))
        if status != -signal.SIGKILL or said:
            return moments, said or (f"exit status {status}" if status else "")


def tally_of(name: str, kills: int, root: Path, rng: random.Random) -> collections.Counter:
    case, tally = CASES[name], collections.Counter()
    go_on(case._replace(workers=0), root / "warm-up", 0, 0.0)
    pace = pace_of(case, root / "pace")
    while tally["kills"] < kills:
        seed, whole, broken = rng.randrange(2**31), root / "whole", root / "broken"
        go_on(case._replace(workers=0), whole, seed, 30.0)
        moments, problem = broken_run(case, broken, seed, kills - tally["kills"], pace, rng)
        if not problem and (got := contents(broken)) != (wanted := contents(whole)):
            problem = f"these differ: {[file for file in got | wanted if got.get(file) != wanted.get(file)]}"
        if problem:
            print(f"{name}, seed {seed}, after kills in {moments}: {problem}", file=sys.stderr)
        tally.update(moments, kills=len(moments), runs=1, failed=max(1, len(moments)) * bool(problem))
        shutil.rmtree(whole)
        shutil.rmtree(broken)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    rng, columns, total = random.Random(options.seed), ("runs", "kills", *MOMENTS, "failed"), collections.Counter()
    print(f"{hardware()}\n\n| Case | {' | '.join(columns)} |\n|---{'|---' * len(columns)}|")
    for name in options.cases:
        with tempfile.TemporaryDirectory() as root:
            tally = tally_of(name, -(-options.kills * CASES[name].share // 100), Path(root), rng)
        print(f"| {name} | {' | '.join(str(tally[column]) for column in columns)} |", flush=True)
        total += tally
    print(f"| All | {' | '.join(str(total[column]) for column in columns)} |")
    sys.exit(not verdict("every killed run resumes to the unbroken run's files", not total["failed"]))


if __name__ == "__main__":
    main()
