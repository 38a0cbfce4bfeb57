"""Compatibility distance: (excess * E + disjoint * D + node * U) / N + weight * W.

E and D count the unmatched links that are newer, and not newer, than all of the other genome's. U counts the
unmatched nodes, and W is the mean weight difference of matching links. N is 1, or the larger link count.
"""

import math
from typing import NamedTuple

import numpy as np

from neatgpu.config.settings import SpeciationSettings
from neatgpu.genome.genes import Genes, links_of, nodes_of
from neatgpu.kernels.cpu.intrinsics import count_ones
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.layout import Array

NO_MATCH = -1
_SKETCH_WORDS = 2
_MARGIN = 1 + 1e-9  # so that rounding never gives up on a pair that the whole sum would have matched


class _Coefficients(NamedTuple):
    excess: float
    disjoint: float
    node: float
    weight: float
    by_size: bool


class _Limits(NamedTuple):
    """Past either of them, two genomes cannot be within the threshold. NaN is no limit."""

    unmatched: float  # links
    difference: float  # of the matching weights, summed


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
    _match_range(search, count, count * (50 + len(representatives.links)))
    return search


@ParallelKernel
def _match_range(search: _Search, start: int, stop: int) -> None:
    rivals = search.representatives
    sketches = np.empty((len(rivals.spans) + 1, _SKETCH_WORDS), np.uint64)
    for rival in range(len(rivals.spans)):
        _sketch(links_of(rivals, rival), sketches[rival])
    for i in range(start, stop):
        _match(search, i, sketches)


@helper
def _sketch(links: Array, bits: Array) -> None:
    """Each link flips one bit, so two genomes have at least as many unmatched links as their sketches differ in."""
    low = high = np.uint64(0)
    for i in range(len(links)):
        bit, upper = np.uint64(1) << np.uint64(links[i].innovation & 63), np.uint64(links[i].innovation >> 6 & 1)
        low, high = low ^ bit * (np.uint64(1) - upper), high ^ bit * upper
    bits[0], bits[1] = low, high


@helper
def _match(search: _Search, i: int, sketches: Array) -> None:
    """The last of the sketches is free for this genome's."""
    genome, rivals, coefficients, own = search.genomes[i], search.representatives, search.coefficients, sketches[-1]
    links, least_cost = links_of(search.genes, genome), min(coefficients.excess, coefficients.disjoint)
    _sketch(links, own)
    for rival in range(len(rivals.spans)):
        others = links_of(rivals, rival)
        size = max(len(links), len(others), 1) if coefficients.by_size else 1
        unmatched = count_ones(own[0] ^ sketches[rival, 0]) + count_ones(own[1] ^ sketches[rival, 1])
        if least_cost * unmatched > _MARGIN * search.threshold * size:
            continue
        apart = 0.0
        if coefficients.node:
            apart = coefficients.node * _unmatched_nodes(nodes_of(search.genes, genome), nodes_of(rivals, rival)) / size
        room = _MARGIN * search.threshold - apart
        most_difference = (room - least_cost * unmatched / size) * min(len(links), len(others)) / coefficients.weight
        apart += _link_distance(links, others, coefficients, size, _Limits(room * size / least_cost, most_difference))
        if apart < search.threshold:
            search.matches[i], search.distances[i] = rival, apart
            return


@helper
def _link_distance(a: Array, b: Array, coefficients: _Coefficients, size: int, limits: _Limits) -> float:
    """Infinity as soon as a limit is passed."""
    i = j = matching = 0
    difference = 0.0
    while i < len(a) and j < len(b):
        left, right = a[np.uint64(i)], b[np.uint64(j)]
        if left.innovation == right.innovation:
            i, j, matching = i + 1, j + 1, matching + 1
            difference += abs(left.weight - right.weight)
            if difference > limits.difference:
                return math.inf
        else:
            i, j = i + (left.innovation < right.innovation), j + (right.innovation < left.innovation)
            if i + j - 2 * matching + abs(len(a) - i - len(b) + j) > limits.unmatched:
                return math.inf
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
