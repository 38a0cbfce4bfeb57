"""The compiled twin of the checks that building a `Genome` makes. It finds the suspects, and networkx judges them."""

import numpy as np

from neatgpu.genome.attributes import ATTRIBUTE_COUNT, NODE_ATTRIBUTES
from neatgpu.genome.genes import Genes, attributes_of, connections_of, for_kernels, nodes_of
from neatgpu.genome.innovations import MAX_ID, connection_innovation
from neatgpu.genome.paths import NONE, Walk, index_incoming, walk_length
from neatgpu.genome.records import MAX_BIRTH
from neatgpu.kernels.cpu.jit import at, helper, kernel
from neatgpu.kernels.layout import Array

_REAL_LIMIT = 3.4e38  # of `real_number`
_FLOORS = tuple(0.0 if attribute.positive else -_REAL_LIMIT for attribute in NODE_ATTRIBUTES)


def unsound_genomes(genes: Genes) -> Array:
    """The indices of the genomes that break a rule. Their connections' ends must be places that exist."""
    sound = np.empty(len(genes.spans), np.bool_)
    _check_all(for_kernels(genes), Walk(*np.empty((len(Walk._fields), walk_length(genes)), np.int64)), sound)
    return np.flatnonzero(~sound)


@kernel
def _check_all(genes: Genes, walk: Walk, sound: Array) -> None:
    for genome in range(len(sound)):
        nodes = nodes_of(genes, genome)
        sound[genome] = (
            _nodes_are_sound(nodes, genes.outputs)
            and _connections_are_sound(connections_of(genes, genome), nodes, genes.inputs)
            and not _has_cycle(genes, genome, walk)
        )


@helper
def _nodes_are_sound(nodes: Array, outputs: int) -> bool:
    """Whether the outputs come first, the ids rise, and every value is in range."""
    sound, previous = nodes[outputs - 1].id == outputs - 1, -1
    for node in nodes:
        sound &= (previous < node.id <= MAX_ID) & (0 <= node.birth <= MAX_BIRTH)
        for i in range(ATTRIBUTE_COUNT):
            sound &= _FLOORS[i] < attributes_of(node)[i] < _REAL_LIMIT
        previous = node.id
    return bool(sound)


@helper
def _connections_are_sound(connections: Array, nodes: Array, inputs: int) -> bool:
    """Whether none feeds an input, every value is in range, and the innovation numbers are their ends' and rise.

    A connection that appears twice has one number twice.
    """
    sound, previous = True, -1
    for gene in connections:
        source = -1 - gene.source if gene.source < inputs else nodes[gene.source - inputs].id
        if gene.target < inputs:
            return False
        sound &= gene.innovation == connection_innovation(source, nodes[gene.target - inputs].id, gene.recurrent)
        sound &= (previous < gene.innovation) & (abs(gene.weight) < _REAL_LIMIT) & (0 <= gene.birth <= MAX_BIRTH)
        previous = gene.innovation
    return sound


@helper
def _has_cycle(genes: Genes, genome: int, walk: Walk) -> bool:
    """Peel off the places that no forward connection leaves, until none is left. Only a cycle stops that."""
    connections, places = connections_of(genes, genome), genes.inputs + len(nodes_of(genes, genome))
    index_incoming(genes, genome, walk)
    leaving, peeled, done, found = walk.marks, walk.stack, 0, 0
    for i in range(len(connections)):
        leaving[at(connections[i].source)] += not connections[i].recurrent
    for place in range(places):
        peeled[found] = place
        found += leaving[place] == 0
    while done < found:
        i = walk.incoming[peeled[done]]
        done += 1
        while i != NONE:
            if not connections[i].recurrent:
                source = at(connections[i].source)
                leaving[source] -= 1
                peeled[found] = source
                found += leaving[source] == 0
            i = walk.following[i]
    return found < places
