"""The numbers in a table's cells, with a decimal point or a decimal comma."""

import contextlib
import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.layout import Array
from neatgpu.policy.columns import LARGEST_NUMBER
from neatgpu.tasks.csv_table import Table

_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " '\u00a0\u2009\u202f\u2019"  # between thousands, and never a decimal mark
_MINUS = "\u2212"
_SIGN = f"[-+{_MINUS}]?"
_NUMBER = {
    mark: re.compile(
        rf"{_SIGN}(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other}{_SPACERS}]\d{{3}})+)([{mark}]\d*)?([eE]{_SIGN}\d+)?",
        re.ASCII,
    )
    for mark, other in _OTHER_MARK.items()
}
_TO_PYTHON = {mark: str.maketrans(mark + _MINUS, ".-", other + _SPACERS) for mark, other in _OTHER_MARK.items()}
_PLAIN = {mark: re.compile(rf"[-+0-9eE \n{mark}]*") for mark in _OTHER_MARK}
_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|average|mean)\b", re.IGNORECASE)
_TRUTHS = {"true": 1.0, "false": 0.0}
_GAP = re.compile(r"|#?n/?a|nan|null|none|\?", re.IGNORECASE)


def is_numeral(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    return any(pattern.fullmatch(cell.strip()) for pattern in _NUMBER.values())


def is_gap(text: str) -> bool:
    """Whether a text stands for a missing value, where it is among numbers."""
    return bool(_GAP.fullmatch(text))


def are_plain(cells: Sequence[str], marks: str = ".,") -> bool:
    """A quick test for cells that hold nothing but digits, signs and one of the marks."""
    text = "".join(cells)
    return any(_PLAIN[mark].fullmatch(text) for mark in marks) and any(map(is_numeral, cells))


def are_truths(texts: Sequence[str]) -> bool:
    return all(text.lower() in _TRUTHS or is_gap(text) for text in set(texts))


def read_numbers(
    table: Table, columns: Sequence[int], decimal: str | None, gaps: Collection[int], advice: Mapping[int, str]
) -> dict[int, Array]:
    """The numbers of each column. Those that may have `gaps` get NaN there.

    One decimal mark holds for the whole file. `advice` ends the message about a cell that is not a number.
    """
    if decimal not in (None, ".", ","):
        raise UsageError(f"the decimal mark must be '.' or ',', got {describe(decimal)}")
    mark, numbers = decimal or _decimal_mark(table, columns), np.empty((len(table.rows), len(columns)))
    for i, column in enumerate(columns):
        numbers[:, i] = _column(table, column, mark, column in gaps, advice.get(column, ""))
    for index, i in np.argwhere(np.abs(numbers) >= LARGEST_NUMBER)[:1]:
        cell = describe(table.columns[columns[i]][index])
        raise table.fault(index, columns[i], f"{cell} is beyond the limit of {LARGEST_NUMBER:g}")
    _refuse_total(table, columns, numbers)
    return dict(zip(columns, numbers.T, strict=True))


def _decimal_mark(table: Table, columns: Sequence[int]) -> str:
    """The file's decimal mark. 1.234 and 1,234 can be read in two ways, so other cells must show which is meant."""
    holding = {mark: [column for column in columns if mark in "".join(table.columns[column])] for mark in _OTHER_MARK}
    if not holding[","] and (table.delimiter == "," or not holding["."]):
        return "."
    proofs = {mark: _proof(table, columns, mark) for mark in _OTHER_MARK}
    point, comma = proofs["."], proofs[","]
    if point and comma:
        (index, column), earlier = max(point, comma), min(point, comma)
        cell, other = describe(table.columns[column][index]), describe(table.columns[earlier[1]][earlier[0]])
        raise table.fault(index, column, f"{cell} has another decimal mark than {other} in {table.place(*earlier)}")
    mark = "," if comma else "."
    # In a file that shows no thousands anywhere else, the other mark may as well be a slip of the hand.
    other = _OTHER_MARK[mark]
    if _proof(table, holding[other], mark, containing=other):
        return mark
    for doubted in [other] if point or comma else [",", "."]:
        for column in holding[doubted]:
            for index, cell in enumerate(table.columns[column]):
                if doubted in cell and is_numeral(cell):
                    raise table.fault(index, column, _ambiguity(cell.strip(), doubted))
    return mark


def _proof(table: Table, columns: Sequence[int], mark: str, containing: str = "") -> tuple[int, int] | None:
    """The index and column of a cell that is a number only if `mark` is the decimal mark."""
    own, other = _NUMBER[mark], _NUMBER[_OTHER_MARK[mark]]
    for column in columns:
        cells = table.columns[column]
        text = "".join(cells)
        # Without the mark, it takes two separators of thousands in a cell. This spares most columns the slow search.
        if mark in text or _OTHER_MARK[mark] * 2 in _without_digits("\n".join(cells)):
            for index, cell in enumerate(map(str.strip, cells)):
                if containing in cell and own.fullmatch(cell) and not other.fullmatch(cell):
                    return index, column
    return None


def _without_digits(text: str) -> str:
    return text.translate(dict.fromkeys(b"0123456789"))


def _ambiguity(cell: str, mark: str) -> str:
    return (
        f"{describe(cell)} may mean {cell.replace(mark, '')} or a number with decimals; say which mark is the decimal "
        f"one with --decimal or decimal=: '{mark}' for decimals, '{_OTHER_MARK[mark]}' for thousands"
    )


def _column(table: Table, column: int, mark: str, takes_gaps: bool, advice: str) -> Array:
    cells = table.columns[column]
    if are_plain(cells, mark):  # `float` would also take nan, inf and 1_0
        with contextlib.suppress(ValueError):
            plain = cells if mark == "." else [cell.replace(",", ".") for cell in cells]
            return np.fromiter(map(float, plain), np.float64, len(cells))
    texts, numbers = table.texts(column), np.full(len(cells), np.nan)
    truths = _TRUTHS if are_truths(texts) else {}
    for index, cell in enumerate(texts):
        if _NUMBER[mark].fullmatch(cell):
            numbers[index] = float(cell.translate(_TO_PYTHON[mark]))
        elif cell.lower() in truths:
            numbers[index] = truths[cell.lower()]
        elif not (takes_gaps and is_gap(cell)):
            problem = f"{describe(cell)} is not a number" if cell else "the cell is empty"
            raise table.fault(
                index, column, problem + (f" with the decimal mark '{mark}'" if is_numeral(cell) else advice)
            )
    return numbers


def _refuse_total(table: Table, columns: Sequence[int], numbers: Array) -> None:
    """Raise for a last row that says it sums the others up and does so somewhere, or that does so everywhere."""
    above, last = np.nan_to_num(numbers[:-1]), numbers[-1]
    if len(above) < 3:
        return
    sums = np.isclose(last, above.sum(axis=0), rtol=1e-3, atol=0)
    counts = np.maximum(np.isfinite(numbers[:-1]).sum(axis=0), 1)
    means = np.isclose(last, above.sum(axis=0) / counts, rtol=1e-2, atol=0)
    for column, cells in enumerate(table.columns):
        label = cells[-1].strip(" :")
        # A mean is easily matched by chance, so it counts only beside a bare label, and not beside "Mean Girls".
        agrees = sums | means if _TOTAL.fullmatch(label) else sums
        if _TOTAL.match(label) and cells.count(cells[-1]) == 1 and agrees.any():
            raise table.fault(-1, column, f"{describe(cells[-1])} marks a summary of the rows above; delete that row")
    filled = ~np.isnan(last)
    if filled.sum() > 1 and (sums & (np.count_nonzero(above, axis=0) > 2))[filled].all():
        raise table.fault(
            -1, columns[filled.argmax()], "this and the row's other numbers are totals of the rows above; delete it"
        )
