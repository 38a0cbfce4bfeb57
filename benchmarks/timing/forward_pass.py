"""The forward pass on the GPU: ours, and that with one thread for each connection."""

from pathlib import Path

import cupy
import numpy as np

import neatgpu as ng
from neatgpu.kernels.flat import layout_of

from machine import wait_for
from timing.genomes import grown
from timing.measurement import TIMED, Measurement, cupy_mib, milliseconds_of

ROWS, INPUTS, OUTPUTS = 1024, 8, 2
_SHAPES = 200


def _networks(population: int, connections: int) -> ng.FlatPopulation:
    shapes = grown(_SHAPES if connections <= 200 else 10, connections, INPUTS, OUTPUTS)
    networks = shapes[np.arange(population) % len(shapes)].flatten()
    return networks.with_parameters(np.random.default_rng(0).normal(0, 0.5, len(networks.parameters)))


def _rows() -> cupy.ndarray:
    return cupy.asarray(np.random.default_rng(1).standard_normal((ROWS, INPUTS), np.float32))


def _measured(forward, networks: ng.FlatPopulation) -> Measurement:
    def in_a_row() -> None:
        for _ in range(TIMED):
            forward()
        wait_for("cuda")

    milliseconds = min(milliseconds_of(in_a_row, 3)) / TIMED
    return Measurement(milliseconds, connections=len(networks.connection_points) / len(networks), gpu_mib=cupy_mib())


def ours(population: int, connections: int) -> Measurement:
    networks, x = _networks(population, connections), _rows()
    return _measured(lambda: networks.forward(x), networks)


class _PerConnection:
    """At its best: a launch serves one depth of all networks, not of one, and neighbouring threads take rows."""

    def __init__(self, networks: ng.FlatPopulation, threads: int) -> None:
        module = cupy.RawModule(code=Path(__file__).with_suffix(".cu").with_stem("per_connection").read_text())
        self._add, self._activate = map(module.get_function, ("add_connections", "activate"))
        layout, first_neurons = layout_of(networks), networks.neuron_offsets[:-1]

        def shared(points: np.ndarray, first_neuron: np.ndarray) -> np.ndarray:
            """In one table for all networks, which begins with the inputs."""
            return np.where(points < INPUTS, points, points + first_neuron).astype(np.int32)

        firsts = np.repeat(first_neurons, np.diff(networks.connection_offsets))
        sources, targets = shared(layout.connection_points, firsts), shared(INPUTS + layout.connection_neuron_i, firsts)
        depths = np.repeat([0, 1], [INPUTS, len(networks.biases)])
        while (depths[targets] <= depths[sources]).any():
            np.maximum.at(depths, targets, depths[sources] + 1)
        self._levels, weights, biases = [], networks.weights, networks.biases
        for depth in range(1, depths.max() + 1):
            own, points = depths[targets] == depth, np.flatnonzero(depths == depth).astype(np.int32)
            columns = sources[own], targets[own], weights[own], points, biases[points - INPUTS]
            self._levels.append(tuple(map(cupy.asarray, columns)))
        self._outputs = cupy.asarray(shared(layout.output_points, first_neurons[:, None]))
        self._values, self._threads = cupy.empty((len(depths), ROWS), np.float32), threads

    def __call__(self, x: cupy.ndarray) -> cupy.ndarray:
        self._values.data.memset_async(0, self._values.nbytes)
        self._values[:INPUTS] = x.T
        tiles, block, table = -(-ROWS // self._threads), (self._threads,), (self._values, np.int32(ROWS))
        for *connections, points, biases in self._levels:
            self._add((len(connections[0]), tiles), block, (*connections, *table))
            self._activate((len(points), tiles), block, (points, biases, *table))
        return self._values[self._outputs].transpose(0, 2, 1)


def per_connection(population: int, connections: int) -> Measurement:
    networks, x = _networks(population, connections), _rows()

    def with_blocks_of(threads: int) -> Measurement:
        forward = _PerConnection(networks, threads)
        cupy.testing.assert_allclose(forward(x), networks.forward(x), atol=1e-4)
        return _measured(lambda: forward(x), networks)

    return min(map(with_blocks_of, (256, 512, 1024)), key=lambda measurement: measurement.milliseconds)
