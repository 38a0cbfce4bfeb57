"""Edits of one genome's columns, which spare making a record for each gene.

Only `with_connection` can make a cycle or leave an end dangling, so its caller asks networkx first.
"""

from collections.abc import Collection, Iterable

import numpy as np

from neatgpu.genome.extension import converted, extension_with
from neatgpu.genome.genes import CONNECTION, Genes, extended, extension_of, for_kernels, plain_nodes, single
from neatgpu.genome.innovations import assign_innovations
from neatgpu.genome.records import Connection, Node, connection_rows, ids_by_place, node_fields
from neatgpu.kernels.layout import Array


def with_attributes(genes: Genes, names: Collection[str]) -> Genes:
    """The genes with a column for each of these attributes too."""
    own = extension_of(genes)
    return extended(genes, extension_with(own.model, [*own.names, *names])) if names else genes


def with_connection(genes: Genes, connection: Connection) -> Genes:
    """The genes with this connection, in the place of any that has its ends."""
    genes = with_attributes(genes, connection.attributes)
    row = connection_rows([connection], ids_by_place(genes), extension_of(genes))
    numbers = genes.connections["innovation"]
    start, stop = (np.searchsorted(numbers, row["innovation"][0], side) for side in ("left", "right"))
    connections = np.concatenate([genes.connections[:start], row, genes.connections[stop:]], dtype=row.dtype)
    return single(genes.inputs, genes.outputs, connections, genes.nodes)


def without_connection(genes: Genes, index: int) -> Genes:
    return single(genes.inputs, genes.outputs, np.delete(genes.connections, index), genes.nodes)


def with_node_changed(genes: Genes, node: Node) -> Genes:
    """The genes with the values and functions of `node` in the node that has its id."""
    fields, genes = node_fields(node), with_attributes(genes, node.attributes)
    nodes = genes.nodes.copy()
    for name, value in fields.items():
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
    return _renumbered(genes, _appended(genes.connections, added), genes.nodes)


def with_input_held(genes: Genes, index: int, value: float) -> Genes:
    """The genes with a node of constant value in the place of an input."""
    constant, connections = plain_nodes(1, 0, "identity", "identity"), genes.connections.copy()
    constant["id"], constant["bias"] = genes.nodes["id"].max() + 1, value
    connections["source"][connections["source"] == index] = genes.inputs + len(genes.nodes)
    return _renumbered(genes, connections, _appended(genes.nodes, constant))


def _appended(column: Array, plain: Array) -> Array:
    return np.concatenate([column, converted(plain, column.dtype)], dtype=column.dtype)


def _renumbered(genes: Genes, connections: Array, nodes: Array) -> Genes:
    changed = for_kernels(genes._replace(connections=connections, nodes=nodes))
    assign_innovations(changed.connections, ids_by_place(changed))
    return single(genes.inputs, genes.outputs, connections[np.argsort(connections["innovation"])], nodes)
