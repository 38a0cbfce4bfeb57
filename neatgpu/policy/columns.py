"""From a user's arrays, DataFrames and mappings to checked tables of numbers."""

import collections
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from neatgpu.errors import UsageError, describe, is_number, quantity
from neatgpu.kernels.devices import to_host
from neatgpu.kernels.layout import Array

LARGEST_NUMBER = 3.4e38  # networks compute in float32


def column_names(table: Any) -> list[str] | None:
    """The names of a table's columns, or None for an array, whose columns go by position."""
    keys = _keys(table)
    return None if keys is None else list(map(str, keys))


def checked_names(role: str, names: Iterable[str]) -> tuple[str, ...]:
    """One column name, or several different ones, as a tuple."""
    listed = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)
    if not all(isinstance(name, str) for name in listed):
        raise UsageError(f"{role} must be column names, got {describe(names)}")
    for name, count in collections.Counter(listed).items():
        if count > 1:
            raise UsageError(f"{role} has the column {describe(name)} {count} times")
    return tuple(map(str, listed))


def columns_of(role: str, table: Any, names: Sequence[str] | None = None) -> list[Array]:
    """A table's columns as equally long vectors: a named table's by `names`, and all of an array's.

    A 1-D array is one column.
    """
    keys = _keys(table)
    if keys is None:
        array = _array(table)
        if array.ndim not in (1, 2):
            raise UsageError(f"{role} must have shape (rows,) or (rows, columns), got {array.shape}")
        return [array] if array.ndim == 1 else list(array.T)
    by_name = {str(key): key for key in keys}
    missing = [name for name in names or () if name not in by_name]
    if missing:
        raise UsageError(f"{role} has no column {describe(missing[0])}; it has {describe(list(by_name))}")
    columns = [np.atleast_1d(_array(table[by_name[name]])) for name in names or by_name]
    for name, column in zip(names or by_name, columns, strict=True):
        if column.shape != columns[0].shape[:1]:
            raise UsageError(f"column {describe(name)} of {role} has shape {column.shape}, not ({len(columns[0])},)")
    return columns


def declared_categories(table: Any) -> list[str]:
    """The names of a DataFrame's columns of the type `category`."""
    keys = _keys(table) or ()
    return [str(key) for key in keys if getattr(getattr(table[key], "dtype", None), "name", "") == "category"]


def require_width(role: str, columns: Sequence[Array], names: Sequence[str]) -> None:
    if len(columns) != len(names):
        advice = "; for one row, pass [row]" if len(columns) == 1 and len(columns[0]) == len(names) else ""
        raise UsageError(
            f"{role} must have {quantity(len(names), 'column')}, {describe(list(names))}, got {len(columns)}{advice}"
        )


def numbers_of(role: str, columns: Sequence[Array], names: Sequence[str]) -> Array:
    """The columns as a new float64 array of (rows, columns)."""
    require_width(role, columns, names)
    for name, column in zip(names, columns, strict=True):
        if column.dtype.kind in "mM":
            raise UsageError(f"{role}, column {describe(name)} holds dates or durations; turn them into numbers first")
        if column.dtype.kind in "biuf":
            valid = np.abs(column.astype(np.float64)) < LARGEST_NUMBER
        else:
            valid = np.array([_is_number(cell) for cell in column], bool)
        if not valid.all():
            row = int(valid.argmin())
            cell = describe(column[row : row + 1].tolist()[0])
            raise UsageError(f"{role}, row {row} (from 0), column {describe(name)}: {cell} is not a finite number")
    return np.stack([column.astype(np.float64) for column in columns], axis=1)


def gaps_in(column: Array) -> Array:
    """Which cells are NaN, None, pandas' NA or blank text."""
    if column.dtype.kind in "OUT":
        return np.array([_is_gap(cell) for cell in column.tolist()], bool)
    gaps: Array = np.isnan(column) if column.dtype.kind == "f" else np.zeros(len(column), bool)
    return gaps


def texts_of(column: Array) -> list[str]:
    """Each cell as text, and "" for a gap. A whole number is the same as an int and as a float."""
    return ["" if _is_gap(cell) else _text(cell) for cell in column.tolist()]


def folded(text: str) -> str:
    """What is left of a text without its case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _is_gap(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return bool(np.isnan(cell)) if isinstance(cell, float | np.floating) else cell is None or str(cell) == "<NA>"


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float | np.floating) and cell.is_integer() else cell).strip()


def _is_number(cell: object) -> bool:
    is_duration = isinstance(cell, np.timedelta64)  # which NumPy counts as an integer
    return isinstance(cell, bool | np.bool_) or (not is_duration and is_number(cell, below=LARGEST_NUMBER))


def _keys(table: Any) -> list[Any] | None:
    keys = table.keys() if isinstance(table, Mapping) else getattr(table, "columns", None)
    return None if keys is None else list(keys)


def _array(values: object) -> Array:
    """The values as a NumPy array.

    Lists stay objects, since NumPy would turn the numbers and NaNs beside a text into text.
    """
    try:
        return np.asarray(to_host(values), object if isinstance(values, list | tuple) else None)
    except ValueError:
        raise UsageError(f"expected rows of one length, got {describe(values)}") from None
