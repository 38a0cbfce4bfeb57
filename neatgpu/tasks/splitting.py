"""Dividing a dataset's rows into those for training, validation and the test."""

from typing import NamedTuple

import numpy as np

from neatgpu.errors import UsageError, describe, real_number, whole_number
from neatgpu.kernels.flat import read_only
from neatgpu.kernels.layout import Array
from neatgpu.policy.columns import folded, texts_of
from neatgpu.tasks.spellings import usual_spellings

# R-squared needs two rows, and a champion that is chosen on a handful is chosen by luck.
_FEWEST_TEST_ROWS, _FEWEST_VALIDATION_ROWS = 2, 5
# The bare seed would repeat the numbers of `default_rng(seed)`, and so split synthetic data by its first feature.
_OWN_STREAM = int.from_bytes(b"rows")
_PARTS = {"training": 0, "train": 0, "validation": 1, "valid": 1, "val": 1, "dev": 1, "test": 2, "testing": 2}


class Split(NamedTuple):
    training: Array
    validation: Array
    test: Array


class Shares(NamedTuple):
    """How many of the rows are held out, and the seed that picks them."""

    validation: float
    test: float
    seed: int


def split_rows(classes: Array, shares: Shares, own: Array | None, groups: Array | None) -> Split:
    """Split rows as the user's `own` names of parts say, or else at random. The rows of a group stay together.

    Where the user's split has no validation rows, those are drawn from its training rows.
    """
    validation, test = real_number("validation", shares.validation), real_number("test", shares.test)
    if min(validation, test) < 0 or validation + test >= 1:
        raise UsageError(f"validation and test must be shares that add up to less than 1, got {validation} and {test}")
    parts = np.zeros(len(classes), np.int64) if own is None else _named_parts(own)
    numbers = None if groups is None else _numbered_groups(groups, parts)
    if not (parts == 1).any():
        free = np.flatnonzero(parts == 0)
        # Raw bits, because NumPy promises that only those stay the same from one release to the next.
        luck = np.random.PCG64([_OWN_STREAM, whole_number("seed", shares.seed)]).random_raw(len(free))
        wanted = len(free) * validation, len(free) * test * (own is None)
        parts[free] = (
            _by_class(classes[free], luck, *wanted) if numbers is None else _by_group(numbers[free], luck, *wanted)
        )
    return Split(*(read_only(np.flatnonzero(parts == part)) for part in range(3)))


def _named_parts(names: Array) -> Array:
    parts = np.array([_PARTS.get(folded(text), -1) for text in texts_of(names)])
    for row in np.flatnonzero(parts < 0)[:1]:
        name = describe(names.tolist()[row])
        raise UsageError(f"split, row {row} (from 0): {name} is none of 'training', 'validation' and 'test'")
    if (parts == 0).sum() < 2:
        raise UsageError(f"split must name at least 2 rows for 'training', got {(parts == 0).sum()}")
    return parts


def _numbered_groups(groups: Array, parts: Array) -> Array:
    """Number the groups. Spellings are always merged, as a group that fell in two would leak into the test."""
    texts = texts_of(groups)
    if "" in texts:
        raise UsageError(f"groups, row {texts.index('')} (from 0): the group is missing")
    usual = usual_spellings(texts)
    _, firsts, numbers = np.unique([usual[text] for text in texts], return_index=True, return_inverse=True)
    for row in np.flatnonzero(parts != parts[firsts][numbers])[:1]:
        raise UsageError(f"split puts rows of the group {describe(texts[row])} into different parts")
    return numbers


def _by_class(classes: Array, luck: Array, validation: float, test: float) -> Array:
    """Each row's part. Each class is spread over the parts by their shares, and keeps a row for training."""
    rows, sizes = len(classes), np.bincount(classes)
    by_class = np.lexsort((luck, classes))
    rank, size = np.arange(rows) - np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes)
    place_in_class = np.where(rank == size - 1, np.inf, (rank + 0.5) / size)
    order = by_class[np.lexsort((luck[by_class], place_in_class))]
    spare = rows - int(np.count_nonzero(sizes))
    tested = _count(test, spare, _FEWEST_TEST_ROWS)
    held_out = tested + _count(validation, spare - tested, _FEWEST_VALIDATION_ROWS)
    parts = np.zeros(rows, np.int64)
    parts[order[:tested]], parts[order[tested:held_out]] = 2, 1
    return parts


def _by_group(groups: Array, luck: Array, validation: float, test: float) -> Array:
    """Each row's part. In a random order, a part takes each group that brings it nearer to its share."""
    _, firsts, groups, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    order, parts = np.argsort(luck[firsts], kind="stable"), np.zeros(len(sizes), np.int64)
    for part, wanted, fewest in ((2, test, _FEWEST_TEST_ROWS), (1, validation, _FEWEST_VALIDATION_ROWS)):
        free, taken, rows = order[parts[order] == 0], list[int](), 0
        for group in free.tolist():
            if rows + sizes[group] / 2 <= wanted and len(taken) + 1 < len(free):
                taken.append(group)
                rows += sizes[group]
        if not taken and wanted >= fewest and len(free) > 1:  # every group is larger than the share
            taken = [free[sizes[free].argmin()]]
        parts[taken] = part * (sizes[taken].sum() >= fewest)
    of_rows: Array = parts[groups]
    return of_rows


def _count(wanted: float, spare: int, fewest: int) -> int:
    count = min(int(wanted + 0.5), spare)
    return count if count >= fewest else 0
