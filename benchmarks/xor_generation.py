"""An XOR generation on one core, beside neat-python if that is installed.

NUMBA_NUM_THREADS=1 python benchmarks/xor_generation.py

Both start from fully connected genomes without hidden nodes, and get the same rates of mutation. neat-python has no
species target, and its time grows with its species, so we aim at the count that its threshold gave it.
"""

import argparse
import importlib.metadata
import importlib.util
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import neatgpu as ng
from neatgpu.kernels.cpu.threads import thread_count

from machine import hardware, verdict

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


def neat_python_settings(config: ng.Config) -> str:
    genome = {
        "num_inputs": 2,
        "num_outputs": 1,
        "num_hidden": 0,
        "feed_forward": True,
        "initial_connection": "full_direct",
        "single_structural_mutation": False,
        "compatibility_disjoint_coefficient": config.speciation.disjoint,
        "compatibility_weight_coefficient": config.speciation.weight,
        "conn_add_prob": config.mutation.add_connection,
        "conn_delete_prob": config.mutation.delete_connection,
        "node_add_prob": config.mutation.add_node,
        "node_delete_prob": config.mutation.delete_node,
        "enabled_default": True,
        "enabled_mutate_rate": config.mutation.toggle / 4,
    }
    for name, option in (("activation", "sigmoid"), ("aggregation", "sum")):
        genome |= {f"{name}_default": option, f"{name}_options": option, f"{name}_mutate_rate": 0}
    for name in ("weight", "bias", "response"):
        rule = getattr(config, name)
        values = {"init_mean": rule.mean, "init_stdev": rule.std, "min_value": rule.low, "max_value": rule.high}
        values |= {"mutate_rate": rule.rate, "mutate_power": rule.power, "replace_rate": rule.rate * rule.replace}
        genome |= {f"{name}_{key}": value for key, value in values.items()}
    run = {"pop_size": config.population, "fitness_criterion": "max", "fitness_threshold": 99, "seed": 0}
    sections = {
        "NEAT": run | {"reset_on_extinction": False, "no_fitness_termination": True},
        "DefaultGenome": genome,
        "DefaultSpeciesSet": {"compatibility_threshold": config.speciation.threshold},
        "DefaultStagnation": {"species_elitism": config.selection.protected_species},
        "DefaultReproduction": {"elitism": config.selection.elitism, "survival_threshold": config.selection.survival},
    }
    return "".join(f"[{name}]\n" + "".join(f"{k} = {v}\n" for k, v in keys.items()) for name, keys in sections.items())


def neat_python(config: ng.Config) -> Timing:
    import neat

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "xor.ini")
        file.write_text(neat_python_settings(config))
        parts = (neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation)
        population = neat.Population(neat.Config(*parts, str(file)))
    species = []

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
    if importlib.util.find_spec("neat") is None:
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
