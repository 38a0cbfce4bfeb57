"""HyperNEAT: a genome is a CPPN, which paints the weights and biases of a substrate."""

import functools
import math
from typing import NamedTuple

import numpy as np

from neatgpu.config.variants import HyperNEATSettings
from neatgpu.encoding.encoding import Encoding
from neatgpu.encoding.substrate import Substrate, dimensions, layer_sizes, substrate_of
from neatgpu.errors import UsageError, quantity
from neatgpu.genome.genes import Genes, connections_of, nodes_of, plain_nodes, room_for
from neatgpu.genome.population import Metadata, Population, population_from
from neatgpu.kernels.cpu.intrinsics import copy_items
from neatgpu.kernels.cpu.jit import at, helper
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.layout import Array

_WEIGHT, _BIAS = range(2)  # a CPPN's outputs


class _Blank(NamedTuple):
    """What all networks of a substrate share."""

    connections: Array
    nodes: Array
    queries: Array  # a CPPN's inputs, for each connection and then each node


class _Painting(NamedTuple):
    blank: _Blank
    answers: Array  # (genomes, queries, 2)
    threshold: float
    scale: float
    networks: Genes


class HyperNEAT(Encoding):
    def __init__(self, settings: HyperNEATSettings) -> None:
        self._settings, self._blank = settings, functools.lru_cache(1)(functools.partial(_blank_of, settings))

    def genome_sizes(self, inputs: int, outputs: int) -> tuple[int, int]:
        layer_sizes(self._settings, inputs, outputs)
        return 2 * dimensions(self._settings) + 1, 2

    def express(self, genomes: Population, inputs: int, outputs: int, device: str = "cpu") -> Population:
        if (genomes.inputs, genomes.outputs) != (sizes := self.genome_sizes(inputs, outputs)):
            found = f"{genomes.inputs} and {genomes.outputs}"
            wanted = f"{sizes[0]} inputs and {quantity(sizes[1], 'output')}"
            raise UsageError(f"this substrate's CPPNs have {wanted}, not {found}")
        blank, count = self._blank(inputs, outputs), len(genomes)
        networks = room_for(inputs, outputs, np.full(count, len(blank.connections)), np.full(count, len(blank.nodes)))
        answers = genomes.flatten().to(device).forward(blank.queries)
        painting = _Painting(blank, answers, self._settings.threshold, self._settings.scale, networks)
        _paint(painting, count, 5 * count * len(blank.queries))
        return population_from(networks, Metadata())


def _blank_of(settings: HyperNEATSettings, inputs: int, outputs: int) -> _Blank:
    substrate = substrate_of(settings, inputs, outputs)
    nodes = plain_nodes(
        outputs, len(substrate.points) - inputs - outputs, settings.output_activation, settings.activation
    )
    return _Blank(substrate.connections, nodes, _queries(substrate, inputs))


def _queries(substrate: Substrate, inputs: int) -> Array:
    """A CPPN's inputs for each connection: both ends and their distance. A bias is a connection from the origin."""
    points, connections = substrate.points, substrate.connections
    sources = np.concatenate([points[connections["source"]], np.zeros_like(points[inputs:])])
    targets = np.concatenate([points[connections["target"]], points[inputs:]])
    return np.column_stack([sources, targets, np.linalg.norm(sources - targets, axis=1)]).astype(np.float32, order="C")


@ParallelKernel
def _paint(painting: _Painting, start: int, stop: int) -> None:
    for genome in range(start, stop):
        _paint_network(painting, genome)


@helper
def _paint_network(painting: _Painting, genome: int) -> None:
    blank, answers = painting.blank, painting.answers[genome]
    connections, nodes, kept = connections_of(painting.networks, genome), nodes_of(painting.networks, genome), 0
    for i in range(len(blank.connections)):
        weight = _weight(painting, answers[i, _WEIGHT])
        connections[at(kept)] = blank.connections[i]
        connections[at(kept)].weight = weight
        kept += weight != 0.0
    painting.networks.spans[genome].connections = kept
    copy_items(blank.nodes, nodes)
    for i in range(len(nodes)):
        nodes[i].bias = _weight(painting, answers[len(blank.connections) + i, _BIAS])


@helper
def _weight(painting: _Painting, answer: float) -> float:
    """The weight for a CPPN's answer: 0 up to the threshold and for NaN, then rising to the scale at an answer of 1."""
    excess = abs(answer) - painting.threshold
    strength = min(excess / (1.0 - painting.threshold), 1.0) if excess > 0.0 else 0.0
    return math.copysign(strength * painting.scale, answer)
