"""Compatibility distance: (excess * E + disjoint * D + node * U) / N + weight * W.

E and D count the unmatched connections that are newer, and not newer, than all of the other genome's. U counts the
unmatched nodes, and W is the mean weight difference of matching connections. N is 1, or the larger connection count.
Each of a user's attributes adds its own coefficient times its mean difference.
"""

import math
from typing import NamedTuple

import numpy as np

from neatgpu.config.genetics import SpeciationSettings
from neatgpu.config.settings import Config
from neatgpu.genome.genes import Genes, alike, connections_of, for_kernels, nodes_of
from neatgpu.genome.own_operators import OwnRules, own_distance, own_rules
from neatgpu.genome.panels import DIFFERENCE, MATCHING, Panels, compare, panels_of
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.threads import ParallelKernel, Plan
from neatgpu.kernels.cpu.vectors import FEW
from neatgpu.kernels.layout import Array
from neatgpu.kernels.pending import Pending

NO_MATCH = -1
_DEFAULTS = Config()  # an attribute's coefficient is part of its registration


class _Coefficients(NamedTuple):
    excess: float
    disjoint: float
    node: float
    weight: float
    by_size: bool


class _Job(NamedTuple):
    genes: Genes
    genomes: Array
    representatives: Genes
    panels: Panels
    coefficients: _Coefficients
    own: OwnRules | None
    threshold: float
    matches: Array
    distances: Array


def distance(a: Genes, b: Genes, settings: SpeciationSettings) -> float:
    """The compatibility distance between two single genomes."""
    return float(_matching(a, np.zeros(1, np.int64), b, settings, math.inf).run().distances[0])


def first_matches(
    genes: Genes, genomes: Array, representatives: Genes, settings: SpeciationSettings, threshold: float
) -> Pending[Array]:
    """For each of `genomes`, the first representative that is nearer than `threshold`, or NO_MATCH."""
    return _matching(genes, genomes, representatives, settings, threshold).start().then(lambda job: job.matches)


def _matching(
    genes: Genes, genomes: Array, representatives: Genes, settings: SpeciationSettings, threshold: float
) -> Plan[_Job]:
    coefficients = _Coefficients(settings.excess, settings.disjoint, settings.node, settings.weight, settings.by_size)
    count = len(genomes)
    results = np.empty(count, np.int64), np.empty(count)
    genes, representatives = alike([genes, representatives])
    own, genes, representatives = own_rules(genes, _DEFAULTS), for_kernels(genes), for_kernels(representatives)
    job = _Job(genes, genomes, representatives, panels_of(representatives), coefficients, own, threshold, *results)
    return Plan([_match_range.step(job, count, count * (100 + len(representatives.connections) // 2))], lambda: job)


@ParallelKernel
def _match_range(job: _Job, start: int, stop: int) -> None:
    tally = np.empty((2, FEW))
    for i in range(start, stop):
        _match(job, i, tally)


@helper
def _match(job: _Job, i: int, tally: Array) -> None:
    genome = job.genomes[i]
    for representative in range(len(job.representatives.spans)):
        if representative % FEW == 0:
            compare(connections_of(job.genes, genome), job.panels, representative // FEW, tally)
        apart = _distance(
            job, genome, representative, tally[MATCHING, representative % FEW], tally[DIFFERENCE, representative % FEW]
        )
        if apart < job.threshold:
            apart += _own_distance(job, job.own, genome, representative)
        if apart < job.threshold:
            job.matches[i], job.distances[i] = representative, apart
            return
    job.matches[i], job.distances[i] = NO_MATCH, math.inf


@helper
def _distance(job: _Job, genome: int, representative: int, matching: float, difference: float) -> float:
    """The compatibility distance, or infinity if its cheap terms alone pass the threshold."""
    coefficients, a, b = (
        job.coefficients,
        connections_of(job.genes, genome),
        connections_of(job.representatives, representative),
    )
    size, unmatched = max(len(a), len(b), 1) if coefficients.by_size else 1, len(a) + len(b) - 2 * matching
    weights = coefficients.weight * difference / max(matching, 1.0)
    if min(coefficients.excess, coefficients.disjoint) * unmatched / size + weights >= job.threshold:
        return math.inf
    cost, nodes = coefficients.disjoint * unmatched, 0
    if coefficients.excess != coefficients.disjoint:
        cost += (coefficients.excess - coefficients.disjoint) * (_excess(a, b) + _excess(b, a))
    if coefficients.node:
        nodes = _unmatched_nodes(nodes_of(job.genes, genome), nodes_of(job.representatives, representative))
    return coefficients.node * nodes / size + (cost / size + weights)


@helper
def _own_distance(job: _Job, own: OwnRules | None, genome: int, representative: int) -> float:
    if own is None:
        return 0.0
    a, b = connections_of(job.genes, genome), connections_of(job.representatives, representative)
    nodes, others = nodes_of(job.genes, genome), nodes_of(job.representatives, representative)
    of_connections = own_distance(a, b, a["innovation"], b["innovation"], own.connections)
    return of_connections + own_distance(nodes, others, nodes["id"], others["id"], own.nodes)


@helper
def _excess(connections: Array, other: Array) -> int:
    latest = -1
    for j in range(len(other)):
        latest = max(latest, other[j].birth)
    excess = j = 0
    for i in range(len(connections)):
        while j < len(other) and other[j].innovation < connections[i].innovation:
            j += 1
        matched = j < len(other) and other[j].innovation == connections[i].innovation
        excess += not matched and connections[i].birth > latest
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
