"""Compatibility distance: (excess * E + disjoint * D + node * U) / N + weight * W.

E and D count the unmatched links that are newer, and not newer, than all of the other genome's. U counts the
unmatched nodes, and W is the mean weight difference of matching links. N is 1, or the larger link count.
"""

import math
from typing import NamedTuple

import numpy as np

from neatgpu.config.settings import SpeciationSettings
from neatgpu.genome.genes import Genes, links_of, nodes_of
from neatgpu.genome.panels import DIFFERENCE, MATCHING, Panels, compare, panels_of
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.cpu.vectors import FEW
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
    panels: Panels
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
    coefficients = _Coefficients(settings.excess, settings.disjoint, settings.node, settings.weight, settings.by_size)
    count = len(genomes)
    results = np.empty(count, np.int64), np.empty(count)
    search = _Search(genes, genomes, representatives, panels_of(representatives), coefficients, threshold, *results)
    _match_range(search, count, count * (100 + len(representatives.links) // 2))
    return search


@ParallelKernel
def _match_range(search: _Search, start: int, stop: int) -> None:
    tally = np.empty((2, FEW))
    for i in range(start, stop):
        _match(search, i, tally)


@helper
def _match(search: _Search, i: int, tally: Array) -> None:
    genome = search.genomes[i]
    for rival in range(len(search.representatives.spans)):
        if rival % FEW == 0:
            compare(links_of(search.genes, genome), search.panels, rival // FEW, tally)
        apart = _distance(search, genome, rival, tally[MATCHING, rival % FEW], tally[DIFFERENCE, rival % FEW])
        if apart < search.threshold:
            search.matches[i], search.distances[i] = rival, apart
            return
    search.matches[i], search.distances[i] = NO_MATCH, math.inf


@helper
def _distance(search: _Search, genome: int, rival: int, matching: float, difference: float) -> float:
    """Infinity if it passes the threshold even without the terms that need a walk through the genes."""
    coefficients, a, b = search.coefficients, links_of(search.genes, genome), links_of(search.representatives, rival)
    size, unmatched = max(len(a), len(b), 1) if coefficients.by_size else 1, len(a) + len(b) - 2 * matching
    weights = coefficients.weight * difference / max(matching, 1.0)
    if min(coefficients.excess, coefficients.disjoint) * unmatched / size + weights >= search.threshold:
        return math.inf
    cost, nodes = coefficients.disjoint * unmatched, 0
    if coefficients.excess != coefficients.disjoint:
        cost += (coefficients.excess - coefficients.disjoint) * (_excess(a, b) + _excess(b, a))
    if coefficients.node:
        nodes = _unmatched_nodes(nodes_of(search.genes, genome), nodes_of(search.representatives, rival))
    return coefficients.node * nodes / size + (cost / size + weights)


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
