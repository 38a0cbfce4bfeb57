"""Making children from parents, on all cores."""

from typing import Any, NamedTuple

import numpy as np

from neatgpu.genome.crossover import cross_links, cross_nodes
from neatgpu.genome.genes import Genes, copy_genome, copy_of, links_of, nodes_of, room_like, take
from neatgpu.genome.mutation import NEW_LINKS, NEW_NODES, mutate
from neatgpu.genome.paths import Walk, new_walk, walk_length
from neatgpu.genome.rules import Rules
from neatgpu.genome.structure import split_link
from neatgpu.kernels.cpu.jit import helper, kernel
from neatgpu.kernels.cpu.random import chance, restart
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.layout import Array

NO_MATE = -1


class Matings(NamedTuple):
    """One entry per child."""

    fitter: Array  # int64 index of the parent whose structure it takes
    mate: Array  # int64 index, or NO_MATE
    mutated: Array  # bool


class _Brood(NamedTuple):
    parents: Genes
    children: Genes
    matings: Matings
    rules: Rules
    walk_length: int
    key: int
    birth: int


def breed(parents: Genes, matings: Matings, rules: Rules, key: int, birth: int) -> Genes:
    """Child `i` depends only on its parents, `key` and `i`. Its new genes are dated `birth`."""
    children = room_like(parents, matings.fitter, NEW_LINKS, NEW_NODES)
    brood = _Brood(parents, children, matings, rules, walk_length(parents) + NEW_LINKS, key, birth)
    _breed_range(brood, len(children.spans), 25 * (len(children.links) + len(children.nodes)))
    return children


def with_split(genome: Genes, index: int, birth: int, attributes: dict[str, Any]) -> Genes:
    """A single genome with one link split, and the new node's fields set to `attributes`."""
    grown = take(genome, np.zeros(1, np.int64), NEW_LINKS, NEW_NODES)
    node_id = _split(grown, index, birth)
    child = copy_of(grown, 0)
    for field, value in attributes.items():
        child.nodes[field][child.nodes["id"] == node_id] = value
    return child


@kernel
def _split(grown: Genes, index: int, birth: int) -> int:
    return int(split_link(grown, 0, index, birth).id)


@ParallelKernel
def _breed_range(brood: _Brood, start: int, stop: int) -> None:
    stream, walk = np.empty(1, np.uint64), new_walk(brood.walk_length)
    for child in range(start, stop):
        _breed_child(brood, child, stream, walk)


@helper
def _breed_child(brood: _Brood, child: int, stream: Array, walk: Walk) -> None:
    parents, children, mate = brood.parents, brood.children, brood.matings.mate[child]
    restart(stream, brood.key, child)
    copy_genome(parents, brood.matings.fitter[child], children, child)
    if mate != NO_MATE:
        averaging = chance(stream, brood.rules.average)
        cross_links(links_of(children, child), links_of(parents, mate), brood.rules, averaging, stream)
        cross_nodes(nodes_of(children, child), nodes_of(parents, mate), averaging, stream)
    if brood.matings.mutated[child]:
        mutate(children, child, brood.rules, brood.birth, stream, walk)
