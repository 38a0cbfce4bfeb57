"""Losses and gradients of arrays as users shape them: checked, cut into chunks of rows, and propagated."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from neatgpu.errors import UsageError, describe, quantity, whole_number
from neatgpu.kernels import costs
from neatgpu.kernels.devices import array_module, as_float32, is_gpu_array, to_device
from neatgpu.kernels.layout import Array
from neatgpu.kernels.propagation import GIVEN, MSE, SIGMOID_CROSS_ENTROPY, SOFTMAX_CROSS_ENTROPY, Propagation, Sums
from neatgpu.memory import require_memory

_FUSED = (
    (costs.mse, MSE),
    (costs.sigmoid_cross_entropy, SIGMOID_CROSS_ENTROPY),
    (costs.softmax_cross_entropy, SOFTMAX_CROSS_ENTROPY),
)
_CHUNK_NUMBERS = 2**24  # in the arrays that one chunk of rows needs


class Engine(NamedTuple):
    """Networks on the device where they will run."""

    genomes: int
    inputs: int
    outputs: int
    device: str
    propagate: Callable[[Propagation], Sums]
    fused: bool = True  # whether `propagate` holds the usual costs


class Rows:
    """The input rows of a loss or a gradient, with their axes sorted out.

    Arrays that go with them come in and out with those axes, and on their device.
    """

    def __init__(self, engine: Engine, x: Array, time_axis: int | None) -> None:
        self._engine = engine
        own = 1 if time_axis is None else min(max(x.ndim - 1, 1), 2)
        self._axes: tuple[int, ...] = x.shape[-1 - own : -1]
        self._leads = (self._axes, (engine.genomes, *self._axes))
        if not self._axes or x.shape[:-1] not in self._leads or x.shape[-1] != engine.inputs:
            axes = "batch" if time_axis is None else "steps and batch in either order"
            expected = f"({axes}, {engine.inputs}) or ({engine.genomes}, {axes}, {engine.inputs})"
            raise UsageError(f"x must have shape {expected}, got {x.shape}")
        self._time_first = time_axis is not None and _place_of(time_axis, x.ndim, own) == 0
        self._home, self._x = "cuda" if is_gpu_array(x) else "cpu", self._sorted(x)

    def outputs(self) -> Any:
        y = self._result(self._engine.outputs, "the output")
        for rows in self._chunks(self._engine.genomes * self._engine.outputs):
            y[..., rows] = to_device(self._forward(self._chunk(self._x, rows)), self._home)
        return self._unsorted(y)

    def loss(self, target: Any, cost: str | costs.Cost, backward: bool) -> Sums:
        engine, chosen = self._engine, costs.chosen_cost(cost)
        if 0 in self._axes:
            raise UsageError(f"a loss needs at least one row and one step, but x has {self._axes}")
        target = self._sorted(costs.checked_target(chosen, self._beside("target", target), engine.outputs, self._leads))
        scoring = next((code for each, code in _FUSED if each is chosen and engine.fused), GIVEN)
        widths = len(target) * target.shape[2] + (scoring == GIVEN) * engine.genomes * engine.outputs
        scale, sums = 1.0 / math.prod(self._axes), None
        for rows in self._chunks(widths):
            propagation = Propagation(
                self._chunk(self._x, rows), self._chunk(target, rows), scale=scale, backward=backward
            )
            part = (
                self._through(chosen, propagation)
                if scoring == GIVEN
                else engine.propagate(propagation._replace(scoring=scoring))
            )
            sums = _added(sums, part)
        assert sums is not None
        return Sums(to_device(sums.loss, self._home), to_device(sums.gradient, self._home))

    def vjp(self, cotangent: Any, to_inputs: bool) -> tuple[Any, Any]:
        engine, cotangent = self._engine, self._beside("cotangent", cotangent)
        if cotangent.shape[:-1] not in self._leads or cotangent.shape[-1] != engine.outputs:
            expected = (*self._leads[1], engine.outputs)
            raise UsageError(f"cotangent must have the outputs' shape, {expected}, got {cotangent.shape}")
        cotangent, sums = self._sorted(cotangent), None
        x_gradient = self._result(engine.inputs, "the gradient by x") if to_inputs else None
        for rows in self._chunks(engine.genomes * (engine.outputs + engine.inputs * to_inputs)):
            x, y_gradient = self._chunk(self._x, rows), self._chunk(cotangent, rows)
            room = np.empty_like(x, shape=(engine.genomes, *x.shape[1:])) if to_inputs else None
            sums = _added(
                sums, engine.propagate(Propagation(x, y_gradient, x_gradient=room, scoring=GIVEN, backward=True))
            )
            if x_gradient is not None:
                x_gradient[..., rows] = to_device(room, self._home)
        assert sums is not None
        return to_device(sums.gradient, self._home), None if x_gradient is None else self._unsorted(x_gradient)

    def _forward(self, x: Array) -> Array:
        y = np.empty_like(x, shape=(self._engine.genomes, x.shape[1], self._engine.outputs, x.shape[3]))
        self._engine.propagate(Propagation(x, y=y))
        return y

    def _through(self, cost: costs.Cost, propagation: Propagation) -> Sums:
        """Propagate with a cost that the kernels do not hold: forward, the cost on arrays, and back."""
        y, target = (
            to_device(each, self._home).swapaxes(2, 3) for each in (self._forward(propagation.x), propagation.target)
        )
        with np.errstate(all="ignore"):
            losses, y_gradient = _checked_result(cost(y, target), y.shape)
            loss = to_device(propagation.scale * losses.sum(axis=(1, 2)), self._engine.device)
        if not propagation.backward:
            return Sums(loss, loss[:0])
        y_gradient = self._chunk(y_gradient.swapaxes(2, 3), slice(None))
        return Sums(loss, self._engine.propagate(propagation._replace(target=y_gradient, scoring=GIVEN)).gradient)

    def _beside(self, name: str, value: Any) -> Any:
        return to_device(as_float32(name, value), self._home)

    def _sorted(self, array: Array) -> Array:
        """A view with the axes of a propagation."""
        array = array[None] if array.ndim == len(self._axes) + 1 else array
        array = array[:, :, None] if len(self._axes) == 1 else array
        return array.transpose((0, 1, 3, 2) if self._time_first else (0, 2, 3, 1))

    def _unsorted(self, array: Array) -> Any:
        moved = array.transpose((0, 1, 3, 2) if self._time_first else (0, 3, 1, 2))
        return array_module(array).ascontiguousarray(moved).reshape(len(array), *self._axes, array.shape[2])

    def _result(self, width: int, purpose: str) -> Any:
        shape = (self._engine.genomes, self._x.shape[1], width, self._x.shape[3])
        if self._home == "cpu":
            require_memory(8 * math.prod(shape), f"{purpose} of {shape[0]:,} networks on {shape[3]:,} rows")
        return array_module(self._x).empty(shape, np.float32)

    def _chunks(self, other_widths: int) -> Iterator[slice]:
        sets, steps, inputs, rows = self._x.shape
        size = max(1, _CHUNK_NUMBERS // max(1, steps * (sets * inputs + other_widths)) // 64) * 64
        return (slice(first, first + size) for first in range(0, max(rows, 1), size))

    def _chunk(self, array: Array, rows: slice) -> Any:
        return to_device(array_module(array).ascontiguousarray(array[..., rows]), self._engine.device)


def _place_of(time_axis: int, axes: int, own: int) -> int:
    """The place of the time axis among those of x that count steps and rows."""
    place = whole_number("time_axis", time_axis, low=-axes, high=axes - 1) % axes - (axes - 1 - own)
    if not 0 <= place < own:
        allowed = " or ".join(map(str, range(axes - 1 - own, axes - 1)))
        raise UsageError(f"time_axis must be {allowed} for an x of {quantity(axes, 'axis', 'axes')}, got {time_axis}")
    return place


def _checked_result(result: Any, shape: tuple[int, ...]) -> tuple[Array, Array]:
    if not isinstance(result, tuple) or [getattr(each, "shape", None) for each in result] != [shape[:-1], shape]:
        got = [getattr(each, "shape", each) for each in result] if isinstance(result, tuple) else result
        raise UsageError(f"cost must return losses {shape[:-1]} and derivatives {shape}, got {describe(got)}")
    return as_float32("the cost's losses", result[0]), as_float32("the cost's derivatives", result[1])


def _added(sums: Sums | None, part: Sums) -> Sums:
    if sums is None:
        return part
    with np.errstate(invalid="ignore", over="ignore"):
        return Sums(sums.loss + part.loss, sums.gradient + part.gradient)
