"""What networkx says about a genome's graph. It is the authority; compiled code only has fast twins."""

import dataclasses
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import networkx as nx

from neatgpu.errors import UsageError, describe, whole_number
from neatgpu.genome.records import Connection, Ends, Node, fields_of
from neatgpu.genome.registry import find_attribute

Gene = TypeVar("Gene", Node, Connection)


def check(inputs: int, ids: Iterable[int], connections: Iterable[Ends]) -> None:
    """Refuse duplicates, dangling ends and cycles. `ids` includes those of the inputs."""
    forward: nx.DiGraph[int] = nx.DiGraph()
    delayed: nx.DiGraph[int] = nx.DiGraph()
    for node_id in ids:
        if node_id in forward:
            raise UsageError(f"node {node_id} appears twice")
        if node_id < -inputs:
            raise UsageError(f"node {node_id} cannot exist: the inputs are -1 to {-inputs}")
        forward.add_node(node_id)
    for source, target, recurrent in connections:
        graph = delayed if recurrent else forward
        for end in (source, target):
            if end not in forward:
                raise UsageError(f"connection {source} -> {target} dangles: there is no node {end}")
        if target < 0:
            raise UsageError(f"connection {source} -> {target} feeds an input")
        if graph.has_edge(source, target):
            raise UsageError(f"connection {source} -> {target} appears twice")
        graph.add_edge(source, target)
    if not nx.is_directed_acyclic_graph(forward):
        cycle = [edge[0] for edge in nx.find_cycle(forward)]
        path = " -> ".join(map(str, [*cycle[:8], *["..."] * (len(cycle) > 8), cycle[0]]))
        raise UsageError(f"the connections form a cycle, {path}; one of them must be recurrent=True")


def expressed(nodes: Sequence[Node], connections: Sequence[Connection]) -> tuple[list[Node], list[Connection]]:
    """The inputs and outputs, and the nodes and enabled connections that lead to an output."""
    outputs = [node.id for node in nodes if node.kind == "output"]
    backwards = nx.DiGraph((connection.target, connection.source) for connection in connections if connection.enabled)
    backwards.add_nodes_from(outputs)
    live = {node for layer in nx.bfs_layers(backwards, outputs) for node in layer}
    kept = [connection for connection in connections if connection.enabled and connection.target in live]
    return [node for node in nodes if node.id in live or node.kind == "input"], kept


def layers(nodes: Sequence[Node], connections: Sequence[Connection]) -> list[list[int]]:
    """The columns of a drawing: the inputs, the hidden nodes by depth, and the outputs."""
    ids = {kind: [node.id for node in nodes if node.kind == kind] for kind in ("input", "hidden", "output")}
    forward = nx.DiGraph(
        (connection.source, connection.target) for connection in connections if not connection.recurrent
    )
    forward.add_nodes_from(ids["hidden"])
    middle = [sorted(layer) for layer in nx.topological_generations(forward.subgraph(ids["hidden"]))]
    return [ids["input"], *middle, ids["output"]]


def graph_of(nodes: Sequence[Node], connections: Sequence[Connection]) -> "nx.MultiDiGraph[int]":
    graph: nx.MultiDiGraph[int] = nx.MultiDiGraph()
    for node in nodes:
        graph.add_node(node.id, **{name: value for name, value in _flat_fields(node).items() if name != "id"})
    for connection in connections:
        attributes = _flat_fields(connection)
        graph.add_edge(attributes.pop("source"), attributes.pop("target"), connection.innovation, **attributes)
    return graph


def _flat_fields(gene: Node | Connection) -> dict[str, Any]:
    """A gene's fields, with the user's attributes among them."""
    fields = fields_of(gene)
    return {**fields.pop("attributes", {}), **fields}


def parts_of(graph: "nx.DiGraph[int]") -> tuple[int, int, list[Node], list[Connection]]:
    """The input count, output count, nodes and connections that a directed graph describes."""
    if not isinstance(graph, nx.DiGraph):
        raise UsageError(f"expected a networkx DiGraph or MultiDiGraph, got {describe(graph)}")
    for node_id in graph:
        whole_number("a node's id (inputs -1, -2, ...; outputs 0, 1, ...)", node_id, low=-(2**63))
    unknown: set[str] = set()
    nodes = [_record(Node, {**attributes, "id": node_id}, unknown) for node_id, attributes in graph.nodes(data=True)]
    connections = [
        _record(Connection, {**attributes, "source": source, "target": target}, unknown)
        for source, target, attributes in graph.edges(data=True)
    ]
    outputs = sorted(node.id for node in nodes if node.kind == "output")
    if not outputs or outputs != list(range(len(outputs))):
        raise UsageError(f'the nodes with kind="output" must be 0, 1, ..., got {describe(outputs)}')
    if unknown:
        advice = "declare those that the genes should keep with ng.register_attribute"
        warnings.warn(f"the graph's attributes {', '.join(sorted(unknown))} are left behind; {advice}", stacklevel=3)
    return -min(graph), len(outputs), nodes, connections


def _record(kind: type[Gene], attributes: Mapping[str, Any], unknown: set[str]) -> Gene:
    """A gene from a graph's attributes. Those that no gene has, such as positions for drawing, go into `unknown`."""
    names = {field.name for field in dataclasses.fields(kind)} - {"attributes"}
    others = {name: value for name, value in attributes.items() if name not in names}
    own = {name: value for name, value in others.items() if find_attribute(name)}
    unknown.update(map(repr, others.keys() - own.keys()))
    return kind(**{name: attributes[name] for name in names & attributes.keys()}, attributes=own)
