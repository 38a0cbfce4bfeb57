"""A program as CUDA C++, for one thread.

The text relies on kernels/cuda/prelude.cuh, `__float_as_int` and the C library, and on nothing else of CUDA's.
"""

import math
from collections.abc import Iterator

import numpy as np

from neatgpu.compiler.ir import (
    Block,
    Branch,
    Buffer,
    Kind,
    Loop,
    Operand,
    Place,
    Store,
    Value,
    inputs_of,
    kind_of,
    walk,
)
from neatgpu.compiler.operations import INSTRUCTIONS, LIBRARY, wrapped
from neatgpu.compiler.program import Program

_MOST_CACHED = 3500  # of our instructions, which make about as much machine code as a multiprocessor keeps at hand
_SIGNS = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "quotient": "/", "and": "&", "or": "|", "xor": "^"},
    **{"lt": "<", "le": "<=", "eq": "==", "ne": "!="},
}
_ANY = {name: f"{{0}} {sign} {{1}}" for name, sign in _SIGNS.items()}
_ANY |= {"neg": "-{0}", "select": "{0} ? {1} : {2}", "convert": "{0}", "bits": "__float_as_int({0})"}
# Right but for the last bit or two. The exact ones branch for their rare cases, and no work can overlap a branch.
_RELAXED = {"div": "rough_div({0}, {1})", "sqrt": "rough_sqrt({0})"}
# Signed overflow is undefined in C++, and wraps around on the CPU.
_WHOLE = {name: f"(unsigned long long){{0}} {_SIGNS[name]} {{1}}" for name in ("add", "sub", "mul")}
_WHOLE |= {
    "quotient": "{1} ? {0} / {1} : 0",
    "shift_left": "(unsigned long long){0} << ({1} & 63)",
    "shift_right": "{0} >> ({1} & 63)",
}


def device_function(name: str, program: Program) -> str:
    """C++ that defines the function `name`, and the tables that it reads."""
    return "\n".join(_Writer(name, program).lines()) + "\n"


def paced_loops(program: Program) -> list[Loop]:
    """The loops at whose start the threads of a block wait for each other.

    Each turn of a long loop fetches its code anew, and warps that run close together fetch it once. Loops within
    branches and innermost loops are left out, since threads differ in how often they take them.
    """
    return list(_long_outer_loops(program.body)) if program.relaxed else []


def _long_outer_loops(block: Block) -> Iterator[Loop]:
    for loop in (each for each in block if isinstance(each, Loop)):
        if len(list(walk(loop.body))) > _MOST_CACHED and any(isinstance(each, Loop) for each in loop.body):
            yield from list(_long_outer_loops(loop.body)) or [loop]


def _reals_from_outside(block: Block) -> list[Value]:
    own = {each for each in walk(block) if type(each) is Value}
    read = dict.fromkeys(one for each in walk(block) for one in inputs_of(each) if type(one) is Value)
    return [each for each in read if each.kind is Kind.REAL and each not in own]


class _Writer:
    def __init__(self, name: str, program: Program) -> None:
        self._name, self._program, self._escaping = name, program, dict.fromkeys(program.escaping())
        self._paced = set(map(id, paced_loops(program)))
        self._names: dict[Value, str] = {}  # of the copies that stand in for values
        real = "float" if program.bits == 32 else "double"
        self._types = {Kind.BOOL: "bool", Kind.INT: "long long", Kind.SINGLE: "float", Kind.REAL: real}

    def lines(self) -> Iterator[str]:
        program, types = self._program, self._types
        for table in program.buffers_in(Place.TABLE):
            contents = ", ".join(self._literal(each, table.kind) for each in table.contents.tolist())
            yield f"__device__ const {types[table.kind]} {self._buffer(table)}[] = {{{contents}}};"
        parameters = [
            f"{types[each.kind]}{'' if each.by_value else '*'} {self._buffer(each)}" for each in program.parameters
        ]
        returned = types[program.result.kind] if program.result else "void"
        yield f"__device__ {returned} {self._name}({', '.join(parameters)}) {{"
        yield from (
            f"{types[each.kind]} {self._buffer(each)}[{each.size}];" for each in program.buffers_in(Place.LOCAL)
        )
        yield from (f"{types[each.kind]} {self._operand(each)} = 0;" for each in self._escaping)
        yield from self._block(program.body)
        yield f"return {self._element(program.result, 0)};\n}}" if program.result else "}"

    def _block(self, block: Block, repeats: bool = False) -> Iterator[str]:
        for each in block:
            if isinstance(each, Value):
                declaration = "" if each in self._escaping else f"const {self._types[each.kind]} "
                yield f"{declaration}{self._operand(each)} = {self._expression(each)};"
            elif isinstance(each, Store):
                yield f"{self._element(each.buffer, each.position)} = {self._operand(each.value)};"
            elif isinstance(each, Branch):
                yield f"if ({self._operand(each.condition)}) {{"
                yield from [*self._side(each.chosen, repeats), "} else {", *self._side(each.otherwise, repeats), "}"]
            elif isinstance(each, Loop):
                yield from ["#pragma unroll 1", "for (;;) {", "keep_pace();" * (id(each) in self._paced)]
                yield from self._block(each.body, repeats=True)
                yield f"if (!{self._operand(each.again)}) break;\n}}"
            else:
                yield f"if ({self._operand(each.condition)}) index_fault[0] = 1.0f;"

    def _side(self, block: Block, repeats: bool) -> Iterator[str]:
        """One side of a branch. In a robot's loops it reads opaque copies of the values from outside.

        Otherwise NVRTC would work out all that it can before the loop, for every contact that does not touch too, and
        spill the results to memory.
        """
        outside = _reals_from_outside(block) if repeats and self._program.relaxed else []
        copies = {each: f"{self._operand(each)}_" for each in outside}
        yield from (f"const float {name} = opaque({self._operand(each)});" for each, name in copies.items())
        names, self._names = self._names, self._names | copies
        yield from self._block(block)
        self._names = names

    def _expression(self, value: Value) -> str:
        if value.buffer:
            return self._element(value.buffer, value.operands[0])
        operands, kind = [self._operand(each) for each in value.operands], kind_of(value.operands[0])
        if self._program.relaxed and self._types[kind] == "float" and value.operation in _RELAXED:
            return _RELAXED[value.operation].format(*operands)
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
        return self._names.get(operand) or f"v{self._program.values[operand]}"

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
