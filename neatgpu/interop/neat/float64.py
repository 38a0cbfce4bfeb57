"""One genome's network in float64, as neat-python computes it. In float32, saturated outputs would tie.

A network of sums and built-in activations is compiled. Any other runs in Python, as a script's own functions must.
"""

import functools
import weakref
from typing import Any, NamedTuple

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.genome.aggregations import Aggregation, added_aggregations, aggregation_names
from neatgpu.genome.flattening import traced_layout
from neatgpu.genome.genes import extension_of
from neatgpu.genome.population import Population, columns_of
from neatgpu.kernels.activations import BUILT_IN, Activation, registered_activations
from neatgpu.kernels.cpu.intrinsics import call_address
from neatgpu.kernels.cpu.jit import kernel
from neatgpu.kernels.cpu.plugins import FLOAT64S, compile_plugin
from neatgpu.kernels.formulas import aggregate
from neatgpu.kernels.layout import SUM, Array, Layout, weight_mask
from neatgpu.kernels.plain import fingerprint
from neatgpu.kernels.routines import Refused

_NEURON = np.dtype(
    [
        ("connections_end", np.int64),
        ("address", np.int64),  # of its activation, or 0 if the kernel cannot compute this neuron
        ("bias", np.float64),
        ("response", np.float64),
        ("activation", np.int64),
        ("aggregation", np.int64),
    ]
)
_CONNECTION = np.dtype([("point", np.int64), ("weight", np.float64)])

function: Any = None  # bound by compile_plugin


class _Columns(NamedTuple):
    """A population's flat layout, with the values that its genes hold."""

    layout: Layout
    connections: Array
    neurons: Array


class _PythonNeuron(NamedTuple):
    point: int
    feeding: list[tuple[int, float]]  # points and their weights
    aggregation: Aggregation
    bias: float
    response: float
    activation: Activation


_flattened: weakref.WeakKeyDictionary[Population, _Columns] = weakref.WeakKeyDictionary()


class Float64Network:
    """A member's network. The whole population is flattened once, for all of its members.

    `aggregates_nothing` says whether a script's own aggregation is called for a node without inputs.
    """

    def __init__(self, population: Population, index: int, *, aggregates_nothing: bool) -> None:
        if population not in _flattened:
            _flattened[population] = _columns(population)
        layout, all_connections, all_neurons = _flattened[population]
        connections, neurons, memory = map(slice, *layout.offsets[index : index + 2].tolist())
        self._connections, self._neurons = all_connections[connections], all_neurons[neurons]
        self._memory_points, self._output_points = layout.memory_points[memory], layout.output_points[index]
        self._values = np.zeros(layout.inputs + len(self._neurons) + len(self._memory_points))
        self.inputs, self.memory = self._values[: layout.inputs], self._values[layout.inputs + len(self._neurons) :]
        self._in_python = None if self._neurons["address"].all() else self._python_neurons(aggregates_nothing)

    def step(self) -> list[float]:
        """The outputs for what `inputs` holds."""
        if self._in_python is None:
            _compute(self._connections, self._neurons, self._memory_points, self._values)
            outputs: list[float] = self._values.take(self._output_points).tolist()
            return outputs
        values = self._values.tolist()
        for point, feeding, aggregation, bias, response, activation in self._in_python:
            terms = [weight * values[source] for source, weight in feeding]
            values[point] = activation(bias + response * aggregation(terms))
        if len(self.memory):
            self.memory[:] = [values[point] for point in self._memory_points.tolist()]
        return [float(values[point]) for point in self._output_points.tolist()]

    def _python_neurons(self, aggregates_nothing: bool) -> list[_PythonNeuron]:
        activations, names, own = list(registered_activations().values()), aggregation_names(), added_aggregations()
        connections, neurons, begin = self._connections.tolist(), list[_PythonNeuron](), 0
        for point, row in enumerate(self._neurons.tolist(), len(self.inputs)):
            end, _, bias, response, activation, code = row
            name, feeding, begin = names[code], connections[begin:end], end
            aggregation: Aggregation = sum if code == SUM else functools.partial(aggregate, name)
            if name in own and (feeding or aggregates_nothing):
                aggregation = own[name]
            neurons.append(_PythonNeuron(point, feeding, aggregation, bias, response, activations[activation]))
        return neurons


def _columns(population: Population) -> _Columns:
    genes = columns_of(population)[0]
    if (model := extension_of(genes).model) is not None:
        raise UsageError(f"neat.nn networks have only the usual neurons, so they cannot run the model {model!r}")
    layout, origins = traced_layout(genes)
    is_weight = weight_mask(layout)
    connections, neurons = np.zeros(len(layout.connection_points), _CONNECTION), np.zeros(len(layout.neurons), _NEURON)
    connections["point"] = layout.connection_points
    connections["weight"] = genes.connections["weight"][origins[is_weight]]
    neurons["connections_end"] = layout.neurons["connections_end"]
    for name in ("bias", "response", "activation", "aggregation"):
        neurons[name] = genes.nodes[name][origins[~is_weight]]
    for code, activation in enumerate(BUILT_IN.values()):
        if (compiled := (neurons["activation"] == code) & (neurons["aggregation"] == SUM)).any():
            neurons["address"][compiled] = _address_of(activation)
    return _Columns(layout, connections, neurons)


@functools.cache
def _address_of(activation: Activation) -> int:
    for_numba = Refused(activation, fingerprint(activation), "the compiler's activations are float32", False)
    return compile_plugin(_activate_first, (FLOAT64S,), for_numba, {})


def _activate_first(values: Array) -> None:
    values[0] = function(values[0])


@kernel
def _compute(connections: Array, neurons: Array, memory_points: Array, values: Array) -> None:
    """Compute every neuron from the inputs and memory in `values`, then update the memory."""
    memory = len(values) - len(memory_points)
    inputs = memory - len(neurons)
    for i in range(len(neurons)):
        neuron, total = neurons[i], 0.0
        for c in range(neurons[i - 1].connections_end if i else 0, neuron.connections_end):
            total += connections[c].weight * values[connections[c].point]
        values[inputs + i] = neuron.bias + neuron.response * total
        call_address(neuron.address, (values[inputs + i :],))
    for slot in range(len(memory_points)):
        values[memory + slot] = values[memory_points[slot]]
