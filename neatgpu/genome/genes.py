"""The private columns that hold every gene of a population.

Within a genome, connections are sorted by innovation number and nodes by id, so the outputs come first. Inputs have no
gene. A connection names its ends by place: the inputs, then the genome's nodes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from neatgpu.genome.attributes import ATTRIBUTE_NAMES, NODE_ATTRIBUTES
from neatgpu.genome.extension import PLAIN, Extension, common_extension, converted, extension_of_types, unnamed_type
from neatgpu.kernels.activations import activation_code
from neatgpu.kernels.cpu.buffers import recycled_empty
from neatgpu.kernels.cpu.intrinsics import copy_items, floats_in
from neatgpu.kernels.cpu.jit import helper, kernel, slicer
from neatgpu.kernels.layout import Array
from neatgpu.memory import require_memory

CONNECTION = np.dtype(
    [
        ("innovation", np.int64),
        ("weight", np.float64),
        ("source", np.int32),
        ("target", np.int32),
        ("birth", np.int32),
        ("enabled", np.bool_),
        ("recurrent", np.bool_),
    ],
    align=True,
)
NODE = np.dtype(
    [
        ("id", np.int64),
        *((name, np.float64) for name in ATTRIBUTE_NAMES),
        ("birth", np.int32),
        ("activation", np.int16),
        ("aggregation", np.int16),
    ],
    align=True,
)
SPAN = np.dtype(
    [("first_connection", np.int64), ("first_node", np.int64), ("connections", np.int64), ("nodes", np.int64)]
)

_ATTRIBUTES_START = NODE["id"].itemsize
# A generation holds parents, children, flat networks and bookkeeping at once.
_BYTES_PER_GENE, _BYTES_PER_GENOME = 96, 400


class Genes(NamedTuple):
    """The genes of many genomes, as columns.

    Genome `i` owns the genes that `spans[i]` points at. Nothing edits them once they are shared.
    """

    inputs: int
    outputs: int
    connections: Array
    nodes: Array
    spans: Array


def is_extended(genes: Genes) -> bool:
    return genes.nodes.itemsize != NODE.itemsize


def extension_of(genes: Genes) -> Extension:
    return extension_of_types(genes.connections.dtype, genes.nodes.dtype) if is_extended(genes) else PLAIN


def extended(genes: Genes, extension: Extension) -> Genes:
    """The genes with an extension that includes their own."""
    if extension == extension_of(genes):
        return genes
    connections = converted(genes.connections, extension.connection_type(CONNECTION))
    return genes._replace(connections=connections, nodes=converted(genes.nodes, extension.node_type(NODE)))


def alike(parts: Sequence[Genes]) -> Sequence[Genes]:
    """The same genes with one extension."""
    if not any(map(is_extended, parts)) or len(extensions := set(map(extension_of, parts))) == 1:
        return parts
    common = common_extension(extensions)
    return [extended(part, common) for part in parts]


def for_kernels(genes: Genes) -> Genes:
    """A view that leaves a user's fields unnamed, or Numba would compile each kernel again for every set of names."""
    if not is_extended(genes):
        return genes
    connections = genes.connections.view(unnamed_type(CONNECTION, genes.connections.itemsize))
    return genes._replace(connections=connections, nodes=genes.nodes.view(unnamed_type(NODE, genes.nodes.itemsize)))


@slicer
def connections_of(genes: Genes, genome: int) -> Array:
    span = genes.spans[genome]
    return genes.connections[span.first_connection : span.first_connection + span.connections]


@slicer
def nodes_of(genes: Genes, genome: int) -> Array:
    span = genes.spans[genome]
    return genes.nodes[span.first_node : span.first_node + span.nodes]


@helper
def attributes_of(node: Any) -> Array:
    """A node's real-valued attributes, to read and write by their place in the table."""
    values: Array = floats_in(node, _ATTRIBUTES_START)
    return values


@helper
def id_at(genes: Genes, genome: int, place: int) -> int:
    return -1 - place if place < genes.inputs else int(nodes_of(genes, genome)[place - genes.inputs].id)


def require_room(genomes: int, genes: int) -> None:
    size = genomes * _BYTES_PER_GENOME + genes * _BYTES_PER_GENE
    require_memory(size, f"a population of {genomes:,} with {genes:,} genes")


def room_like(genes: Genes, genomes: Array, spare_connections: int, spare_nodes: int) -> Genes:
    """Unwritten genomes of the sizes of `genomes`, each with room to grow."""
    spans = genes.spans.take(genomes)
    connections, nodes = _lay_end_to_end(spans, spare_connections, spare_nodes)
    require_room(len(spans), connections + nodes)
    columns = recycled_empty(connections, genes.connections.dtype), recycled_empty(nodes, genes.nodes.dtype)
    return Genes(genes.inputs, genes.outputs, *columns, spans)


@kernel
def _lay_end_to_end(spans: Array, spare_connections: int, spare_nodes: int) -> tuple[int, int]:
    """Set where each span starts. Returns the connections and the nodes that they need in all."""
    connections = nodes = 0
    for span in spans:
        span.first_connection, span.first_node = connections, nodes
        connections += span.connections + spare_connections
        nodes += span.nodes + spare_nodes
    return connections, nodes


def room_for(inputs: int, outputs: int, connection_counts: Array, node_counts: Array) -> Genes:
    """Unwritten genomes of these sizes."""
    connections, nodes = int(connection_counts.sum()), int(node_counts.sum())
    require_room(len(connection_counts), connections + nodes)
    return packed(
        inputs,
        outputs,
        recycled_empty(connections, CONNECTION),
        recycled_empty(nodes, NODE),
        (connection_counts, node_counts),
    )


def plain_nodes(outputs: int, hidden: int, output_activation: str, activation: str) -> Array:
    """Output and hidden nodes that are numbered from 0, have no bias, and sum their inputs."""
    nodes = np.zeros(outputs + hidden, NODE)
    nodes["id"] = np.arange(len(nodes))
    for attribute in NODE_ATTRIBUTES:
        nodes[attribute.name] = attribute.default
    nodes["activation"] = np.repeat(
        [activation_code(output_activation), activation_code(activation)], [outputs, hidden]
    )
    return nodes


def packed(inputs: int, outputs: int, connections: Array, nodes: Array, counts: tuple[Array, Array]) -> Genes:
    """Genomes whose genes lie end to end. `counts` holds how many connections and nodes each has."""
    spans = np.empty(len(counts[0]), SPAN)
    spans["connections"], spans["nodes"] = counts
    _lay_end_to_end(spans, 0, 0)
    return Genes(inputs, outputs, connections, nodes, spans)


def single(inputs: int, outputs: int, connections: Array, nodes: Array) -> Genes:
    return Genes(inputs, outputs, connections, nodes, np.array([(0, 0, len(connections), len(nodes))], SPAN))


def view_of(genes: Genes, genome: int) -> Genes:
    first_connection, first_node, connections, nodes = genes.spans[genome].item()
    own_connections, own_nodes = (
        genes.connections[first_connection : first_connection + connections],
        genes.nodes[first_node : first_node + nodes],
    )
    return single(genes.inputs, genes.outputs, own_connections, own_nodes)


def copy_of(genes: Genes, genome: int) -> Genes:
    """A copy of one genome on its own, so that it keeps no population alive."""
    inputs, outputs, connections, nodes, spans = view_of(genes, genome)
    return Genes(inputs, outputs, connections.copy(), nodes.copy(), spans)


def take(genes: Genes, genomes: Array, spare_connections: int = 0, spare_nodes: int = 0) -> Genes:
    """A copy of the chosen genomes, which is packed unless it is given room to grow."""
    copies = room_like(genes, genomes, spare_connections, spare_nodes)
    _copy_all(for_kernels(genes), np.array(genomes, np.int64), for_kernels(copies))
    return copies


@kernel
def _copy_all(genes: Genes, genomes: Array, copies: Genes) -> None:
    for i in range(len(genomes)):
        copy_genome(genes, genomes[i], copies, i)


@helper
def copy_genome(genes: Genes, genome: int, copies: Genes, copy: int) -> None:
    copy_items(connections_of(genes, genome), connections_of(copies, copy))
    copy_items(nodes_of(genes, genome), nodes_of(copies, copy))


def latest_birth(genes: Genes) -> int:
    """The birth of the newest gene in any genome."""
    own = take(genes, np.arange(len(genes.spans)))  # without the unwritten room between genomes
    return int(own.connections["birth"].max(initial=own.nodes["birth"].max()))


def joined(parts: Sequence[Genes]) -> Genes:
    parts = alike(parts)
    spans = _end_to_end([part.spans for part in parts])
    sizes = np.array([(len(part.connections), len(part.nodes)) for part in parts])
    starts = np.repeat(np.cumsum(sizes, axis=0) - sizes, [len(part.spans) for part in parts], axis=0)
    spans["first_connection"] += starts[:, 0]
    spans["first_node"] += starts[:, 1]
    connections, nodes = _end_to_end([part.connections for part in parts]), _end_to_end([part.nodes for part in parts])
    return Genes(parts[0].inputs, parts[0].outputs, connections, nodes, spans)


def _end_to_end(columns: Sequence[Array]) -> Array:
    """Concatenate record arrays as bytes, because NumPy compares their types field by field for every pair."""
    return np.concatenate([column.view(np.uint8) for column in columns]).view(columns[0].dtype)
