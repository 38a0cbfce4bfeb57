"""The slow, obvious float64 evaluator that the compiled back ends are tested against."""

import math
from collections.abc import Sequence

import numpy as np

from neatgpu.kernels.activations import Activation, registered_activations
from neatgpu.kernels.formulas import aggregate
from neatgpu.kernels.layout import AGGREGATIONS, MEMORY, Array, Layout


def step(layout: Layout, x: Array, state: Array | None = None) -> tuple[Array, Array]:
    """One step of every network on `x`, which is (batch, inputs) or (genomes, batch, inputs)."""
    genomes, outputs = layout.output_points.shape
    x = np.broadcast_to(x, (genomes, *x.shape[-2:]))
    batch = x.shape[1]
    state = np.zeros((layout.offsets[-1, MEMORY], batch)) if state is None else state.astype(np.float64)
    y = np.empty((genomes, batch, outputs))
    activations = list(registered_activations().values())
    for genome in range(genomes):
        memory = slice(*layout.offsets[genome : genome + 2, MEMORY])
        for row in range(batch):
            values = _values(layout, genome, x[genome, row].tolist(), state[memory, row].tolist(), activations)
            y[genome, row] = values[layout.output_points[genome]]
            state[memory, row] = values[layout.memory_points[memory]]
    return y, state


def _values(
    layout: Layout, genome: int, inputs: list[float], memory: list[float], activations: Sequence[Activation]
) -> Array:
    (first_connection, first_neuron, _), (end_connection, end_neuron, _) = layout.offsets[genome : genome + 2]
    points = layout.connection_points[first_connection:end_connection]
    targets = layout.connection_neuron_i[first_connection:end_connection]
    weights = layout.parameters[first_connection + first_neuron : end_connection + first_neuron]
    biases = layout.parameters[end_connection + first_neuron : end_connection + end_neuron]
    values = inputs + [math.nan] * len(biases) + memory
    for i, neuron in enumerate(layout.neurons[first_neuron:end_neuron]):
        terms = [float(weights[c]) * values[points[c]] for c in np.flatnonzero(targets == i)]
        total = aggregate(AGGREGATIONS[neuron["aggregation"]], terms)
        z = float(biases[i]) + float(neuron["response"]) * total
        values[layout.inputs + i] = activations[neuron["activation"]](z)
    return np.array(values)
