"""A dataset's features and targets from the columns of a table."""

import re
from collections.abc import Sequence

import numpy as np

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.layout import Array
from neatgpu.tasks.csv_numbers import is_numeral, read_numbers
from neatgpu.tasks.csv_table import Table
from neatgpu.tasks.targets import holds_classes

Columns = dict[str, Array]
_MISSING = re.compile(r"n/?a|[-+]?(nan|inf|infinity)|null|\?|#(n/a|[a-z/0]+[!?])", re.IGNORECASE)
# $5, 5 %, and 5.2 kg; but not 1st or 5 stars, which are likely to be classes.
_WITH_A_UNIT = re.compile(r"-?([$€£¥] ?-?\d[\d., ]*|\d[\d.,\s]*[$€£¥%]|\d+([.,]\d+)+\s?[^\W\d]{1,4})")
_LEADING_ZERO = re.compile(r"0\d+")
_LARGEST_WHOLE = 2**53  # beyond it a float drops digits


def features_and_targets(
    table: Table,
    targets: Sequence[str],
    features: Sequence[str] | None,
    ignore: Sequence[str],
    kind: str,
    decimal: str | None,
) -> tuple[Columns, Columns]:
    """The feature and target columns of a table.

    Without `features`, those are all that are neither targets nor ignored.
    """
    outputs = list(dict.fromkeys(map(table.find_one, targets)))
    unused = {column for name in ignore for column in table.find(name)}.union(outputs)
    chosen = _named_columns(table, unused) if features is None else list(map(table.find_one, features))
    inputs = [column for column in chosen if column not in unused]
    if not inputs:
        raise UsageError(f"{table.path} has no column left to predict {describe(targets[0])} from")
    labels = _text_labels(table, outputs[0], kind) if len(outputs) == 1 and kind != "regression" else None
    numeric = inputs + outputs if labels is None else inputs
    advice = "; features must be numbers, and --ignore or ignore= leaves a column out"
    numbers = read_numbers(table, numeric, decimal, dict.fromkeys(inputs, advice))
    x = dict(zip([table.names[column] for column in numeric], numbers.T, strict=True))
    y = {table.names[column]: x.pop(table.names[column]) if labels is None else labels for column in outputs}
    if labels is None and len(outputs) == 1:
        name = table.names[outputs[0]]
        if holds_classes(kind, [y[name]], [name]):
            y[name] = _numbered_labels(table.columns[outputs[0]], y[name])
    return x, y


def _named_columns(table: Table, unused: set[int]) -> list[int]:
    columns = []
    for column, name in enumerate(table.names):
        if column not in unused and name:
            columns.append(table.find_one(name))
        elif column not in unused and any(map(str.strip, table.columns[column])):
            place = f"{table.path}, row {table.header_row}, column {column + 1}"
            raise UsageError(f"{place}: the column has no name; give it one, or leave it out with --ignore ''")
    return columns


def _text_labels(table: Table, column: int, kind: str) -> Array | None:
    """A column's labels, or None if it holds numbers.

    Unless the user says that it holds classes, a stray word is a mistake.
    """
    cells = [cell.strip() for cell in table.columns[column]]
    if "" in cells:
        raise table.fault(cells.index(""), column, "the cell is empty")
    words = {cell for cell in set(cells) if not is_numeral(cell)}
    if not words:
        return None
    if kind == "auto":
        mostly_numbers = 2 * sum(cell in words for cell in cells) <= len(cells)
        doubts = {
            "is not a number, unlike most of the column": words if mostly_numbers else set(),
            "stands for a missing value": set(filter(_MISSING.fullmatch, words)),
            "is not a number, because of its unit": set(filter(_WITH_A_UNIT.fullmatch, words)),
        }
        for problem, doubted in doubts.items():
            if doubted:
                index = next(i for i, cell in enumerate(cells) if cell in doubted)
                advice = "if it is a class, say so with --kind classification or kind="
                raise table.fault(index, column, f"{describe(cells[index])} {problem}; {advice}")
    return np.array(cells, object)


def _numbered_labels(cells: Sequence[str], values: Array) -> Array:
    """The labels of a column of numbered classes.

    Whole numbers come back as they were written: 3 and not 3.0, and 007 as text.
    """
    texts = [cell.strip() for cell in cells]
    if any(map(_LEADING_ZERO.fullmatch, texts)) or (np.abs(values) >= _LARGEST_WHOLE).any():
        return np.array(texts, object)
    return values if (values % 1).any() else values.astype(np.int64)
