"""A network as a list of tensor operations, which the ONNX and PyTorch exports spell in their own ways.

Operations have ONNX's names. Neurons that are alike in depth, functions and fan-in are computed together.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neatgpu.interop.neurons import Neuron, Wiring, built_in_wiring_of
from neatgpu.kernels.layout import Array
from neatgpu.policy.normalization import scale_of
from neatgpu.policy.policy import Policy

Operand = str | float  # a tensor's name, or a number


class Step(NamedTuple):
    result: str
    operation: str
    operands: tuple[Operand, ...]


class Program:
    """A network as tensor operations, from `inputs` and `state` to `outputs` and `next_state`.

    Without memory, the states are left out.
    """

    def __init__(self, wiring: Wiring) -> None:
        self.inputs, self.outputs, self.memory = wiring.inputs, len(wiring.output_points), len(wiring.memory_points)
        self.steps: list[Step] = []
        self.constants: dict[str, Array] = {}

    def __call__(self, operation: str, *operands: Operand, name: str | None = None) -> str:
        self.steps.append(Step(name or f"t{len(self.steps)}", operation, operands))
        return self.steps[-1].result

    def constant(self, kind: str, values: Any, dtype: type = np.float32) -> str:
        name = f"{kind}_{len(self.constants)}"
        self.constants[name] = np.array(values, dtype)
        return name

    def indices(self, values: Any) -> str:
        return self.constant("points", values, np.int64)


def _clip(p: Program, z: str, limit: float) -> str:
    return p("Clip", z, -limit, limit)


def _inverse(p: Program, z: str) -> str:
    zero = p("Equal", z, 0.0)
    return p("Where", zero, z, p("Reciprocal", p("Where", zero, 1.0, z)))  # the inner Where keeps gradients finite


def _sigmoid(p: Program, z: str) -> str:
    """The sigmoid spelt out, because a runtime's own is too coarse near 0 for an `inv` or a `log` that follows.

    Its upper half is 1 less the lower, so that it reaches 1, and ties with another output, where the policy's does.
    """
    z = _clip(p, z, 60.0)
    rising, falling = (p("Reciprocal", p("Add", p("Exp", each), 1.0)) for each in (p("Neg", z), z))
    return p("Where", p("Greater", z, 0.0), p("Add", p("Neg", falling), 1.0), rising)


def _gauss(p: Program, z: str) -> str:
    """The kernels have no denormal numbers, so outputs far out in the tails tie at 0."""
    value = p("Exp", p("Neg", p("Mul", z, z)))
    return p("Where", p("Less", value, 2.0**-126), 0.0, value)


_ACTIVATIONS: dict[str, Callable[[Program, str], str]] = {
    "sigmoid": _sigmoid,
    "sigmoid_steep": lambda p, z: _sigmoid(p, p("Mul", z, 4.9)),
    "gauss": _gauss,
    "hat": lambda p, z: p("Relu", p("Add", p("Neg", p("Abs", z)), 1.0)),
    "tanh": lambda p, z: p("Tanh", z),
    "sin": lambda p, z: p("Sin", _clip(p, z, 60.0)),
    "softplus": lambda p, z: p("Softplus", _clip(p, z, 60.0)),
    "softplus_steep": lambda p, z: p("Mul", p("Softplus", _clip(p, p("Mul", z, 5.0), 60.0)), 0.2),
    "relu": lambda p, z: p("Relu", z),
    "elu": lambda p, z: p("Elu", z),
    "lelu": lambda p, z: p("Where", p("Greater", z, 0.0), z, p("Mul", z, 0.005)),
    "selu": lambda p, z: p("Selu", z),
    "identity": lambda p, z: z,
    "clamped": lambda p, z: _clip(p, z, 1.0),
    "inv": _inverse,
    "log": lambda p, z: p("Log", p("Where", p("Less", z, 1e-7), 1e-7, z)),
    "exp": lambda p, z: p("Exp", _clip(p, z, 60.0)),
    "abs": lambda p, z: p("Abs", z),
    "square": lambda p, z: p("Mul", z, z),
    "cube": lambda p, z: p("Mul", p("Mul", z, z), z),
}
_REDUCTIONS = {
    "sum": "ReduceSum",
    "product": "ReduceProd",
    "max": "ReduceMax",
    "min": "ReduceMin",
    "mean": "ReduceMean",
}


def _aggregated(p: Program, kind: str, terms: str, count: int) -> str:
    """Aggregate `terms` of (batch, neurons, count) along their last axis."""
    if kind == "median":
        middle = p("GatherLast", p("Sort", terms, count), p.indices([(count - 1) // 2, count // 2]))
        return p("ReduceMean", middle)
    if kind == "maxabs":
        return p("ReduceSum", p("GatherElements", terms, p("ArgMax", p("Abs", terms))))
    return p(_REDUCTIONS[kind], terms)


def _likeness(neuron: Neuron) -> tuple[int, str, str, int]:
    return neuron.level, neuron.activation, neuron.aggregation, len(neuron.points)


def _group(p: Program, neurons: list[Neuron], values: str, columns: dict[int | None, int]) -> str:
    _, activation, aggregation, fan_in = _likeness(neurons[0])
    if fan_in:
        sources = p("Gather", values, p.indices([[columns[point] for point in each.points] for each in neurons]))
        terms = p("Mul", sources, p.constant("weights", [each.weights for each in neurons]))
        total = _aggregated(p, aggregation, terms, fan_in)
    else:
        total = p(
            "Add", p("Gather", values, p.indices([columns[None]] * len(neurons))), float(aggregation == "product")
        )
    scaled = p("Mul", total, p.constant("responses", [each.response for each in neurons]))
    return _ACTIVATIONS[activation](p, p("Add", scaled, p.constant("biases", [each.bias for each in neurons])))


def tensor_program(policy: Policy, format_name: str) -> Program:
    wiring = built_in_wiring_of(policy, format_name)
    p, values = Program(wiring), "inputs"
    if (normalization := policy.normalization) is not None:
        offset = p("Add", values, p.constant("shift", -normalization.mean))
        values = p("Mul", offset, p.constant("scale", scale_of(normalization)))
        if normalization.limit is not None:
            values = _clip(p, values, float(normalization.limit))
    # The columns of `values`, by point: the inputs, the memory, a zero under None, then each group as it is computed.
    first_memory = wiring.inputs + len(wiring.neurons)
    points = [*range(wiring.inputs), *range(first_memory, first_memory + p.memory), None]
    columns = {point: column for column, point in enumerate(points)}
    values = p("AppendZero", p("Concat", values, "state") if p.memory else values)
    numbered = sorted(enumerate(wiring.neurons, wiring.inputs), key=lambda pair: _likeness(pair[1]))
    for _, level in itertools.groupby(numbered, lambda pair: pair[1].level):
        members = list(level)
        groups = itertools.groupby((neuron for _, neuron in members), _likeness)
        values = p("Concat", values, *[_group(p, list(group), values, columns) for _, group in groups])
        columns |= {point: len(columns) + i for i, (point, _) in enumerate(members)}
    p("Gather", values, p.indices([columns[point] for point in wiring.output_points]), name="outputs")
    if p.memory:
        p("Gather", values, p.indices([columns[point] for point in wiring.memory_points]), name="next_state")
    return p
