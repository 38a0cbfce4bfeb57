"""Build and edit genomes by hand, then run the loop yourself with a selection of your own."""

import networkx as nx
import numpy as np

import neatgpu as ng

# Inputs are -1, -2, ... and outputs 0, 1, ... Every edit returns a new genome.
genome = ng.Genome(inputs=2, outputs=1).add_connection(-1, 0, 0.5).add_connection(-2, 0, -0.5)
genome = genome.add_node(genome.connections[0])
print(genome, "has depth", nx.dag_longest_path_length(genome.pruned().to_networkx(), weight=None))

gentle = {"rate": 0.2, "power": 0.1, "replace": 0.01}
config = ng.Config(population=500, weight=gentle, bias=gentle, mutation={"activations": ["tanh", "square", "relu"]})
mutant = genome.mutate(config, seed=1)
print(f"a child lies {genome.distance(mutant.crossover(genome, config, seed=2), config):.2f} from its parent")


def tournament(fitness, species, rng):
    entrants = rng.integers(len(fitness), size=(len(fitness), 5))
    return entrants[np.arange(len(fitness)), fitness[entrants].argmax(axis=1)]


x = np.random.default_rng(0).uniform(-1, 1, (64, 2))
target = x[:, 0] * x[:, 1]
evolution = ng.Evolution(config, inputs=2, outputs=1, seed=0, genomes=[genome], selection=tournament)
for _ in range(100):
    y = evolution.ask().flatten().forward(x)  # (genomes, 64, 1), all in one call
    evolution.tell(-((y[:, :, 0] - target) ** 2).mean(axis=1))

print(f"explained variance: {1 + evolution.best_fitness / target.var():.2f}")
for each in evolution.top(3):
    print(f"genome {each.id} of species {each.species}, from {each.parents}: fitness {each.fitness:.4f}")
