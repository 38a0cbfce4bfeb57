"""Crossover. A child has the fitter parent's structure, so it cannot gain a cycle."""

from neatgpu.genome.attributes import ATTRIBUTE_COUNT
from neatgpu.genome.genes import attributes_of
from neatgpu.genome.rules import OperatorRules
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.random import chance
from neatgpu.kernels.layout import Array


@helper
def cross_connections(child: Array, mate: Array, rules: OperatorRules, averaging: bool, stream: Array) -> None:
    """Cross matching connections. `child` starts as a copy of the fitter parent's."""
    j = 0
    for i in range(len(child)):
        connection = child[i]
        while j < len(mate) and mate[j].innovation < connection.innovation:
            j += 1
        if j == len(mate) or mate[j].innovation != connection.innovation:
            continue
        share = 0.5 if averaging else 1.0 * chance(stream, 0.5)  # as arithmetic, since a coin defeats prediction
        connection.weight = (1.0 - share) * connection.weight + share * mate[j].weight
        if connection.enabled != mate[j].enabled:
            connection.enabled = not chance(stream, rules.keep_disabled)
        elif rules.revive and not connection.enabled:
            connection.enabled = chance(stream, rules.revive)


@helper
def cross_nodes(child: Array, mate: Array, averaging: bool, stream: Array) -> None:
    """Cross matching nodes. `child` starts as a copy of the fitter parent's."""
    j = 0
    for i in range(len(child)):
        node = child[i]
        while j < len(mate) and mate[j].id < node.id:
            j += 1
        if j == len(mate) or mate[j].id != node.id:
            continue
        own, other = attributes_of(node), attributes_of(mate[j])
        if averaging:
            for k in range(ATTRIBUTE_COUNT):
                own[k] = 0.5 * (own[k] + other[k])
        elif chance(stream, 0.5):
            for k in range(ATTRIBUTE_COUNT):
                own[k] = other[k]
            node.activation, node.aggregation = mate[j].activation, mate[j].aggregation
