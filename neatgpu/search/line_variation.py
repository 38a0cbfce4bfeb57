"""Iso+LineDD (Vassiliades and Mouret, 2018) for genomes of different topologies.

Elites of different cells tend to share what makes them good, so the line between two of them is a promising direction.
It is followed in the genes that both have.
"""

from typing import NamedTuple

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.genome.genes import Genes, connections_of, nodes_of
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.layout import Array


class _Range(NamedTuple):
    low: float
    high: float


class _Job(NamedTuple):
    children: Genes
    parents: Genes
    aims: Array
    shares: Array
    weights: _Range
    biases: _Range


def move_toward(children: Genes, parents: Genes, aims: Array, shares: Array, config: Config) -> None:
    """Move the weights and biases of child `i`, in place, by `shares[i]` of the way to those of parent `aims[i]`."""
    ranges = (_Range(float(each.low), float(each.high)) for each in (config.weight, config.bias))
    job = _Job(children, parents, np.ascontiguousarray(aims), np.ascontiguousarray(shares), *ranges)
    _move_range(job, len(aims), 4 * (len(children.connections) + len(children.nodes)))


@ParallelKernel
def _move_range(job: _Job, start: int, stop: int) -> None:
    for child in range(start, stop):
        aim, share = job.aims[child], job.shares[child]
        if share != 0.0:
            _move_weights(connections_of(job.children, child), connections_of(job.parents, aim), share, job.weights)
            _move_biases(nodes_of(job.children, child), nodes_of(job.parents, aim), share, job.biases)


@helper
def _move_weights(own: Array, other: Array, share: float, allowed: _Range) -> None:
    j = 0
    for i in range(len(own)):
        while j < len(other) and other[j].innovation < own[i].innovation:
            j += 1
        if j < len(other) and other[j].innovation == own[i].innovation:
            own[i].weight = _moved(own[i].weight, other[j].weight, share, allowed)


@helper
def _move_biases(own: Array, other: Array, share: float, allowed: _Range) -> None:
    j = 0
    for i in range(len(own)):
        while j < len(other) and other[j].id < own[i].id:
            j += 1
        if j < len(other) and other[j].id == own[i].id:
            own[i].bias = _moved(own[i].bias, other[j].bias, share, allowed)


@helper
def _moved(value: float, aim: float, share: float, allowed: _Range) -> float:
    return min(max(value + share * (aim - value), allowed.low), allowed.high)
