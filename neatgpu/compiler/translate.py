"""The compiler's front door: a plain Python function becomes a `Program`."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from neatgpu.compiler.arrays import NeedsMemory, require_room
from neatgpu.compiler.dialect import Dialect, Function, Refusal, UnsupportedCodeError
from neatgpu.compiler.expressions import MISUSES
from neatgpu.compiler.ir import Buffer, Kind, Place, is_number
from neatgpu.compiler.program import Program
from neatgpu.compiler.records import Choice, Record
from neatgpu.compiler.source import source_of
from neatgpu.compiler.statements import OverBudget, Translator, Unrolling

_MOST_TURNS, _FEW_TURNS = 128, 4


class Number(NamedTuple):
    """An argument that is one number of a parameter."""

    buffer: Buffer
    position: int = 0
    kind: Kind | None = None  # to which it is converted


class Window(NamedTuple):
    """An argument that is an array in a parameter."""

    buffer: Buffer
    shape: tuple[int, ...]
    start: int = 0
    read_only: str = ""  # why


class Option(NamedTuple):
    """A field that is one of some names, by its index."""

    number: Number
    options: tuple[str, ...]


class Fields(NamedTuple):
    """An argument with named fields. Its variables can be assigned, and each is a parameter of one number."""

    noun: str
    constants: Mapping[str, Number | Option]
    variables: Mapping[str, Buffer]


Argument = float | Number | Window | Option | Fields | Mapping[str, Number]


class Signature(NamedTuple):
    """How a program's parameters reach the Python function, and where what it returns goes."""

    parameters: Sequence[Buffer]
    arguments: Sequence[Argument]
    result: Buffer | None  # a local variable, or a parameter with room for each returned number
    promise: str  # what it must return, in words


def parameter(size: int) -> Buffer:
    return Buffer(Place.PARAMETER, Kind.REAL, size)


def of_numbers(count: int, kind: Kind = Kind.REAL) -> Signature:
    """The signature of a function from some numbers to one."""
    parameters = [Buffer(Place.PARAMETER, kind, by_value=True) for _ in range(count)]
    return Signature(parameters, [Number(each) for each in parameters], Buffer(Place.LOCAL, kind), "one number")


def translate(function: Function, signature: Signature, dialect: Dialect) -> Program:
    """Translate a function with all that it calls, and with the present value of all that it reads."""
    with contextlib.suppress(OverBudget):
        return _translated(function, signature, dialect, Unrolling(_MOST_TURNS, dialect.unrolling))
    with contextlib.suppress(UnsupportedCodeError):  # some code needs its counters to be constants
        return _translated(function, signature, dialect, Unrolling(_FEW_TURNS, math.inf))
    return _translated(function, signature, dialect, Unrolling(_MOST_TURNS, math.inf))


def _translated(function: Function, signature: Signature, dialect: Dialect, unrolling: Unrolling) -> Program:
    in_memory: set[object] = set()
    while True:
        translator = Translator(dialect, in_memory, unrolling)
        try:
            arguments = [_argument(translator, each) for each in signature.arguments]
            _return(translator, signature, translator.inline(function, *arguments))
            local = signature.result if signature.result and signature.result.place is Place.LOCAL else None
            program = Program(translator.builder.body, signature.parameters, local, dialect.bits, dialect.relaxed)
            require_room(sum(each.size for each in program.buffers_in(Place.LOCAL) if each.size > 1))
        except NeedsMemory:
            continue
        except UnsupportedCodeError:
            raise
        except RecursionError:
            raise source_of(function).refusal(
                source_of(function).node, "its branches nest too deeply; use a loop over a table"
            ) from None
        except MISUSES as error:
            raise source_of(function).refusal(source_of(function).node, str(error)) from None
        return program


def _argument(translator: Translator, argument: Argument) -> Any:
    if isinstance(argument, float | int):
        return argument
    if isinstance(argument, Option):
        return Choice(_argument(translator, argument.number), argument.options)
    if isinstance(argument, Fields):
        constants = {name: _argument(translator, each) for name, each in argument.constants.items()}
        variables = {name: _argument(translator, Window(each, (1,))) for name, each in argument.variables.items()}
        return Record(argument.noun, constants, variables)
    if isinstance(argument, Number):
        value = translator.builder.load(argument.buffer, argument.position)
        return translator.builder.convert(value, argument.buffer.kind if argument.kind is None else argument.kind)
    if isinstance(argument, Window):
        positions = argument.start + np.arange(math.prod(argument.shape)).reshape(argument.shape)
        return translator.arrays.over(argument.buffer, positions, argument.read_only)
    return {name: _argument(translator, each) for name, each in argument.items()}


def _return(translator: Translator, signature: Signature, returned: Any) -> None:
    result = signature.result
    if result is None:
        fits = returned is None
    elif result.size == 1:
        fits, returned = is_number(returned), [returned]
    else:
        fits = isinstance(returned, tuple) and len(returned) == result.size and all(map(is_number, returned))
    if not fits:
        raise Refusal(f"it must return {signature.promise}")
    for position, number in enumerate(returned or ()):
        translator.builder.store(result, position, number, first=result.place is Place.LOCAL)  # type: ignore[arg-type, union-attr]
