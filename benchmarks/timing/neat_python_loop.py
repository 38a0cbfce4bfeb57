"""Generations of neat-python on XOR, with its usual reporter."""

import math
import statistics
import time

import neat

from neat_python_peer import their_population
from timing.generations import xor_config
from timing.measurement import SPECIES, TIMED, WARM_UP, Measurement

_FIRST_THRESHOLD = 2.5
_CASES = [((0.0, 0.0), 0.0), ((0.0, 1.0), 1.0), ((1.0, 0.0), 1.0), ((1.0, 1.0), 0.0)]


def xor(population: int, steered: bool) -> Measurement:
    """It has no target for the species count. A steered threshold falls while there are too few, or allows no more."""
    theirs, threshold = their_population(xor_config(population), (2, 1), "sigmoid", seed=0), _FIRST_THRESHOLD
    theirs.add_reporter(neat.StdOutReporter(False))
    species, connections, scoring, ends = [], [], [], []

    def score(genomes: list, settings: neat.Config) -> None:
        nonlocal threshold
        started, expressed = time.perf_counter(), 0
        for _, genome in genomes:
            network = neat.nn.FeedForwardNetwork.create(genome, settings)
            genome.fitness = (4 - sum(abs(network.activate(x)[0] - y) for x, y in _CASES)) ** 2
            expressed += sum(len(node[-1]) for node in network.node_evals)
        scoring.append(1e3 * (time.perf_counter() - started))
        connections.append(expressed / len(genomes))
        species.append(len(theirs.species.species))
        if steered:
            threshold *= min(1.0, species[-1] / SPECIES) ** 0.05
            settings.species_set_config.compatibility_threshold = threshold if species[-1] < SPECIES else math.inf

    for _ in range(WARM_UP + TIMED):
        theirs.run(score, 1)
        ends.append(time.time())
    milliseconds, evaluate = 1e3 * (ends[-1] - ends[WARM_UP - 1]) / TIMED, statistics.mean(scoring[WARM_UP:])
    return Measurement(
        milliseconds,
        {"evaluate": evaluate, "the rest": milliseconds - evaluate},
        species=statistics.mean(species[WARM_UP:]),
        connections=statistics.mean(connections[WARM_UP:]),
        ready_at=ends[0],
    )
