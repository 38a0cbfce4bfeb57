"""The genetic operators for a user's attributes. Each follows its gene through what the built-in operators do to it."""

from typing import Any, NamedTuple

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.genome.attributes import Attribute
from neatgpu.genome.extension import attributes_in
from neatgpu.genome.genes import CONNECTION, NODE, Genes, is_extended
from neatgpu.genome.rules import ValueRule, value_rule
from neatgpu.genome.values import fresh, mutated
from neatgpu.kernels.cpu.intrinsics import floats_in
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.random import below, chance
from neatgpu.kernels.layout import Array

_KINDS = ("real", "integer", "choice")
_REAL, _INTEGER, _CHOICE = range(len(_KINDS))
# A `ValueRule` and more, as a record, so that a table of any length has one compiled type.
_RULE = np.dtype(
    [*ValueRule.__annotations__.items(), ("kind", np.int64), ("distance", np.float64)],
    align=True,
)


class Columns(NamedTuple):
    """The user's attributes of one kind of gene."""

    start: int  # in bytes, within a gene
    rules: Array


class OwnRules(NamedTuple):
    connections: Columns
    nodes: Columns


def own_rules(genes: Genes, config: Config) -> OwnRules | None:
    """The rules for the attributes that these genes have. With None, Numba compiles the operators without them."""
    if not is_extended(genes):
        return None
    return OwnRules(
        *(
            Columns(base.itemsize, np.array([_rule(each, config) for each in attributes_in(column.dtype)], _RULE))
            for base, column in ((CONNECTION, genes.connections), (NODE, genes.nodes))
        )
    )


def _rule(attribute: Attribute, config: Config) -> tuple[float, ...]:
    return *value_rule(attribute.settings_in(config)), _KINDS.index(attribute.kind), attribute.distance


@helper
def _rounded(value: float, rule: Any) -> float:
    return value if rule.kind == _REAL else float(np.rint(value)) + 0.0  # which turns -0 into 0


@helper
def _drawn(rule: Any, stream: Array) -> float:
    return float(below(stream, rule.high + 1)) if rule.kind == _CHOICE else _rounded(fresh(rule, stream), rule)


@helper
def draw_own(gene: Any, columns: Columns, stream: Array) -> None:
    for k in range(len(columns.rules)):
        floats_in(gene, columns.start)[k] = _drawn(columns.rules[k], stream)


@helper
def _set_usual(gene: Any, columns: Columns) -> None:
    for k in range(len(columns.rules)):
        rule = columns.rules[k]
        floats_in(gene, columns.start)[k] = _rounded(min(max(rule.mean, rule.low), rule.high), rule)


@helper
def mutate_own(genes: Array, columns: Columns, stream: Array) -> None:
    for i in range(len(genes)):
        values = floats_in(genes[i], columns.start)
        for k in range(len(columns.rules)):
            rule = columns.rules[k]
            if rule.kind != _CHOICE:
                values[k] = _rounded(mutated(values[k], rule, stream), rule)
            elif chance(stream, rule.rate):
                values[k] = _drawn(rule, stream)


@helper
def cross_own(gene: Any, mate: Any, columns: Columns, share: float, stream: Array) -> None:
    """Take `share` of the mate's values, which is none, half or all. What cannot be averaged is left to a coin."""
    values, others = floats_in(gene, columns.start), floats_in(mate, columns.start)
    for k in range(len(columns.rules)):
        if share == 0.5 and columns.rules[k].kind == _REAL:
            values[k] = 0.5 * (values[k] + others[k])
        elif share == 1.0 or (share == 0.5 and chance(stream, 0.5)):
            values[k] = others[k]


@helper
def start_split(connections: Array, old: int, node: Any, place: int, own: OwnRules) -> None:
    """Fill in the genes that have bridged the connection whose innovation is `old`, with a node at `place`.

    Like its weight, its attributes go to the connection that leads out. The other new genes get the usual values.
    """
    _set_usual(node, own.nodes)
    split = 0
    while connections[split].innovation != old:
        split += 1
    for i in range(len(connections)):
        if connections[i].target == place:
            _set_usual(connections[i], own.connections)
        elif connections[i].source == place:
            values = floats_in(connections[i], own.connections.start)
            for k in range(len(own.connections.rules)):
                values[k] = floats_in(connections[split], own.connections.start)[k]


@helper
def own_distance(a: Array, b: Array, keys: Array, other_keys: Array, columns: Columns) -> float:
    """The weighted differences of matching genes, as a mean over them. Two options differ by 1."""
    total, matching, j = 0.0, 0, 0
    for i in range(len(a)):
        while j < len(b) and other_keys[j] < keys[i]:
            j += 1
        if j == len(b) or other_keys[j] != keys[i]:
            continue
        matching += 1
        for k in range(len(columns.rules)):
            apart = abs(floats_in(a[i], columns.start)[k] - floats_in(b[j], columns.start)[k])
            total += columns.rules[k].distance * (min(apart, 1.0) if columns.rules[k].kind == _CHOICE else apart)
    return total / max(matching, 1)
