"""The slow, obvious float64 evaluator of networks with a model or a user's aggregations, in plain Python."""

from types import SimpleNamespace

import numpy as np

from neatgpu.kernels.activations import registered_activations
from neatgpu.kernels.dynamics import Dynamics, Field
from neatgpu.kernels.formulas import aggregate
from neatgpu.kernels.layout import AGGREGATIONS, Array, Layout


class ReferenceNetwork:
    """The only network of a layout, in one episode. It keeps its state in objects, and not in memory slots."""

    def __init__(self, layout: Layout, dynamics: Dynamics) -> None:
        assert layout.extras is not None
        model, extras = dynamics.model, layout.extras
        self._layout, self._model, self._folds = layout, model, dict(dynamics.folds)
        self._nodes = _genes(extras.neuron_attributes, model.node_attributes, model.node_state)
        self._connections = _genes(extras.connection_attributes, model.connection_attributes, model.connection_state)
        parameters = layout.parameters.tolist()
        self._weights, self._biases = parameters[: len(self._connections)], parameters[len(self._connections) :]
        self._values = [0.0] * (layout.inputs + len(self._nodes) + len(layout.memory_points))

    def step(self, x: Array) -> list[float]:
        layout, values = self._layout, self._values
        values[: layout.inputs] = map(float, x)
        for i in range(len(self._nodes)):
            self._run_neuron(i)
        values[layout.inputs + len(self._nodes) :] = [values[point] for point in layout.memory_points]
        return [values[point] for point in layout.output_points[0]]

    def _run_neuron(self, i: int) -> None:
        layout, model, node, record = self._layout, self._model, self._nodes[i], self._layout.neurons[i]
        feeding = np.flatnonzero(layout.connection_neuron_i == i).tolist()
        pre = {c: self._values[layout.connection_points[c]] for c in feeding}
        transmit = model.transmit or (lambda weight, value, *genes: weight * value)
        terms = [transmit(self._weights[c], pre[c], self._connections[c], node) for c in feeding]
        fold = self._folds.get(int(record["aggregation"]))
        total = fold(terms) if fold else aggregate(AGGREGATIONS[record["aggregation"]], terms)
        z = self._biases[i] + float(record["response"]) * total
        activation = list(registered_activations().values())[record["activation"]]
        post = self._values[layout.inputs + i] = activation(model.neuron(z, node) if model.neuron else z)
        if model.update:
            for c in feeding:
                self._weights[c] = model.update(self._weights[c], pre[c], post, self._connections[c], node)


def _genes(table: Array, attributes: tuple[Field, ...], state: tuple[str, ...]) -> list[SimpleNamespace]:
    return [
        SimpleNamespace(
            **{each.name: each.decoded(row[i]) for i, each in enumerate(attributes)}, **dict.fromkeys(state, 0.0)
        )
        for row in table.tolist()
    ]
