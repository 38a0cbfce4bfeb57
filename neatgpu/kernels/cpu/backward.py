"""One step of one network on a tile of `LANES` rows, forward with a record of the slopes, and back."""

from typing import Any, NamedTuple

import numpy as np

from neatgpu.kernels.cpu.intrinsics import call_address
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.network import Network, chosen_terms, memory_start, term_of, write_argument
from neatgpu.kernels.cpu.vectors import LANES, load, spread, store, total
from neatgpu.kernels.layout import MEAN, PRODUCT, SUM, Array


class Tile(NamedTuple):
    """The working arrays of one tile of rows, each of (points, LANES)."""

    values: Array
    adjoints: Array  # the derivative of the loss by each value
    arguments: Array  # of each neuron's activation; on the way back, the derivative of the loss by that


@helper
def run_and_record(network: Network, activations: Array, tile: Tile) -> None:
    begin: Any = np.int64(0)  # not literals, for which Numba would compile the helpers again
    lanes: Any = np.int64(LANES)
    for i in range(len(network.neurons)):
        neuron, row = network.neurons[i], tile.values[network.inputs + i]
        write_argument(network, i, begin, tile.values, lanes)
        store(tile.arguments[i], load(row))
        call_address(activations[neuron.activation], (row, lanes))
        begin = np.int64(neuron.connections_end)


@helper
def carry_back(network: Network, adjoints: Array) -> None:
    """Start an earlier step: what the later one read from memory came from this one's values."""
    for point in range(memory_start(network)):
        store(adjoints[point], spread(0.0))
    for slot in range(len(network.memory_points)):
        source, memory = adjoints[network.memory_points[slot]], adjoints[memory_start(network) + slot]
        store(source, load(source) + load(memory))
        store(memory, spread(0.0))


@helper
def run_back(network: Network, slopes: Array, tile: Tile, gradient: Array) -> None:
    """Pass the neurons' adjoints on to the inputs and the memory, and add to the network's `gradient`."""
    for i in range(len(network.neurons) - 1, -1, -1):
        neuron, point, deltas = network.neurons[i], network.inputs + i, tile.arguments[i]
        begin, end = int(network.neurons[i - 1].connections_end) if i else 0, int(neuron.connections_end)
        call_address(slopes[neuron.activation], (deltas, tile.values[point], np.int64(LANES)))
        delta = load(deltas) * load(tile.adjoints[point])
        gradient[len(network.weights) + i] += total(delta)
        delta = delta * spread(neuron.response / (end - begin) if neuron.aggregation == MEAN else neuron.response)
        if neuron.aggregation == SUM or neuron.aggregation == MEAN:
            _back_through_sum(network, (begin, end), delta, tile, gradient)
        elif begin < end:
            store(deltas, delta)
            for lane in range(LANES):
                _back_through_others(network, i, (begin, end, lane), tile, gradient)


@helper
def _back_through_sum(network: Network, run: tuple[int, int], delta: Any, tile: Tile, gradient: Array) -> None:
    for c in range(np.uint64(run[0]), np.uint64(run[1])):
        point = np.uint32(network.points[c])
        gradient[c] += total(delta * load(tile.values[point]))
        store(tile.adjoints[point], load(tile.adjoints[point]) + delta * spread(network.weights[c]))


@helper
def _back_through_others(network: Network, i: int, place: tuple[int, int, int], tile: Tile, gradient: Array) -> None:
    (begin, end, lane), kind = place, network.neurons[i].aggregation
    lower, upper = (begin, begin) if kind == PRODUCT else chosen_terms(kind, network, begin, end, tile.values, lane)
    for c in range(begin, end):
        share = np.float32(0.5 * (c == lower) + 0.5 * (c == upper))
        if kind == PRODUCT:
            share = np.float32(1.0)
            for other in range(begin, end):
                share *= np.float32(1.0) if other == c else term_of(network, other, tile.values, lane)
        delta = share * tile.arguments[i, lane]
        gradient[c] += delta * tile.values[network.points[c], lane]
        tile.adjoints[network.points[c], lane] += delta * network.weights[c]
