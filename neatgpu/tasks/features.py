"""Deciding what each feature holds, and learning from the training rows how to encode it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.layout import Array
from neatgpu.policy.columns import gaps_in, numbers_of, texts_of
from neatgpu.policy.features import Column, with_gaps_filled
from neatgpu.tasks.csv_numbers import is_gap, is_numeral
from neatgpu.tasks.quantities import first_quantity
from neatgpu.tasks.spellings import checked_spellings

MAX_CATEGORIES = 1000
CATEGORY_ADVICE = "if the column holds categories, name it in --categorical or categorical="
_FEWEST_CATEGORIES_LIKE_IDS = 10


class FeatureOptions(NamedTuple):
    categorical: tuple[str, ...]
    fills_every_column: bool
    merge_spellings: bool


def mostly_numbers(texts: Sequence[str]) -> bool:
    """Whether half of the filled cells, or half of their different values, are numbers."""
    numeral = {text: is_numeral(text) for text in set(texts) if not is_gap(text)}
    filled = [numeral[text] for text in texts if text in numeral]
    return 2 * sum(numeral.values()) >= len(numeral) or 2 * sum(filled) >= len(filled)


def learned_column(name: str, cells: Array, training: Array, options: FeatureOptions) -> Column:
    gaps = gaps_in(cells)
    flagged = bool(gaps[training].any())
    if name in options.categorical or holds_categories(name, cells):
        return Column(name, _categories(name, texts_of(cells), training, options), flagged=flagged)
    if not (gaps.any() or options.fills_every_column):
        return Column(name)
    known = numbers_of("x", [with_gaps_filled(cells, 0.0)], [name])[training[~gaps[training]]]
    return Column(name, fill=float(np.median(known)) if len(known) else 0.0, flagged=flagged)


def holds_categories(name: str, cells: Array) -> bool:
    """Whether a column holds categories, though the user has not said so. Text that may mean more is refused."""
    filled = cells[~gaps_in(cells)] if cells.dtype.kind in "OUT" else cells[:0]
    is_text = [isinstance(cell, str) for cell in filled]
    if not any(is_text):
        return False
    texts = texts_of(filled)
    if not mostly_numbers(texts):
        doubted = first_quantity(texts)
    elif all(is_text):  # one slip makes pandas read a whole column as text, so name that cell
        doubted = int(np.argmin([is_numeral(text) for text in texts]))
    else:
        return False
    if doubted is not None:
        problem = f"{describe(texts[doubted])} is text and not a number"
        raise UsageError(f"x, column {describe(name)}: {problem}; turn the column into numbers, or {CATEGORY_ADVICE}")
    if len(set(texts)) > max(_FEWEST_CATEGORIES_LIKE_IDS, len(texts) / 2):
        raise _too_many_values(name, texts)
    return True


def _too_many_values(name: str, texts: list[str]) -> UsageError:
    count, filled = len(set(texts) - {""}), sum(map(bool, texts))
    advice = f"{MAX_CATEGORIES:,} categories are the limit" if count > MAX_CATEGORIES else CATEGORY_ADVICE
    return UsageError(
        f"column {describe(name)} has {count:,} different values in {filled:,} rows, like an ID or free text; "
        f"leave it out with --ignore, ignore= or features=; {advice}"
    )


def _categories(name: str, texts: list[str], training: Array, options: FeatureOptions) -> tuple[str, ...]:
    if len(set(texts) - {""}) > MAX_CATEGORIES:
        raise _too_many_values(name, texts)
    spelt = checked_spellings(name, texts, options.merge_spellings)
    categories = tuple(sorted({spelt[row] for row in training.tolist()} - {""}))
    if not categories:
        raise UsageError(f"column {describe(name)} has no category in any training row; leave it out")
    return categories
