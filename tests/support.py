"""What tests in several folders share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import neatgpu as ng
import neatgpu.interop.neat as neat
from neatgpu.kernels import reference
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.flat import layout_of
from neatgpu.kernels.layout import AGGREGATIONS
from neatgpu.tasks.resolve import resolve_task

ROOT = Path(__file__).parents[1]
XOR_X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)
XOR_Y = np.array([0, 1, 1, 0])
# Near their poles and after a few layers, the others magnify float32's rounding beyond any fixed tolerance.
TAME_ACTIVATIONS = sorted(set(BUILT_IN) - {"inv", "log", "exp", "square", "cube"})
FROZEN = {
    "weight": {"rate": 0},
    "bias": {"rate": 0},
    "mutation": dict.fromkeys(["add_node", "delete_node", "add_connection", "delete_connection", "toggle"], 0),
}


def only(changes):
    """A config in which nothing mutates but what `changes` switches on."""
    return ng.Config(**FROZEN).updated(changes)


def restless(recurrent=False, **others):
    """A config that changes structure and functions all the time, and keeps the numbers small."""
    rates = {"add_node": 0.3, "delete_node": 0.15, "add_connection": 0.9, "delete_connection": 0.15, "toggle": 0.3}
    functions = {"activation": 0.2, "activations": TAME_ACTIVATIONS, "aggregation": 0.2, "aggregations": AGGREGATIONS}
    small = {"low": -1, "high": 1, "power": 0.5}
    response = small | {"rate": 0.3, "power": 0.1}
    genome = {"recurrent": recurrent}
    return ng.Config(mutation=rates | functions, genome=genome, weight=small, bias=small, response=response, **others)


def grown(seed=0, mutations=40, recurrent=False, inputs=3, outputs=2):
    config, rng = restless(recurrent), np.random.default_rng(seed)
    genome = ng.Genome(inputs, outputs)
    for _ in range(mutations):
        genome = genome.mutate(config, seed=rng)
    return genome


def linear(inputs, outputs, hidden, connections):
    """A genome of identity nodes, from (source, target, weight[, recurrent]) tuples."""
    nodes = [ng.Node(node_id, activation="identity") for node_id in [*range(outputs), *hidden]]
    links = [ng.Connection(*each[:3], recurrent=each[3:] == (True,)) for each in connections]
    return ng.Genome(inputs, outputs, nodes, links)


def wide(hidden, inputs=3, outputs=2, seed=0):
    """A random genome with `hidden` expressed nodes in many levels, some of its links recurrent."""
    rng = np.random.default_rng(seed)
    ids = [*range(-inputs, 0), *range(outputs, outputs + hidden)]
    links = {}
    for place in range(inputs, len(ids)):
        links[ids[rng.integers(place)], ids[place], False] = rng.uniform(-1, 1)
        links[ids[place], int(rng.integers(outputs)), False] = rng.uniform(-1, 1) / np.sqrt(hidden)
        if place % 7 == 0:
            links[ids[rng.integers(inputs, len(ids))], ids[place], True] = rng.uniform(-0.5, 0.5)
    nodes = [ng.Node(node_id, bias=rng.uniform(-0.5, 0.5)) for node_id in ids[inputs:]]
    connections = [
        ng.Connection(source, target, weight, recurrent=on) for (source, target, on), weight in links.items()
    ]
    return ng.Genome(inputs, outputs, nodes, connections)


def reference_step(population, x, state=None):
    return reference.step(layout_of(population.flatten()), np.asarray(x, np.float32), state)


def xor_fitness(population):
    return -np.abs(population.flatten().forward(XOR_X)[:, :, 0] - XOR_Y).sum(axis=1)


def run_generations(evolution, count, fitness=xor_fitness):
    """The populations that were asked for and told."""
    populations = []
    for _ in range(count):
        populations.append(evolution.ask())
        evolution.tell(fitness(populations[-1]))
    return populations


def without_timings(result):
    return [{key: value for key, value in vars(row).items() if "seconds" not in key} for row in result.history]


def neat_python_ini(inputs=2, outputs=1, **changes):
    """A file that neat-python 2.0 accepts, with `changes` to its keys."""
    genome = {"num_inputs": inputs, "num_outputs": outputs, "num_hidden": 0, "feed_forward": True}
    genome |= {"initial_connection": "full", "enabled_default": True, "enabled_mutate_rate": 0.01}
    genome |= {"compatibility_disjoint_coefficient": 1.0, "compatibility_weight_coefficient": 0.5}
    genome |= {"conn_add_prob": 0.5, "conn_delete_prob": 0.1, "node_add_prob": 0.2, "node_delete_prob": 0.05}
    for kind, name in (("activation", "sigmoid"), ("aggregation", "sum")):
        genome |= {f"{kind}_default": name, f"{kind}_options": name, f"{kind}_mutate_rate": 0.0}
    for kind, mean, spread in (("weight", 0.0, 1.0), ("bias", 0.0, 1.0), ("response", 1.0, 0.0)):
        rule = {"init_mean": mean, "init_stdev": spread, "min_value": -30, "max_value": 30}
        rule |= {"mutate_rate": 0.6 * spread, "mutate_power": 0.5, "replace_rate": 0.1 * spread}
        genome |= {f"{kind}_{key}": value for key, value in rule.items()}
    run = {"pop_size": 150, "fitness_criterion": "max", "fitness_threshold": 3.9}
    sections = {
        "NEAT": run | {"reset_on_extinction": False, "no_fitness_termination": False},
        "DefaultGenome": genome,
        "DefaultSpeciesSet": {"compatibility_threshold": 1.2},
        "DefaultStagnation": {"max_stagnation": 20, "species_elitism": 2},
        "DefaultReproduction": {"elitism": 2, "survival_threshold": 0.2},
    }
    lines = (
        [f"[{name}]", *(f"{key} = {changes.get(key, value)}" for key, value in keys.items())]
        for name, keys in sections.items()
    )
    return "".join(f"{line}\n" for section in lines for line in section)


def neat_python_config(library=neat, **changes):
    """The Config of either library, for a small population that never meets its threshold."""
    Path("config").write_text(neat_python_ini(**{"pop_size": 30, "fitness_threshold": 1e9} | changes))
    parts = library.DefaultGenome, library.DefaultReproduction, library.DefaultSpeciesSet, library.DefaultStagnation
    return library.Config(*parts, "config")


def second_output(genome, config):
    """A fitness function in the style of neat-python, here so that workers can import it."""
    network = neat.nn.RecurrentNetwork.create(genome, config)
    first, second = network.activate([1, 0]), network.activate([0, 0])
    network.reset()
    assert network.activate([1, 0]) == first
    return second[0] - first[0]


def sum_of_outputs(policy, seed):
    """A noisy fitness function, here so that workers can import it."""
    return float(policy.forward([1.0, seed % 5]).sum())


def python(*arguments, **environment):
    """Run a new interpreter to its end."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=500, env=os.environ | environment)


def hold_up_our_stream():
    import cupy

    source = 'extern "C" __global__ void spin() { for (long long t = clock64(); clock64() - t < 1000000000;); }'
    cupy.RawKernel(source, "spin")((1,), (1,), ())


def task_of(task, env_args=None, **settings):
    return resolve_task(task, ng.Config().updated({"evaluation": settings}).evaluation, env_args or {}, 0)
