"""An XOR generation on one core, beside neat-python if that is installed.

NUMBA_NUM_THREADS=1 python benchmarks/xor_generation.py

Both start from fully connected genomes without hidden nodes, and get the same rates of mutation. neat-python has no
species target, and its time grows with its species, so we aim at the count that its threshold gave it.
"""

import argparse
import importlib.metadata
import statistics
import sys
import time
from typing import NamedTuple

import neatgpu as ng
from neatgpu.kernels.cpu.threads import thread_count

from machine import hardware, verdict
from neat_python_peer import INSTALLED, their_population

WARM_UP, TIMED = 5, 15
CASES = [((0.0, 0.0), 0.0), ((0.0, 1.0), 1.0), ((1.0, 0.0), 1.0), ((1.0, 1.0), 0.0)]


class Timing(NamedTuple):
    milliseconds: float
    species: float
    connections: float  # genes in the last generation, disabled ones too

    def __str__(self) -> str:
        return f"{self.milliseconds:,.1f} ms, {self.species:.1f} species, {self.connections:.1f} connection genes"


def ours(config: ng.Config) -> Timing:
    result = ng.evolve("xor", config=config, seed=0, device="cpu", progress=False)
    seconds = result.history[-1].seconds - result.history[WARM_UP - 1].seconds
    species = statistics.mean(metrics.species for metrics in result.history[WARM_UP:])
    return Timing(1e3 * seconds / TIMED, species, statistics.mean(len(each.connections) for each in result.population))


def neat_python(config: ng.Config) -> Timing:
    import neat

    population, species = their_population(config, (2, 1), "sigmoid", seed=0), []

    def score(genomes: list, settings: object) -> None:
        species.append(len(population.species.species))
        for _, genome in genomes:
            network = neat.nn.FeedForwardNetwork.create(genome, settings)
            genome.fitness = (4 - sum(abs(network.activate(x)[0] - y) for x, y in CASES)) ** 2

    population.run(score, WARM_UP)
    started = time.perf_counter()
    population.run(score, TIMED)
    seconds = time.perf_counter() - started
    connections = statistics.mean(len(genome.connections) for genome in population.population.values())
    return Timing(1e3 * seconds / TIMED, statistics.mean(species[WARM_UP:]), connections)


def main(population: int) -> bool:
    if thread_count() != 1:
        sys.exit("this benchmark is for one core: set NUMBA_NUM_THREADS=1")
    limits = {"generations": WARM_UP + TIMED, "stop_at": None}
    config = ng.preset("xor").updated({"population": population, "limits": limits})
    print(f"{hardware()}; population {population:,}, mean of {TIMED} generations")
    if not INSTALLED:
        print(f"neatgpu: {ours(config)}\nneat-python is not installed, so there is nothing to compare with")
        return True
    theirs = neat_python(config)
    own = ours(config.updated({"speciation.target": round(theirs.species)}))
    ratio = theirs.milliseconds / own.milliseconds
    print(f"neat-python {importlib.metadata.version('neat-python')}: {theirs}\nneatgpu: {own}\nratio: {ratio:.0f}")
    return population != 10_000 or verdict("40 times faster", ratio >= 40)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--population", type=int, default=10_000)
    sys.exit(not main(**vars(parser.parse_args())))
