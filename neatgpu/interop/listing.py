"""A policy as straight-line Python, a line for each node. The Python export holds it, and the C export compiles it.

It defines `forward(inputs, state)`, which changes the state, and `decode(outputs)`. Both return a tuple.
"""

import math
from collections.abc import Iterator

import numpy as np

from neatgpu.compiler.dialect import Function
from neatgpu.interop import listing_helpers
from neatgpu.interop.neurons import Neuron, Wiring
from neatgpu.kernels import decoding
from neatgpu.kernels.activations import BUILT_IN, UNIT_RANGE_CODES, registered_activations
from neatgpu.kernels.episodes import CHOICE, SWITCH, Codec
from neatgpu.policy.policy import Policy
from neatgpu.policy.spaces import codec_of, whole_ranges
from neatgpu.tasks.names import captions_of

_LONGEST_SUM = 50  # terms. Python's parser and our compiler recurse for each
_NEGLIGIBLE = 1e-7  # of a normalised input


class Listing:
    """The text of the two functions, and the functions that they call, by name.

    `bits` is the width of the floats that it will be run with.
    """

    def __init__(self, policy: Policy, wiring: Wiring, bits: int) -> None:
        self.calls: dict[str, Function] = {}
        self._wiring, self._bits = wiring, bits
        points = [*(f"x{i}" for i in range(wiring.inputs)), *(neuron.symbol for neuron in wiring.neurons)]
        self._symbols = [*points, *(f"last_{points[point]}" for point in wiring.memory_points)]
        self._comments = {
            f"x{-1 - node_id}" if node_id < 0 else f"y{node_id}": f"  # {caption!r}"
            for node_id, caption in captions_of(policy).items()
        }
        codec = codec_of(wiring.inputs, policy.action_space, policy.normalization)
        space = policy.action_space
        actions = [] if space is None else list(self._actions(codec, whole_ranges(space)))
        self.actions = len(actions) or len(wiring.output_points)
        self.text = _function("forward(inputs, state)", list(self._forward(codec)))
        self.text += "\n\n" + _function("decode(outputs)", self._decode(actions))

    def _call(self, function: Function, *arguments: object, name: str = "") -> str:
        self.calls[name or function.__name__] = function
        return f"{name or function.__name__}({', '.join(map(str, arguments))})"

    def _forward(self, codec: Codec) -> Iterator[str]:
        wiring, symbols = self._wiring, self._symbols
        read = {point for neuron in wiring.neurons for point in neuron.points}.union(wiring.memory_points)
        for i in (i for i in range(wiring.inputs) if i in read):
            yield self._assignment(symbols[i], self._input(codec, i))
        for slot, point in enumerate(wiring.memory_points):
            yield f"last_{symbols[point]} = state[{slot}]"
        for neuron in wiring.neurons:
            yield self._assignment(neuron.symbol, self._activated(neuron.activation, self._argument(neuron)))
        for slot, point in enumerate(wiring.memory_points):
            yield f"state[{slot}] = {symbols[point]}"
        yield f"return {_tuple([symbols[point] for point in wiring.output_points])}"

    def _assignment(self, symbol: str, value: str) -> str:
        return f"{symbol} = {value}{self._comments.get(symbol, '')}"

    def _input(self, codec: Codec, i: int) -> str:
        mean, scale, limit = float(codec.mean[0, i]), float(codec.scale[0, i]), float(codec.limit[0])
        # In float32 a mean that is far beyond its spread, such as a timestamp's, is taken off in two parts.
        rest = mean - float(np.float32(mean)) if self._bits == 32 else 0.0
        parts = [mean - rest, rest] if abs(rest * scale) > _NEGLIGIBLE else [mean]
        value = f"inputs[{i}]" + "".join(_signed(repr(-part)) for part in parts if part)
        if scale != 1:
            value = f"({value}) * {scale!r}" if mean else f"{value} * {scale!r}"
        return value if limit == math.inf else self._call(listing_helpers.clip, value, limit)

    def _argument(self, neuron: Neuron) -> str:
        terms = [f"{_shortest(w)} * {self._symbols[p]}" for w, p in zip(neuron.weights, neuron.points, strict=True)]
        if not terms:
            return _shortest(neuron.bias + neuron.response * (neuron.aggregation == "product"))
        listed, is_sum = f"[{', '.join(terms)}]", neuron.aggregation in ("sum", "mean")
        if not is_sum:
            total = self._call(getattr(listing_helpers, f"{neuron.aggregation}_of"), listed)
        else:
            total = f"sum({listed})" if len(terms) > _LONGEST_SUM else terms[0] + "".join(map(_signed, terms[1:]))
        if neuron.aggregation == "mean":
            total = f"({total}) / {len(terms)}"
        if neuron.response != 1:
            total = f"{_shortest(neuron.response)} * ({total})"
        return total + (_signed(_shortest(neuron.bias)) if neuron.bias else "")

    def _activated(self, activation: str, argument: str) -> str:
        if activation == "identity":
            return argument
        name = "" if activation in BUILT_IN else f"own_{list(registered_activations()).index(activation)}"
        return self._call(registered_activations()[activation], argument, name=name)

    def _decode(self, actions: list[str]) -> list[str]:
        if not actions:
            return ["return tuple(outputs)"]
        flushed = f"y = [{self._call(listing_helpers.flushed, 'output')} for output in outputs]"
        return [flushed, "return (", *(f"    {action}," for action in actions), ")"]

    def _actions(self, codec: Codec, rounded: list[bool]) -> Iterator[str]:
        wiring = self._wiring
        for (kind, first, count, *bounds), is_rounded in zip(codec.heads.tolist(), rounded, strict=True):
            if kind == CHOICE:
                yield self._whole(self._call(listing_helpers.choice, f"y[{first}:{first + count}]", bounds[0]))
                continue
            activation = wiring.neurons[wiring.output_points[first] - wiring.inputs].activation
            signal = self._call(decoding.signal_of, f"y[{first}]", activation in list(BUILT_IN)[:UNIT_RANGE_CODES])
            if kind == SWITCH:
                yield self._whole(self._call(decoding.binary_action, signal))
            else:
                numbers = [repr(bound).replace("inf", "math.inf") for bound in bounds]
                action = self._call(decoding.continuous_action, signal, *numbers)
                yield f"round({action})" if is_rounded else action

    def _whole(self, value: str) -> str:
        """C writes every action as a float, and on a small chip a conversion would take a library's code."""
        return value if self._bits == 32 else f"int({value})"


def _function(signature: str, lines: list[str]) -> str:
    return f"def {signature}:\n" + "".join(f"    {line}\n" for line in lines)


def _tuple(items: list[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _signed(term: str) -> str:
    return f" - {term[1:]}" if term.startswith("-") else f" + {term}"


def _shortest(number: float) -> str:
    """A weight in the fewest digits that mean its float32. A target's units are float64, and keep all theirs."""
    return str(np.float32(number)) if float(np.float32(number)) == number else repr(number)
