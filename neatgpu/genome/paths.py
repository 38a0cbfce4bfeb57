"""Walking one genome's links in compiled code. `depends_on` is the fast twin of topology.py's cycle check."""

from typing import NamedTuple

import numpy as np

from neatgpu.genome.genes import Genes, links_of, nodes_of
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.layout import Array

NONE = -1


class Walk(NamedTuple):
    """A thread's working memory. `following` has an entry per link, the others one per place."""

    following: Array  # the next link with the same target
    incoming: Array  # the first link into each place
    stack: Array
    marks: Array
    counts: Array


def new_walk(genes: Genes, spare: int = 0) -> Walk:
    """Room for the largest of `genes`, after it has grown by `spare`."""
    links, places = int(genes.spans["links"].max()), genes.inputs + int(genes.spans["nodes"].max())
    return Walk(np.empty(links + spare, np.int64), *np.empty((4, places + spare + 1), np.int64))


@helper
def index_incoming(genes: Genes, genome: int, walk: Walk) -> None:
    """List the links by target, and clear the marks."""
    links = links_of(genes, genome)
    for place in range(genes.inputs + len(nodes_of(genes, genome))):
        walk.incoming[place] = NONE
        walk.marks[place] = 0
    for i in range(len(links)):
        walk.following[i] = walk.incoming[links[i].target]
        walk.incoming[links[i].target] = i


@helper
def depends_on(genes: Genes, genome: int, walk: Walk, place: int, ancestor: int) -> bool:
    """Whether forward links lead from `ancestor` to `place`. Disabled ones count, so enabling is always safe."""
    links = links_of(genes, genome)
    index_incoming(genes, genome, walk)
    walk.stack[0], height = place, 1
    while height:
        height -= 1
        if walk.stack[height] == ancestor:
            return True
        i = walk.incoming[walk.stack[height]]
        while i != NONE:
            if not links[i].recurrent and not walk.marks[links[i].source]:
                walk.marks[links[i].source] = 1
                walk.stack[height] = links[i].source
                height += 1
            i = walk.following[i]
    return False
