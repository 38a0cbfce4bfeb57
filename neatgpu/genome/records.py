"""Genes as the records that users read and write, and their conversion to and from the columns."""

import itertools
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from neatgpu.errors import UsageError, describe, real_number, whole_number
from neatgpu.genome.aggregations import aggregation_code, aggregation_names
from neatgpu.genome.attributes import ATTRIBUTE_NAMES, NODE_ATTRIBUTES, Attribute
from neatgpu.genome.genes import CONNECTION, NODE, Genes, single
from neatgpu.genome.innovations import MAX_ID, assign_innovations
from neatgpu.kernels.activations import activation_code, registered_activations
from neatgpu.kernels.layout import Array

MAX_BIRTH = 2**31 - 2
Ends = tuple[int, int, bool]  # what tells connections apart: the source's id, the target's, and whether it is recurrent


@dataclass(frozen=True)
class Node:
    """A node gene, which computes `activation(bias + response * aggregation(weighted inputs))`.

    Inputs have the ids -1, -2, ... and pass their value on unchanged. Outputs are 0, 1, ...; the rest are hidden.
    """

    id: int
    _: KW_ONLY
    bias: float = 0.0
    response: float = 1.0
    time_constant: float = 1.0  # only for encoding = "ctrnn"
    activation: str = "tanh"
    aggregation: str = "sum"
    birth: int = 0
    kind: str = field(default="", compare=False)  # "input", "output" or "hidden"; the genome fills it in


@dataclass(frozen=True)
class Connection:
    """A connection gene. A recurrent one reads its source's value from the previous step."""

    source: int
    target: int
    weight: float = 1.0
    _: KW_ONLY
    enabled: bool = True
    recurrent: bool = False
    birth: int = 0
    innovation: int = field(default=0, compare=False)  # follows from the ends; the genome fills it in


def input_node(index: int) -> Node:
    return Node(-1 - index, activation="identity", kind="input")


def nodes_from(genome: Genes) -> tuple[Node, ...]:
    activations, aggregations = list(registered_activations()), aggregation_names()
    genes = (
        Node(
            node_id,
            **dict(zip(ATTRIBUTE_NAMES, values, strict=True)),
            activation=activations[activation],
            aggregation=aggregations[aggregation],
            birth=birth,
            kind="output" if node_id < genome.outputs else "hidden",
        )
        for node_id, *values, birth, activation, aggregation in genome.nodes.tolist()
    )
    return (
        *map(input_node, range(genome.inputs)),
        *sorted(genes, key=lambda node: node.birth if node.kind == "hidden" else -1),
    )


def ids_by_place(genome: Genes) -> Array:
    return np.concatenate([-1 - np.arange(genome.inputs), genome.nodes["id"]])


def ends_of(connection: Connection) -> Ends:
    return connection.source, connection.target, connection.recurrent


def ends_from(genome: Genes) -> list[Ends]:
    """The ends of every connection, which are much quicker to make than their records."""
    ids, genes = ids_by_place(genome), genome.connections
    sources, targets = ids[genes["source"]].tolist(), ids[genes["target"]].tolist()
    return list(zip(sources, targets, genes["recurrent"].tolist(), strict=True))


def connections_from(genome: Genes) -> tuple[Connection, ...]:
    ids = ids_by_place(genome).tolist()
    return tuple(
        Connection(ids[source], ids[target], weight, enabled=on, recurrent=recurrent, birth=birth, innovation=number)
        for number, weight, source, target, birth, on, recurrent in genome.connections.tolist()
    )


def node_fields(node: Node) -> dict[str, float]:
    """What a node computes with, checked and coded as the columns hold it."""
    return {
        **{attribute.name: _checked_value(node, attribute) for attribute in NODE_ATTRIBUTES},
        "activation": activation_code(node.activation),
        "aggregation": aggregation_code(node.aggregation),
    }


def _checked_value(node: Node, attribute: Attribute) -> float:
    name, given = f"the {attribute.name.replace('_', ' ')} of node {node.id}", getattr(node, attribute.name)
    value = real_number(name, given)
    if attribute.positive and value <= 0:
        raise UsageError(f"{name} must be above 0, got {given}")
    return value


def check_ids(nodes: Sequence[Node], connections: Sequence[Connection]) -> None:
    for kind, genes, names in ((Node, nodes, ["id"]), (Connection, connections, ["source", "target"])):
        for gene in genes:
            if not isinstance(gene, kind):
                raise UsageError(f"expected an ng.{kind.__name__}, got {describe(gene)}")
            for name in names:
                whole_number(f"a {kind.__name__.lower()}'s {name}", getattr(gene, name), low=-MAX_ID, high=MAX_ID)


def genes_from(inputs: int, outputs: int, nodes: Sequence[Node], connections: Sequence[Connection]) -> Genes:
    """The columns of a genome whose topology has been checked."""
    own = sorted((node for node in nodes if node.id >= 0), key=lambda node: node.id)
    ids = [*range(-1, -1 - inputs, -1), *(node.id for node in own)]
    rows = connection_rows(connections, np.array(ids, np.int64))
    return single(inputs, outputs, rows[np.argsort(rows["innovation"])], np.array(list(map(_node_row, own)), NODE))


def connection_rows(connections: Sequence[Connection], ids: Array) -> Array:
    """Connections as the columns hold them, in a genome whose places have these `ids`."""
    places = {node_id: place for place, node_id in enumerate(ids.tolist())}
    rows = np.array([_connection_row(connection, places) for connection in connections], CONNECTION)
    assign_innovations(rows, ids)
    return rows


def _node_row(node: Node) -> tuple[float, ...]:
    birth = whole_number(f"the birth of node {node.id}", node.birth, high=MAX_BIRTH)
    row = {"id": node.id, "birth": birth, **node_fields(node)}
    return tuple(row[name] for name in NODE.names or ())


def _connection_row(connection: Connection, places: dict[int, int]) -> tuple[float, ...]:
    name = f"connection {connection.source} -> {connection.target}"
    for flag in (connection.enabled, connection.recurrent):
        if not isinstance(flag, bool | np.bool_):
            raise UsageError(f"enabled and recurrent of {name} must be true or false, got {describe(flag)}")
    return (
        0,
        real_number(f"the weight of {name}", connection.weight),
        places[connection.source],
        places[connection.target],
        whole_number(f"the birth of {name}", connection.birth, high=MAX_BIRTH),
        connection.enabled,
        connection.recurrent,
    )


def short_names(nodes: Sequence[Node]) -> dict[int, str]:
    """Short names for nodes: x0, x1, ... for inputs, y0, ... for outputs and h0, ... for hidden ones."""
    letters = {"input": "x", "output": "y", "hidden": "h"}
    counters = {kind: itertools.count() for kind in letters}
    return {node.id: f"{letters[node.kind]}{next(counters[node.kind])}" for node in nodes}
