"""Edits of one genome's columns, which spare making a record for each gene.

Only `with_connection` can make a cycle or leave an end dangling, so its caller asks networkx first.
"""

from collections.abc import Iterable

import numpy as np

from neatgpu.genome.genes import CONNECTION, Genes, plain_nodes, single
from neatgpu.genome.innovations import assign_innovations
from neatgpu.genome.records import Connection, Node, connection_rows, ids_by_place, node_fields
from neatgpu.kernels.layout import Array


def with_connection(genes: Genes, connection: Connection) -> Genes:
    """The genes with this connection, in the place of any that has its ends."""
    row = connection_rows([connection], ids_by_place(genes))
    numbers = genes.connections["innovation"]
    start, stop = (np.searchsorted(numbers, row["innovation"][0], side) for side in ("left", "right"))
    connections = np.concatenate([genes.connections[:start], row, genes.connections[stop:]], dtype=CONNECTION)
    return single(genes.inputs, genes.outputs, connections, genes.nodes)


def without_connection(genes: Genes, index: int) -> Genes:
    return single(genes.inputs, genes.outputs, np.delete(genes.connections, index), genes.nodes)


def with_node_changed(genes: Genes, node: Node) -> Genes:
    """The genes with the values and functions of `node` in the node that has its id."""
    nodes = genes.nodes.copy()
    for name, value in node_fields(node).items():
        nodes[name][nodes["id"] == node.id] = value
    return genes._replace(nodes=nodes)


def without_node(genes: Genes, node_id: int) -> Genes:
    """The genes without a hidden node and its connections."""
    index = int(np.searchsorted(genes.nodes["id"], node_id))
    place, old = genes.inputs + index, genes.connections
    kept = old[(old["source"] != place) & (old["target"] != place)]
    for end in ("source", "target"):
        kept[end] -= kept[end] > place
    return single(genes.inputs, genes.outputs, kept, np.delete(genes.nodes, index))


def with_shortcuts(genes: Genes, ends: Iterable[tuple[int, int]]) -> Genes:
    """The genes with connections of weight 0 between places that a longer forward path joins already."""
    added = np.array([(0, 0.0, source, target, 0, True, False) for source, target in ends], CONNECTION)
    return _renumbered(genes, np.concatenate([genes.connections, added], dtype=CONNECTION), genes.nodes)


def with_input_held(genes: Genes, index: int, value: float) -> Genes:
    """The genes with a node of constant value in the place of an input."""
    constant, connections = plain_nodes(1, 0, "identity", "identity"), genes.connections.copy()
    constant["id"], constant["bias"] = genes.nodes["id"].max() + 1, value
    connections["source"][connections["source"] == index] = genes.inputs + len(genes.nodes)
    return _renumbered(genes, connections, np.concatenate([genes.nodes, constant], dtype=genes.nodes.dtype))


def _renumbered(genes: Genes, connections: Array, nodes: Array) -> Genes:
    assign_innovations(connections, ids_by_place(genes._replace(nodes=nodes)))
    return single(genes.inputs, genes.outputs, connections[np.argsort(connections["innovation"])], nodes)
