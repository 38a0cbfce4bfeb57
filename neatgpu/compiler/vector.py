"""A program as LLVM text that runs one world in each lane of a vector.

Where lanes part ways, each side of a branch runs under a mask, and is skipped if no lane takes it. No lane's result
depends on another's.
"""

import itertools
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neatgpu.compiler.ir import Block, Branch, Buffer, Kind, Loop, Operand, Place, Store, Value, kind_of
from neatgpu.compiler.operations import COMPARISONS, INSTRUCTIONS, LIBRARY, wrapped
from neatgpu.compiler.program import Program

_FLOAT = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "neg": "fneg"}
_FLOAT |= {"lt": "fcmp olt", "le": "fcmp ole", "eq": "fcmp oeq", "ne": "fcmp une"}
_WHOLE = {name: name for name in ("add", "sub", "mul", "and", "or", "xor")}
_WHOLE |= {"lt": "icmp slt", "le": "icmp sle", "eq": "icmp eq", "ne": "icmp ne"}
_SHIFTS = {"shift_left": "shl", "shift_right": "ashr"}
_BITS = {"i1": 1, "i32": 32, "i64": 64, "float": 32, "double": 64}
_SUFFIXES = {"i64": "i64", "float": "f32", "double": "f64"}

# Calls the C library for the lanes that are switched on.
_EACH_LANE = """define internal {vector} @each.{name}({parameters}, <{width} x i1> %mask)
    noinline nounwind memory(none) {{
start:
  %all = bitcast <{width} x i1> %mask to i{width}
  br label %test
test:
  %left = phi i{width} [%all, %start], [%fewer, %call]
  %results = phi {vector} [zeroinitializer, %start], [%more, %call]
  %none = icmp eq i{width} %left, 0
  br i1 %none, label %end, label %call
call:
  %lane = call i{width} @llvm.cttz.i{width}(i{width} %left, i1 true)
  {extractions}
  %result = call {number} @{name}({arguments})
  %more = insertelement {vector} %results, {number} %result, i{width} %lane
  %below = sub i{width} %left, 1
  %fewer = and i{width} %left, %below
  br label %test
end:
  ret {vector} %results
}}
declare {number} @{name}({arguments})"""


class Tables(NamedTuple):
    """How parameters lie in memory: a row for each number, and a column for each lane."""

    width: int  # of a vector
    stride: int  # from one row to the next
    number: str  # LLVM's name for the type that they are stored in


def lanes_function(program: Program, tables: Tables) -> str:
    """Text that defines `@lanes(parameters..., mask)`, which returns the lanes with a fault, and then any result."""
    return "\n".join(_Writer(program, tables).lines())


class _Writer:
    def __init__(self, program: Program, tables: Tables) -> None:
        self._program, self._tables, self._width = program, tables, tables.width
        self._types = {Kind.BOOL: "i1", Kind.INT: "i64", Kind.SINGLE: "float"}
        self._types[Kind.REAL] = "float" if program.bits == 32 else "double"
        self._escaping = {value: f"%e{i}" for i, value in enumerate(program.escaping())}
        self._names: dict[Value, str] = {}
        self._counter, self._code = itertools.count(), list[str]()
        self._declarations: dict[str, None] = {}
        self._mask, self._masks = "%mask", self._vector("i1")
        self._allocations, self._unmasked = list[str](), set[Buffer]()

    def lines(self) -> Iterator[str]:
        program, masks = self._program, self._masks
        for each in program.buffers_in(Place.LOCAL):
            self._code.append(f"{self._address(each)} = alloca [{each.size} x {self._vector_of(each.kind)}]")
        for name, vector in [
            ("%faults", masks),
            *((own, self._vector_of(each.kind)) for each, own in self._escaping.items()),
        ]:
            self._code += [f"{name} = alloca {vector}", f"store {vector} zeroinitializer, ptr {name}"]
        self._block(program.body, "%mask")
        returned = [(masks, self._do(f"load {masks}, ptr %faults"))]
        if program.result:
            returned.append((self._vector_of(program.result.kind), self._load(program.result, 0)))
        record, pair = f"{{{', '.join(vector for vector, _ in returned)}}}", "poison"
        for i, (vector, name) in enumerate(returned):
            pair = self._do(f"insertvalue {record} {pair}, {vector} {name}, {i}")
        for table in program.buffers_in(Place.TABLE):
            number = self._types[table.kind]
            contents = ", ".join(f"{number} {_literal(each, number)}" for each in table.contents.tolist())
            yield f"{self._address(table)} = private constant [{table.size} x {number}] [{contents}]"
        parameters = "".join(f"ptr noalias {self._address(each)}, " for each in program.parameters)
        yield f"define internal {record} @lanes({parameters}{masks} %mask) alwaysinline {{"
        yield from [*self._allocations, *self._code, f"ret {record} {pair}", "}", *self._declarations]

    def _do(self, instruction: str) -> str:
        name = f"%t{next(self._counter)}"
        self._code.append(f"{name} = {instruction}")
        return name

    def _vector(self, number: str) -> str:
        return f"<{self._width} x {number}>"

    def _vector_of(self, kind: Kind) -> str:
        return self._vector(self._types[kind])

    def _splat(self, constant: float, number: str) -> str:
        return f"splat ({number} {_literal(constant, number)})"

    def _operand(self, operand: Operand) -> str:
        if type(operand) is not Value:
            return self._splat(operand, self._types[kind_of(operand)])
        if operand in self._escaping:
            return self._do(f"load {self._vector_of(operand.kind)}, ptr {self._escaping[operand]}")
        return self._names[operand]

    def _block(self, block: Block, mask: str) -> None:
        outer, self._mask = self._mask, mask
        for each in block:
            if isinstance(each, Value):
                name = self._names[each] = self._load(each.buffer, *each.operands) if each.buffer else self._value(each)
                if each in self._escaping:
                    self._code.append(f"store {self._vector_of(each.kind)} {name}, ptr {self._escaping[each]}")
            elif isinstance(each, Store):
                self._store(each)
            elif isinstance(each, Branch):
                chosen = self._masked(each.condition)
                self._unless_empty(each.chosen, chosen)
                self._unless_empty(each.otherwise, self._do(f"xor {self._masks} {mask}, {chosen}"))
            elif isinstance(each, Loop):
                self._loop(each)
            else:
                before = self._do(f"load {self._masks}, ptr %faults")
                faults = self._do(f"or {self._masks} {before}, {self._masked(each.condition)}")
                self._code.append(f"store {self._masks} {faults}, ptr %faults")
        self._mask = outer

    def _masked(self, condition: Operand) -> str:
        return self._select(self._mask, self._masks, self._operand(condition), "zeroinitializer")

    def _any(self, mask: str) -> str:
        return self._do(f"icmp ne i{self._width} {self._do(f'bitcast {self._masks} {mask} to i{self._width}')}, 0")

    def _unless_empty(self, block: Block, mask: str) -> None:
        if block:
            label = f"b{next(self._counter)}"
            self._code.append(f"br i1 {self._any(mask)}, label %{label}, label %{label}.end\n{label}:")
            self._block(block, mask)
            self._code.append(f"br label %{label}.end\n{label}.end:")

    def _loop(self, loop: Loop) -> None:
        """Its variables are written without a mask, and a lane's last values are set aside when it leaves.

        A mask would cost a blend for each variable in every turn, even for those that the turn left alone.
        """
        label, outer = f"l{next(self._counter)}", (self._mask, self._unmasked)
        asides = {each: self._set_aside(each) for each in _carried_by(loop)}
        self._code.append(f"br label %{label}.before\n{label}.before:\nbr label %{label}\n{label}:")
        self._mask = self._do(f"phi {self._masks} [{self._mask}, %{label}.before], [%{label}.again, %{label}.test]")
        self._unmasked = set(asides)
        self._block(loop.body, self._mask)
        self._code.append(f"%{label}.again = freeze {self._masks} {self._masked(loop.again)}")
        leaving = self._do(f"xor {self._masks} {self._mask}, %{label}.again")
        self._code.append(f"br i1 {self._any(leaving)}, label %{label}.leave, label %{label}.test\n{label}.leave:")
        for each, aside in asides.items():
            self._copy(each.kind, self._address(each), aside, leaving)
        self._code.append(f"br label %{label}.test\n{label}.test:")
        self._code.append(f"br i1 {self._any(f'%{label}.again')}, label %{label}, label %{label}.end\n{label}.end:")
        for each, aside in asides.items():
            self._copy(each.kind, aside, self._address(each))
        self._mask, self._unmasked = outer

    def _set_aside(self, variable: Buffer) -> str:
        aside = f"%a{next(self._counter)}"
        self._allocations.append(f"{aside} = alloca {self._vector_of(variable.kind)}")
        self._copy(variable.kind, self._address(variable), aside)
        return aside

    def _copy(self, kind: Kind, source: str, target: str, mask: str | None = None) -> None:
        vector = self._vector_of(kind)
        value = self._do(f"load {vector}, ptr {source}")
        if mask is not None:
            value = self._select(mask, vector, value, self._do(f"load {vector}, ptr {target}"))
        self._code.append(f"store {vector} {value}, ptr {target}")

    def _value(self, value: Value) -> str:
        name, operands = value.operation, [self._operand(each) for each in value.operands]
        number, result = self._types[kind_of(value.operands[-1])], self._types[value.kind]
        vector, listed = self._vector(number), ", ".join(operands)
        if name == "select":
            return self._select(operands[0], vector, *operands[1:])
        if name == "convert":
            return self._converted(operands[0], number, result)
        if name in LIBRARY:
            return self._each_lane(name + "f" * (number == "float"), number, operands)
        if name in INSTRUCTIONS or name == "fma":
            function = f"llvm.{name}.v{self._width}{_SUFFIXES[number]}"
            return self._call(function, vector, [(vector, each) for each in operands])
        if name in ("bits", "single_of_bits"):
            return self._reinterpreted(operands[0], number)
        if number in ("float", "double"):
            fusing = " contract" * (self._program.relaxed and name not in COMPARISONS)
            return self._do(f"{_FLOAT[name]}{fusing} {vector} {listed}")
        return self._whole(name, vector, operands)

    def _whole(self, name: str, vector: str, operands: list[str]) -> str:
        a, b = operands[0], operands[-1]
        if name == "neg":
            return self._do(f"sub {vector} zeroinitializer, {a}")
        if name in _SHIFTS:
            count = self._do(f"and {vector} {b}, {self._splat(63, 'i64')}")
            return self._do(f"{_SHIFTS[name]} {vector} {a}, {count}")
        if name == "quotient":  # dividing by 0, or the lowest number by -1, would end the process
            small = self._do(
                f"icmp ule {vector} {self._do(f'sub {vector} zeroinitializer, {b}')}, {self._splat(1, 'i64')}"
            )
            quotient = self._do(f"sdiv {vector} {a}, {self._select(small, vector, self._splat(1, 'i64'), b)}")
            return self._select(small, vector, self._do(f"mul {vector} {a}, {b}"), quotient)
        return self._do(f"{_WHOLE[name]} {vector} {a}, {b}")

    def _select(self, condition: str, vector: str, chosen: str, otherwise: str) -> str:
        return self._do(f"select {self._masks} {condition}, {vector} {chosen}, {vector} {otherwise}")

    def _cast(self, instruction: str, operand: str, source: str, target: str) -> str:
        return self._do(f"{instruction} {self._vector(source)} {operand} to {self._vector(target)}")

    def _converted(self, operand: str, source: str, target: str) -> str:
        if source == target:
            return operand
        if source == "i1":
            return self._cast("zext" if target == "i64" else "uitofp", operand, source, target)
        if target == "i64":  # frozen, so that NaN gives some number rather than undefined behaviour
            return self._do(f"freeze {self._vector(target)} {self._cast('fptosi', operand, source, target)}")
        return self._cast(
            "sitofp" if source == "i64" else "fpext" if target == "double" else "fptrunc", operand, source, target
        )

    def _reinterpreted(self, operand: str, source: str) -> str:
        if source == "i64":
            return self._cast("bitcast", self._cast("trunc", operand, "i64", "i32"), "i32", "float")
        whole = self._cast("bitcast", operand, source, f"i{_BITS[source]}")
        return whole if source == "double" else self._cast("sext", whole, "i32", "i64")

    def _call(self, function: str, result: str, arguments: list[tuple[str, str]], declare: bool = True) -> str:
        if declare:
            self._declarations[f"declare {result} @{function}({', '.join(kind for kind, _ in arguments)})"] = None
        call = f"call {result} @{function}({', '.join(f'{kind} {name}' for kind, name in arguments)})"
        if result != "void":
            return self._do(call)
        self._code.append(call)
        return ""

    def _each_lane(self, name: str, number: str, operands: list[str]) -> str:
        vector, width, slots = self._vector(number), self._width, range(len(operands))
        text = _EACH_LANE.format(
            name=name,
            number=number,
            vector=vector,
            width=width,
            parameters=", ".join(f"{vector} %a{i}" for i in slots),
            extractions="\n".join(f"%x{i} = extractelement {vector} %a{i}, i{width} %lane" for i in slots),
            arguments=", ".join(f"{number} %x{i}" for i in slots),
        )
        self._declarations |= dict.fromkeys([text, f"declare i{width} @llvm.cttz.i{width}(i{width}, i1)"])
        arguments = [*((vector, each) for each in operands), (self._masks, self._mask)]
        return self._call(f"each.{name}", vector, arguments, declare=False)

    def _address(self, buffer: Buffer) -> str:
        return f"{'@' if buffer.place is Place.TABLE else '%'}m{self._program.buffers[buffer]}"

    def _stored_as(self, buffer: Buffer) -> str:
        return self._tables.number if buffer.place is Place.PARAMETER else self._types[buffer.kind]

    def _pointer(self, buffer: Buffer, position: Operand) -> str:
        """The address of a row, or for a run-time position a vector with each lane's own address."""
        stride = {Place.PARAMETER: self._tables.stride, Place.LOCAL: self._width, Place.TABLE: 1}[buffer.place]
        start = f"getelementptr {self._stored_as(buffer)}, ptr {self._address(buffer)}"
        if type(position) is not Value:
            return self._do(f"{start}, i64 {position * stride}") if position else self._address(buffer)
        whole = self._vector("i64")
        lanes = ", ".join(f"i64 {lane * (stride > 1)}" for lane in range(self._width))
        rows = self._do(f"mul {whole} {self._operand(position)}, {self._splat(stride, 'i64')}")
        return self._do(f"{start}, {whole} {self._do(f'add {whole} {rows}, <{lanes}>')}")

    def _scattered(self, verb: str, number: str) -> str:
        return f"llvm.masked.{verb}.v{self._width}{_SUFFIXES[number]}.v{self._width}p0"

    def _load(self, buffer: Buffer, position: Operand) -> str:
        number, pointer = self._stored_as(buffer), self._pointer(buffer, position)
        vector = self._vector(number)
        if type(position) is Value:
            arguments = [
                (self._vector("ptr"), pointer),
                ("i32", "4"),
                (self._masks, self._mask),
                (vector, "zeroinitializer"),
            ]
            loaded = self._call(self._scattered("gather", number), vector, arguments)
        else:
            loaded = self._do(f"load {vector}, ptr {pointer}{_alignment(buffer)}")
        return self._converted(loaded, number, self._types[buffer.kind])

    def _store(self, store: Store) -> None:
        number, pointer = self._stored_as(store.buffer), self._pointer(store.buffer, store.position)
        vector, value = (
            self._vector(number),
            self._converted(self._operand(store.value), self._types[store.buffer.kind], number),
        )
        if type(store.position) is Value:
            arguments = [(vector, value), (self._vector("ptr"), pointer), ("i32", "4"), (self._masks, self._mask)]
            self._call(self._scattered("scatter", number), "void", arguments)
            return
        if not store.first and store.buffer not in self._unmasked:
            value = self._select(
                self._mask, vector, value, self._do(f"load {vector}, ptr {pointer}{_alignment(store.buffer)}")
            )
        self._code.append(f"store {vector} {value}, ptr {pointer}{_alignment(store.buffer)}")


def _carried_by(loop: Loop) -> Iterator[Buffer]:
    for each in loop.body:
        if isinstance(each, Store) and each.buffer.place is Place.LOCAL and each.buffer.size == 1 and not each.first:
            yield each.buffer


def _alignment(buffer: Buffer) -> str:
    return ", align 4" * (buffer.place is Place.PARAMETER)


def _literal(constant: float, number: str) -> str:
    if number.startswith("i"):
        return str(wrapped(int(constant)))
    with np.errstate(over="ignore"):
        return "0x" + struct.pack(">d", np.float32(constant) if number == "float" else constant).hex()
