"""Adding and removing genes in place, in a genome that has room to grow."""

from typing import Any

from neatgpu.genome.genes import Genes, connections_of, id_at, nodes_of
from neatgpu.genome.innovations import connection_innovation, split_id
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.layout import Array


@helper
def innovation_between(genes: Genes, genome: int, source: int, target: int, recurrent: bool) -> int:
    return connection_innovation(id_at(genes, genome, source), id_at(genes, genome, target), recurrent)


@helper
def has_connection(connections: Array, innovation: int) -> bool:
    found = False
    for i in range(len(connections)):
        found |= connections[i].innovation == innovation
    return found


@helper
def _has_node(nodes: Array, node_id: int) -> bool:
    found = False
    for i in range(len(nodes)):
        found |= nodes[i].id == node_id
    return found


@helper
def place_of(genes: Genes, genome: int, node_id: int) -> int:
    nodes, i = nodes_of(genes, genome), 0
    while nodes[i].id != node_id:
        i += 1
    return genes.inputs + i


@helper
def insert_connection(genes: Genes, genome: int, source: int, target: int, recurrent: bool) -> Any:
    """Add a connection in its sorted place. Returns the new gene, for the caller to give a weight and a birth."""
    innovation = innovation_between(genes, genome, source, target, recurrent)
    genes.spans[genome].connections += 1
    connections = connections_of(genes, genome)
    i = len(connections) - 1
    while i > 0 and connections[i - 1].innovation > innovation:
        connections[i] = connections[i - 1]
        i -= 1
    connection = connections[i]
    connection.innovation, connection.source, connection.target = innovation, source, target
    connection.enabled, connection.recurrent = True, recurrent
    return connection


@helper
def _insert_node(genes: Genes, genome: int, node_id: int) -> int:
    genes.spans[genome].nodes += 1
    nodes = nodes_of(genes, genome)
    i = len(nodes) - 1
    while nodes[i - 1].id > node_id:
        nodes[i] = nodes[i - 1]
        i -= 1
    nodes[i].id = node_id
    _shift_places(connections_of(genes, genome), genes.inputs + i, 1)
    return i


@helper
def _shift_places(connections: Array, first: int, change: int) -> None:
    for i in range(len(connections)):
        connections[i].source += change * (connections[i].source >= first)
        connections[i].target += change * (connections[i].target >= first)


@helper
def split_connection(genes: Genes, genome: int, index: int, weight_in: float, birth: int) -> Any:
    """Disable a connection and bridge it with a node. The old weight leads out, and a delay stays on the way in.

    Returns the new node, for the caller to give its values and functions.
    """
    old = connections_of(genes, genome)[index]
    earlier_splits = 0
    while _has_node(nodes_of(genes, genome), split_id(old.innovation, earlier_splits)):
        earlier_splits += 1
    i = _insert_node(genes, genome, split_id(old.innovation, earlier_splits))
    old.enabled = False
    source, middle, target, weight = int(old.source), genes.inputs + i, int(old.target), old.weight
    first = insert_connection(genes, genome, source, middle, old.recurrent)
    first.weight, first.birth = weight_in, birth
    second = insert_connection(genes, genome, middle, target, False)
    second.weight, second.birth = weight, birth
    node = nodes_of(genes, genome)[i]
    node.birth = birth
    return node


@helper
def remove_connection(genes: Genes, genome: int, index: int) -> None:
    connections = connections_of(genes, genome)
    for i in range(index, len(connections) - 1):
        connections[i] = connections[i + 1]
    genes.spans[genome].connections -= 1


@helper
def remove_node(genes: Genes, genome: int, index: int) -> None:
    connections, nodes, place = connections_of(genes, genome), nodes_of(genes, genome), genes.inputs + index
    kept = 0
    for i in range(len(connections)):
        if connections[i].source != place and connections[i].target != place:
            connections[kept] = connections[i]
            kept += 1
    _shift_places(connections[:kept], place, -1)
    for i in range(index, len(nodes) - 1):
        nodes[i] = nodes[i + 1]
    genes.spans[genome].connections = kept
    genes.spans[genome].nodes -= 1
