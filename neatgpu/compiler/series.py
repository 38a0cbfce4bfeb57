"""What a loop can run over: `range`, arrays, tuples, and `enumerate`, `zip` and `reversed` of those."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neatgpu.compiler import definitions
from neatgpu.compiler.arrays import is_array, plain, require_room
from neatgpu.compiler.context import Context
from neatgpu.compiler.dialect import Refusal
from neatgpu.compiler.forms import common_form, form_of
from neatgpu.compiler.ir import Kind, Operand, Value


class Series(NamedTuple):
    length: Operand
    item: Callable[[Operand], Any]
    uniform: bool = True  # its items have one form, so a run-time index can choose among them


def series_of(context: Context, thing: Any) -> Series:
    if isinstance(thing, Series):
        return thing
    if isinstance(thing, range):
        return counted(context, thing.start, thing.stop, thing.step)
    if is_array(thing) and thing.shape:
        return Series(thing.shape[0], functools.partial(context.arrays.item, thing))
    if isinstance(thing, tuple | list):
        return Series(len(thing), functools.partial(item_of, context, thing), as_table(thing) is not None)
    raise Refusal("a loop runs over range(...), an array, a tuple or a list")


def items_of(context: Context, thing: Any) -> list[Any]:
    if isinstance(thing, tuple | list) and not isinstance(thing, Series):
        return [plain(each) for each in thing]
    series = series_of(context, thing)
    if type(series.length) is Value:
        raise Refusal("the number of items must be a constant here; write a for loop")
    require_room(series.length)
    return [series.item(i) for i in range(series.length)]


def item_of(context: Context, sequence: Any, index: Operand, literal: bool = False) -> Any:
    """An item of a tuple or a list."""
    if type(index) is Value and (table := as_table(sequence)) is not None:
        return context.arrays.item(table, index)
    index = context.arrays.index(index, len(sequence), literal)
    if type(index) is not Value:
        return plain(sequence[index])
    chosen = plain(sequence[0])
    for position, each in enumerate(sequence[1:], 1):
        if common_form(context.builder, form_of(chosen), form_of(each)) is None:
            raise Refusal("these items differ in form, so their index must be a constant")
        picked = context.builder.apply("eq", index, position)
        chosen = context.flow.choose(picked, functools.partial(plain, each), functools.partial(plain, chosen))
    return chosen


def as_table(thing: object) -> Any:
    """A rectangular array, list or tuple of constant numbers as an array, or else None. Named tuples stay tuples."""
    if not isinstance(thing, np.ndarray | list | tuple) or any(hasattr(each, "_fields") for each in thing[:1]):
        return None
    try:
        table = np.array(thing, order="C")
    except (ValueError, OverflowError):
        return None
    return table if table.dtype.kind in "biuf" and table.ndim and table.size else None


def counted(context: Context, *bounds: Operand) -> Series:
    builder = context.builder
    start, stop, step = (
        builder.convert(each, Kind.INT) for each in {1: (0, *bounds, 1), 2: (*bounds, 1)}.get(len(bounds), bounds)
    )
    ceiling = builder.apply("neg", context.operate("floor_division", builder.apply("sub", start, stop), step))
    length = context.inline(definitions.greatest, ceiling, 0)
    return Series(length, lambda i: builder.apply("add", start, builder.apply("mul", i, step)))


def enumerated(context: Context, iterable: Any, start: Operand = 0) -> Series:
    series = series_of(context, iterable)
    return series._replace(item=lambda i: (context.builder.apply("add", i, start), series.item(i)))


def zipped(context: Context, *iterables: Any, strict: bool = False) -> Series:
    parts = [series_of(context, each) for each in iterables]
    if strict and len({part.length for part in parts}) > 1:
        raise Refusal("the arguments of this zip differ in length")
    length = functools.reduce(functools.partial(context.inline, definitions.least), (part.length for part in parts))
    return Series(length, lambda i: tuple(part.item(i) for part in parts), all(part.uniform for part in parts))


def backwards(context: Context, iterable: Any) -> Series:
    series, apply = series_of(context, iterable), context.builder.apply
    return series._replace(item=lambda i: series.item(apply("sub", apply("sub", series.length, 1), i)))
