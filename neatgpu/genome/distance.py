"""Compatibility distance: (excess * E + disjoint * D + node * U) / N + weight * W.

E and D count the unmatched links that are newer, and not newer, than all of the other genome's. U counts the
unmatched nodes, and W is the mean weight difference of matching links. N is 1, or the larger link count.
"""

import math
from typing import NamedTuple

import numpy as np

from neatgpu.config.settings import SpeciationSettings
from neatgpu.genome.genes import Genes, links_of, nodes_of
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.layout import Array

NO_MATCH = -1


class _Coefficients(NamedTuple):
    excess: float
    disjoint: float
    node: float
    weight: float
    by_size: bool


class _Search(NamedTuple):
    genes: Genes
    genomes: Array
    representatives: Genes
    coefficients: _Coefficients
    threshold: float
    matches: Array
    distances: Array


def distance(a: Genes, b: Genes, settings: SpeciationSettings) -> float:
    """Between two single genomes."""
    return float(_search(a, np.zeros(1, np.int64), b, settings, math.inf).distances[0])


def first_matches(
    genes: Genes, genomes: Array, representatives: Genes, settings: SpeciationSettings, threshold: float
) -> Array:
    """For each of `genomes`, the first representative that is nearer than `threshold`, or NO_MATCH."""
    return _search(genes, genomes, representatives, settings, threshold).matches


def _search(
    genes: Genes, genomes: Array, representatives: Genes, settings: SpeciationSettings, threshold: float
) -> _Search:
    coefficients = _Coefficients._make(getattr(settings, name) for name in _Coefficients._fields)
    count = len(genomes)
    unfound = np.full(count, NO_MATCH), np.full(count, math.inf)
    search = _Search(genes, genomes, representatives, coefficients, threshold, *unfound)
    _match_range(search, count, 3 * count * len(representatives.links))
    return search


@ParallelKernel
def _match_range(search: _Search, start: int, stop: int) -> None:
    coefficients = search.coefficients
    for i in range(start, stop):
        links, nodes = links_of(search.genes, search.genomes[i]), nodes_of(search.genes, search.genomes[i])
        for rival in range(len(search.representatives.spans)):
            rival_links = links_of(search.representatives, rival)
            size = max(len(links), len(rival_links), 1) if coefficients.by_size else 1
            apart = 0.0
            if coefficients.node:
                apart = coefficients.node * _unmatched_nodes(nodes, nodes_of(search.representatives, rival)) / size
            apart += _link_distance(links, rival_links, coefficients, size, search.threshold)
            if apart < search.threshold:
                search.matches[i], search.distances[i] = rival, apart
                break


@helper
def _link_distance(a: Array, b: Array, coefficients: _Coefficients, size: int, threshold: float) -> float:
    """Infinity as soon as the unmatched links alone reach `threshold`."""
    least_cost = min(coefficients.excess, coefficients.disjoint)
    i = j = matching = 0
    difference = 0.0
    while i < len(a) and j < len(b):
        if least_cost * (i + j - 2 * matching + abs(len(a) - i - len(b) + j)) / size >= threshold:
            return math.inf
        left, right = a[i].innovation, b[j].innovation
        if left == right:
            matching += 1
            difference += abs(a[i].weight - b[j].weight)
        i += left <= right
        j += right <= left
    cost = coefficients.disjoint * (len(a) + len(b) - 2 * matching)
    if coefficients.excess != coefficients.disjoint:
        cost += (coefficients.excess - coefficients.disjoint) * (_excess(a, b) + _excess(b, a))
    return cost / size + coefficients.weight * difference / max(matching, 1)


@helper
def _excess(links: Array, other: Array) -> int:
    latest = -1
    for j in range(len(other)):
        latest = max(latest, other[j].birth)
    excess = j = 0
    for i in range(len(links)):
        while j < len(other) and other[j].innovation < links[i].innovation:
            j += 1
        matched = j < len(other) and other[j].innovation == links[i].innovation
        excess += not matched and links[i].birth > latest
    return excess


@helper
def _unmatched_nodes(a: Array, b: Array) -> int:
    i = j = matching = 0
    while i < len(a) and j < len(b):
        left, right = a[i].id, b[j].id
        matching += left == right
        i += left <= right
        j += right <= left
    return len(a) + len(b) - 2 * matching
