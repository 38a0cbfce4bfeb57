"""What the code assigns, kept so that a branch or a trial of a loop can be undone."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

UNDEFINED = object()


class Variables(dict[str, Any]):
    """The local variables of one call."""

    born: int

    def __missing__(self, name: str) -> object:
        return UNDEFINED


class Items(list[Any]):
    """A list that the code made, or the elements of an array that is held in registers."""

    born: int


class Cell(NamedTuple):
    owner: Any  # Variables or Items
    key: Any

    @property
    def name(self) -> tuple[int, Any]:
        return id(self.owner), self.key

    @property
    def value(self) -> Any:
        return self.owner[self.key]


Changes = dict[tuple[int, Any], tuple[Cell, Any]]


class Journal:
    def __init__(self) -> None:
        self.tick = itertools.count().__next__
        self._start = -1
        self._before: Changes = {}

    def variables(self) -> Variables:
        made = Variables()
        made.born = self.tick()
        return made

    def items(self, values: Iterable[Any]) -> Items:
        made = Items(values)
        made.born = self.tick()
        return made

    def is_older(self, owner: Variables | Items) -> bool:
        """Whether it was made before the innermost branch or loop began."""
        return owner.born < self._start

    def assign(self, owner: Any, key: Any, value: Any) -> None:
        if owner.born < self._start and (id(owner), key) not in self._before:
            self._before[id(owner), key] = Cell(owner, key), owner[key]
        owner[key] = value

    @contextlib.contextmanager
    def undone(self) -> Iterator[Changes]:
        """Undo what the block assigns to older cells. Afterwards the table holds the last value of each."""
        outer, changes = (self._start, self._before), Changes()
        self._start, self._before = self.tick(), {}
        try:
            yield changes
        finally:
            for name, (cell, before) in self._before.items():
                changes[name] = cell, cell.value
                cell.owner[cell.key] = before
            self._start, self._before = outer
