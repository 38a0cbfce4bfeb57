"""One step of one network for several lanes (rows of a batch, or episodes) side by side.

`values` is float32 (points, lanes). A lane's result has the same bits however many lanes run beside it.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from neatgpu.kernels.activations import Activation
from neatgpu.kernels.cpu.intrinsics import call_address
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.plugins import COUNT, FLOAT32S, compile_plugin
from neatgpu.kernels.cuda.subset import lowered_activation, naming_the_line
from neatgpu.kernels.layout import (
    CONNECTIONS,
    MAX,
    MEAN,
    MEDIAN,
    MEMORY,
    MIN,
    NEURONS,
    PRODUCT,
    SUM,
    Array,
    Layout,
)

_LANES_WORTH_VECTORS = 16

activation: Any = None  # bound by compile_plugin


class Network(NamedTuple):
    """One genome's part of a Layout."""

    inputs: int
    points: Array
    weights: Array
    neurons: Array
    biases: Array
    memory_points: Array
    output_points: Array


def _activate_lanes(row: Any, lanes: int) -> None:
    for lane in range(lanes):
        try:
            row[lane] = activation(row[lane])
        except Exception:  # an index outside a table
            row[lane] = np.nan


@functools.lru_cache(maxsize=256)
def activation_address(function: Activation) -> int:
    with naming_the_line(lambda: lowered_activation(function)):
        return compile_plugin(_activate_lanes, (FLOAT32S, COUNT), {"activation": function})


def activation_addresses(functions: Mapping[int, Activation]) -> Array:
    """The table, by code, that `run_network` calls through."""
    addresses = np.zeros(max(functions, default=0) + 1, np.int64)
    for code, function in functions.items():
        addresses[code] = activation_address(function)
    return addresses


@helper
def network_of(layout: Layout, genome: int) -> Network:
    offsets = layout.offsets
    first_connection, end_connection = offsets[genome, CONNECTIONS], offsets[genome + 1, CONNECTIONS]
    first_neuron, end_neuron = offsets[genome, NEURONS], offsets[genome + 1, NEURONS]
    return Network(
        layout.inputs,
        layout.connection_points[first_connection:end_connection],
        layout.parameters[first_connection + first_neuron : end_connection + first_neuron],
        layout.neurons[first_neuron:end_neuron],
        layout.parameters[end_connection + first_neuron : end_connection + end_neuron],
        layout.memory_points[offsets[genome, MEMORY] : offsets[genome + 1, MEMORY]],
        layout.output_points[genome],
    )


@helper
def memory_start(network: Network) -> int:
    return network.inputs + len(network.neurons)


@helper
def _term(network: Network, connection: int, values: Array, lane: int) -> Any:
    # Unsigned indices spare Numba's test for negative ones.
    c = np.uint64(connection)
    return network.weights[c] * values[np.uint32(network.points[c]), np.uint64(lane)]


@helper
def _sum(network: Network, begin: int, end: int, values: Array, lane: int) -> Any:
    total = np.float32(0.0)
    for c in range(begin, end):
        total += _term(network, c, values, lane)
    return total


@helper
def _median(network: Network, begin: int, end: int, values: Array, lane: int) -> Any:
    """By counting ranks, which needs no room to sort in."""
    lower = upper = np.float32(0.0)
    for c in range(begin, end):
        term = _term(network, c, values, lane)
        if term != term:
            return term
        rank = 0
        for other in range(begin, end):
            rival = _term(network, other, values, lane)
            rank += rival < term or (rival == term and other < c)
        if rank == (end - begin - 1) // 2:
            lower = term
        if rank == (end - begin) // 2:
            upper = term
    return np.float32(0.5) * lower + np.float32(0.5) * upper


@helper
def _displaces(kind: int, term: float, held: float) -> bool:
    return term > held if kind == MAX else term < held if kind == MIN else abs(term) > abs(held)


@helper
def _aggregate(kind: int, network: Network, begin: int, end: int, values: Array, lane: int) -> Any:
    if begin == end:
        return np.float32(kind == PRODUCT)
    if kind == MEAN:
        return _sum(network, begin, end, values, lane) / np.float32(end - begin)
    if kind == MEDIAN:
        return _median(network, begin, end, values, lane)
    result = _term(network, begin, values, lane)
    for c in range(begin + 1, end):
        term = _term(network, c, values, lane)
        if kind == PRODUCT:
            result *= term
        elif term != term or _displaces(kind, term, result):
            result = term
    return result


@helper
def _sum_across_lanes(network: Network, begin: int, end: int, values: Array, totals: Array) -> None:
    """With the lanes innermost, so that they become vector instructions."""
    for lane in range(len(totals)):
        totals[lane] = 0.0
    for c in range(begin, end):
        weight, source = network.weights[c], values[network.points[c]]
        for lane in range(len(totals)):
            totals[lane] += weight * source[lane]


@helper
def run_network(network: Network, activations: Array, values: Array, lanes: int) -> None:
    """Compute every neuron from the inputs and memory in `values`, then update the memory."""
    begin = 0
    for i in range(len(network.neurons)):
        neuron, bias, row = network.neurons[i], network.biases[i], values[network.inputs + i]
        end, response = int(neuron.connections_end), neuron.response
        if neuron.aggregation != SUM:
            for lane in range(lanes):
                row[lane] = bias + response * _aggregate(neuron.aggregation, network, begin, end, values, lane)
        elif lanes < _LANES_WORTH_VECTORS:
            for lane in range(lanes):
                row[lane] = bias + response * _sum(network, begin, end, values, lane)
        else:
            _sum_across_lanes(network, begin, end, values, row[:lanes])
            for lane in range(lanes):
                row[lane] = bias + response * row[lane]
        call_address(activations[neuron.activation], (row, lanes))
        begin = end
    for slot in range(len(network.memory_points)):
        for lane in range(lanes):
            values[memory_start(network) + slot, lane] = values[network.memory_points[slot], lane]
