"""The flat layout that every back end reads. cuda/network.cuh mirrors it.

A network works on a row of values: its inputs, then its neurons in depth order, then its memory, which holds
last step's value of each point that a recurrent connection reads. A point is an index into that row.
Under a user's model the memory goes on with each neuron's state and then each connection's, so whatever clears, moves
or saves a network's memory does so for those too.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # also stands for CuPy's arrays, which have the same interface and no type annotations

AGGREGATIONS = ("sum", "product", "max", "min", "mean", "median", "maxabs")
SUM, PRODUCT, MAX, MIN, MEAN, MEDIAN, MAXABS = range(len(AGGREGATIONS))

NEURON = np.dtype(
    [
        ("connections_end", np.int32),  # its connections start where the previous neuron's end
        ("level_end", np.int32),  # the first neuron that lies deeper
        ("response", np.float32),
        ("activation", np.int16),
        ("aggregation", np.int16),
    ],
    align=True,
)

# The columns of Layout.offsets.
CONNECTIONS, NEURONS, MEMORY = range(3)


# The addresses of the routines in gene_routines.py for one aggregation, with 0 for none.
STEPS = np.dtype([*((name, np.int64) for name in ("gather", "finish", "neuron", "learn")), ("start", np.float64)])


class Extras(NamedTuple):
    """What a user's model or aggregations need beside the usual layout."""

    connection_attributes: Array  # float32 (connections, those that the model reads)
    neuron_attributes: Array  # float32 (neurons, the same and then the number of its connections)
    connection_slots: int
    neuron_slots: int
    steps: Array = np.zeros(0, STEPS)  # by aggregation. Filled in by each process that runs them on the CPU

    def of(self, connections: slice | Array, neurons: slice | Array) -> "Extras":
        chosen = self.connection_attributes[connections], self.neuron_attributes[neurons]
        return Extras(*chosen, self.connection_slots, self.neuron_slots)


class Layout(NamedTuple):
    """All networks of a population. Points and neuron indices are local to their network."""

    inputs: int
    offsets: Array  # int64 (genomes + 1, 3)
    connection_points: Array  # int32: the value that a connection reads
    connection_neuron_i: Array  # int32: the neuron that it feeds, ascending within a network
    parameters: Array  # float32: for each network its weights, then its biases
    neurons: Array  # NEURON
    memory_points: Array  # int32: the value that each memory slot remembers
    output_points: Array  # int32 (genomes, outputs)
    extras: Extras | None = None  # Numba compiles the two cases apart, so usual networks pay nothing for it


def most_values(layout: Layout) -> int:
    """The length of the longest row of values."""
    ends = layout.offsets[:, NEURONS] + layout.offsets[:, MEMORY]
    return layout.inputs + int((ends[1:] - ends[:-1]).max())


def weight_mask(layout: Layout) -> Array:
    """Which parameters are weights; the others are biases."""
    sizes = np.diff(layout.offsets[:, [CONNECTIONS, NEURONS]], axis=0)
    return np.repeat(np.tile([True, False], len(sizes)), sizes.ravel())


def layout_part(layout: Layout, first: int, end: int) -> Layout:
    """The networks from `first` up to `end`."""
    connections, neurons, memory = map(slice, layout.offsets[first], layout.offsets[end])
    return Layout(
        layout.inputs,
        layout.offsets[first : end + 1] - layout.offsets[first],
        layout.connection_points[connections],
        layout.connection_neuron_i[connections],
        layout.parameters[connections.start + neurons.start : connections.stop + neurons.stop],
        layout.neurons[neurons],
        layout.memory_points[memory],
        layout.output_points[first:end],
        layout.extras and layout.extras.of(connections, neurons),
    )
