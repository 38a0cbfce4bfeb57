"""Running statistics of observations."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neatgpu.errors import UsageError, real_number
from neatgpu.kernels.layout import Array

LIMIT = 10.0
_EPSILON = 1e-8


@dataclass(frozen=True, eq=False)
class Normalization:
    """Inputs are `clip((observation - mean) / sqrt(variance + 1e-8), -10, 10)`."""

    mean: Array
    variance: Array
    count: float = 0.0

    def __post_init__(self) -> None:
        mean, variance = np.array(self.mean, np.float64), np.array(self.variance, np.float64)
        if mean.ndim != 1 or variance.shape != mean.shape:
            raise UsageError(f"mean and variance must be equally long vectors, got {mean.shape} and {variance.shape}")
        if not np.isfinite([mean, variance]).all() or (variance < 0).any():
            raise UsageError("mean and variance must be finite, and variance not negative")
        mean.flags.writeable = variance.flags.writeable = False
        vars(self).update(mean=mean, variance=variance, count=real_number("count", self.count))


def neutral(inputs: int) -> Normalization:
    return Normalization(np.zeros(inputs), np.ones(inputs))


def scale_of(normalization: Normalization) -> Array:
    scale: Array = 1.0 / np.sqrt(normalization.variance + _EPSILON)
    return scale


def merged(old: Normalization, moments: Array, steps: Array) -> Normalization:
    """With more episodes: each one's step count, and its sums of `observation - old.mean` and of the square."""
    sums, counts = moments.reshape(steps.size, 2, -1), steps.ravel()
    sound = (np.abs(sums) < 1e150).all(axis=(1, 2))  # one diverged episode must not blind all later genomes
    total = old.count + float(counts[sound].sum())
    if not total:
        return old
    first, second = sums[sound].sum(axis=0) / total
    return Normalization(old.mean + first, np.maximum(old.variance * old.count / total + second - first**2, 0.0), total)


def normalization_section(normalization: Normalization) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in vars(normalization).items()}
