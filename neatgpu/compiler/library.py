"""The functions that compiled code may call without their source. Each takes the context, then its own arguments."""

import functools
import math
from typing import Any

import numpy as np

from neatgpu.compiler import array_library, definitions, series
from neatgpu.compiler.context import Context
from neatgpu.compiler.dialect import Function, Refusal
from neatgpu.compiler.ir import Kind, Operand, is_number, kind_of
from neatgpu.compiler.operations import INSTRUCTIONS, LIBRARY


def operation(name: str, count: int) -> Function:
    def apply(context: Context, *things: Any) -> Any:
        if len(things) != count:
            raise Refusal(f"compiled code calls this function with {count} argument{'s' * (count > 1)}")
        return context.operate(name, *things)

    return apply


def _defined(definition: Function) -> Function:
    return lambda context, *things: context.arrays.mapped(functools.partial(context.inline, definition), *things)


def _cast(kind: Kind) -> Function:
    return lambda context, x: context.arrays.mapped(lambda each: context.builder.convert(each, kind), x)


def _rounded(name: str) -> Function:
    def to_whole(context: Context, x: Operand, *digits: Operand) -> Operand:
        if digits:
            raise Refusal("round takes no digits here; write round(10 * x) / 10")
        return context.builder.convert(x if kind_of(x) <= Kind.INT else context.builder.apply(name, x), Kind.INT)

    return to_whole


def _int32(context: Context, x: Operand) -> Operand:
    apply = context.builder.apply
    return apply("shift_right", apply("shift_left", context.builder.convert(x, Kind.INT), 32), 32)


def _extreme(of_two: Function) -> Function:
    def reduce(context: Context, *things: Any) -> Operand:
        numbers = series.items_of(context, things[0]) if len(things) == 1 else things
        if not all(map(is_number, numbers)):
            raise Refusal("min and max compare single numbers; for arrays use np.minimum and np.maximum")
        return functools.reduce(functools.partial(context.inline, of_two), numbers)

    return reduce


def _sum(context: Context, iterable: Any, start: Any = 0) -> Any:
    return functools.reduce(functools.partial(context.operate, "add"), series.items_of(context, iterable), start)


def _logical(name: str) -> Function:
    return lambda context, a, b: context.operate(name, *(_cast(Kind.BOOL)(context, each) for each in (a, b)))


def _clip(context: Context, a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    bounds = -math.inf if a_min is None else a_min, math.inf if a_max is None else a_max
    return _defined(definitions.clip)(context, a, *bounds)


_BY_NUMPY = {own: operation(name, getattr(np, own).nin) for name, own in (LIBRARY | INSTRUCTIONS).items()}
_BY_MATH = {name: _BY_NUMPY[own] for name, own in (LIBRARY | INSTRUCTIONS).items() if name != "rint"}
_IN_BOTH = ("isnan", "isinf", "isfinite", "radians", "degrees")

FUNCTIONS: dict[object, Function] = {
    **{getattr(np, name): function for name, function in _BY_NUMPY.items()},
    **{getattr(math, name): function for name, function in _BY_MATH.items()},
    **{getattr(math, name): _rounded(name) for name in ("floor", "ceil", "trunc")},
    **{getattr(module, name): _defined(getattr(definitions, name)) for name in _IN_BOTH for module in (math, np)},
    **{getattr(np, name): _defined(getattr(definitions, name)) for name in ("sign", "square", "minimum", "maximum")},
    **dict.fromkeys([abs, np.absolute], operation("abs", 1)),
    **dict.fromkeys([pow, np.power], operation("power", 2)),
    np.clip: _clip,
    np.logical_and: _logical("and"),
    np.logical_or: _logical("or"),
    np.logical_not: lambda context, x: context.arrays.mapped(context.builder.negation, x),
    definitions.quotient: operation("quotient", 2),
    round: _rounded("rint"),
    min: _extreme(definitions.least),
    max: _extreme(definitions.greatest),
    sum: _sum,
    any: array_library.FUNCTIONS[np.any],
    all: array_library.FUNCTIONS[np.all],
    bool: _cast(Kind.BOOL),
    **dict.fromkeys([int, np.int64], _cast(Kind.INT)),
    np.int32: _int32,
    np.float32: _cast(Kind.SINGLE),
    **dict.fromkeys([float, np.float64], _cast(Kind.REAL)),
    len: lambda context, thing: series.series_of(context, thing).length,
    range: series.counted,
    enumerate: series.enumerated,
    zip: series.zipped,
    reversed: series.backwards,
    tuple: lambda context, iterable: tuple(series.items_of(context, iterable)),
    list: lambda context, iterable: context.journal.items(series.items_of(context, iterable)),
    **array_library.FUNCTIONS,
}
METHODS = array_library.METHODS | {"clip": _clip}
