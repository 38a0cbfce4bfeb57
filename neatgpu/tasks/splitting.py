"""Dividing a dataset's rows into those for training, validation and the test."""

from typing import NamedTuple

import numpy as np

from neatgpu.errors import UsageError, real_number, whole_number
from neatgpu.kernels.flat import read_only
from neatgpu.kernels.layout import Array

# R-squared needs two rows, and a champion that is chosen on a handful is chosen by luck.
_FEWEST_TEST_ROWS, _FEWEST_VALIDATION_ROWS = 2, 5
# The bare seed would repeat the numbers of `default_rng(seed)`, and so split synthetic data by its first feature.
_OWN_STREAM = int.from_bytes(b"rows")


class Split(NamedTuple):
    training: Array
    validation: Array
    test: Array


def split_rows(groups: Array, validation: float, test: float, seed: int) -> Split:
    """Split rows at random for training, validation and the test.

    Each group, numbered from 0, is spread over the parts by their shares, and keeps a row for training.
    """
    validation, test = real_number("validation", validation), real_number("test", test)
    if min(validation, test) < 0 or validation + test >= 1:
        raise UsageError(f"validation and test must be shares that add up to less than 1, got {validation} and {test}")
    rows, sizes = len(groups), np.bincount(groups)
    # Raw bits, because NumPy promises that only those stay the same from one release to the next.
    luck = np.random.PCG64([_OWN_STREAM, whole_number("seed", seed)]).random_raw(rows)
    by_group = np.lexsort((luck, groups))
    rank, size = np.arange(rows) - np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes)
    place_in_group = np.where(rank == size - 1, np.inf, (rank + 0.5) / size)
    order = by_group[np.lexsort((luck[by_group], place_in_group))]
    spare = rows - len(sizes)
    tested = _count(rows * test, spare, _FEWEST_TEST_ROWS)
    held_out = tested + _count(rows * validation, spare - tested, _FEWEST_VALIDATION_ROWS)
    return Split(*(read_only(np.sort(part)) for part in (order[held_out:], order[tested:held_out], order[:tested])))


def _count(wanted: float, spare: int, fewest: int) -> int:
    count = min(int(wanted + 0.5), spare)
    return count if count >= fewest else 0
