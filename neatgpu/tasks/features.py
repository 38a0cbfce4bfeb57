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
    if name in options.categorical or _holds_categories(name, cells[~gaps]):
        return Column(name, _categories(name, texts_of(cells), training, options), flagged=flagged)
    if not (gaps.any() or options.fills_every_column):
        return Column(name)
    known = numbers_of("x", [with_gaps_filled(cells, 0.0)], [name])[training[~gaps[training]]]
    return Column(name, fill=float(np.median(known)) if len(known) else 0.0, flagged=flagged)


def _holds_categories(name: str, filled: Array) -> bool:
    if not len(filled) or not all(isinstance(cell, str) for cell in filled):
        return False
    texts = texts_of(filled)
    doubted = int(np.argmax([is_numeral(text) for text in texts])) if mostly_numbers(texts) else first_quantity(texts)
    if doubted is not None:
        problem = f"{describe(texts[doubted])} is text and not a number"
        raise UsageError(f"x, column {describe(name)}: {problem}; turn the column into numbers, or {CATEGORY_ADVICE}")
    return True


def _categories(name: str, texts: list[str], training: Array, options: FeatureOptions) -> tuple[str, ...]:
    count, filled = len(set(texts) - {""}), sum(map(bool, texts))
    like_ids = name not in options.categorical and count > max(_FEWEST_CATEGORIES_LIKE_IDS, filled / 2)
    if like_ids or count > MAX_CATEGORIES:
        advice = f"{MAX_CATEGORIES:,} categories are the limit" if count > MAX_CATEGORIES else CATEGORY_ADVICE
        raise UsageError(
            f"column {describe(name)} has {count:,} different values in {filled:,} rows, like an ID or free text; "
            f"leave it out with --ignore, ignore= or features=; {advice}"
        )
    spelt = checked_spellings(name, texts, options.merge_spellings)
    categories = tuple(sorted({spelt[row] for row in training.tolist()} - {""}))
    if not categories:
        raise UsageError(f"column {describe(name)} has no category in any training row; leave it out")
    return categories
