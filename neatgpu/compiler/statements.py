"""Translating statements and calls.

`break`, `continue` and `return` set flags, and what follows them runs under a branch, so that blocks always nest.
"""

import ast
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from neatgpu.compiler.arrays import is_array, kind_held, plain
from neatgpu.compiler.dialect import Dialect, Function, Refusal, TooMuchCodeError
from neatgpu.compiler.expressions import MISUSES, Expressions, Frame, append
from neatgpu.compiler.forms import Conflict
from neatgpu.compiler.ir import Kind, Operand, Value
from neatgpu.compiler.journal import UNDEFINED, Cell
from neatgpu.compiler.series import Series, items_of, series_of
from neatgpu.compiler.source import source_of

# Control has left the present turn of a loop, the loop, or the function. Each implies those before it.
_FLAGS = _LEFT_TURN, _LEFT_LOOP, _LEFT_FUNCTION = "#turn", "#loop", "#function"
_RESULT = "#result"
MOST_INSTRUCTIONS = 300_000
_INSTEAD: dict[type, str] = {
    ast.Assert: "remove it",
    ast.Raise: "end the episode instead",
    ast.Try: "test with if",
    ast.Match: "use if and elif",
    ast.Global: "keep what changes in the state",
    ast.Nonlocal: "keep what changes in the state",
}


class Unrolling(NamedTuple):
    """Which loops of a constant length are written out. That lets their counters fold, and costs compile time."""

    most_turns: int
    budget: float  # of instructions and turns


class OverBudget(Exception):
    """Unrolling has made too much code."""


class Translator(Expressions):
    def __init__(self, dialect: Dialect, in_memory: set[object], unrolling: Unrolling) -> None:
        super().__init__(dialect, in_memory)
        self._unrolling, self._turns = unrolling, 0
        self._callers: list[Function] = []

    def inline(self, function: Function, /, *arguments: Any, **keywords: Any) -> Any:
        if function in self._callers:
            raise Refusal("a function cannot call itself; write a loop")
        frame, outer = Frame(function, source_of(function), self.journal.variables()), getattr(self, "frame", None)
        frame.variables.update(_bound(function, arguments, keywords), **dict.fromkeys(_FLAGS, False))
        self.frame = frame
        self._callers.append(function)
        try:
            self._block(frame.source.body)
        finally:
            self.frame = outer  # type: ignore[assignment]
            self._callers.pop()
        result = frame.variables[_RESULT]
        if result is UNDEFINED or result is None:
            return None
        if isinstance(result, Conflict) or not (
            frame.variables[_LEFT_FUNCTION] is True or _always_returns(frame.source.body)
        ):
            raise frame.source.refusal(frame.source.node, "every path must return the same count of numbers")
        return result

    def _set(self, value: Operand, *names: str) -> None:
        for name in names:
            self.journal.assign(self.frame.variables, name, value)

    def _block(self, body: list[ast.stmt]) -> None:
        for i, node in enumerate(body):
            if self.frame.variables[_LEFT_TURN] is not False:
                self._unless_left(functools.partial(self._block, body[i:]))
                return
            try:
                translate = getattr(self, f"_do_{type(node).__name__}", None)
                if translate is None:
                    raise Refusal(
                        f"this statement is not supported; {_INSTEAD.get(type(node), 'move it out of the function')}"
                    )
                translate(node)
            except MISUSES as error:
                raise self.located(node, error) from None
            if self.builder.count + self._turns > MOST_INSTRUCTIONS:
                place = self.frame.source.place(node)
                raise TooMuchCodeError(f"{place} makes the code longer than {MOST_INSTRUCTIONS:,} instructions")

    def _unless_left(self, translate: Callable[[], None]) -> None:
        def go_on() -> None:
            self._set(False, *_FLAGS)
            translate()

        left = self.frame.variables[_LEFT_TURN]
        self.flow.branch(self.builder.negation(left), go_on, lambda: self._set(True, _LEFT_TURN, *self._implied(left)))

    def _implied(self, left: Operand) -> list[str]:
        return [name for name in _FLAGS if self.frame.variables[name] is left]

    def _do_Pass(self, node: ast.Pass) -> None:
        pass

    def _do_Expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def _do_Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _do_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self.assign(node.target, self.value(node.value))

    def _do_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Subscript):
            owner, key, literal = self.value(node.target.value), self.value(node.target.slice), False
            self.set_item(
                owner, key, self.combined(node.op, self.item(owner, key, literal), self.value(node.value)), literal
            )
            return
        old, change = self.value(node.target), self.value(node.value)
        if isinstance(old, list) and isinstance(node.op, ast.Add):  # in place, so that its other names see it
            for item in items_of(self, change):
                append(self, old, item)
            return
        new = self.combined(node.op, old, change)
        if is_array(old):
            if kind_held(old) in (Kind.BOOL, Kind.INT) and kind_held(new) is not kind_held(old):
                raise Refusal("the array holds whole numbers or truth values; make it of floats, as in [0.0, 0.0]")
            self.arrays.set_item(old, Ellipsis, new)
        else:
            self.assign(node.target, new)

    def _do_If(self, node: ast.If) -> None:
        self.flow.branch(self.condition(node.test), lambda: self._block(node.body), lambda: self._block(node.orelse))

    def _do_Continue(self, node: ast.Continue) -> None:
        self._set(True, _LEFT_TURN)

    def _do_Break(self, node: ast.Break) -> None:
        self._set(True, _LEFT_TURN, _LEFT_LOOP)

    def _do_Return(self, node: ast.Return) -> None:
        self._set(node.value and self.value(node.value), _RESULT)
        self._set(True, *_FLAGS)

    def _do_While(self, node: ast.While) -> None:
        def turn() -> Operand:
            self._turn(node)
            return self.flow.choose(self.frame.variables[_LEFT_LOOP], lambda: False, lambda: self.condition(node.test))

        self._loop(node, self.condition(node.test), turn, [])

    def _do_For(self, node: ast.For) -> None:
        series = series_of(self, self.value(node.iter))
        if not self._unrolls(node, series):
            self._counted_loop(node, series)
            return
        for i in range(series.length):
            self._turns += 1
            if self.builder.count + self._turns > self._unrolling.budget:
                raise OverBudget
            self._unless_left(functools.partial(self._turn_of, node, series, i))
        self._after_loop(node)

    def _unrolls(self, node: ast.For, series: Series) -> bool:
        if type(series.length) is Value:
            return False
        if series.length <= 1 or not series.uniform or _names(node).appends:
            return True
        return series.length <= self._unrolling.most_turns and _names(node).reads_target

    def _counted_loop(self, node: ast.For, series: Series) -> None:
        counter, apply = self.journal.items([0]), self.builder.apply

        def turn() -> Operand:
            self._turn_of(node, series, counter[0])
            self.journal.assign(counter, 0, apply("add", counter[0], 1))
            return apply(
                "and", apply("lt", counter[0], series.length), self.builder.negation(self.frame.variables[_LEFT_LOOP])
            )

        self._loop(node, apply("lt", 0, series.length), turn, [Cell(counter, 0)])

    def _loop(self, node: ast.For | ast.While, begins: Operand, turn: Callable[[], Operand], cells: list[Cell]) -> None:
        def whole_turn() -> Operand:
            self._set(False, *_FLAGS)
            again = turn()
            self._set(False, _LEFT_TURN, _LEFT_LOOP)
            return again

        variables, names = self.frame.variables, _names(node)
        assigned = [*names.assigned, *(name for name in names.augmented if not is_array(variables[name]))]
        guess = [*cells, *(Cell(variables, name) for name in assigned)]
        self.flow.branch(begins, lambda: self.flow.repeat(whole_turn, guess), lambda: None)
        self._after_loop(node)

    def _turn_of(self, node: ast.For, series: Series, index: Operand) -> None:
        self.assign(node.target, series.item(index))
        self._turn(node)

    def _turn(self, node: ast.For | ast.While) -> None:
        self._block(node.body)
        self._set(self.frame.variables[_LEFT_LOOP], _LEFT_TURN)

    def _after_loop(self, node: ast.For | ast.While) -> None:
        if node.orelse:
            raise Refusal("a loop cannot have an else; set a variable before the break")
        self._set(self.frame.variables[_LEFT_FUNCTION], _LEFT_TURN, _LEFT_LOOP)


class _Names(NamedTuple):
    assigned: list[str]
    augmented: list[str]
    reads_target: bool  # if not, all turns are alike, and unrolling gains nothing
    appends: bool


@functools.lru_cache(maxsize=1024)
def _names(loop: ast.For | ast.While) -> _Names:
    nodes = [node for statement in loop.body for node in ast.walk(statement)]
    targets = (
        [node.id for node in ast.walk(loop.target) if isinstance(node, ast.Name)] if isinstance(loop, ast.For) else []
    )
    augmented = [node.target for node in nodes if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    return _Names(
        assigned=[*targets, *(name.id for name in names if isinstance(name.ctx, ast.Store) and name not in augmented)],
        augmented=[name.id for name in augmented],
        reads_target=any(name.id in targets and isinstance(name.ctx, ast.Load) for name in names),
        appends=any(isinstance(node, ast.Attribute) and node.attr == "append" for node in nodes),
    )


def _bound(function: Function, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    code = function.__code__
    simple = not (keywords or code.co_kwonlyargcount or code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS))
    if simple and len(arguments) == code.co_argcount:  # most calls, for which a signature would be the slowest part
        return dict(zip(code.co_varnames, arguments, strict=False))
    bound = inspect.signature(function, follow_wrapped=False).bind(*arguments, **keywords)
    bound.apply_defaults()
    return {name: plain(value) for name, value in bound.arguments.items()}


def _always_returns(body: list[ast.stmt]) -> bool:
    match body[-1:]:
        case [ast.If(body=chosen, orelse=otherwise)]:
            return _always_returns(chosen) and _always_returns(otherwise)
        case [ast.Return() | ast.While(test=ast.Constant(value=True))]:
            return True
    return False
