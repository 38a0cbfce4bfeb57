"""Edits of one genome's columns, for making hundreds of variants without a networkx check of each.

None of them can make a cycle or leave an end dangling.
"""

from collections.abc import Iterable

import numpy as np

from neatgpu.genome.genes import CONNECTION, Genes, plain_nodes, single
from neatgpu.genome.innovations import assign_innovations
from neatgpu.kernels.layout import Array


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
    assign_innovations(connections, np.concatenate([-1 - np.arange(genes.inputs), nodes["id"]]))
    return single(genes.inputs, genes.outputs, connections[np.argsort(connections["innovation"])], nodes)
