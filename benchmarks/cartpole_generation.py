"""One whole CartPole generation of `ng.evolve`, with its validation and its run folder.

python benchmarks/cartpole_generation.py --device cuda

Genomes start with 24 connections and lose none. A first run finds a balancer; the timed run starts from that one
with small mutations, so that nearly every episode lasts all 500 steps. Speciation rewards new structure, so even rare
structural mutations make genomes grow: --growth sets the chance of a new connection, and a third of it that of a node.
"""

import argparse
import sys
import tempfile
import time

import numpy as np

import neatgpu as ng

from machine import hardware, verdict

WARM_UP, TIMED = 10, 50
PHASES = ("reproduce", "flatten", "evaluate", "speciate", "validate")
GROWING = {
    "genome.hidden": 4,
    "evaluation.episodes": 5,
    "speciation.target": 20,
    "crossover.keep_disabled": 0,
    "mutation": {"delete_node": 0, "delete_connection": 0, "toggle": 0, "add_node": 0.01, "add_connection": 0.03},
}
GENTLE = {
    "weight": {"power": 0.01, "std": 0.03, "replace": 0},
    "bias": {"power": 0.003, "replace": 0},
    "limits": {"generations": WARM_UP + TIMED, "stop_at": None},
}


def main(device: str, population: int, growth: float) -> bool:
    config = ng.preset("CartPole-v1").updated(GROWING)
    flawless = config.updated({"limits.stop_at": 500, "validation.episodes": 3000})
    founder = ng.evolve("CartPole-v1", config=flawless, seed=0, device=device, progress=False).champion.genome
    seconds, full, fewest, resumed = [], [], [], time.perf_counter()

    def watch(generation: ng.Generation) -> None:
        nonlocal resumed
        seconds.append(time.perf_counter() - resumed)
        full.append(np.mean(generation.population.fitness == 500))
        fewest.append(np.diff(generation.population.flatten().connection_offsets).min())
        resumed = time.perf_counter()

    config = config.updated(
        GENTLE | {"population": population, "mutation": {"add_connection": growth, "add_node": growth / 3}}
    )
    with tempfile.TemporaryDirectory() as out:
        run = {"seed": 0, "device": device, "genomes": [founder], "callbacks": [watch], "out": out, "progress": False}
        history = ng.evolve("CartPole-v1", config=config, **run).history

    def mean(field: str) -> float:
        return np.mean([getattr(metrics, field) for metrics in history[WARM_UP:]])

    timed, share = 1e3 * np.array(seconds[WARM_UP:]), np.mean(full[WARM_UP:])
    steps = (history[-1].env_steps - history[WARM_UP - 1].env_steps) / TIMED
    print(hardware(device))
    print(f"population {population:,}, 5 episodes, {mean('species'):.0f} species, {steps:,.0f} steps a generation")
    print(f"expressed connections: mean {mean('mean_connections'):.1f}, fewest {min(fewest)}")
    print(f"genomes whose episodes all ran full length: {share:.1%}")
    print(f"generation: mean {timed.mean():.2f} ms, median {np.median(timed):.2f} ms, longest {timed.max():.2f} ms")
    print("phases:", ", ".join(f"{phase} {1e3 * mean(f'{phase}_seconds'):.2f} ms" for phase in PHASES))
    if (device, population) != ("cuda", 10_000):
        return True
    return verdict(
        "20 ms, with 20 connections and 90% full episodes", timed.mean() <= 20 and min(fewest) >= 20 and share >= 0.9
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cpu", "cuda"])
    parser.add_argument("--population", type=int, default=10_000)
    parser.add_argument("--growth", type=float, default=0.001)
    sys.exit(not main(**vars(parser.parse_args())))
