"""Crossover. A child has the fitter parent's structure, so it cannot gain a cycle."""

from neatgpu.genome.attributes import ATTRIBUTE_COUNT
from neatgpu.genome.genes import attributes_of
from neatgpu.genome.own_operators import OwnRules, cross_own
from neatgpu.genome.rules import OperatorRules
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.random import chance
from neatgpu.kernels.layout import Array


@helper
def cross_connections(
    child: Array, mate: Array, rules: OperatorRules, own: OwnRules | None, averaging: bool, stream: Array
) -> None:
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
        if own is not None:
            cross_own(connection, mate[j], own.connections, share, stream)
        if connection.enabled != mate[j].enabled:
            connection.enabled = not chance(stream, rules.keep_disabled)
        elif rules.revive and not connection.enabled:
            connection.enabled = chance(stream, rules.revive)


@helper
def cross_nodes(child: Array, mate: Array, own: OwnRules | None, averaging: bool, stream: Array) -> None:
    """Cross matching nodes. `child` starts as a copy of the fitter parent's."""
    j = 0
    for i in range(len(child)):
        node = child[i]
        while j < len(mate) and mate[j].id < node.id:
            j += 1
        if j == len(mate) or mate[j].id != node.id:
            continue
        values, others = attributes_of(node), attributes_of(mate[j])
        share = 0.5 if averaging else 1.0 * chance(stream, 0.5)
        if averaging:
            for k in range(ATTRIBUTE_COUNT):
                values[k] = 0.5 * (values[k] + others[k])
        elif share:
            for k in range(ATTRIBUTE_COUNT):
                values[k] = others[k]
            node.activation, node.aggregation = mate[j].activation, mate[j].aggregation
        if own is not None:
            cross_own(node, mate[j], own.nodes, share, stream)
