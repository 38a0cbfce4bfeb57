"""NumPy's functions of whole arrays. Each takes the context, and then NumPy's own arguments."""

import functools
import math
from typing import Any

import numpy as np

from neatgpu.compiler import definitions
from neatgpu.compiler.arrays import Elements, View, object_array, require_room
from neatgpu.compiler.context import Context
from neatgpu.compiler.dialect import Function, Refusal
from neatgpu.compiler.ir import Kind, Operand, Value, is_number
from neatgpu.compiler.series import Series, items_of

_DTYPES = {"float64": Kind.REAL, "float32": Kind.SINGLE, "int64": Kind.INT, "bool": Kind.BOOL}


def _kind(dtype: Any) -> Kind:
    if np.dtype(dtype).name not in _DTYPES:
        raise Refusal("a local array holds float, np.float32, int or bool")
    return _DTYPES[np.dtype(dtype).name]


def _elements(context: Context, thing: Any) -> Elements:
    return context.arrays.elements(items_of(context, thing) if isinstance(thing, Series) else thing)


def array(context: Context, thing: Any, dtype: Any = None) -> Any:
    return context.arrays.new(_elements(context, thing), None if dtype is None else _kind(dtype))


def full(context: Context, shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    sizes = items_of(context, shape) if isinstance(shape, tuple | list) else [shape]
    if Value in map(type, sizes):
        raise Refusal("an array's size must be a constant; make it as large as it can ever need to be")
    require_room(math.prod(sizes))
    elements = np.broadcast_to(_elements(context, fill_value), sizes)
    return context.arrays.new(elements, None if dtype is None else _kind(dtype))


def _filled_with(number: int) -> Function:
    return lambda context, shape, dtype=float: full(context, shape, number, dtype)


def _zeros_like(context: Context, a: Any) -> Any:
    view = context.arrays.view_of(array(context, a))
    return context.arrays.new(np.zeros(view.shape, object), view.storage.kind)


def _constant(function: Function) -> Function:
    return lambda context, *arguments: array(context, function(*arguments))


def _rearranged(function: Function) -> Function:
    """A function that only moves elements, which NumPy can do itself."""

    def rearrange(context: Context, parts: Any, axis: int = 0) -> Any:
        return context.arrays.new(function([_elements(context, each) for each in items_of(context, parts)], axis))

    return rearrange


def transpose(context: Context, a: Any) -> Any:
    return a.T if isinstance(a, np.ndarray) else View(a.storage, a.positions.T, a.offset)


def reshape(context: Context, a: Any, *shape: Any) -> Any:
    if isinstance(a, np.ndarray):
        return a.reshape(*shape)
    positions = a.positions.reshape(*shape)
    if np.shares_memory(positions, a.positions):
        return View(a.storage, positions, a.offset)
    return context.arrays.new(context.arrays.elements(a).reshape(*shape))


def reduced(context: Context, combine: Function, a: Any, axis: int | None, *start: Operand) -> Any:
    elements = _elements(context, a)
    rows = elements.reshape(1, -1) if axis is None else np.moveaxis(elements, axis, -1)
    lists = rows.reshape(math.prod(rows.shape[:-1]), rows.shape[-1]).tolist()
    results = [functools.reduce(combine, row, *start) for row in lists]
    return results[0] if axis is None else context.arrays.new(object_array(results, rows.shape[:-1]))


def total(context: Context, a: Any, axis: int | None = None) -> Any:
    return reduced(context, context.operation("add"), a, axis, 0)


def _mean(context: Context, a: Any) -> Any:
    return context.operate("div", total(context, a), _elements(context, a).size)


def _logical(name: str, start: bool) -> Function:
    def reduce(context: Context, a: Any, axis: int | None = None) -> Any:
        return reduced(context, lambda x, y: context.builder.apply(name, x, context.truth(y)), a, axis, start)

    return reduce


def _extreme(of_two: Function) -> Function:
    return lambda context, a, axis=None: reduced(context, functools.partial(context.inline, of_two), a, axis)


def _of_flat(definition: Function) -> Function:
    return lambda context, a: context.inline(definition, context.arrays.new(_elements(context, a).ravel()))


def matmul(context: Context, a: Any, b: Any) -> Any:
    left, right, apply = _elements(context, a), _elements(context, b), context.builder.apply
    if not (left.ndim in (1, 2) and right.ndim in (1, 2) and left.shape[-1] == len(right) > 0):
        raise Refusal(f"arrays of shapes {left.shape} and {right.shape} have no matrix product")
    add, multiply = functools.partial(apply, "add"), functools.partial(apply, "mul")
    rows, columns = left.reshape(-1, len(right)).tolist(), right.T.reshape(-1, len(right)).tolist()
    sums = (functools.reduce(add, map(multiply, row, column)) for row in rows for column in columns)
    return context.arrays.new(object_array(sums, left.shape[:-1] + right.shape[1:]))


def _dot(context: Context, a: Any, b: Any) -> Any:
    return context.operate("mul", a, b) if is_number(a) or is_number(b) else matmul(context, a, b)


def _cross(context: Context, a: Any, b: Any) -> Any:
    u, v, apply = _elements(context, a), _elements(context, b), context.builder.apply
    if not u.shape == v.shape == (3,):
        raise Refusal("a cross product takes two vectors of 3 numbers")
    parts = (apply("sub", apply("mul", u[i], v[j]), apply("mul", u[j], v[i])) for i, j in ((1, 2), (2, 0), (0, 1)))
    return context.arrays.new(object_array(parts, (3,)))


def _outer(context: Context, a: Any, b: Any) -> Any:
    column = context.arrays.new(_elements(context, a).reshape(-1, 1))
    return context.operate("mul", column, b)


FUNCTIONS: dict[object, Function] = {
    **dict.fromkeys([np.array, np.copy], array),
    **dict.fromkeys([np.zeros, np.empty], _filled_with(0)),
    np.ones: _filled_with(1),
    np.full: full,
    np.zeros_like: _zeros_like,
    **{function: _constant(function) for function in (np.eye, np.arange)},
    **{function: _rearranged(function) for function in (np.concatenate, np.stack)},
    np.diag: lambda context, v: context.arrays.new(np.diag(_elements(context, v))),
    np.sum: total,
    np.mean: _mean,
    np.any: _logical("or", False),
    np.all: _logical("and", True),
    np.min: _extreme(definitions.minimum),
    np.max: _extreme(definitions.maximum),
    np.argmax: _of_flat(definitions.argmax),
    np.argmin: _of_flat(definitions.argmin),
    np.linalg.norm: _of_flat(definitions.norm),
    np.dot: _dot,
    np.matmul: matmul,
    np.cross: _cross,
    np.outer: _outer,
    np.where: lambda context, condition, x, y: context.arrays.mapped(context.builder.select, condition, x, y),
}
METHODS: dict[str, Function] = {
    **{name: FUNCTIONS[getattr(np, name)] for name in ("sum", "mean", "any", "all", "min", "max", "argmax", "argmin")},
    "dot": _dot,
    "copy": lambda context, a: context.arrays.new(context.arrays.elements(a)),
    "astype": array,
    "reshape": reshape,
    "ravel": lambda context, a: reshape(context, a, -1),
    "flatten": lambda context, a: context.arrays.new(context.arrays.elements(a).ravel()),
    "fill": lambda context, a, value: context.arrays.set_item(a, Ellipsis, value),
}
ATTRIBUTES: dict[str, Function] = {
    "shape": lambda context, a: a.shape,
    "ndim": lambda context, a: len(a.shape),
    "size": lambda context, a: math.prod(a.shape),
    "T": transpose,
}
