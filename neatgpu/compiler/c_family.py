"""What the writers of C and of CUDA C++ share: types, expressions, and blocks of statements."""

import abc
import math
from collections.abc import Iterator

import numpy as np

from neatgpu.compiler.ir import Block, Branch, Buffer, Kind, Loop, Operand, Place, Store, Value, kind_of
from neatgpu.compiler.operations import INSTRUCTIONS, LIBRARY, wrapped
from neatgpu.compiler.program import Program

SIGNS = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "quotient": "/", "and": "&", "or": "|", "xor": "^"},
    **{"lt": "<", "le": "<=", "eq": "==", "ne": "!="},
}
_ANY = {name: f"{{0}} {sign} {{1}}" for name, sign in SIGNS.items()}
_ANY |= {"neg": "-{0}", "select": "{0} ? {1} : {2}", "convert": "{0}"}
# Signed overflow is undefined in C, and wraps around on the CPU.
_WHOLE = {name: f"(unsigned long long){{0}} {SIGNS[name]} {{1}}" for name in ("add", "sub", "mul")}
_WHOLE |= {
    "quotient": "{1} ? {0} / {1} : 0",
    "shift_left": "(unsigned long long){0} << ({1} & 63)",
    "shift_right": "{0} >> ({1} & 63)",
}


class Writer(abc.ABC):
    """Writes a program as a function. A subclass has the words in which its language differs."""

    def __init__(self, name: str, program: Program) -> None:
        self._name, self._program, self._escaping = name, program, dict.fromkeys(program.escaping())
        real = "float" if program.bits == 32 else "double"
        self._types = {Kind.BOOL: "bool", Kind.INT: "long long", Kind.SINGLE: "float", Kind.REAL: real}

    @abc.abstractmethod
    def _loop_opening(self, loop: Loop) -> list[str]: ...

    @abc.abstractmethod
    def _on_fault(self) -> str:
        """The statement that reports an index outside its array."""

    def _tables(self, qualifier: str) -> Iterator[str]:
        for table in self._program.buffers_in(Place.TABLE):
            contents = ", ".join(self._literal(each, table.kind) for each in table.contents.tolist())
            yield f"{qualifier} const {self._types[table.kind]} {self._buffer(table)}[] = {{{contents}}};"

    def _body(self, initialiser: str = "") -> Iterator[str]:
        for each in self._program.buffers_in(Place.LOCAL):
            yield f"{self._types[each.kind]} {self._buffer(each)}[{each.size}]{initialiser};"
        yield from (f"{self._types[each.kind]} {self._operand(each)} = 0;" for each in self._escaping)
        yield from self._block(self._program.body)

    def _block(self, block: Block, repeats: bool = False) -> Iterator[str]:
        for each in block:
            if isinstance(each, Value):
                yield from self._definition(each)
            elif isinstance(each, Store):
                yield f"{self._element(each.buffer, each.position)} = {self._operand(each.value)};"
            elif isinstance(each, Branch):
                yield f"if ({self._operand(each.condition)}) {{"
                yield from [*self._side(each.chosen, repeats), "} else {", *self._side(each.otherwise, repeats), "}"]
            elif isinstance(each, Loop):
                yield from self._loop_opening(each)
                yield from self._block(each.body, repeats=True)
                yield from [f"if (!{self._operand(each.again)}) break;", "}"]
            else:
                yield f"if ({self._operand(each.condition)}) {self._on_fault()}"

    def _side(self, block: Block, repeats: bool) -> Iterator[str]:
        return self._block(block)

    def _definition(self, value: Value) -> Iterator[str]:
        declaration = "" if value in self._escaping else f"const {self._types[value.kind]} "
        yield f"{declaration}{self._operand(value)} = {self._expression(value)};"

    def _expression(self, value: Value) -> str:
        if value.buffer:
            return self._element(value.buffer, value.operands[0])
        operands, kind = [self._operand(each) for each in value.operands], kind_of(value.operands[0])
        if value.operation in LIBRARY | INSTRUCTIONS:
            return f"{value.operation}{'f' * (self._types[kind] == 'float')}({', '.join(operands)})"
        return ((kind is Kind.INT and _WHOLE.get(value.operation)) or _ANY[value.operation]).format(*operands)

    def _buffer(self, buffer: Buffer) -> str:
        return f"{self._name + '_' if buffer.place is Place.TABLE else ''}b{self._program.buffers[buffer]}"

    def _element(self, buffer: Buffer, position: Operand) -> str:
        return self._buffer(buffer) + ("" if buffer.by_value else f"[{self._operand(position)}]")

    def _operand(self, operand: Operand) -> str:
        if type(operand) is not Value:
            return self._literal(operand, kind_of(operand))
        return f"v{self._program.values[operand]}"

    def _literal(self, number: float, kind: Kind) -> str:
        if kind is Kind.BOOL:
            return str(number).lower()
        if kind is Kind.INT:
            return (
                f"({wrapped(int(number) + 1)}LL - 1)"
                if wrapped(int(number)) == -(2**63)
                else f"({wrapped(int(number))}LL)"
            )
        with np.errstate(over="ignore"):
            rounded = float(np.float32(number) if self._types[kind] == "float" else number)
        if math.isfinite(rounded):
            return f"({rounded!r}{'f' * (self._types[kind] == 'float')})"
        return f"(({self._types[kind]}){'NAN' if math.isnan(rounded) else '-' * (rounded < 0) + 'INFINITY'})"
