"""What Ray costs on LunarLander-v3: against local workers, and in the driver as a cluster grows.

python benchmarks/cluster.py
"""

import itertools
import pickle
import statistics
import sys
import time

import neatgpu as ng
from neatgpu.kernels.cpu.threads import thread_count
from neatgpu.tasks.resolve import resolve_task
from neatgpu.workers.cluster import joined
from neatgpu.workers.parts import affordable_jobs, parts_of
from neatgpu.workers.pool import pickled

from machine import hardware, verdict

TASK, TURNS = "LunarLander-v3", 20
_REAL = {"compiled": False}
TRIAL = ng.Trial(seeds=(0, 1, 2))


def evolution_of(population: int) -> ng.Evolution:
    return ng.Evolution(ng.Config(population=population), inputs=8, outputs=4, seed=0)


def seconds_of(task: ng.Task, genomes: ng.Population) -> float:
    began = time.perf_counter()
    task.evaluate(genomes, TRIAL)
    return time.perf_counter() - began


def overhead() -> tuple[bool, float]:
    """The two take turns. Returns whether the target is met, and the seconds that one core takes for a genome."""
    genomes, settings, cores = evolution_of(150).ask(), ng.Config(evaluation=_REAL).evaluation, thread_count()
    with resolve_task(TASK, settings, {}, cores) as local, resolve_task(TASK, settings, {}, cores, True) as spread:
        turns = [(seconds_of(local, genomes), seconds_of(spread, genomes)) for _ in range(TURNS + 2)][2:]
    here, there = map(statistics.mean, zip(*turns, strict=True))
    low, _, high = statistics.quantiles([on_ray / plain - 1 for plain, on_ray in turns])
    print(f"150 genomes: local workers {here:.3f} s, Ray {there:.3f} s")
    print(f"overhead {there / here - 1:.1%}; half of the turns lie between {low:.1%} and {high:.1%}")
    return verdict("an overhead under 10%", there / here < 1.1), here * cores / len(genomes)


def driver(population: int, workers: int, work: float) -> None:
    """Jobs are cut as for that many workers and seconds of work, and really sent, but their episodes take one step."""
    evolution, sent = evolution_of(population), []
    with resolve_task(TASK, ng.Config(evaluation=_REAL | {"max_steps": 1}).evaluation, {}, None, True) as task:
        pool, run = task._pool, task._pool.map
        pool.parts_for = lambda items: parts_of(items, workers, affordable_jobs(work, workers))
        pool.map = lambda jobs: sent.append((jobs, run(jobs))) or sent[-1][1]
        times = []
        for _ in range(5):
            began = time.process_time()
            genomes = evolution.ask()
            genomes.flatten()
            bred = time.process_time()
            fitness = task.evaluate(genomes, TRIAL).fitness
            scored = time.process_time()
            evolution.tell(fitness)
            times.append((scored - bred, bred - began + time.process_time() - scored))
    dispatch, breeding = map(statistics.mean, zip(*times[2:], strict=True))
    jobs, replies = sent[-1]
    sizes = sum(len(pickled(job)) for job in jobs), sum(len(pickle.dumps(reply)) for reply in replies)
    last_job = work * len(jobs[-2].episodes) / (population * len(TRIAL.seeds))  # the very last is a remainder
    seconds = breeding + max(dispatch, work / workers) + last_job
    cells = [population, work, workers, len(jobs), *(size / 1e3 for size in sizes), 1e3 * dispatch, 1e3 * breeding]
    print("|", " | ".join(f"{cell:,.0f}" for cell in [*cells, work / seconds]), "|", flush=True)


if __name__ == "__main__":
    print(hardware("cpu", None))
    with joined("local"):
        met, each_genome = overhead()
        print("| Genomes | Work, s | Workers | Jobs | kB out | kB back | Dispatch, ms | Breeding, ms | Speed-up |")
        for genomes, slower, count in itertools.product((1000, 10_000), (1, 100), (100, 1000)):
            driver(genomes, count, genomes * each_genome * slower)
    sys.exit(not met)
