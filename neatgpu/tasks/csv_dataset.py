"""The columns of a table as numbers or text, for a fit or for a prediction."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.layout import Array
from neatgpu.policy.features import Column
from neatgpu.tasks.csv_numbers import are_plain, are_truths, is_numeral, read_numbers
from neatgpu.tasks.csv_table import Table
from neatgpu.tasks.features import CATEGORY_ADVICE, mostly_numbers
from neatgpu.tasks.quantities import WITH_A_UNIT, first_quantity
from neatgpu.tasks.targets import holds_classes

Columns = dict[str, Array]
_MISSING = re.compile(r"n/?a|[-+]?(nan|inf|infinity)|null|\?|#(n/a|[a-z/0]+[!?])", re.IGNORECASE)
_LEADING_ZERO = re.compile(r"0\d+")
_LARGEST_WHOLE = 2**53  # beyond it a float drops digits


class Roles(NamedTuple):
    """What the user says of the columns. Without `features`, those are all that have no other role."""

    targets: Sequence[str]
    features: Sequence[str] | None
    ignore: Sequence[str]
    categorical: Sequence[str]
    split: str | None
    groups: str | None
    weights: str | None


def arguments_from(table: Table, roles: Roles, kind: str, decimal: str | None) -> dict[str, object]:
    """The arguments of `Dataset` that a table's cells give."""
    outputs = list(dict.fromkeys(map(table.find_one, roles.targets)))
    named = {role: getattr(roles, role) for role in ("split", "groups", "weights")}
    for_rows = {role: table.find_one(name) for role, name in named.items() if name is not None}
    unused = {column for name in roles.ignore for column in table.find(name)}.union(outputs, for_rows.values())
    chosen = _named_columns(table, unused) if roles.features is None else list(map(table.find_one, roles.features))
    inputs = [column for column in chosen if column not in unused]
    if not inputs:
        raise UsageError(f"{table.path} has no column left to predict {describe(roles.targets[0])} from")
    declared = list(map(table.find_one, roles.categorical))
    cells = {each: np.array(table.texts(each), object) for each in inputs if each in declared or _is_text(table, each)}
    cells |= {each: np.array(table.filled_texts(each), object) for role, each in for_rows.items() if role != "weights"}
    labels = _text_labels(table, outputs[0], kind) if len(outputs) == 1 and kind != "regression" else None
    cells |= {} if labels is None else {outputs[0]: labels}
    numeric = [column for column in (*inputs, *outputs, *for_rows.values()) if column not in cells]
    advice = f"; {CATEGORY_ADVICE}, and --ignore or ignore= leaves it out"
    cells |= read_numbers(table, numeric, decimal, inputs, dict.fromkeys(inputs, advice))
    x, y = ({table.names[column]: cells[column] for column in part} for part in (inputs, outputs))
    if labels is None and len(outputs) == 1:
        name = table.names[outputs[0]]
        if holds_classes(kind, [y[name]], [name]):
            y[name] = _numbered_labels(table.texts(outputs[0]), y[name])
    categorical = [table.names[column] for column in dict.fromkeys(declared)]
    return {"x": x, "y": y, "categorical": categorical} | {role: cells[column] for role, column in for_rows.items()}


def columns_to_predict_from(table: Table, columns: Sequence[Column], decimal: str | None) -> Columns:
    """A fitted policy's columns, each read as it was for the fit."""
    places = {column: table.find_one(column.name) for column in columns}
    numeric = [place for column, place in places.items() if not column.categories]
    gaps = [place for column, place in places.items() if column.fill is not None]
    advice = {place: "; the fit had a number in every row of it" for place in numeric if place not in gaps}
    numbers = read_numbers(table, numeric, decimal, gaps, advice)
    return {
        column.name: np.array(table.texts(place), object) if column.categories else numbers[place]
        for column, place in places.items()
    }


def _is_text(table: Table, column: int) -> bool:
    """Whether a feature holds categories. In one that holds numbers, a stray word is a mistake."""
    if are_plain(table.columns[column]):
        return False
    texts = table.texts(column)
    return not (mostly_numbers(texts) or are_truths(texts)) and first_quantity(texts) is None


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
    cells = table.filled_texts(column)
    words = {cell for cell in set(cells) if not is_numeral(cell)}
    if not words:
        return None
    if kind == "auto":
        few_words = 2 * sum(cell in words for cell in cells) <= len(cells)
        doubts = {
            "is not a number, unlike most of the column": words if few_words else set(),
            "stands for a missing value": set(filter(_MISSING.fullmatch, words)),
            "is not a number, because of its unit": set(filter(WITH_A_UNIT.fullmatch, words)),
        }
        for problem, doubted in doubts.items():
            if doubted:
                index = next(i for i, cell in enumerate(cells) if cell in doubted)
                advice = "if it is a class, say so with --kind classification or kind="
                raise table.fault(index, column, f"{describe(cells[index])} {problem}; {advice}")
    return np.array(cells, object)


def _numbered_labels(texts: Sequence[str], values: Array) -> Array:
    """The labels of a column of numbered classes.

    Whole numbers come back as they were written: 3 and not 3.0, and 007 as text.
    """
    if any(map(_LEADING_ZERO.fullmatch, texts)) or (np.abs(values) >= _LARGEST_WHOLE).any():
        return np.array(texts, object)
    return values if (values % 1).any() else values.astype(np.int64)
