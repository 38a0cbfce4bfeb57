"""The forward and backward passes through a stack, on the arrays of either device."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from neatgpu.kernels.costs import Cost
from neatgpu.kernels.devices import array_module
from neatgpu.kernels.layout import Array
from neatgpu.kernels.on_arrays import activated, slope
from neatgpu.learning.layers import Dense, MinMax, Stage


class _Values(NamedTuple):
    """What the backward pass needs of a stage's forward pass."""

    x: Array
    y: Array
    inner: Any = None  # a dense layer's sums, or a min-max layer's ranges


def forward(stages: Sequence[Stage], parameters: Array, x: Array) -> Array:
    for stage in stages:
        x = _through(stage, parameters, x).y
    return x


def loss_and_gradient(
    stages: Sequence[Stage], parameters: Array, x: Array, target: Array, cost: Cost
) -> tuple[Array, Array]:
    """The mean loss over the rows, and its derivative by `parameters`."""
    xp, tape = array_module(x), []
    for stage in stages:
        tape.append(_through(stage, parameters, x))
        x = tape[-1].y
    losses, delta = cost(x, target)
    delta, gradient = (delta / len(x)).astype(x.dtype, copy=False), xp.empty_like(parameters)
    for stage in reversed(stages):
        values = tape.pop()
        if isinstance(stage.layer, Dense):
            delta *= slope(stage.layer.activation, values.inner, values.y)
            xp.dot(delta.T, values.x, out=stage.weights(gradient))
            stage.biases(gradient)[...] = delta.sum(axis=0)
            if stage.start == 0:  # no layer before this one has parameters
                break
        delta = _by_input(stage, parameters, values, delta)
    return losses.mean(), gradient


def _through(stage: Stage, parameters: Array, x: Array) -> _Values:
    xp = array_module(x)
    if isinstance(stage.layer, Dense):
        z = xp.dot(x, stage.weights(parameters).T)
        z += stage.biases(parameters)
        return _Values(x, activated(stage.layer.activation, z), z)
    if isinstance(stage.layer, MinMax):
        above = x - x.min(axis=1, keepdims=True)
        ranges = above.max(axis=1, keepdims=True)
        ranges = xp.where(ranges == 0, x.dtype.type("inf"), ranges)  # a constant row gives 0, and so does its slope
        return _Values(x, above / ranges, ranges)
    if stage.columns is not None:
        return _Values(x, x.take(stage.columns, axis=1))
    return _Values(x, x if stage.factor is None else x * stage.factor)


def _by_input(stage: Stage, parameters: Array, values: _Values, delta: Array) -> Any:
    """The derivative by a stage's input, from that by its output or by a dense layer's sums."""
    xp = array_module(delta)
    if isinstance(stage.layer, Dense):
        return xp.dot(delta, stage.weights(parameters))
    if isinstance(stage.layer, MinMax):
        by_minimum = _shared(values.y == 0, delta * (1.0 - values.y))
        by_maximum = _shared(values.y == 1, delta * values.y)
        return (delta - by_minimum - by_maximum) / values.inner
    if stage.columns is not None:
        whole = xp.zeros_like(values.x)
        whole[:, stage.columns] = delta
        return whole
    return delta if stage.factor is None else delta * stage.factor


def _shared(ties: Array, terms: Array) -> Any:
    """Each row's sum of `terms`, in equal parts for the units that tie for an extreme."""
    ties = ties.astype(terms.dtype)
    return ties * (terms.sum(axis=1, keepdims=True) / ties.sum(axis=1, keepdims=True).clip(1.0, None))
