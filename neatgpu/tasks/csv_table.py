"""Finding the header and the rows in a CSV file, as spreadsheets save them. The cells stay text."""

import contextlib
import csv
import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from neatgpu.errors import UsageError, describe, nearest
from neatgpu.memory import require_memory
from neatgpu.policy.columns import folded
from neatgpu.storage.files import StrPath, read_text

MAX_BYTES = 2**29
_ROWS_TO_SEARCH = 100  # for the header
_BYTES_FOR_A_CELL = 100
# The first wins where there is only one column, so that a comma in it is a decimal mark.
_DELIMITERS = (";", ",", "\t")
_DELIMITER_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    path: StrPath
    delimiter: str
    names: list[str]  # "" for a column without one
    header_row: int
    rows: list[int]  # the number that a spreadsheet shows for each row of data
    columns: list[tuple[str, ...]]

    def find(self, name: str) -> list[int]:
        """The columns of that name. Case and spacing count only where they tell columns apart."""
        alike = self._by_folded_name.get(folded(name))
        if alike is None:
            raise _missing(self.path, name, self.names, self.header_row)
        return [column for column in alike if self.names[column] == name] or alike

    def find_one(self, name: str) -> int:
        first, *others = self.find(name)
        if others:
            both = f"columns {first + 1} and {others[0] + 1} are both named {describe(name)}"
            raise UsageError(f"{self.path}, row {self.header_row}: {both}; rename one")
        return first

    def texts(self, column: int) -> list[str]:
        return [cell.strip() for cell in self.columns[column]]

    def filled_texts(self, column: int) -> list[str]:
        texts = self.texts(column)
        if "" in texts:
            raise self.fault(texts.index(""), column, "the cell is empty")
        return texts

    def place(self, index: int, column: int) -> str:
        return f"row {self.rows[index]}, column {describe(self.names[column] or column + 1)}"

    def fault(self, index: int, column: int, problem: str) -> UsageError:
        return UsageError(f"{self.path}, {self.place(index, column)}: {problem}")

    @functools.cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            found.setdefault(folded(name), []).append(column)
        return found


def read_table(path: StrPath, wanted: Sequence[str], delimiter: str | None, encoding: str) -> Table:
    """Read a CSV file's cells. The header is the row that holds the `wanted` names, which also shows the delimiter."""
    advice = "; save it as CSV UTF-8, or name its encoding, such as cp1252 or utf-16, with --encoding or encoding="
    lines = read_text(path, MAX_BYTES, encoding=str(encoding), advice=advice).removeprefix("\ufeff").split("\n")
    declared = _DELIMITER_LINE.fullmatch(lines[0])
    if declared:
        lines[0], delimiter = "", delimiter or declared[1]
    header_row, delimiter, names = _header(path, lines, wanted, _candidates(delimiter))
    require_memory(_BYTES_FOR_A_CELL * len(lines) * len(names), f"reading {path}")
    record: list[str] = []
    rows, records, row = [], [], header_row
    try:
        for row, record in enumerate(itertools.islice(_records(lines, delimiter), header_row, None), header_row + 1):
            if any(map(str.strip, record)):
                rows.append(row)
                records.append(record)
    except csv.Error as error:
        raise UsageError(f"{path}, row {row + 1}: {error}; is a closing quote missing?") from None
    if record:
        raise UsageError(f"{path}, row {row}: a quote opens and never closes")
    if not rows:
        raise UsageError(f"{path} has no rows of data below its header")
    for row, record in zip(rows, records, strict=True):
        if len(record) != len(names):
            _require_width(f"{path}, row {row}", record, names, delimiter)
    columns = list(itertools.islice(zip(*records, strict=False), len(names)))
    return Table(path, delimiter, names, header_row, rows, columns)


def _candidates(delimiter: str | None) -> Sequence[str]:
    if delimiter is None:
        return _DELIMITERS
    character = "\t" if delimiter in ("tab", r"\t") else delimiter
    if not isinstance(character, str) or len(character) != 1 or character in '"\r\n':
        raise UsageError(f"the delimiter must be one character other than a quote, or 'tab', got {describe(delimiter)}")
    return [character]


def _records(lines: list[str], delimiter: str) -> Iterable[list[str]]:
    """The CSV records of some lines. They end with an empty one, unless an open quote swallows it."""
    ended = (line + "\n" for line in itertools.chain(lines, [""]))
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True)


def _header(
    path: StrPath, lines: list[str], wanted: Sequence[str], delimiters: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Find the header's row number, delimiter and names.

    A title may hold a wanted name too, but has fewer words beside it.
    """
    candidates, keys = [], set(map(folded, wanted))
    for delimiter in delimiters:
        filled = (each for each in enumerate(_records(lines, delimiter), 1) if any(map(str.strip, each[1])))
        with contextlib.suppress(csv.Error):  # the wrong delimiter, or else the full reading reports it
            for row, record in itertools.islice(filled, _ROWS_TO_SEARCH):
                candidates.append((row, delimiter, [cell.strip() for cell in record]))
    if not candidates:
        raise UsageError(f"{path} is empty, or is not a CSV file")

    def likeness(candidate: tuple[int, str, list[str]]) -> tuple[int, bool, int, int]:
        cells = list(filter(None, candidate[2]))
        words = sum(cell[0].isalpha() for cell in cells)
        return len(keys.intersection(map(folded, cells))), len(cells) > 1, words, -candidate[0]

    row, delimiter, names = max(candidates, key=likeness)
    while not names[-1]:
        names.pop()
    present = set(map(folded, names))
    for name in wanted:
        if folded(name) not in present:
            raise _missing(path, name, names, row)
    return row, delimiter, names


def _require_width(place: str, record: list[str], names: list[str], delimiter: str) -> None:
    """Raise unless a row has as many cells as the header.

    Empty cells beyond the header are only what a spreadsheet pads its rows with.
    """
    if len(record) < len(names):
        raise UsageError(
            f"{place}, column {describe(names[len(record)])}: the cell is missing, as the row has only "
            f"{len(record)} of the header's {len(names)} and begins with {describe(record[0])}"
        )
    for column, cell in enumerate(record[len(names) :], len(names) + 1):
        if cell.strip():
            advice = f"name the column, or put quotes around a cell that holds {describe(delimiter)}"
            raise UsageError(f"{place}, column {column}: {describe(cell)} lies beyond the header's last name; {advice}")


def _missing(path: StrPath, name: str, names: list[str], row: int) -> UsageError:
    if len(names) == 1:
        found = f"row {row} is one cell, {describe(names[0])}; if it is several, give --delimiter or delimiter="
    else:
        found = f"the nearest is {describe(nearest(name, names))}, and row {row} has {describe(names)}"
    return UsageError(f"{path} has no column {describe(name)}; {found}")
