"""Giving an evolved genome room to learn, without changing how it acts.

No gradient passes a saturated output, and a genome with few nodes cannot express a better policy. So each output that
is not a plain sum becomes a hidden node, which feeds a linear output with weight 1. New nodes feed that with weight 0.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from neatgpu.genome.genome import Genome
from neatgpu.genome.innovations import MAX_ID
from neatgpu.genome.records import Connection, Node
from neatgpu.kernels.activations import UNIT_RANGE_CODES, activation_code
from neatgpu.kernels.episodes import CHOICE
from neatgpu.kernels.layout import Array

_BIAS_SPREAD = 0.5


class Inputs(NamedTuple):
    mean: Array
    scale: Array


def widened(genome: Genome, heads: Array, width: int, inputs: Inputs, rng: np.random.Generator) -> Genome:
    """The genome with more nodes and the same actions, so that at least `width` hidden nodes feed linear outputs."""
    outputs = [node for node in genome.nodes if node.kind == "output"]
    linear = {node.id for node in outputs if (node.activation, node.aggregation) == ("identity", "sum")}
    feeding = {
        connection.source for connection in genome.connections if connection.enabled and connection.target in linear
    }
    extra = width - sum(source >= genome.outputs for source in feeding)
    if extra <= 0:
        return genome
    ids = iter(rng.integers(2**32, MAX_ID, genome.outputs + extra).tolist())
    moved = {node.id: next(ids) for node in outputs if node.id not in linear}
    birth = max([node.birth for node in genome.nodes] + [connection.birth for connection in genome.connections])
    nodes = [dataclasses.replace(node, id=moved.get(node.id, node.id)) for node in genome.nodes]
    connections = [
        dataclasses.replace(
            connection,
            source=moved.get(connection.source, connection.source),
            target=moved.get(connection.target, connection.target),
        )
        for connection in genome.connections
    ]
    kinds = np.repeat(heads["kind"], heads["count"])
    for old, new in moved.items():
        # Decoding stretches an output between 0 and 1, which the linear one must now do itself.
        stretched = activation_code(outputs[old].activation) < UNIT_RANGE_CODES and kinds[old] != CHOICE
        nodes.append(Node(old, bias=-1.0 if stretched else 0.0, activation="identity"))
        connections.append(Connection(new, old, 2.0 if stretched else 1.0, birth=birth))
    for new in [next(ids) for _ in range(extra)]:
        weights = rng.standard_normal(genome.inputs) / (np.sqrt(genome.inputs) * inputs.scale)
        nodes.append(Node(new, bias=_BIAS_SPREAD * rng.standard_normal() - weights @ inputs.mean, birth=birth))
        connections += [Connection(-1 - i, new, weight, birth=birth) for i, weight in enumerate(weights)]
        connections += [Connection(new, output, 0.0, birth=birth) for output in range(genome.outputs)]
    return Genome(genome.inputs, genome.outputs, nodes, connections)
