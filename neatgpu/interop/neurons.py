"""A policy's expressed network as a plain list, from which the exports that compute are written."""

from typing import NamedTuple

from neatgpu.errors import UsageError
from neatgpu.genome.population import Population
from neatgpu.kernels.activations import BUILT_IN, registered_activations
from neatgpu.kernels.cpu.network import network_of
from neatgpu.kernels.flat import layout_of
from neatgpu.kernels.layout import AGGREGATIONS
from neatgpu.policy.policy import Policy, schema_of
from neatgpu.policy.schema import Schema


class Neuron(NamedTuple):
    activation: str
    aggregation: str
    bias: float
    response: float
    points: list[int]
    weights: list[float]
    level: int  # the same for neurons of one depth, and higher for deeper ones


class Wiring(NamedTuple):
    """A network as plain lists, for the exports.

    Points are those of the flat layout: the inputs, the neurons, then the memory.
    """

    inputs: int
    neurons: list[Neuron]
    memory_points: list[int]
    output_points: list[int]


def wiring_of(policy: Policy, format_name: str) -> Wiring:
    network = network_of.py_func(layout_of(Population([policy.genome]).flatten()), 0)  # type: ignore[attr-defined]
    names, neurons, begin = list(registered_activations()), [], 0
    for (end, level, response, activation, aggregation), bias in zip(
        network.neurons.tolist(), network.biases.tolist(), strict=True
    ):
        if names[activation] not in BUILT_IN:
            raise UsageError(f"the {format_name} export cannot hold your own activation {names[activation]!r}")
        points, weights = network.points[begin:end].tolist(), network.weights[begin:end].tolist()
        neurons.append(Neuron(names[activation], AGGREGATIONS[aggregation], bias, response, points, weights, level))
        begin = end
    wiring = Wiring(network.inputs, neurons, network.memory_points.tolist(), network.output_points.tolist())
    schema = schema_of(policy)
    return wiring if schema is None or schema.classes else _in_target_units(wiring, schema)


def _in_target_units(wiring: Wiring, schema: Schema) -> Wiring:
    """The network with a neuron after each output that scales it to its target. The memory moves up to make room."""
    end, added = wiring.inputs + len(wiring.neurons), len(wiring.output_points)
    neurons = [each._replace(points=[p + added * (p >= end) for p in each.points]) for each in wiring.neurons]
    level = max(each.level for each in neurons) + 1
    for point, mean, scale in zip(wiring.output_points, schema.target_mean, schema.target_scale, strict=True):
        neurons.append(Neuron("identity", "sum", mean, scale, [point], [1.0], level))
    return wiring._replace(neurons=neurons, output_points=list(range(end, end + added)))
