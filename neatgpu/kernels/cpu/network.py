"""One step of one network for several lanes (rows of a batch, or episodes) side by side.

`values` is float32 (points, padded lanes), and the padding is computed too. A lane's result has the same bits however
many lanes run beside it.
"""

from typing import Any, NamedTuple

import numpy as np

from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.cpu.dynamics import call_step, own_slots, write_folded_argument
from neatgpu.kernels.cpu.intrinsics import call_address
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.vectors import FEW, LANES, load, load_few, spread, spread_few, store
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
    Extras,
    Layout,
)

_BUILT_INS = len(BUILT_IN)


class Network(NamedTuple):
    """One genome's part of a Layout."""

    inputs: int
    points: Array
    weights: Array
    neurons: Array
    biases: Array
    memory_points: Array
    output_points: Array
    extras: Extras | None  # of the whole layout
    first_connection: int
    first_neuron: int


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
        layout.extras,
        first_connection,
        first_neuron,
    )


@helper
def memory_start(network: Network) -> int:
    return network.inputs + len(network.neurons)


@helper
def term_of(network: Network, connection: int, values: Array, lane: int) -> Any:
    # Unsigned indices spare Numba's test for negative ones.
    c = np.uint64(connection)
    return network.weights[c] * values[np.uint32(network.points[c]), np.uint64(lane)]


@helper
def _sum(network: Network, begin: int, end: int, values: Array, lane: int) -> np.float32:
    total = np.float32(0.0)
    for c in range(begin, end):
        total += term_of(network, c, values, lane)
    return total


@helper
def _middle_terms(network: Network, begin: int, end: int, values: Array, lane: int) -> tuple[int, int]:
    """The connections with the two middle terms. It counts ranks, which needs no room to sort in."""
    lower = upper = begin
    for c in range(begin, end):
        term = term_of(network, c, values, lane)
        if term != term:
            return c, c
        rank = 0
        for other in range(begin, end):
            rival = term_of(network, other, values, lane)
            rank += rival < term or (rival == term and other < c)
        if rank == (end - begin - 1) // 2:
            lower = c
        if rank == (end - begin) // 2:
            upper = c
    return lower, upper


@helper
def _displaces(kind: int, term: float, held: float) -> bool:
    return term > held if kind == MAX else term < held if kind == MIN else abs(term) > abs(held)


@helper
def chosen_terms(kind: int, network: Network, begin: int, end: int, values: Array, lane: int) -> tuple[int, int]:
    """The two connections whose terms a median averages, or twice the one that max, min or maxabs picks."""
    if kind == MEDIAN:
        return _middle_terms(network, begin, end, values, lane)
    chosen, held = begin, term_of(network, begin, values, lane)
    for c in range(begin + 1, end):
        term = term_of(network, c, values, lane)
        if term != term or _displaces(kind, term, held):
            chosen, held = c, term
    return chosen, chosen


@helper
def _aggregate(kind: int, network: Network, begin: int, end: int, values: Array, lane: int) -> Any:
    if kind == PRODUCT:
        product = np.float32(1.0)
        for c in range(begin, end):
            product *= term_of(network, c, values, lane)
        return product
    if begin == end:
        return np.float32(0.0)
    if kind == MEAN:
        return _sum(network, begin, end, values, lane) / np.float32(end - begin)
    lower, upper = chosen_terms(kind, network, begin, end, values, lane)
    half = np.float32(0.5)
    return half * term_of(network, lower, values, lane) + half * term_of(network, upper, values, lane)


@helper
def write_argument(network: Network, i: int, begin: int, values: Array, lanes: int) -> None:
    """Leave in neuron `i`'s row of values what its activation will take. Its connections start at `begin`."""
    neuron, bias, row = network.neurons[i], network.biases[i], values[network.inputs + i]
    end, response = int(neuron.connections_end), neuron.response
    if neuron.aggregation != SUM:
        for lane in range(lanes):
            row[lane] = bias + response * _aggregate(neuron.aggregation, network, begin, end, values, lane)
    elif lanes == LANES:
        totals = spread(0.0)
        for c in range(np.uint64(begin), np.uint64(end)):
            totals = totals + spread(network.weights[c]) * load(values[np.uint32(network.points[c])])
        store(row, spread(bias) + spread(response) * totals)
    else:
        for first in range(np.uint64(0), np.uint64(lanes), np.uint64(FEW)):
            few = spread_few(0.0)
            for c in range(np.uint64(begin), np.uint64(end)):
                few = few + spread_few(network.weights[c]) * load_few(values[np.uint32(network.points[c])][first:])
            store(row[first:], spread_few(bias) + spread_few(response) * few)


@helper
def run_network(network: Network, activations: Array, values: Array, lanes: int) -> None:
    """Compute every neuron from the inputs and memory in `values`, then update the memory."""
    _run(network, network.extras, activations, values, lanes)


@helper
def _run(network: Network, extras: Extras | None, activations: Array, values: Array, lanes: int) -> None:
    """`extras` is an argument because Numba drops the branches that an argument's type rules out."""
    begin: Any = np.int64(0)  # not a literal 0, for which Numba would compile the helpers again
    first: Any = np.int64(0)  # of the neurons that wait for their activation
    for i in range(len(network.neurons)):
        activation = activations[network.neurons[i].activation]
        if extras is None:
            write_argument(network, i, begin, values, lanes)
            if values.shape[1] > FEW or not _is_like_the_next(network, i):
                call_address(activation, (values[network.inputs + first], (i - first) * FEW + lanes))
                first = i + 1
        else:
            _write_own_argument(network, extras, i, begin, values, lanes)
            call_address(activation, (values[network.inputs + i], lanes))
            _update_weights(network, extras, i, begin, values, lanes)
        begin = np.int64(network.neurons[i].connections_end)
    for slot in range(len(network.memory_points) - (0 if extras is None else own_slots(network, extras))):
        for lane in range(lanes):
            values[memory_start(network) + slot, lane] = values[network.memory_points[slot], lane]


@helper
def _is_like_the_next(network: Network, i: int) -> bool:
    """Whether the next neuron has the same depth and activation, so that one call can activate both rows.

    That takes in the padding between them, which a user's function must not be given.
    """
    neuron = network.neurons[i]
    is_built_in, has_next = neuron.activation < _BUILT_INS, i + 1 < neuron.level_end
    return bool(is_built_in and has_next and network.neurons[i + 1].activation == neuron.activation)


@helper
def _write_own_argument(network: Network, extras: Extras, i: int, begin: int, values: Array, lanes: int) -> None:
    steps = extras.steps[network.neurons[i].aggregation]
    if steps.gather:
        write_folded_argument(network, extras, i, begin, values, lanes)
    else:
        write_argument(network, i, begin, values, lanes)
    if steps.neuron:
        call_step(steps.neuron, network, extras, i, begin, values, lanes)


@helper
def _update_weights(network: Network, extras: Extras, i: int, begin: int, values: Array, lanes: int) -> None:
    steps = extras.steps[network.neurons[i].aggregation]
    if steps.learn:
        for c in range(begin, np.int64(network.neurons[i].connections_end)):
            call_step(steps.learn, network, extras, i, c, values, lanes)
