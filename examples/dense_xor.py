"""Train a 2-4-1 sigmoid network on XOR by gradient descent, then let evolution make it smaller."""

import numpy as np

import neatgpu as ng
from neatgpu.learning import Dense, Nesterov, Stack

x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
target = np.array([0, 1, 1, 0])

stack, optimizer = Stack(2, [Dense(4, "sigmoid"), Dense(1, "sigmoid")], seed=0), Nesterov(2.0)
for _ in range(1000):
    loss = stack.train_step(x, target, optimizer)
print(f"trained to a loss of {loss:.4f}: {stack.forward(x)[:, 0].round().astype(int)}")

genome = stack.to_genome()
config = ng.Config(population=200, mutation={"delete_connection": 0.3, "delete_node": 0.1})
evolution = ng.Evolution(config, inputs=2, outputs=1, seed=0, genomes=[genome])
for _ in range(60):
    networks = evolution.ask().flatten()
    error = ((networks.forward(x)[:, :, 0] - target) ** 2).mean(axis=1)
    evolution.tell(-error - 0.005 * np.diff(networks.connection_offsets))

best = evolution.best.pruned()
y = ng.Population([best]).flatten().forward(x)[0, :, 0]
print(f"evolved from {len(genome.connections)} to {len(best.connections)} connections: {y.round().astype(int)}")
