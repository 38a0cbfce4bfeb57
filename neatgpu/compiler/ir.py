"""The intermediate form: typed operations on single numbers, in blocks that nest.

It describes one world. A target runs it in a thread, or for several worlds at once in the lanes of a vector.
"""

import enum
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Kind(enum.IntEnum):
    """The types of numbers. Each can hold those before it."""

    BOOL = 0
    INT = 1  # of 64 bits
    SINGLE = 2  # float32
    REAL = 3  # a Python float, with the bits that the program's dialect gives it


class Place(enum.Enum):
    PARAMETER = enum.auto()
    LOCAL = enum.auto()
    TABLE = enum.auto()


@dataclass(eq=False, slots=True)
class Buffer:
    """Numbers in memory. A local one of size 1 is a variable."""

    place: Place
    kind: Kind
    size: int = 1
    by_value: bool = False  # a parameter that is one number, not an array
    contents: Any = None  # of a table


@dataclass(eq=False, slots=True)
class Value:
    """An operation, and the number that it gives at run time. A `load` reads `buffer` at its one operand."""

    operation: str
    operands: tuple["Operand", ...]
    kind: Kind
    buffer: Buffer | None = None

    def __bool__(self) -> bool:
        raise TypeError("this must be a constant, but it is known only as the code runs")


Operand = Any  # a Value, or a constant: a bool, an int, a np.float32 or a float
KINDS = {bool: Kind.BOOL, int: Kind.INT, np.float32: Kind.SINGLE, float: Kind.REAL}


def kind_of(operand: Operand) -> Kind:
    return operand.kind if type(operand) is Value else KINDS[type(operand)]


def is_number(thing: object) -> bool:
    return type(thing) is Value or type(thing) in KINDS


class Store(NamedTuple):
    buffer: Buffer
    position: Operand
    value: Operand
    first: bool = False  # nothing that it held before is wanted, so lanes that are switched off may be written too


class Branch(NamedTuple):
    condition: Value
    chosen: "Block"
    otherwise: "Block"


class Loop(NamedTuple):
    """Runs its body once, and then for as long as `again` holds at the body's end."""

    body: "Block"
    again: Operand


class Fault(NamedTuple):
    """Reports an index outside its array, if the condition holds."""

    condition: Operand


Instruction = Value | Store | Branch | Loop | Fault
Block = list[Instruction]


def inputs_of(instruction: Instruction) -> tuple[Operand, ...]:
    if isinstance(instruction, Value):
        return instruction.operands
    if isinstance(instruction, Store):
        return instruction.position, instruction.value
    return (instruction.again if isinstance(instruction, Loop) else instruction.condition,)


def blocks_of(instruction: Instruction) -> tuple[Block, ...]:
    if isinstance(instruction, Branch):
        return instruction.chosen, instruction.otherwise
    return (instruction.body,) if isinstance(instruction, Loop) else ()


def walk(block: Block) -> Iterator[Instruction]:
    for instruction in block:
        yield instruction
        for inner in blocks_of(instruction):
            yield from walk(inner)
