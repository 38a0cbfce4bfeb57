"""Costs on arrays of either device and any precision. In float64 they are the reference for the fused kernels.

A cost takes outputs (..., outputs) and a target (..., width). It returns each row's loss (...) and the derivative of
that loss by the row's outputs. The caller takes the mean over rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from neatgpu.errors import UsageError, describe, nearest, real_number
from neatgpu.kernels.devices import array_module
from neatgpu.kernels.layout import Array

Cost = Callable[[Any, Any], tuple[Any, Any]]
_LEAST_PROBABILITY = 1e-12


def mse(y: Array, target: Array) -> tuple[Array, Array]:
    error = y - target
    return (error * error).mean(axis=-1), error * (2.0 / y.shape[-1])


def sigmoid_cross_entropy(y: Array, target: Array) -> tuple[Array, Array]:
    small = np.exp(-np.abs(y))
    probability = np.where(y < 0, small, 1.0) / (1.0 + small)
    return (np.maximum(y, 0.0) - y * target + np.log1p(small)).mean(axis=-1), (probability - target) / y.shape[-1]


def softmax_cross_entropy(y: Array, target: Array) -> tuple[Array, Array]:
    logs = log_softmax(y)
    return -(target * logs).sum(axis=-1), np.exp(logs) * target.sum(axis=-1, keepdims=True) - target


def log_softmax(y: Array, axis: int = -1) -> Any:
    shifted = y - y.max(axis=axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def one_hot(indices: Array, count: int, dtype: Any) -> Any:
    return (indices[..., None] == array_module(indices).arange(count)).astype(dtype)


@dataclass(frozen=True)
class Weighted:
    """Another cost, times the row's weight, which is the last number of a target row."""

    cost: Cost

    def __call__(self, y: Array, target: Array) -> tuple[Array, Array]:
        loss, slopes = self.cost(y, target[..., :-1])
        return loss * target[..., -1], slopes * target[..., -1:]


@dataclass(frozen=True)
class LogLikelihood:
    """The cost of REINFORCE: `-reward * log(p)` of the action taken. A target row is (action, reward).

    Attributes:
        logits: Whether the outputs are logits. Otherwise they are the probabilities themselves.
    """

    logits: bool = True

    def __call__(self, y: Array, target: Array) -> tuple[Array, Array]:
        log_probability, slopes = _action_taken(y, target[..., 0], self.logits)
        loss, slope = self.of_log_probability(log_probability, target[..., 1])
        return loss, slope[..., None] * slopes

    def of_log_probability(self, log_probability: Array, reward: Array) -> tuple[Array, Array]:
        """The loss and its derivative by `log_probability`, for actions of any kind that earned `reward`."""
        return -reward * log_probability, -reward


@dataclass(frozen=True)
class PPOClip:
    """PPO's clipped cost, `-min(r A, clip(r, 1 - clip, 1 + clip) A)`.

    A target row is (action, advantage A, old log-probability), and `r` is the ratio of the action's probability to its
    old one.

    Attributes:
        clip: How far from 1 that ratio may go before it is clipped.
        logits: As for `LogLikelihood`.
    """

    clip: float = 0.2
    logits: bool = True

    def __post_init__(self) -> None:
        if real_number("clip", self.clip) <= 0:
            raise UsageError(f"clip must be above 0, got {self.clip}")

    def __call__(self, y: Array, target: Array) -> tuple[Array, Array]:
        log_probability, slopes = _action_taken(y, target[..., 0], self.logits)
        loss, slope = self.of_ratio(np.exp(log_probability - target[..., 2]), target[..., 1])
        return loss, slope[..., None] * slopes

    def of_ratio(self, ratio: Array, advantage: Array) -> tuple[Array, Array]:
        """The loss for each `ratio` and `advantage`, and its derivative by the log-probability, for any policy."""
        free, clipped = -advantage * ratio, -advantage * ratio.clip(1.0 - self.clip, 1.0 + self.clip)
        return np.maximum(free, clipped), np.where(free < clipped, 0.0, free)


def _action_taken(y: Array, action: Any, logits: bool) -> tuple[Array, Array]:
    """The log-probability of the action that was taken, and its derivative by the outputs."""
    taken = one_hot(action, y.shape[-1], y.dtype)
    if logits:
        logs = log_softmax(y)
        return (taken * logs).sum(axis=-1), taken - np.exp(logs)
    probability = np.maximum((taken * y).sum(axis=-1), _LEAST_PROBABILITY)
    return np.log(probability), taken / probability[..., None]


COSTS: dict[str, Cost] = {
    "mse": mse,
    "sigmoid_cross_entropy": sigmoid_cross_entropy,
    "softmax_cross_entropy": softmax_cross_entropy,
    "log_likelihood": LogLikelihood(),
    "ppo_clip": PPOClip(),
}


def chosen_cost(cost: str | Cost) -> Cost:
    if callable(cost):
        return cost
    if not isinstance(cost, str) or cost not in COSTS:
        raise UsageError(f"unknown cost {describe(cost)}; the nearest is {nearest(cost, COSTS)!r}")
    return COSTS[cost]


def checked_target(cost: Cost, target: Array, outputs: int, leads: tuple[tuple[int, ...], ...]) -> Any:
    """A cost's target as a float array of (..., width), where the dots are one of `leads`.

    Without the last axis it holds one number for each row, which for the softmax cost is the row's class.
    """
    widths = {LogLikelihood: 2, PPOClip: 3}
    width = widths.get(type(cost), outputs if cost in COSTS.values() else None)
    if target.shape[:-1] in leads and width in (None, *target.shape[-1:]):
        if type(cost) in widths:
            _require_indices("the actions in target[..., 0]", target[..., 0], outputs)
        return target
    if target.shape in leads and cost is softmax_cross_entropy:
        _require_indices("the classes in target", target, outputs)
        return one_hot(target, outputs, target.dtype)
    if target.shape in leads and width in (None, 1):
        return target[..., None]
    expected = " or ".join(f"({', '.join(map(str, [*lead, width or 'n']))})" for lead in leads)
    raise UsageError(f"target must have shape {expected}, got {target.shape}")


def _require_indices(name: str, values: Array, count: int) -> None:
    wrong = (values < 0) | (values >= count) | (values != np.floor(values))
    if wrong.any():
        raise UsageError(f"{name} must be whole numbers from 0 to {count - 1}, got {float(values[wrong][0]):g}")
