"""Mutating one genome in place."""

from typing import Any

from neatgpu.genome.attributes import ATTRIBUTE_COUNT
from neatgpu.genome.genes import Genes, attributes_of, connections_of, nodes_of
from neatgpu.genome.own_operators import OwnRules, draw_own, mutate_own, start_split
from neatgpu.genome.paths import Walk, depends_on
from neatgpu.genome.rules import FunctionRule, OperatorRules, StructureRule
from neatgpu.genome.structure import (
    has_connection,
    innovation_between,
    insert_connection,
    place_of,
    remove_connection,
    remove_node,
    split_connection,
)
from neatgpu.genome.values import bounded, fresh, mutated
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.random import below, chance
from neatgpu.kernels.layout import Array

# The most that one call of `mutate` adds.
NEW_CONNECTIONS, NEW_NODES = 3, 1
_TRIES_FOR_A_NEW_CONNECTION = 20


@helper
def mutate(
    genes: Genes, genome: int, rules: OperatorRules, own: OwnRules | None, birth: int, stream: Array, walk: Walk
) -> None:
    if rules.values == 1.0 or chance(stream, rules.values):  # a certainty draws nothing, so seeds keep their meaning
        _mutate_values(genes, genome, rules, stream)
        if own is not None:
            mutate_own(connections_of(genes, genome), own.connections, stream)
            mutate_own(nodes_of(genes, genome), own.nodes, stream)
    odds = rules.structure
    hidden = len(nodes_of(genes, genome)) - genes.outputs
    if hidden and chance(stream, odds.delete_node):
        remove_node(genes, genome, genes.outputs + below(stream, hidden))
    if len(connections_of(genes, genome)) and chance(stream, odds.delete_connection):
        remove_connection(genes, genome, below(stream, len(connections_of(genes, genome))))
    _toggle(connections_of(genes, genome), odds, stream)
    if chance(stream, odds.add_node):
        _add_node(genes, genome, rules, own, birth, stream)
    if chance(stream, odds.add_connection):
        _add_connection(genes, genome, rules, own, birth, stream, walk)


@helper
def _mutate_values(genes: Genes, genome: int, rules: OperatorRules, stream: Array) -> None:
    connections, nodes = connections_of(genes, genome), nodes_of(genes, genome)
    for i in range(len(connections)):
        connections[i].weight = mutated(connections[i].weight, rules.weight, stream)
    for i in range(len(nodes)):
        node, values = nodes[i], attributes_of(nodes[i])
        for k in range(ATTRIBUTE_COUNT):
            values[k] = mutated(values[k], rules.attributes[k], stream)
        if i >= genes.outputs:  # an output's range is part of how actions are decoded
            node.activation = _switched(node.activation, rules.activation, stream)
            node.aggregation = _switched(node.aggregation, rules.aggregation, stream)


@helper
def _switched(code: int, rule: FunctionRule, stream: Array) -> int:
    if len(rule.options) and chance(stream, rule.rate):
        return int(rule.options[below(stream, len(rule.options))])
    return code


@helper
def _toggle(connections: Array, odds: StructureRule, stream: Array) -> None:
    if odds.toggle_each:
        for i in range(len(connections)):
            connections[i].enabled = connections[i].enabled != chance(stream, odds.toggle)
    elif len(connections) and chance(stream, odds.toggle):
        connection = connections[below(stream, len(connections))]
        connection.enabled = not connection.enabled


@helper
def _add_node(genes: Genes, genome: int, rules: OperatorRules, own: OwnRules | None, birth: int, stream: Array) -> None:
    connections = connections_of(genes, genome)
    enabled = 0
    for i in range(len(connections)):
        enabled += connections[i].enabled
    if not enabled:
        return
    to_pass, i = below(stream, enabled), 0
    while to_pass or not connections[i].enabled:
        to_pass -= connections[i].enabled
        i += 1
    node = split(genes, genome, i, bounded(1.0, rules.weight), own, birth)
    for k in range(ATTRIBUTE_COUNT):
        attributes_of(node)[k] = bounded(rules.attributes[k].mean, rules.attributes[k])
    node.activation, node.aggregation = rules.activation.default, rules.aggregation.default


@helper
def split(genes: Genes, genome: int, index: int, weight_in: float, own: OwnRules | None, birth: int) -> Any:
    """`split_connection`, with values for the user's attributes of the new genes."""
    old = connections_of(genes, genome)[index].innovation
    node = split_connection(genes, genome, index, weight_in, birth)
    if own is not None:
        start_split(connections_of(genes, genome), old, node, place_of(genes, genome, node.id), own)
    return node


@helper
def _add_connection(
    genes: Genes, genome: int, rules: OperatorRules, own: OwnRules | None, birth: int, stream: Array, walk: Walk
) -> None:
    inputs, nodes = genes.inputs, len(nodes_of(genes, genome))
    for _ in range(_TRIES_FOR_A_NEW_CONNECTION):
        recurrent = chance(stream, rules.structure.recurrent_share)
        source = inputs + below(stream, nodes) if recurrent else below(stream, inputs + nodes)
        target = inputs + below(stream, nodes)
        if has_connection(connections_of(genes, genome), innovation_between(genes, genome, source, target, recurrent)):
            continue
        if recurrent or source < inputs or not depends_on(genes, genome, walk, source, target):
            connection = insert_connection(genes, genome, source, target, recurrent)
            connection.weight, connection.birth = fresh(rules.weight, stream), birth
            if own is not None:
                draw_own(connection, own.connections, stream)
            return
