"""A program as portable C99 that people can read, and that compiles without warnings. It needs `HEADERS`."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from neatgpu.compiler.c_family import SIGNS, Writer
from neatgpu.compiler.ir import Block, Buffer, Kind, Loop, Operand, Store, Value, blocks_of, inputs_of, walk
from neatgpu.compiler.program import Program

HEADERS = ("math.h", "stdbool.h")
_PRECEDENCE = {"add": 1, "sub": 1, "mul": 2, "div": 2}
_LONGEST_TERM = 72  # characters. A longer one gets a name and a line of its own


def c_function(name: str, program: Program, parameters: Sequence[str]) -> str:
    """C that defines `void name(...)` on named arrays, and its tables.

    The first array is only read. After an index outside its array, the second is all NaN.
    """
    return "\n".join(_C99Writer(name, program, parameters).lines()) + "\n"


def _terms(block: Block, uses: collections.Counter[Value]) -> Iterator[Value]:
    """The arithmetic that one later line of the same block uses, and no other, so that it can be written there."""
    for each in block:
        for inner in blocks_of(each):
            yield from _terms(inner, uses)
        for one in inputs_of(each) if isinstance(each, Value | Store) else ():
            if type(one) is Value and one.kind is Kind.REAL and one.operation in _PRECEDENCE and uses[one] == 1:
                yield one


class _C99Writer(Writer):
    def __init__(self, name: str, program: Program, parameters: Sequence[str]) -> None:
        super().__init__(name, program)
        self._parameters = dict(zip(program.parameters, parameters, strict=True))
        uses = collections.Counter(one for each in walk(program.body) for one in inputs_of(each) if type(one) is Value)
        self._terms = set(_terms(program.body, uses)) - self._escaping.keys()
        self._unnamed: dict[Value, str] = {}
        self._numbers: dict[Value, int] = {}

    def lines(self) -> Iterator[str]:
        yield from self._tables("static")
        declared = [f"{self._types[buffer.kind]} *{name}" for buffer, name in self._parameters.items()]
        yield f"void {self._name}(const {', '.join(declared)}) {{"
        used = {each.buffer for each in walk(self._program.body) if isinstance(each, Value | Store)}
        yield from (f"    (void){name};" for buffer, name in self._parameters.items() if buffer not in used)
        depth = 1
        for line in self._body(" = {0}"):
            depth -= line.startswith("}")
            yield "    " * depth + line
            depth += line.endswith("{")
        yield "}"

    def _loop_opening(self, loop: Loop) -> list[str]:
        return ["for (;;) {"]

    def _on_fault(self) -> str:
        buffer, name = list(self._parameters.items())[1]
        return f"{{ for (int i = 0; i < {buffer.size}; i++) {name}[i] = NAN; return; }}"

    def _definition(self, value: Value) -> Iterator[str]:
        if value in self._terms and len(text := self._expression(value)) <= _LONGEST_TERM:
            self._unnamed[value] = text
        else:
            yield from super()._definition(value)

    def _expression(self, value: Value) -> str:
        if value.operation == "neg":
            return f"-{self._grouped(value.operands[0], 3)}"
        if value.kind is not Kind.REAL or value.operation not in _PRECEDENCE:
            return super()._expression(value)
        level, (left, right) = _PRECEDENCE[value.operation], value.operands
        return f"{self._grouped(left, level)} {SIGNS[value.operation]} {self._grouped(right, level + 1)}"

    def _grouped(self, operand: Operand, level: int) -> str:
        """An operand that binds at least so tightly. The order of the operations stays, and with it their rounding."""
        is_loose = operand in self._unnamed and _PRECEDENCE[operand.operation] < level
        return f"({self._operand(operand)})" if is_loose else self._operand(operand)

    def _buffer(self, buffer: Buffer) -> str:
        return self._parameters.get(buffer) or super()._buffer(buffer)

    def _element(self, buffer: Buffer, position: Operand) -> str:
        return f"{self._buffer(buffer)}[{position if type(position) is int else self._operand(position)}]"

    def _operand(self, operand: Operand) -> str:
        if type(operand) is not Value:
            return super()._operand(operand)
        return self._unnamed.get(operand) or f"v{self._numbers.setdefault(operand, len(self._numbers))}"

    def _literal(self, number: float, kind: Kind) -> str:
        if self._types[kind] == "float" and abs(number) <= float(np.finfo(np.float32).max):
            return f"{np.float32(number)!s}f"  # the fewest digits that mean this number
        return super()._literal(number, kind)
