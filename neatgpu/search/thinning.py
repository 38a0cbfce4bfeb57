"""Removing the weak connections of many genomes at once, and the nodes that are then of no use."""

import numpy as np

from neatgpu.genome.flattening import traced_layout
from neatgpu.genome.genes import Genes, packed, take
from neatgpu.kernels.layout import CONNECTIONS, NEURONS, weight_mask


def without_weak_connections(genes: Genes, least: float) -> Genes:
    """Only the genes that are still expressed once every weight nearer to zero than `least` is gone."""
    genes = take(genes, np.arange(len(genes.spans)))
    genes.connections["enabled"] &= np.abs(genes.connections["weight"]) >= least
    layout, origins = traced_layout(genes)
    is_weight, counts = weight_mask(layout), np.diff(layout.offsets, axis=0)
    connections, kept_nodes = genes.connections[np.sort(origins[is_weight])], np.sort(origins[~is_weight])

    # A connection names its ends by place, and the nodes have moved up.
    owners = np.repeat(np.arange(len(counts)), counts[:, CONNECTIONS])
    old_first, new_first = genes.spans["first_node"][owners], layout.offsets[owners, NEURONS]
    for end in ("source", "target"):
        places = connections[end]
        moved = np.searchsorted(kept_nodes, old_first + places - genes.inputs) - new_first + genes.inputs
        connections[end] = np.where(places < genes.inputs, places, moved)
    sizes = counts[:, CONNECTIONS], counts[:, NEURONS]
    return packed(genes.inputs, genes.outputs, connections, genes.nodes[kept_nodes], sizes)
