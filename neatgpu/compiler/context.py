"""What one translation works with, and Python's operators on numbers and arrays."""

import abc
import functools
from typing import Any

from neatgpu.compiler import definitions
from neatgpu.compiler.arrays import Arrays
from neatgpu.compiler.builder import Builder
from neatgpu.compiler.dialect import Dialect, Function
from neatgpu.compiler.flow import Flow
from neatgpu.compiler.ir import Kind, Operand, Value, kind_of
from neatgpu.compiler.journal import Journal

_MOST_MULTIPLIED = 64  # the highest constant power that is written as products
# For whole numbers, and for floats.
_DEFINED: dict[str, tuple[Function, Function]] = {
    "floor_division": (definitions.whole_floor_division, definitions.floor_division),
    "modulo": (definitions.whole_modulo, definitions.modulo),
}


class Context(abc.ABC):
    def __init__(self, dialect: Dialect, in_memory: set[object]) -> None:
        self.builder, self.journal = Builder(dialect), Journal()
        self.arrays = Arrays(self.builder, self.journal, in_memory)
        self.flow = Flow(self.builder, self.journal, self.arrays)

    @abc.abstractmethod
    def inline(self, function: Function, /, *arguments: Any, **keywords: Any) -> Any:
        """Translate a call of a plain Python function, and give what it returns."""

    def operate(self, name: str, *things: Any) -> Any:
        """Apply an operation to numbers, or to the elements of arrays."""
        return self.arrays.mapped(self.operation(name), *things)

    def operation(self, name: str) -> Function:
        """The function of single numbers for one of Python's operators, or for an operation of the builder."""
        own: Function | None = getattr(self, f"_operator_{name}", None)
        if name in _DEFINED:
            return lambda a, b: self.inline(_DEFINED[name][not _are_whole(a, b)], a, b)
        if own is None and name in self.builder.dialect.expansions:
            return functools.partial(self._expanded, name)
        return own or functools.partial(self.builder.apply, name)

    def truth(self, operand: Operand) -> Operand:
        return self.builder.convert(operand, Kind.BOOL)

    def _expanded(self, name: str, *operands: Operand) -> Operand:
        if Value not in map(type, operands):
            return self.builder.apply(name, *operands)
        return self.inline(self.builder.dialect.expansions[name], *operands)

    def _operator_gt(self, a: Operand, b: Operand) -> Operand:
        return self.builder.apply("lt", b, a)

    def _operator_ge(self, a: Operand, b: Operand) -> Operand:
        return self.builder.apply("le", b, a)

    def _operator_invert(self, a: Operand) -> Operand:
        """As in NumPy, the inverse of a truth value is its negation."""
        return self.builder.apply("xor", a, True if kind_of(a) is Kind.BOOL else -1)

    def _operator_abs(self, a: Operand) -> Operand:
        return self.inline(definitions.whole_absolute, a) if _are_whole(a) else self.builder.apply("fabs", a)

    def _operator_lshift(self, a: Operand, b: Operand) -> Operand:
        if type(a) is int and type(b) is int and b <= 2 * 64:
            return a << b  # a constant may be wider, as in (1 << 64) - 1
        return self.builder.select(self.builder.apply("lt", b, 64), self.builder.apply("shift_left", a, b), 0)

    def _operator_rshift(self, a: Operand, b: Operand) -> Operand:
        return self.builder.apply("shift_right", a, self.inline(definitions.least, b, 63))

    def _operator_power(self, base: Operand, exponent: Operand) -> Operand:
        if type(exponent) is int and abs(exponent) <= _MOST_MULTIPLIED and (type(base) is Value or type(base) is int):
            product = self._multiplied(base, abs(exponent))
            return product if exponent >= 0 else self.builder.apply("div", 1.0, product)
        if type(exponent) is float and exponent == 2.0:
            return self._multiplied(self.builder.convert(base, Kind.REAL), 2)
        if _are_whole(base, exponent):
            return self.inline(definitions.whole_power, base, exponent)
        return self.builder.apply("pow", base, exponent)

    def _multiplied(self, base: Operand, exponent: int) -> Operand:
        product = self.builder.convert(1, max(kind_of(base), Kind.INT))
        for bit in reversed(f"{exponent:b}"):
            product = self.builder.apply("mul", product, base) if bit == "1" else product
            base = self.builder.apply("mul", base, base)
        return product


def _are_whole(*operands: Operand) -> bool:
    return max(map(kind_of, operands)) <= Kind.INT
