"""Scaling a network's inputs, and running statistics of observations."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.errors import UsageError, quantity, real_number
from neatgpu.kernels.cpu.jit import kernel
from neatgpu.kernels.devices import array_module, is_gpu_array
from neatgpu.kernels.layout import Array

_EPSILON, _LIMIT = 1e-8, 10.0


@dataclass(frozen=True, eq=False)
class Normalization:
    """The scaling of a network's inputs, `clip((observation - mean) / sqrt(variance + epsilon), -limit, limit)`.

    Attributes:
        mean: The mean of each input.
        variance: The variance of each input.
        count: How many observations those were measured on, which is their weight when more are added.
        epsilon: What is added to the variance. An input is 0 where that sum is 0.
        limit: The largest size of a scaled input. None clips nothing.
    """

    mean: Array
    variance: Array
    count: float = 0.0
    _: KW_ONLY
    epsilon: float = _EPSILON
    limit: float | None = _LIMIT

    def __post_init__(self) -> None:
        mean, variance = np.array(self.mean, np.float64), np.array(self.variance, np.float64)
        if mean.ndim != 1 or variance.shape != mean.shape:
            raise UsageError(f"mean and variance must be equally long vectors, got {mean.shape} and {variance.shape}")
        if not np.isfinite([mean, variance]).all() or (variance < 0).any():
            raise UsageError("mean and variance must be finite, and variance not negative")
        if real_number("epsilon", self.epsilon) < 0 or (
            self.limit is not None and real_number("limit", self.limit) <= 0
        ):
            raise UsageError(
                f"epsilon must not be negative and limit must be above 0, got {self.epsilon}, {self.limit}"
            )
        mean.flags.writeable = variance.flags.writeable = False
        vars(self).update(mean=mean, variance=variance, count=real_number("count", self.count))

    def apply(self, observations: ArrayLike) -> Array:
        """The float32 inputs for `observations` whose numbers lie along the last axis, on the device of the array."""
        rows: Any = observations if is_gpu_array(observations) else np.atleast_1d(observations)
        require_entries(self, rows.shape[-1])
        xp, limit = array_module(rows), limit_of(self)
        with np.errstate(over="ignore"):
            scaled: Array = (rows - xp.asarray(self.mean)) * xp.asarray(scale_of(self))
            return scaled.clip(-limit, limit).astype(np.float32)


def neutral(inputs: int) -> Normalization:
    return Normalization(np.zeros(inputs), np.ones(inputs))


def scale_of(normalization: Normalization) -> Array:
    spread = np.sqrt(normalization.variance + normalization.epsilon)
    scale: Array = np.divide(1.0, spread, out=np.zeros_like(spread), where=spread > 0)
    return scale


def limit_of(normalization: Normalization) -> float:
    return math.inf if normalization.limit is None else float(normalization.limit)


def require_entries(normalization: Normalization, inputs: int) -> None:
    if len(normalization.mean) != inputs:
        raise UsageError(
            f"the normalization must have {quantity(inputs, 'entry', 'entries')}, got {len(normalization.mean)}"
        )


def normalized(normalization: Normalization | None, rows: Array) -> Array:
    """The float32 inputs for rows of float64 observations."""
    with np.errstate(over="ignore"):
        return rows.astype(np.float32) if normalization is None else normalization.apply(rows)


def merged(old: Normalization, moments: Array, steps: Array) -> Normalization:
    """Add episodes to a normalization, given their steps and their sums of `observation - old.mean` and its square."""
    sums = np.zeros(2 * len(old.mean))
    rows, counts = np.ascontiguousarray(moments).reshape(steps.size, -1), steps.ravel().astype(np.int64)
    total = old.count + float(_add_finite_episodes(rows, counts, sums))
    if not total:
        return old
    first, second = sums.reshape(2, -1) / total
    variance = np.maximum(old.variance * old.count / total + second - first**2, 0.0)
    return replace(old, mean=old.mean + first, variance=variance, count=total)


@kernel
def _add_finite_episodes(moments: Array, steps: Array, sums: Array) -> int:
    """Add up the moments of the episodes that did not diverge, and return their steps.

    One that did must not blind all later genomes.
    """
    total = 0
    for episode in range(len(steps)):
        finite = True
        for moment in moments[episode]:
            finite &= abs(moment) < 1e150
        if finite:
            total += steps[episode]
            for i in range(len(sums)):
                sums[i] += moments[episode, i]
    return total


def normalization_section(normalization: Normalization) -> dict[str, Any]:
    section = {name: np.asarray(value).tolist() for name, value in vars(normalization).items()}
    defaults = [("epsilon", _EPSILON), ("limit", _LIMIT)]  # left out, so that releases without them read the file
    return dict(item for item in section.items() if item not in defaults)
