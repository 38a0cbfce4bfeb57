"""Iso+LineDD (Vassiliades and Mouret, 2018) for genomes of different topologies, after NEAT's mutation.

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
from neatgpu.policy.normalization import Normalization

_LEAST_SPREAD = 0.1  # as a share of the median input's, so that an input which seldom moves gets no huge weights


class Moves(NamedTuple):
    """An entry for each child."""

    parents: Array
    steps: Array  # the share of its mutation that it keeps
    mates: Array
    lines: Array  # the share of the way to its mate that it goes, which may be negative


class _Range(NamedTuple):
    low: float
    high: float


class _Job(NamedTuple):
    children: Genes
    stock: Genes
    moves: Moves
    input_means: Array
    input_scales: Array
    weights: _Range
    biases: _Range


def vary(children: Genes, stock: Genes, moves: Moves, inputs: Normalization, config: Config) -> None:
    """Edit mutated children in place. With the statistics of their `inputs`, each mutates as if those were standard."""
    spreads = np.sqrt(inputs.variance)
    least = _LEAST_SPREAD * np.median(spreads[spreads > 0]) if spreads.any() else 1.0
    ranges = (_Range(float(each.low), float(each.high)) for each in (config.weight, config.bias))
    job = _Job(children, stock, moves, inputs.mean, 1 / np.maximum(spreads, least), *ranges)
    _vary_range(job, len(children.spans), 8 * (len(children.connections) + len(children.nodes)))


@ParallelKernel
def _vary_range(job: _Job, start: int, stop: int) -> None:
    for child in range(start, stop):
        connections, nodes = connections_of(job.children, child), nodes_of(job.children, child)
        parent, step = job.moves.parents[child], job.moves.steps[child]
        if step != 0.0:
            _move_biases(nodes, nodes_of(job.stock, parent), 1.0 - step, job.biases)
            _scale_mutations(job, connections, nodes, connections_of(job.stock, parent), step)
        mate, line = job.moves.mates[child], job.moves.lines[child]
        if line != 0.0:
            _move_biases(nodes, nodes_of(job.stock, mate), line, job.biases)
            _move_weights(connections, connections_of(job.stock, mate), line, job.weights)


@helper
def _scale_mutations(job: _Job, own: Array, nodes: Array, inherited: Array, step: float) -> None:
    """Scale the change of each weight. Where it reads an input, the bias makes up for that input's mean."""
    inputs, j = job.children.inputs, 0
    for i in range(len(own)):
        connection = own[i]
        j = _first_from(inherited, j, connection.innovation)
        if j == len(inherited) or inherited[j].innovation != connection.innovation:
            continue
        old, is_input = inherited[j].weight, connection.source < inputs
        share = step * job.input_scales[connection.source] if is_input else step
        connection.weight = _bounded(old + share * (connection.weight - old), job.weights)
        if is_input and connection.enabled:
            node, shift = (
                nodes[connection.target - inputs],
                (connection.weight - old) * job.input_means[connection.source],
            )
            node.bias = _bounded(node.bias - shift, job.biases)


@helper
def _move_weights(own: Array, other: Array, share: float, allowed: _Range) -> None:
    j = 0
    for i in range(len(own)):
        j = _first_from(other, j, own[i].innovation)
        if j < len(other) and other[j].innovation == own[i].innovation:
            own[i].weight = _bounded(own[i].weight + share * (other[j].weight - own[i].weight), allowed)


@helper
def _move_biases(own: Array, other: Array, share: float, allowed: _Range) -> None:
    j = 0
    for i in range(len(own)):
        while j < len(other) and other[j].id < own[i].id:
            j += 1
        if j < len(other) and other[j].id == own[i].id:
            own[i].bias = _bounded(own[i].bias + share * (other[j].bias - own[i].bias), allowed)


@helper
def _first_from(connections: Array, start: int, innovation: int) -> int:
    """The first place from `start` on whose innovation number is not lower."""
    while start < len(connections) and connections[start].innovation < innovation:
        start += 1
    return start


@helper
def _bounded(value: float, allowed: _Range) -> float:
    return min(max(value, allowed.low), allowed.high)
