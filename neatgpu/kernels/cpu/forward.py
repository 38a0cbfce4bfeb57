"""The batched forward pass on the CPU.

The unit of work is one network on one tile of rows, so many small networks spread over the cores by genome and a
few large ones by rows.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.activations import Activation
from neatgpu.kernels.cpu.activating import addresses_of
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.network import Network, memory_start, network_of, run_network
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.cpu.vectors import LANES
from neatgpu.kernels.layout import MEMORY, Array, Layout, most_values


class _Job(NamedTuple):
    layout: Layout
    activations: Array
    most_values: int
    x: Array  # (genomes or 1, rows, inputs)
    y: Array  # (genomes, rows, outputs)
    state: Array  # (memory slots, rows), or empty to start from zero and keep nothing


def forward(layout: Layout, activations: Mapping[int, Activation], x: Array, state: Array | None) -> Array:
    """The outputs for `x`, which is float32 (genomes or 1, rows, inputs). `state` is updated in place."""
    genomes, outputs = layout.output_points.shape
    rows = x.shape[1]
    y = np.empty((genomes, rows, outputs), np.float32)
    state = np.empty((0, 0), np.float32) if state is None else state
    job = _Job(layout, addresses_of(activations), most_values(layout), x, y, state)
    cost = rows * (len(layout.connection_points) + 15 * len(layout.neurons))
    _forward_tiles(job, genomes * -(-rows // LANES), cost)
    return y


@ParallelKernel
def _forward_tiles(job: _Job, start: int, stop: int) -> None:
    values = np.zeros((job.most_values, LANES), np.float32)
    for tile in range(start, stop):
        _forward_tile(job, tile, values)


@helper
def _forward_tile(job: _Job, tile: int, values: Array) -> None:
    rows, offsets = job.y.shape[1], job.layout.offsets
    tiles = (rows + LANES - 1) // LANES
    genome, first = tile // tiles, tile % tiles * LANES
    network, lanes = network_of(job.layout, genome), min(LANES, rows - first)
    state = job.state[offsets[genome, MEMORY] : offsets[genome + 1, MEMORY], first : first + lanes]
    _load(network, job.x[genome % len(job.x)][first : first + lanes], state, values)
    run_network(network, job.activations, values, lanes)
    _store(network, values, job.y[genome][first : first + lanes], state)


@helper
def _load(network: Network, x: Array, state: Array, values: Array) -> None:
    for lane in range(len(x)):
        for i in range(network.inputs):
            values[i, lane] = x[lane, i]
        for slot in range(len(network.memory_points)):
            values[memory_start(network) + slot, lane] = state[slot, lane] if len(state) else 0.0


@helper
def _store(network: Network, values: Array, y: Array, state: Array) -> None:
    for lane in range(len(y)):
        for i in range(len(network.output_points)):
            y[lane, i] = values[network.output_points[i], lane]
        for slot in range(len(state)):
            state[slot, lane] = values[memory_start(network) + slot, lane]
