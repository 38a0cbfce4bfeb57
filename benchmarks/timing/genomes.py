"""The genomes that the timed work starts from."""

import numpy as np

import neatgpu as ng

_BALANCING_GAINS = np.array([0.3, 0.6, 6.0, 1.2])  # on CartPole's position, speed, angle and spin


def balancer(rng: np.random.Generator) -> ng.Genome:
    """20 connections that keep CartPole's pole up: three hidden nodes vote, and the angle has a say of its own."""
    hidden, pushes = (2, 3, 4), {0: -1.0, 1: 1.0}
    gains = {node: _BALANCING_GAINS * rng.uniform(0.8, 1.2, 4) for node in hidden}
    links = [ng.Connection(-1 - i, node, gain) for node in hidden for i, gain in enumerate(gains[node])]
    links += [ng.Connection(source, output, push) for source in (*hidden, -3) for output, push in pushes.items()]
    return ng.Genome(4, 2, [ng.Node(node) for node in hidden], links)


def grown(count: int, connections: int, inputs: int, outputs: int) -> ng.Population:
    """Unrelated genomes, each mutated from the minimal one until it expresses `connections`."""
    growth = {"add_node": 0.3, "add_connection": 0.9, "delete_node": 0, "delete_connection": 0, "toggle": 0}
    config = ng.Config(population=max(count, 2), mutation=growth, weight={"rate": 0}, bias={"rate": 0})
    rng, genomes = np.random.default_rng(0), []
    for genome in ng.Evolution(config, inputs=inputs, outputs=outputs, seed=0).ask()[:count]:
        while (missing := connections - len(ng.Population([genome]).flatten().connection_points)) > 0:
            for _ in range(max(1, missing // 2)):  # a mutation expresses at most two more
                genome = genome.mutate(config, seed=rng)
        genomes.append(genome)
    return ng.Population(genomes)
