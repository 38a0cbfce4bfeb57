"""The slow, obvious float64 evaluator that the compiled back ends are tested against."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.activations import Activation, registered_activations, slopes_of
from neatgpu.kernels.formulas import aggregate
from neatgpu.kernels.layout import AGGREGATIONS, MEMORY, Array, Layout


class _Neuron(NamedTuple):
    points: list[int]
    weights: list[float]
    bias: float
    places: list[int]  # of its weights and then its bias among the population's parameters
    response: float
    aggregation: str
    code: int
    activation: Activation


def step(layout: Layout, x: Array, state: Array | None = None) -> tuple[Array, Array]:
    """One step of every network on `x`, which is (batch, inputs) or (genomes, batch, inputs)."""
    genomes, outputs = layout.output_points.shape
    x = np.broadcast_to(x, (genomes, *x.shape[-2:]))
    batch = x.shape[1]
    state = np.zeros((layout.offsets[-1, MEMORY], batch)) if state is None else state.astype(np.float64)
    y = np.empty((genomes, batch, outputs))
    for genome in range(genomes):
        neurons, memory = _neurons(layout, genome), slice(*layout.offsets[genome : genome + 2, MEMORY])
        for row in range(batch):
            values = _values(neurons, x[genome, row].tolist(), state[memory, row].tolist())
            y[genome, row] = values[layout.output_points[genome]]
            state[memory, row] = values[layout.memory_points[memory]]
    return y, state


def vjp(layout: Layout, x: Array, cotangent: Array) -> tuple[Array, Array]:
    """The derivatives of `(outputs * cotangent).sum()` by the parameters and by `x`.

    Both arguments are (genomes, steps, batch, width).
    """
    gradient, x_gradient = np.zeros(len(layout.parameters)), np.zeros(x.shape)
    for genome, row in np.ndindex(x.shape[0], x.shape[2]):
        neurons = _neurons(layout, genome)
        remembered = layout.memory_points[slice(*layout.offsets[genome : genome + 2, MEMORY])]
        history: list[Array] = []
        for inputs in x[genome, :, row]:
            memory = history[-1][remembered] if history else np.zeros(len(remembered))
            history.append(_values(neurons, inputs.tolist(), memory.tolist()))
        carried = np.zeros(len(remembered))
        for moment, values in reversed(list(enumerate(history))):
            adjoints = np.zeros(len(values))
            adjoints[remembered] += carried
            adjoints[layout.output_points[genome]] += cotangent[genome, moment, row]
            for point, neuron in reversed(list(enumerate(neurons, layout.inputs))):
                gradient[neuron.places] += _back_through(neuron, point, values, adjoints)
            x_gradient[genome, moment, row] = adjoints[: layout.inputs]
            carried = adjoints[layout.inputs + len(neurons) :]
    return gradient, x_gradient


def _neurons(layout: Layout, genome: int) -> list[_Neuron]:
    (first_connection, first_neuron, _), (end_connection, end_neuron, _) = layout.offsets[genome : genome + 2]
    activations, neurons = list(registered_activations().values()), []
    for i, record in enumerate(layout.neurons[first_neuron:end_neuron]):
        own = first_connection + np.flatnonzero(layout.connection_neuron_i[first_connection:end_connection] == i)
        places = [*(first_neuron + own).tolist(), end_connection + first_neuron + i]
        *weights, bias = layout.parameters[places].tolist()
        code = int(record["activation"])
        functions = (AGGREGATIONS[record["aggregation"]], code, activations[code])
        points = layout.connection_points[own].tolist()
        neurons.append(_Neuron(points, weights, bias, places, float(record["response"]), *functions))
    return neurons


def _terms(neuron: _Neuron, values: Sequence[float]) -> list[float]:
    return [weight * values[point] for weight, point in zip(neuron.weights, neuron.points, strict=True)]


def _argument(neuron: _Neuron, terms: list[float]) -> float:
    return neuron.bias + neuron.response * aggregate(neuron.aggregation, terms)


def _values(neurons: list[_Neuron], inputs: list[float], memory: list[float]) -> Array:
    values = inputs + [math.nan] * len(neurons) + memory
    for point, neuron in enumerate(neurons, len(inputs)):
        values[point] = neuron.activation(_argument(neuron, _terms(neuron, values)))
    return np.array(values)


def _back_through(neuron: _Neuron, point: int, values: Array, adjoints: Array) -> list[float]:
    """Add to the adjoints of the neuron's sources. Returns the derivatives by its weights and its bias."""
    terms, slope = _terms(neuron, values.tolist()), slopes_of({neuron.code: neuron.activation})[neuron.code]
    delta = adjoints[point] * slope(_argument(neuron, terms), values[point])
    deltas = delta * neuron.response * np.array(_shares(neuron.aggregation, terms))
    adjoints[neuron.points] += deltas * neuron.weights
    return [*(deltas * values[neuron.points]), delta]


def _shares(aggregation: str, terms: list[float]) -> list[float]:
    """The derivative of the aggregate by each term. Of equal terms the first counts."""
    places = range(len(terms))
    if aggregation == "product":
        return [math.prod(terms[:i] + terms[i + 1 :]) for i in places]
    if aggregation in ("sum", "mean") or not terms:
        return [1.0 / len(terms) if aggregation == "mean" else 1.0 for _ in places]
    if aggregation == "median":
        order = sorted(places, key=terms.__getitem__)
        chosen = [order[(len(terms) - 1) // 2], order[len(terms) // 2]]
    else:
        chosen = [int(np.argmax(np.array(terms) == aggregate(aggregation, terms)))]
    return [chosen.count(i) / len(chosen) for i in places]
