"""Writing instructions. Constants are folded, types are matched and common terms are shared on the way."""

import contextlib
from collections.abc import Iterable, Iterator

from neatgpu.compiler import algebra
from neatgpu.compiler.dialect import Dialect, Refusal
from neatgpu.compiler.ir import Block, Buffer, Instruction, Kind, Operand, Place, Store, Value, kind_of
from neatgpu.compiler.operations import OPERATIONS, converted


class Builder:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect, self.count = dialect, 0
        self.body: Block = []
        self._block = self.body
        self._known: dict[tuple[object, ...], Value] = {}  # those in reach, oldest first

    @property
    def is_conditional(self) -> bool:
        """Whether the present instructions go into a branch or a loop."""
        return self._block is not self.body

    @contextlib.contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, known, self._block = self._block, len(self._known), block
        try:
            yield
        finally:
            self._block = outer
            while len(self._known) > known:
                self._known.popitem()

    def emit(self, instruction: Instruction) -> None:
        self._block.append(instruction)
        self.count += 1

    def adopt(self, block: Block) -> None:
        """Take over the values of a branch that is computed whether it is taken or not."""
        self._block += block
        for value in block:
            if type(value) is Value and value.buffer is None:
                self._known.setdefault(_key(value.operation, value.operands, value.kind), value)

    def common_kind(self, kinds: Iterable[Kind], least: Kind = Kind.BOOL) -> Kind:
        """The kind that holds all of these. As in NumPy, a float32 and an int64 make a float64."""
        given = set(kinds)
        kind = max(least, *given) if given else least
        if kind is Kind.SINGLE and (self.dialect.bits == 32 or Kind.INT in given or Kind.SINGLE not in given):
            return Kind.REAL
        return kind

    def apply(self, name: str, *operands: Operand) -> Operand:
        operation, kinds = OPERATIONS[name], tuple(map(kind_of, operands))
        kind = kinds[0]
        if kind is not Kind.REAL or kinds.count(kind) < len(kinds):
            kind = self.common_kind(kinds, operation.least)
            operands = tuple(self.convert(each, kind) for each in operands)
        if kind > operation.most:
            raise Refusal("bit operations take whole numbers; convert with int(), and write 1 << n for 2 ** n")
        result = kind if operation.result is None else self._held_as(operation.result)
        if operation.fold and Value not in map(type, operands):
            return converted(operation.fold(*operands), result)
        if operation.commutes and (type(operands[0]) is not Value or _is_known_swapped(self._known, name, operands)):
            operands = operands[::-1]
        shorter = algebra.exact(name, operands, kind)
        if shorter is None and self.dialect.relaxed and kind is Kind.REAL:
            shorter = algebra.relaxed(self.apply, name, operands)
        return self._shared(name, operands, result) if shorter is None else shorter

    def convert(self, operand: Operand, kind: Kind) -> Operand:
        kind = self._held_as(kind)
        if kind_of(operand) is kind:
            return operand
        if type(operand) is not Value:
            return converted(operand, kind)
        if kind is Kind.BOOL:
            return self.apply("ne", operand, converted(0, operand.kind))
        return self._shared("convert", (operand,), kind)

    def negation(self, operand: Operand) -> Operand:
        return self.apply("xor", self.convert(operand, Kind.BOOL), True)

    def select(self, condition: Operand, chosen: Operand, otherwise: Operand) -> Operand:
        condition, kind = self.convert(condition, Kind.BOOL), self.common_kind(map(kind_of, (chosen, otherwise)))
        chosen, otherwise = self.convert(chosen, kind), self.convert(otherwise, kind)
        if type(condition) is not Value or is_same(chosen, otherwise):
            return otherwise if condition is False else chosen
        if otherwise is False or otherwise is condition:
            return self.apply("and", condition, chosen)
        if chosen is True or chosen is condition:
            return self.apply("or", condition, otherwise)
        return self._shared("select", (condition, chosen, otherwise), kind)

    def load(self, buffer: Buffer, position: Operand = 0) -> Value:
        value = Value("load", (position,), buffer.kind, buffer)
        self.emit(value)
        return value

    def store(self, buffer: Buffer, position: Operand, value: Operand, first: bool = False) -> None:
        self.emit(Store(buffer, position, self.convert(value, buffer.kind), first))

    def local(self, kind: Kind, size: int = 1) -> Buffer:
        return Buffer(Place.LOCAL, self._held_as(kind), size)

    def _held_as(self, kind: Kind) -> Kind:
        return Kind.REAL if kind is Kind.SINGLE and self.dialect.bits == 32 else kind

    def _shared(self, name: str, operands: tuple[Operand, ...], kind: Kind) -> Value:
        key = _key(name, operands, kind)
        if key not in self._known:
            self._known[key] = Value(name, operands, kind)
            self.emit(self._known[key])
        return self._known[key]


def _key(name: str, operands: tuple[Operand, ...], kind: Kind) -> tuple[object, ...]:
    # 0.0 and -0.0 are equal as keys, but their texts are not.
    key = (name, *[each if type(each) is Value else repr(each) for each in operands])
    return (*key, kind) if name == "convert" else key


def is_same(a: Operand, b: Operand) -> bool:
    return a is b or (type(a) is type(b) is not Value and repr(a) == repr(b))


def _is_known_swapped(known: dict[tuple[object, ...], Value], name: str, operands: tuple[Operand, ...]) -> bool:
    return (name, operands[1], operands[0]) in known
