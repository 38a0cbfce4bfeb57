"""Checking the numbers that a user gives for each genome of a population."""

import numpy as np

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.devices import to_host
from neatgpu.kernels.layout import Array

_WORTH_PRESORTING = 2000


def per_genome(name: str, values: object, count: int, *, rows: bool = False) -> Array:
    """A float64 copy of one number, or one row of numbers, for each of `count` genomes."""
    expected = f"{name} must be {count} {'rows of numbers' if rows else 'numbers'}, one for each genome"
    try:
        array = np.asarray(to_host(values))
    except ValueError:
        raise UsageError(f"{expected}, got entries of different lengths") from None
    if array.dtype.kind not in "biuf":
        odd = next((item for item in array.flat if not isinstance(item, int | float | np.floating)), values)
        raise UsageError(f"{expected}, got {describe(odd if array.dtype == object else values)}")
    if array.shape[:1] != (count,) or array.ndim > 1 + rows:
        raise UsageError(f"{expected}, got shape {array.shape}")
    return array.astype(np.float64).reshape((count, -1) if rows else count)


def comparable(fitness: Array, *, refuse_hopeless: bool = False) -> Array:
    """The fitness with -inf for all that is not finite, so that it ranks last."""
    finite = np.isfinite(fitness)
    if refuse_hopeless and not finite.any():
        raise UsageError(f"all {len(fitness)} fitness values are NaN or infinite, so nothing can be selected")
    return np.where(finite, fitness, -np.inf)


def best_first(fitness: Array) -> Array:
    """The indices of comparable scores, with equals in their order."""
    if len(fitness) < _WORTH_PRESORTING:
        return np.argsort(-fitness, kind="stable")
    # NumPy sorts plain integers with vector instructions, and a stable sort has little left to do after that.
    bits, index_bits = (0.0 - fitness).view(np.int64), len(fitness).bit_length()
    bits ^= bits >> 63 & 2**63 - 1  # now they rise as the numbers do
    order: Array = np.sort(bits >> index_bits << index_bits | np.arange(len(bits))) & 2**index_bits - 1
    scores = fitness.take(order)
    return order.take(np.argsort(-scores, kind="stable")) if (scores[1:] > scores[:-1]).any() else order


def best_of_each_species(species: Array, fitness: Array) -> Array:
    """The index of each species' best genome, the best of all first."""
    ranked = best_first(fitness)
    return ranked[np.sort(np.unique(species[ranked], return_index=True)[1])]
