"""Continuous-time neurons, written out as ordinary ones.

A neuron has a state `s`, with `time_constant * ds/dt = -s + sum(weight * source)`, and gives
`activation(bias + response * s)`. Over a substep the sum is held, and the rest is integrated exactly, so no time
constant is too short. Each substep has two nodes for each neuron: what it gives, and its new state.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from neatgpu.config.variants import CTRNNSettings
from neatgpu.encoding.encoding import Encoding
from neatgpu.errors import UsageError, quantity
from neatgpu.genome.genes import Genes, connections_of, extension_of, for_kernels, nodes_of, room_for
from neatgpu.genome.population import Metadata, Population, columns_of, population_from
from neatgpu.genome.structure import has_connection, innovation_between, insert_connection
from neatgpu.kernels.activations import activation_code
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.layout import SUM


class _Unrolling(NamedTuple):
    genomes: Genes
    networks: Genes
    substeps: int
    duration: float  # of a substep
    identity: int


class CTRNN(Encoding):
    def __init__(self, settings: CTRNNSettings) -> None:
        self._settings = settings

    def express(self, genomes: Population, inputs: int, outputs: int, device: str = "cpu") -> Population:
        if (genomes.inputs, genomes.outputs) != (inputs, outputs):
            found = f"{genomes.inputs} and {genomes.outputs}"
            raise UsageError(
                f"the genomes must have {quantity(inputs, 'input')} and {quantity(outputs, 'output')}, but have {found}"
            )
        genes, substeps = columns_of(genomes)[0], self._settings.substeps
        if (model := extension_of(genes).model) is not None:
            raise UsageError(f"a CTRNN has neurons of its own, so its genomes cannot have the model {model!r}")
        connections, nodes = genes.spans["connections"], genes.spans["nodes"]
        networks = room_for(
            inputs, outputs, outputs + substeps * (connections + 2 * nodes), outputs + 2 * substeps * nodes
        )
        job = _Unrolling(
            for_kernels(genes), networks, substeps, self._settings.step / substeps, activation_code("identity")
        )
        _unroll(job, len(genomes), 100 * len(networks.connections))
        return population_from(networks, Metadata())


@ParallelKernel
def _unroll(job: _Unrolling, start: int, stop: int) -> None:
    for genome in range(start, stop):
        _write_nodes(job, genome)
        job.networks.spans[genome].connections = 0
        for substep in range(job.substeps):
            _write_substep(job, genome, substep)
        for output in range(job.genomes.outputs):
            last_state = _giving(job, genome, job.substeps - 1, output) + 1
            _connect(job.networks, genome, (last_state, job.genomes.inputs + output, np.bool_(False)), 1.0)


@helper
def _giving(job: _Unrolling, genome: int, substep: int, neuron: int) -> int:
    """The place of the node that holds a neuron's output as a substep starts. The node with its new state follows."""
    neurons = int(job.genomes.spans[genome].nodes)
    return job.genomes.inputs + job.genomes.outputs + 2 * (substep * neurons + neuron)


@helper
def _write_nodes(job: _Unrolling, genome: int) -> None:
    neurons, nodes, outputs = nodes_of(job.genomes, genome), nodes_of(job.networks, genome), job.genomes.outputs
    for i in range(len(nodes)):
        nodes[i] = neurons[i if i < outputs else (i - outputs) // 2 % len(neurons)]
        node = nodes[i]
        node.id, node.time_constant, node.aggregation = i, 1.0, SUM
        if i >= outputs and (i - outputs) % 2:
            node.bias, node.response, node.activation = 0.0, 1.0, job.identity


@helper
def _write_substep(job: _Unrolling, genome: int, substep: int) -> None:
    inputs, neurons = job.genomes.inputs, nodes_of(job.genomes, genome)
    for neuron in range(len(neurons)):
        giving = _giving(job, genome, substep, neuron)
        earlier_state = _giving(job, genome, (substep - 1) % job.substeps, neuron) + 1
        remaining = math.exp(-job.duration / neurons[neuron].time_constant)
        _connect(job.networks, genome, (earlier_state, giving, substep == 0), 1.0)
        _connect(job.networks, genome, (earlier_state, giving + 1, substep == 0), remaining)
    for connection in connections_of(job.genomes, genome):
        if connection.enabled:
            source = (
                connection.source
                if connection.source < inputs
                else _giving(job, genome, substep, connection.source - inputs)
            )
            state = _giving(job, genome, substep, connection.target - inputs) + 1
            gain = -math.expm1(-job.duration / neurons[connection.target - inputs].time_constant)
            _connect(job.networks, genome, (source, state, np.bool_(False)), gain * connection.weight)


@helper
def _connect(networks: Genes, genome: int, ends: tuple[int, int, Any], weight: float) -> None:
    """Add a connection to a network.

    A genome may join two nodes both forward and recurrently. Here those are the same, so their weights add up.
    """
    source, target, recurrent = ends
    innovation = innovation_between(networks, genome, source, target, recurrent)
    if has_connection(connections_of(networks, genome), innovation):
        for connection in connections_of(networks, genome):
            connection.weight += weight * (connection.innovation == innovation)
    else:
        connection = insert_connection(networks, genome, source, target, recurrent)
        connection.weight, connection.birth = weight, 0
