"""Decoding whole tables of outputs on the CPU, for environments that step outside the kernels."""

from typing import NamedTuple

import numpy as np

from neatgpu.kernels.cpu.coding import decode
from neatgpu.kernels.cpu.network import network_of
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.layout import Array, Layout, most_values

_TILE = 32  # lanes


class _Job(NamedTuple):
    layout: Layout
    most_values: int
    heads: Array
    outputs: Array
    actions: Array


class CpuDecoder:
    """Turns float32 outputs of (networks, lanes, outputs) into float64 actions of (networks, lanes, heads)."""

    def __init__(self, heads: Array, layout: Layout) -> None:
        self._shared = layout, most_values(layout), heads

    def __call__(self, outputs: Array) -> Array:
        actions = np.empty((*outputs.shape[:2], len(self._shared[2])))
        _decode_range(_Job(*self._shared, np.ascontiguousarray(outputs), actions), len(outputs), 4 * outputs.size)
        return actions


@ParallelKernel
def _decode_range(job: _Job, start: int, stop: int) -> None:
    values, actions = np.empty((job.most_values, _TILE), np.float32), np.empty((len(job.heads) + 1, _TILE))
    for genome in range(start, stop):
        network = network_of(job.layout, genome)
        for first in range(0, job.outputs.shape[1], _TILE):
            lanes = min(_TILE, job.outputs.shape[1] - first)
            for lane in range(lanes):
                for i in range(len(network.output_points)):
                    values[network.output_points[i], lane] = job.outputs[genome, first + lane, i]
            decode(job.heads, network, values, lanes, actions, np.int64(0))  # type: ignore[arg-type]
            for lane in range(lanes):
                for i in range(len(job.heads)):
                    job.actions[genome, first + lane, i] = actions[i, lane]
