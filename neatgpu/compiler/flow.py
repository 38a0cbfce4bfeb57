"""Branches and loops whose conditions are known only at run time."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from neatgpu.compiler.arrays import Arrays, Storage
from neatgpu.compiler.builder import Builder, is_same
from neatgpu.compiler.dialect import Refusal
from neatgpu.compiler.forms import (
    Conflict,
    Form,
    common_form,
    form_of,
    kinds_in,
    numbers_in,
    rebuilt,
    sources_of,
    views_in,
)
from neatgpu.compiler.ir import Block, Branch, Buffer, Kind, Loop, Operand, Value, is_number, kind_of
from neatgpu.compiler.journal import UNDEFINED, Cell, Changes, Journal
from neatgpu.compiler.operations import LIBRARY

_LIBRARY_COST = 20  # of a call, in instructions


class _Side(NamedTuple):
    block: Block
    changes: Changes


class _Merge(NamedTuple):
    """A cell that the sides of a branch leave different, and the numbers that each has in it."""

    cell: Cell
    form: Form
    chosen: list[Operand]
    otherwise: list[Operand]
    sources: set[Storage]


class _Carried(NamedTuple):
    """A cell whose numbers pass from one turn of a loop to the next, in variables."""

    cell: Cell
    form: Form
    variables: list[Buffer]
    sources: set[Storage]


class Flow:
    def __init__(self, builder: Builder, journal: Journal, arrays: Arrays) -> None:
        self._builder, self._journal, self._arrays = builder, journal, arrays
        self._one_sided: set[tuple[int, Any]] = set()  # cells that only one side of some branch defined

    def choose(self, condition: Operand, chosen: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """`chosen() if condition else otherwise()`."""
        if type(condition) is not Value:
            return chosen() if condition else otherwise()
        result, assign = self._journal.items([UNDEFINED]), self._journal.assign
        self.branch(condition, lambda: assign(result, 0, chosen()), lambda: assign(result, 0, otherwise()))
        if isinstance(result[0], Conflict):
            raise Refusal("both choices must be numbers, or arrays or tuples of one shape")
        return result[0]

    def branch(self, condition: Operand, chosen: Callable[[], object], otherwise: Callable[[], object]) -> None:
        if type(condition) is not Value:
            (chosen if condition else otherwise)()
            return
        builder, first, second = self._builder, self._side(chosen), self._side(otherwise)
        cells = {name: cell for side in (first, second) for name, (cell, _) in side.changes.items()}
        merges = [merge for cell in cells.values() if (merge := self._merge(cell, first, second))]
        if _cost([*first.block, *second.block]) <= builder.dialect.speculation:
            builder.adopt([*first.block, *second.block])
            joined = [[builder.select(condition, *pair) for pair in zip(*each[2:4], strict=True)] for each in merges]
        else:
            held = [self._through_variables(merge, first, second) for merge in merges]
            builder.emit(Branch(condition, first.block, second.block))
            joined = [[builder.load(each) if isinstance(each, Buffer) else each for each in own] for own in held]
        for merge, numbers in zip(merges, joined, strict=True):
            self._journal.assign(*merge.cell, rebuilt(self._arrays, merge.form, iter(numbers), merge.sources))

    def _side(self, translate: Callable[[], object]) -> _Side:
        block: Block = []
        with self._builder.inside(block), self._journal.undone() as changes:
            translate()
        return _Side(block, changes)

    def _merge(self, cell: Cell, first: _Side, second: _Side) -> _Merge | None:
        """What must be merged for a cell. If it needs no run-time choice, it is settled here."""
        a, b = (side.changes.get(cell.name, (cell, cell.value))[1] for side in (first, second))
        if a is UNDEFINED or b is UNDEFINED:
            self._one_sided.add(cell.name)
            if _is_real_variable(cell, b if a is UNDEFINED else a):  # Python would raise, so no score may come of it
                a, b = (math.nan if each is UNDEFINED else each for each in (a, b))
        if a is UNDEFINED or b is UNDEFINED or a is b:
            self._journal.assign(*cell, b if a is UNDEFINED else a)
            return None
        form = common_form(self._builder, form_of(a), form_of(b))
        if form is None:
            self._journal.assign(*cell, Conflict())
            return None
        return _Merge(cell, form, self._numbers(first, a), self._numbers(second, b), sources_of([a, b]))

    def _numbers(self, side: _Side, thing: Any) -> list[Operand]:
        """The numbers in a thing, as they are at the end of a side."""
        if is_number(thing):
            return [thing]
        with self._builder.inside(side.block), self._journal.undone():
            for cell, value in side.changes.values():
                self._journal.assign(*cell, value)
            return numbers_in(self._arrays, thing)

    def _through_variables(self, merge: _Merge, first: _Side, second: _Side) -> list[Buffer | Operand]:
        builder, held = self._builder, []
        for kind, a, b in zip(kinds_in(merge.form), merge.chosen, merge.otherwise, strict=True):
            if is_same(a, b):
                held.append(builder.convert(a, kind))
                continue
            held.append(variable := builder.local(kind))
            known_before = type(b) is not Value or not second.block
            builder.store(variable, 0, b if known_before else 0, first=True)
            for side, number in [(first, a)] if known_before else [(first, a), (second, b)]:
                with builder.inside(side.block):
                    builder.store(variable, 0, number)
        return held

    def repeat(self, turn: Callable[[], Operand], assigned: Iterable[Cell]) -> None:
        """Run `turn` until it returns False. `assigned` is a guess at the cells that it changes.

        If a trial shows that more cells change, or that a whole number becomes a float, the turn is translated again.
        """
        forms = {cell.name: (cell, form_of(cell.value)) for cell in assigned if _is_defined(cell.value)}
        while not self._try_loop(turn, forms):
            pass

    def _try_loop(self, turn: Callable[[], Operand], forms: dict[tuple[int, Any], tuple[Cell, Form]]) -> bool:
        builder, journal, arrays = self._builder, self._journal, self._arrays
        carried = [self._carried(cell, form, cell.value) for cell, form in forms.values()]
        starts = [numbers_in(arrays, each.cell.value) if _is_defined(each.cell.value) else [] for each in carried]
        body: Block = []
        with builder.inside(body):
            with journal.undone() as changes:
                for each in carried:
                    self._resume(each)
                entered, began, read = [each.cell.value for each in carried], journal.tick(), len(arrays.copies_read)
                again = turn()
            if not self._forms_hold(forms, changes):
                return False
            for each, value in zip(carried, entered, strict=True):
                for view in views_in(value):
                    view.storage.sources |= sources_of(changes[each.cell.name][1])
            for copy in arrays.copies_read[read:]:
                if copy.born < began:  # the next turn reads it again
                    arrays.require_unchanged(copy)
            others = [change for name, change in changes.items() if name not in forms]
            new = [
                self._carried(cell, form_of(last), last) for cell, last in others if not _is_unchanged(cell.value, last)
            ]
            carried += new
            self._carry_over(carried, _Side(body, changes))
        for each, start in zip(carried, [*starts, *[[]] * len(new)], strict=True):
            unassigned = [math.nan if each.form is Kind.REAL else 0] * len(each.variables)
            for variable, number in zip(each.variables, start or unassigned, strict=True):
                builder.store(variable, 0, number, first=True)
        builder.emit(Loop(body, again))
        for each in carried:
            self._resume(each)
        return True

    def _carried(self, cell: Cell, form: Form, value: Any) -> _Carried:
        return _Carried(cell, form, [self._builder.local(kind) for kind in kinds_in(form)], set(sources_of(value)))

    def _resume(self, carried: _Carried) -> None:
        numbers = map(self._builder.load, carried.variables)
        self._journal.assign(*carried.cell, rebuilt(self._arrays, carried.form, numbers, carried.sources))

    def _carry_over(self, carried: list[_Carried], turn: _Side) -> None:
        lasts = [turn.changes[each.cell.name][1] for each in carried]
        numbers = [self._numbers(turn, last) for last in lasts]
        for each, last, own in zip(carried, lasts, numbers, strict=True):
            each.sources.update(sources_of(last))
            for variable, number in zip(each.variables, own, strict=True):
                self._builder.store(variable, 0, number)

    def _forms_hold(self, forms: dict[tuple[int, Any], tuple[Cell, Form]], changes: Changes) -> bool:
        """Whether a turn left every cell in the form that it was given. If not, the forms are corrected."""
        hold = True
        for name, (cell, last) in changes.items():
            given = forms[name][1] if name in forms else None
            if given is not None or (_is_defined(cell.value) and not _is_unchanged(cell.value, last)):
                needed = common_form(self._builder, form_of(cell.value) if given is None else given, form_of(last))
            elif cell.value is UNDEFINED and name in self._one_sided and _is_defined(last):
                needed = form_of(last)  # a later turn may leave what an earlier one assigned
            else:
                continue
            if needed is None:  # a turn must then assign it before reading it
                self._journal.assign(*cell, Conflict())
                forms.pop(name, None)
            else:
                forms[name] = cell, needed
            hold &= needed is not None and needed == given
        return hold


def _cost(block: Block) -> float:
    """Roughly the instructions that a block takes. One that has effects cannot be computed in vain at any cost."""
    values = [each for each in block if type(each) is Value]
    if len(values) < len(block):
        return math.nan
    return sum(_LIBRARY_COST if each.operation in LIBRARY else 1 for each in values)


def _is_real_variable(cell: Cell, value: object) -> bool:
    return isinstance(cell.key, str) and cell.key.isidentifier() and is_number(value) and kind_of(value) is Kind.REAL


def _is_defined(thing: object) -> bool:
    return thing is not UNDEFINED and not isinstance(thing, Conflict)


def _is_unchanged(before: Any, after: Any) -> bool:
    return before is after or (is_number(before) and is_same(before, after))
