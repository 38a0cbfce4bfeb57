"""Walking one genome's connections in compiled code. `depends_on` is the fast twin of topology.py's cycle check."""

from typing import NamedTuple

import numpy as np

from neatgpu.genome.genes import Genes, connections_of, nodes_of
from neatgpu.kernels.cpu.jit import allocator, at, helper, kernel
from neatgpu.kernels.layout import Array

NONE = -1


class Walk(NamedTuple):
    """Room to walk one genome's graph.

    A thread's working memory. `following` has an entry per connection, the others one per place.
    """

    following: Array  # the next connection with the same target
    incoming: Array  # the first connection into each place
    stack: Array
    marks: Array
    counts: Array


def walk_length(genes: Genes) -> int:
    """The length of a `Walk` that is enough for the largest of `genes`."""
    return _most_connections_or_places(genes.spans, genes.inputs) + 1


@kernel
def _most_connections_or_places(spans: Array, inputs: int) -> int:
    most = 0
    for span in spans:
        most = max(most, span.connections, inputs + span.nodes)
    return most


@allocator
def new_walk(length: int) -> Walk:
    room = np.empty((5, length), np.int64)
    return Walk(room[0], room[1], room[2], room[3], room[4])


@helper
def index_incoming(genes: Genes, genome: int, walk: Walk) -> None:
    """List the connections by target, and clear the marks."""
    connections = connections_of(genes, genome)
    clear_walk(genes, genome, walk)
    for i in range(len(connections)):
        list_incoming(walk, connections[i].target, i)


@helper
def clear_walk(genes: Genes, genome: int, walk: Walk) -> None:
    for place in range(genes.inputs + len(nodes_of(genes, genome))):
        walk.incoming[place], walk.marks[place] = NONE, 0


@helper
def list_incoming(walk: Walk, place: int, connection: int) -> None:
    walk.following[connection], walk.incoming[at(place)] = walk.incoming[at(place)], connection


@helper
def depends_on(genes: Genes, genome: int, walk: Walk, place: int, ancestor: int) -> bool:
    """Whether forward connections lead from `ancestor` to `place`. Disabled ones count, so enabling is always safe."""
    connections = connections_of(genes, genome)
    index_incoming(genes, genome, walk)
    walk.stack[0], height = place, 1
    while height:
        height -= 1
        if walk.stack[height] == ancestor:
            return True
        i = walk.incoming[walk.stack[height]]
        while i != NONE:
            if not connections[i].recurrent and not walk.marks[connections[i].source]:
                walk.marks[connections[i].source] = 1
                walk.stack[height] = connections[i].source
                height += 1
            i = walk.following[i]
    return False
