"""Adding and removing genes in place, in a genome that has room to grow."""

from typing import Any

from neatgpu.genome.genes import Genes, id_at, links_of, nodes_of
from neatgpu.genome.markings import link_innovation, split_id
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.layout import Array


@helper
def innovation_between(genes: Genes, genome: int, source: int, target: int, recurrent: bool) -> int:
    return link_innovation(id_at(genes, genome, source), id_at(genes, genome, target), recurrent)


@helper
def has_link(links: Array, innovation: int) -> bool:
    found = False
    for i in range(len(links)):
        found |= links[i].innovation == innovation
    return found


@helper
def _has_node(nodes: Array, node_id: int) -> bool:
    found = False
    for i in range(len(nodes)):
        found |= nodes[i].id == node_id
    return found


@helper
def insert_link(genes: Genes, genome: int, source: int, target: int, recurrent: bool) -> Any:
    """The new gene, for the caller to give a weight and a birth."""
    innovation = innovation_between(genes, genome, source, target, recurrent)
    genes.spans[genome].links += 1
    links = links_of(genes, genome)
    i = len(links) - 1
    while i > 0 and links[i - 1].innovation > innovation:
        links[i] = links[i - 1]
        i -= 1
    link = links[i]
    link.innovation, link.source, link.target = innovation, source, target
    link.enabled, link.recurrent = True, recurrent
    return link


@helper
def _insert_node(genes: Genes, genome: int, node_id: int) -> int:
    genes.spans[genome].nodes += 1
    nodes = nodes_of(genes, genome)
    i = len(nodes) - 1
    while nodes[i - 1].id > node_id:
        nodes[i] = nodes[i - 1]
        i -= 1
    nodes[i].id = node_id
    _shift_places(links_of(genes, genome), genes.inputs + i, 1)
    return i


@helper
def _shift_places(links: Array, first: int, change: int) -> None:
    for i in range(len(links)):
        links[i].source += change * (links[i].source >= first)
        links[i].target += change * (links[i].target >= first)


@helper
def split_link(genes: Genes, genome: int, index: int, birth: int) -> Any:
    """Disable a link and bridge it with a node: weight 1 in, the old weight out. A delay stays on the way in.

    Returns the new node, for the caller to give its values and functions.
    """
    old = links_of(genes, genome)[index]
    earlier_splits = 0
    while _has_node(nodes_of(genes, genome), split_id(old.innovation, earlier_splits)):
        earlier_splits += 1
    i = _insert_node(genes, genome, split_id(old.innovation, earlier_splits))
    old.enabled = False
    source, middle, target, weight = int(old.source), genes.inputs + i, int(old.target), old.weight
    first = insert_link(genes, genome, source, middle, old.recurrent)
    first.weight, first.birth = 1.0, birth
    second = insert_link(genes, genome, middle, target, False)
    second.weight, second.birth = weight, birth
    node = nodes_of(genes, genome)[i]
    node.birth = birth
    return node


@helper
def remove_link(genes: Genes, genome: int, index: int) -> None:
    links = links_of(genes, genome)
    for i in range(index, len(links) - 1):
        links[i] = links[i + 1]
    genes.spans[genome].links -= 1


@helper
def remove_node(genes: Genes, genome: int, index: int) -> None:
    links, nodes, place = links_of(genes, genome), nodes_of(genes, genome), genes.inputs + index
    kept = 0
    for i in range(len(links)):
        if links[i].source != place and links[i].target != place:
            links[kept] = links[i]
            kept += 1
    _shift_places(links[:kept], place, -1)
    for i in range(index, len(nodes) - 1):
        nodes[i] = nodes[i + 1]
    genes.spans[genome].links = kept
    genes.spans[genome].nodes -= 1
