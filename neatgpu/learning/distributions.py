"""A network's outputs as a distribution over actions, on arrays of either device.

Tables are (genomes, steps, width, rows). Each head has a spread, kept as its logarithm: a Gaussian's standard
deviation, or the temperature that divides logits. As it goes to 0, the action becomes the greedy one.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neatgpu.kernels.array_coding import unit_range_outputs
from neatgpu.kernels.costs import log_softmax, one_hot
from neatgpu.kernels.devices import array_module, to_device
from neatgpu.kernels.episodes import CHOICE, RANGE, SWITCH
from neatgpu.kernels.exploration import Noise
from neatgpu.kernels.layout import Array, Layout

# From the derivative of each row's loss by its log-probability, to the derivatives by the outputs and the log-spreads.
Vjp = Callable[[Any], tuple[Any, Any]]

# Outputs smaller than this share of their range do not make the first spread smaller still.
_LEAST_SIZE = {RANGE: 1.0, CHOICE: 0.2, SWITCH: 0.2}
_HUGE = 1e12  # outputs beyond it, or NaN, come from a network that has diverged


class Bonuses(NamedTuple):
    """What the entropy of each kind of head takes off the loss."""

    discrete: float
    gaussian: float


class _Group(NamedTuple):
    """One choice, or a run of heads with one output each."""

    kind: int
    outputs: slice
    heads: slice


class Distribution:
    def __init__(self, heads: Array, layout: Layout, device: str) -> None:
        self._groups, self._device, self._families = _groups_of(heads), device, _FAMILIES
        self._head_of_output = np.repeat(np.arange(len(heads)), heads["count"])
        self._middle = to_device(np.float32(0.5) * unit_range_outputs(layout)[:, None, :, None], device)

    def first_log_spreads(self, spread: float, y: Any = None) -> Any:
        """The first log-spreads, as (genomes, heads).

        Given outputs, they are in proportion to their size, so that large ones are explored too.
        """
        sizes = []
        for kind, outputs, _ in self._groups:
            middle = self._middle[:, :, outputs]
            size = 1.0 - middle[:, 0, :, 0]
            if y is not None:
                own = np.where(abs(y[:, :, outputs]) < _HUGE, y[:, :, outputs], middle)
                offsets = own - (own.mean(axis=2, keepdims=True) if kind == CHOICE else middle)
                size = np.maximum(np.sqrt(row_mean(offsets * offsets)), _LEAST_SIZE[kind] * size)
            sizes.append(np.sqrt((size * size).mean(axis=1, keepdims=True)) if kind == CHOICE else size)
        return np.log(spread * np.concatenate(sizes, axis=1))

    def noise(self, log_spreads: Array, steps: int, lanes: int, rng: np.random.Generator) -> Noise:
        draw: dict[int, Any] = {RANGE: rng.normal, CHOICE: rng.gumbel, SWITCH: rng.logistic}
        draws = [draw[kind](size=(steps, own.stop - own.start, lanes)) for kind, own, _ in self._groups]
        scales = array_module(log_spreads).ascontiguousarray(np.exp(log_spreads[:, self._head_of_output]))
        return Noise(to_device(np.concatenate(draws, axis=1, dtype=np.float32), self._device), scales)

    def taken(self, samples: Array) -> Array:
        """The actions that noisy outputs stood for: one-hot, 0 or 1, or a Gaussian's sample before any clipping.

        An option that a mask forbade has -1.
        """
        taken = samples.copy()
        for kind, own, _ in self._groups:
            if kind == CHOICE:
                taken[:, :, own] = one_hot(samples[:, :, own].argmax(axis=2), own.stop - own.start, bool).swapaxes(2, 3)
                if (forbidden := samples[:, :, own] == -np.inf).any():  # by a mask
                    taken[:, :, own][forbidden], self._families = -1.0, _FAMILIES | {CHOICE: _masked_categorical}
            elif kind == SWITCH:
                taken[:, :, own] = samples[:, :, own] > self._middle[:, :, own]
        return taken

    def log_probability(self, y: Array, taken: Array, log_spreads: Array, bonuses: Bonuses) -> tuple[Any, Vjp]:
        """The log-probability of each row's whole action, and its vjp.

        That adds the entropy's part, and is a mean over rows for the spreads.
        """
        parts = []
        for kind, own, heads in self._groups:
            family, bonus = self._families[kind], bonuses.gaussian if kind == RANGE else bonuses.discrete
            centred = y[:, :, own] - self._middle[:, :, own] if kind == SWITCH else y[:, :, own]
            parts.append(family(centred, taken[:, :, own], log_spreads[:, None, heads, None], bonus))

        def vjp(slope: Any) -> tuple[Array, Array]:
            by_y, by_spreads = zip(*(own_vjp(slope) for _, own_vjp in parts), strict=True)
            return np.concatenate(by_y, axis=2), row_mean(np.concatenate(by_spreads, axis=2))

        return sum((each for each, _ in parts[1:]), parts[0][0]), vjp


def row_mean(table: Array) -> Any:
    """The mean over steps and rows, as (genomes, width)."""
    return table.sum(axis=(1, 3)) / (table.shape[1] * table.shape[3])


def _groups_of(heads: Array) -> list[_Group]:
    kinds, edges = heads["kind"].tolist(), [*heads["first"].tolist(), int(heads["count"].sum())]
    starts = [i for i, kind in enumerate(kinds) if not i or kind == CHOICE or kind != kinds[i - 1]]
    runs = itertools.pairwise([*starts, len(heads)])
    return [_Group(kinds[first], slice(edges[first], edges[end]), slice(first, end)) for first, end in runs]


def _gaussian(mean: Array, taken: Array, log_spread: Array, bonus: float) -> tuple[Any, Vjp]:
    """A Gaussian's log-density and its vjp, without the constant, which no ratio sees."""
    inverse = np.exp(-log_spread)
    distance = (taken - mean) * inverse
    square = distance * distance

    def vjp(slope: Any) -> tuple[Array, Array]:
        return slope * distance * inverse, slope * (square - 1.0) - bonus

    return (-0.5 * square - log_spread).sum(axis=2, keepdims=True), vjp


def _categorical(y: Array, taken: Array, log_spread: Array, bonus: float) -> tuple[Any, Vjp]:
    inverse = np.exp(-log_spread)
    logs = log_softmax(y * inverse, axis=2)

    def vjp(slope: Any) -> tuple[Array, Array]:
        chances = np.exp(logs)
        by_logits = slope * (taken - chances)
        if bonus:
            by_logits += bonus * chances * (logs - (chances * logs).sum(axis=2, keepdims=True))
        return by_logits * inverse, -(by_logits * logs).sum(axis=2, keepdims=True)

    return (taken * logs).sum(axis=2, keepdims=True), vjp


def _masked_categorical(y: Array, taken: Array, log_spread: Array, bonus: float) -> tuple[Any, Vjp]:
    """Forbidden options have no chance. Where all are forbidden, the outputs played no part, and learn nothing."""
    allowed = taken >= 0
    log_probability, vjp = _categorical(np.where(allowed, y, np.float32(-_HUGE)), taken * allowed, log_spread, bonus)
    return log_probability, lambda slope: vjp(slope * allowed.any(axis=2, keepdims=True))


def _bernoulli(y: Array, taken: Array, log_spread: Array, bonus: float) -> tuple[Any, Vjp]:
    inverse = np.exp(-log_spread)
    logits = y * inverse
    log_partition = np.logaddexp(logits, np.float32(0.0))

    def vjp(slope: Any) -> tuple[Array, Array]:
        chance = np.exp(logits - log_partition)
        by_logits = slope * (taken - chance) + bonus * chance * (1.0 - chance) * logits
        return by_logits * inverse, -by_logits * logits

    return (taken * logits - log_partition).sum(axis=2, keepdims=True), vjp


_FAMILIES = {RANGE: _gaussian, CHOICE: _categorical, SWITCH: _bernoulli}
