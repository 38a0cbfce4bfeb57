"""Mutating one genome in place."""

from neatgpu.genome.attributes import ATTRIBUTE_COUNT
from neatgpu.genome.genes import Genes, attributes_of, connections_of, nodes_of
from neatgpu.genome.paths import Walk, depends_on
from neatgpu.genome.rules import UNIFORM_REACH, FunctionRule, OperatorRules, StructureRule, ValueRule
from neatgpu.genome.structure import (
    has_connection,
    innovation_between,
    insert_connection,
    remove_connection,
    remove_node,
    split_connection,
)
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.random import below, chance, normal, uniform
from neatgpu.kernels.layout import Array

# The most that one call of `mutate` adds.
NEW_CONNECTIONS, NEW_NODES = 3, 1
_TRIES_FOR_A_NEW_CONNECTION = 20


@helper
def mutate(genes: Genes, genome: int, rules: OperatorRules, birth: int, stream: Array, walk: Walk) -> None:
    if rules.values == 1.0 or chance(stream, rules.values):  # a certainty draws nothing, so seeds keep their meaning
        _mutate_values(genes, genome, rules, stream)
    odds = rules.structure
    hidden = len(nodes_of(genes, genome)) - genes.outputs
    if hidden and chance(stream, odds.delete_node):
        remove_node(genes, genome, genes.outputs + below(stream, hidden))
    if len(connections_of(genes, genome)) and chance(stream, odds.delete_connection):
        remove_connection(genes, genome, below(stream, len(connections_of(genes, genome))))
    _toggle(connections_of(genes, genome), odds, stream)
    if chance(stream, odds.add_node):
        _add_node(genes, genome, rules, birth, stream)
    if chance(stream, odds.add_connection):
        _add_connection(genes, genome, rules, birth, stream, walk)


@helper
def _mutate_values(genes: Genes, genome: int, rules: OperatorRules, stream: Array) -> None:
    connections, nodes = connections_of(genes, genome), nodes_of(genes, genome)
    for i in range(len(connections)):
        connections[i].weight = _mutated(connections[i].weight, rules.weight, stream)
    for i in range(len(nodes)):
        node, values = nodes[i], attributes_of(nodes[i])
        for k in range(ATTRIBUTE_COUNT):
            values[k] = _mutated(values[k], rules.attributes[k], stream)
        if i >= genes.outputs:  # an output's range is part of how actions are decoded
            node.activation = _switched(node.activation, rules.activation, stream)
            node.aggregation = _switched(node.aggregation, rules.aggregation, stream)


@helper
def _bounded(value: float, rule: ValueRule) -> float:
    return min(max(value, rule.low), rule.high)


@helper
def _deviate(rule: ValueRule, stream: Array) -> float:
    """A random number with mean 0 and standard deviation 1."""
    return UNIFORM_REACH * (2.0 * uniform(stream) - 1.0) if rule.uniform else normal(stream)


@helper
def _fresh(rule: ValueRule, stream: Array) -> float:
    return _bounded(rule.mean + rule.std * _deviate(rule, stream), rule)


@helper
def _mutated(value: float, rule: ValueRule, stream: Array) -> float:
    """A value after its chance of mutation.

    Draws the step even where it is not taken, which is faster than a branch that cannot be predicted.
    """
    if not rule.rate:
        return value
    draw, step = uniform(stream), _deviate(rule, stream)
    fresh = draw < rule.rate * rule.replace
    moved = _bounded((rule.mean if fresh else value) + (rule.std if fresh else rule.power) * step, rule)
    return moved if draw < rule.rate else value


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
def _add_node(genes: Genes, genome: int, rules: OperatorRules, birth: int, stream: Array) -> None:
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
    node = split_connection(genes, genome, i, _bounded(1.0, rules.weight), birth)
    for k in range(ATTRIBUTE_COUNT):
        attributes_of(node)[k] = _bounded(rules.attributes[k].mean, rules.attributes[k])
    node.activation, node.aggregation = rules.activation.default, rules.aggregation.default


@helper
def _add_connection(genes: Genes, genome: int, rules: OperatorRules, birth: int, stream: Array, walk: Walk) -> None:
    inputs, nodes = genes.inputs, len(nodes_of(genes, genome))
    for _ in range(_TRIES_FOR_A_NEW_CONNECTION):
        recurrent = chance(stream, rules.structure.recurrent_share)
        source = inputs + below(stream, nodes) if recurrent else below(stream, inputs + nodes)
        target = inputs + below(stream, nodes)
        if has_connection(connections_of(genes, genome), innovation_between(genes, genome, source, target, recurrent)):
            continue
        if recurrent or source < inputs or not depends_on(genes, genome, walk, source, target):
            connection = insert_connection(genes, genome, source, target, recurrent)
            connection.weight, connection.birth = _fresh(rules.weight, stream), birth
            return
