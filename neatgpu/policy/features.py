"""How a table's columns become a network's inputs: categories one-hot, and gaps filled in."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neatgpu.errors import UsageError, describe, quantity, real_number
from neatgpu.kernels.layout import Array
from neatgpu.memory import require_memory
from neatgpu.policy.columns import folded, gaps_in, numbers_of, require_width, texts_of

_EMPTY_DECIMALS = re.compile(r"(?<=\d)[.,]0$")


@dataclass(frozen=True)
class Column:
    """A column of categories, or else of numbers."""

    name: str
    categories: tuple[str, ...] = ()
    fill: float | None = None  # takes the place of a missing number. Without it, one is refused
    flagged: bool = False  # a further input is 1 where the value is missing

    def __post_init__(self) -> None:
        if not all(isinstance(text, str) for text in (self.name, *self.categories)):
            raise UsageError(f"a column's name and categories must be text, got {describe(self)}")
        if self.fill is not None:
            real_number("fill", self.fill)

    @property
    def inputs(self) -> list[str]:
        names = [f"{self.name}={category}" for category in self.categories] or [self.name]
        return [*names, f"{self.name} is missing"] if self.flagged else names


def input_names(columns: Sequence[Column]) -> tuple[str, ...]:
    return tuple(name for column in columns for name in column.inputs)


def encoded(columns: Sequence[Column], cells: Sequence[Array], *, warn: bool = True) -> Array:
    """The unscaled inputs for a table, as float64 (rows, inputs). An unseen category sets none of its column's."""
    require_width("x", cells, [column.name for column in columns])
    rows, inputs = len(cells[0]), len(input_names(columns))
    require_memory(16 * rows * inputs, f"a table of {rows:,} rows and {inputs:,} inputs")
    parts = []
    for column, own in zip(columns, cells, strict=True):
        if column.categories:
            parts.append(_one_hot(column, texts_of(own), warn))
        else:
            filled = own if column.fill is None else with_gaps_filled(own, column.fill)
            parts.append(numbers_of("x", [filled], [column.name]))
        if column.flagged:
            parts.append(gaps_in(own)[:, None])
    return np.hstack(parts, dtype=np.float64)


def with_gaps_filled(cells: Array, fill: float) -> Array:
    gaps = gaps_in(cells)
    return (
        np.where(gaps, fill, cells.astype(np.float64 if cells.dtype.kind == "f" else object)) if gaps.any() else cells
    )


def _one_hot(column: Column, texts: list[str], warn: bool) -> Array:
    """Case and spacing count only where they tell categories apart."""
    exact = {category: i for i, category in enumerate(column.categories)}
    alike: dict[str, int] = {}
    for category, i in exact.items():
        alike[_likeness(category)] = -1 if _likeness(category) in alike else i
    index = {text: exact.get(text, alike.get(_likeness(text), -1)) for text in dict.fromkeys(texts)}
    unseen = dict.fromkeys(text for text, i in index.items() if i < 0 and (text or not column.flagged))
    if unseen and warn:
        rows = quantity(sum(text in unseen for text in texts), "row")
        warnings.warn(
            f"column {describe(column.name)} has {describe(list(unseen))} in {rows}, which training never saw; "
            f"that counts as none of {describe(list(column.categories))}",
            stacklevel=6,
        )
    hot: Array = np.array([index[text] for text in texts], np.int64)[:, None] == np.arange(len(exact))
    return hot


def _likeness(text: str) -> str:
    """pandas writes the code 7 as 7.0 once its column has a gap."""
    return _EMPTY_DECIMALS.sub("", folded(text))
