"""A policy's expressed network as a plain list, from which the exports that compute are written."""

from typing import NamedTuple

from neatgpu.errors import UsageError
from neatgpu.genome.flattening import parameter_keys
from neatgpu.genome.genome import genes_of
from neatgpu.genome.population import Population
from neatgpu.genome.records import short_names
from neatgpu.kernels.activations import BUILT_IN, registered_activations
from neatgpu.kernels.cpu.network import network_of
from neatgpu.kernels.flat import layout_of, refuse_dynamics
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
    symbol: str  # as in the drawings


class Wiring(NamedTuple):
    """A network as plain lists, for the exports.

    Points are those of the flat layout: the inputs, the neurons, then the memory.
    """

    inputs: int
    neurons: list[Neuron]
    memory_points: list[int]
    output_points: list[int]


def wiring_of(policy: Policy) -> Wiring:
    networks = Population([policy.genome]).flatten()
    refuse_dynamics(networks, "this export has only the built-in neurons and fixed weights, so it cannot hold")
    network = network_of.py_func(layout_of(networks), 0)  # type: ignore[attr-defined]
    names, neurons, begin = list(registered_activations()), [], 0
    ids = (-1 - parameter_keys(genes_of(policy.genome, "genome"))[len(network.weights) :]).tolist()
    symbols = short_names(policy.genome.pruned().nodes)
    for record, bias, node_id in zip(network.neurons.tolist(), network.biases.tolist(), ids, strict=True):
        end, level, response, activation, aggregation = record
        points, weights = network.points[begin:end].tolist(), network.weights[begin:end].tolist()
        functions = names[activation], AGGREGATIONS[aggregation]
        neurons.append(Neuron(*functions, bias, response, points, weights, level, symbols[node_id]))
        begin = end
    wiring = Wiring(network.inputs, neurons, network.memory_points.tolist(), network.output_points.tolist())
    schema = schema_of(policy)
    return wiring if schema is None or schema.classes else _in_target_units(wiring, schema)


def built_in_wiring_of(policy: Policy, format_name: str) -> Wiring:
    """The wiring, for a format that has only the built-in activations."""
    wiring = wiring_of(policy)
    for neuron in wiring.neurons:
        if neuron.activation not in BUILT_IN:
            raise UsageError(
                f"the {format_name} export cannot hold your own activation {neuron.activation!r}; the c export can"
            )
    return wiring


def _in_target_units(wiring: Wiring, schema: Schema) -> Wiring:
    """The network with a neuron after each output that scales it to its target. The memory moves up to make room."""
    end, added = wiring.inputs + len(wiring.neurons), len(wiring.output_points)
    neurons = [each._replace(points=[p + added * (p >= end) for p in each.points]) for each in wiring.neurons]
    level = max(each.level for each in neurons) + 1
    for i, (point, mean, scale) in enumerate(
        zip(wiring.output_points, schema.target_mean, schema.target_scale, strict=True)
    ):
        neurons.append(Neuron("identity", "sum", mean, scale, [point], [1.0], level, f"t{i}"))
    return wiring._replace(neurons=neurons, output_points=list(range(end, end + added)))
