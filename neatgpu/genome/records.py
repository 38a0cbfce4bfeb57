"""Genes as the records that users read and write, and their conversion to and from the columns."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any

import numpy as np

from neatgpu.config.frozen import EMPTY, FrozenDict
from neatgpu.errors import UsageError, describe, whole_number
from neatgpu.genome.aggregations import aggregation_code, aggregation_names
from neatgpu.genome.attributes import ATTRIBUTE_NAMES, NODE_ATTRIBUTES, WEIGHT
from neatgpu.genome.extension import Extension, attributes_in, converted, extension_with, field_of
from neatgpu.genome.genes import CONNECTION, NODE, Genes, extension_of, single
from neatgpu.genome.innovations import MAX_ID, assign_innovations
from neatgpu.genome.registry import attribute_named
from neatgpu.kernels.activations import activation_code, registered_activations
from neatgpu.kernels.layout import Array

MAX_BIRTH = 2**31 - 2
Ends = tuple[int, int, bool]  # what tells connections apart: the source's id, the target's, and whether it is recurrent


_OPTIONAL = ("model", "attributes")  # fields that are neither shown nor stored while they are empty


class _Gene:
    attributes: Mapping[str, Any]

    def __post_init__(self) -> None:
        if type(self.attributes) is not FrozenDict:
            if not isinstance(self.attributes, Mapping):
                raise UsageError(f"attributes must be a dict from names to values, got {describe(self.attributes)}")
            object.__setattr__(self, "attributes", FrozenDict(self.attributes))

    def __repr__(self: Any) -> str:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        shown = (f"{name}={value!r}" for name, value in values.items() if name not in _OPTIONAL or value)
        return f"{type(self).__qualname__}({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class Node(_Gene):
    """A node gene, which computes `activation(bias + response * aggregation(weighted inputs))`.

    Attributes:
        id: Inputs have the ids -1, -2 and so on, and pass their value on unchanged. Outputs have 0, 1 and so on, and
            any higher id is a hidden node.
        bias: What is added before the activation.
        response: What the aggregated input is multiplied by.
        time_constant: How slowly its state follows its input. It counts only with `encoding = "ctrnn"`.
        activation: The name of a built-in activation, or of one from `register_activation`.
        aggregation: The name of a built-in aggregation, or of one from `register_aggregation`.
        birth: The generation in which the gene arose.
        kind: `"input"`, `"output"` or `"hidden"`. The genome fills it in.
        model: The name of the model that it follows, or None. All nodes of a genome have the same one.
        attributes: The values of the attributes from `register_attribute`, by name.
    """

    id: int
    _: KW_ONLY
    bias: float = 0.0
    response: float = 1.0
    time_constant: float = 1.0
    activation: str = "tanh"
    aggregation: str = "sum"
    birth: int = 0
    kind: str = field(default="", compare=False)
    model: str | None = None
    attributes: Mapping[str, Any] = EMPTY


@dataclass(frozen=True, repr=False)
class Connection(_Gene):
    """A connection gene.

    Attributes:
        source: The id of the node that it reads.
        target: The id of the node that it feeds.
        weight: What the source's value is multiplied by.
        enabled: Whether it is part of the network. A disabled gene is still inherited.
        recurrent: Whether it reads its source's value from the previous step. The other connections act within the
            step, and must not form a cycle, even when disabled.
        birth: The generation in which the gene arose.
        innovation: The number by which the genes of two genomes are matched. It is a hash of the ends, so it does not
            tell age. The genome fills it in.
        attributes: The values of the attributes from `register_attribute`, by name.
    """

    source: int
    target: int
    weight: float = 1.0
    _: KW_ONLY
    enabled: bool = True
    recurrent: bool = False
    birth: int = 0
    innovation: int = field(default=0, compare=False)
    attributes: Mapping[str, Any] = EMPTY


def fields_of(gene: Node | Connection) -> dict[str, Any]:
    """A gene's fields, as files and graphs hold them."""
    values = dict(vars(gene))
    for name in _OPTIONAL:
        if not values.get(name):
            values.pop(name, None)
    return values


def input_node(index: int) -> Node:
    return Node(-1 - index, activation="identity", kind="input")


def nodes_from(genome: Genes) -> tuple[Node, ...]:
    activations, aggregations = list(registered_activations()), aggregation_names()
    model = extension_of(genome).model
    genes = (
        Node(
            node_id,
            **dict(zip(ATTRIBUTE_NAMES, values, strict=True)),
            activation=activations[activation],
            aggregation=aggregations[aggregation],
            birth=birth,
            kind="output" if node_id < genome.outputs else "hidden",
            model=model,
            attributes=own,
        )
        for (node_id, *values, birth, activation, aggregation), own in _rows(genome.nodes, NODE)
    )
    return (
        *map(input_node, range(genome.inputs)),
        *sorted(genes, key=lambda node: node.birth if node.kind == "hidden" else -1),
    )


def _rows(column: Array, base: np.dtype[Any]) -> Iterator[tuple[Any, Mapping[str, Any]]]:
    """Each gene's built-in fields, with the user's attributes by name."""
    if column.itemsize == base.itemsize:
        return zip(column.tolist(), itertools.repeat(EMPTY))
    own, count = [attribute.field for attribute in attributes_in(column.dtype)], len(base.names or ())
    return (
        (row[:count], FrozenDict({each.name: each.decoded(row[i]) for i, each in enumerate(own, count)}))
        for row in column.tolist()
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
        Connection(
            ids[source],
            ids[target],
            weight,
            enabled=on,
            recurrent=recurrent,
            birth=birth,
            innovation=number,
            attributes=own,
        )
        for (number, weight, source, target, birth, on, recurrent), own in _rows(genome.connections, CONNECTION)
    )


def node_fields(node: Node) -> dict[str, float]:
    """What a node computes with, checked and coded as the columns hold it."""
    return {
        **{
            attribute.name: attribute.coded(getattr(node, attribute.name), f"node {node.id}")
            for attribute in NODE_ATTRIBUTES
        },
        "activation": activation_code(node.activation),
        "aggregation": aggregation_code(node.aggregation),
        **_own_fields(node),
    }


def _own_fields(gene: Node | Connection) -> dict[str, float]:
    fields = {}
    for name, value in gene.attributes.items():
        attribute = attribute_named(name)
        kind, which = ("node", f"{gene.id}") if isinstance(gene, Node) else ("connection", _arrow(gene))
        if attribute.of != kind:
            raise UsageError(f"{kind} {which} has {name!r}, which is an attribute of {attribute.of}s")
        fields[field_of(name)] = attribute.coded(value, f"{kind} {which}")
    return fields


def _arrow(connection: Connection) -> str:
    return f"{connection.source} -> {connection.target}"


def extension_for(nodes: Sequence[Node], connections: Sequence[Connection], model: str | None) -> Extension:
    """The extension that these genes need, in a genome of `model` or of the one that its nodes name."""
    models = [each for each in (model, *(node.model for node in nodes)) if each is not None]
    for other in (each for each in models if each != models[0]):
        raise UsageError(f"a genome has one model, but this one names {describe(models[0])} and {describe(other)}")
    names = {name for genes in (nodes, connections) for gene in genes for name in gene.attributes}
    return extension_with(models[0] if models else None, names)


def _with_own_fields(rows: Array, genes: Sequence[Node | Connection], record: np.dtype[Any]) -> Array:
    rows = converted(rows, record)
    for i, gene in enumerate(genes):
        for name, value in _own_fields(gene).items() if gene.attributes else ():
            rows[name][i] = value
    return rows


def check_ids(nodes: Sequence[Node], connections: Sequence[Connection]) -> None:
    for kind, genes, names in ((Node, nodes, ["id"]), (Connection, connections, ["source", "target"])):
        for gene in genes:
            if not isinstance(gene, kind):
                raise UsageError(f"expected an ng.{kind.__name__}, got {describe(gene)}")
            for name in names:
                whole_number(f"a {kind.__name__.lower()}'s {name}", getattr(gene, name), low=-MAX_ID, high=MAX_ID)


def genes_from(
    inputs: int, outputs: int, nodes: Sequence[Node], connections: Sequence[Connection], model: str | None = None
) -> Genes:
    """The columns of a genome whose topology has been checked."""
    for node in (node for node in nodes if node.id < 0 and node.attributes):
        raise UsageError(f"node {node.id} is an input, which has no gene and so no attributes")
    extension = extension_for(nodes, connections, model)
    own = sorted((node for node in nodes if node.id >= 0), key=lambda node: node.id)
    ids = [*range(-1, -1 - inputs, -1), *(node.id for node in own)]
    rows = connection_rows(connections, np.array(ids, np.int64), extension)
    node_rows = _with_own_fields(np.array(list(map(_node_row, own)), NODE), own, extension.node_type(NODE))
    return single(inputs, outputs, rows[np.argsort(rows["innovation"])], node_rows)


def connection_rows(connections: Sequence[Connection], ids: Array, extension: Extension) -> Array:
    """Connections as the columns hold them, in a genome whose places have these `ids`."""
    places = {node_id: place for place, node_id in enumerate(ids.tolist())}
    rows = np.array([_connection_row(connection, places) for connection in connections], CONNECTION)
    assign_innovations(rows, ids)
    return _with_own_fields(rows, connections, extension.connection_type(CONNECTION))


def _node_row(node: Node) -> tuple[float, ...]:
    birth = whole_number(f"the birth of node {node.id}", node.birth, high=MAX_BIRTH)
    row = {"id": node.id, "birth": birth, **node_fields(node)}
    return tuple(row[name] for name in NODE.names or ())


def _connection_row(connection: Connection, places: dict[int, int]) -> tuple[float, ...]:
    name = f"connection {_arrow(connection)}"
    for flag in (connection.enabled, connection.recurrent):
        if not isinstance(flag, bool | np.bool_):
            raise UsageError(f"enabled and recurrent of {name} must be true or false, got {describe(flag)}")
    return (
        0,
        WEIGHT.coded(connection.weight, name),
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
