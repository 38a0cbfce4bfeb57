"""Rows of `LANES` float32 as values that stay in vector registers, with `+` and `*`.

Numba's own vectoriser keeps a running sum in memory, and reorders one only where its bits may change.
"""

import operator
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, models, overload, register_model

LANES = 64
_IR_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(numba.types.Type):  # type: ignore[misc]
    pass


_VECTOR = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _IR_VECTOR))


def _pointer(context: Any, builder: Any, kind: Any, row: Any) -> Any:
    assert (kind.dtype, kind.ndim, kind.layout) == (numba.float32, 1, "C")
    return builder.bitcast(context.make_array(kind)(context, builder, row).data, _IR_VECTOR.as_pointer())


def _picked(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes)))


@intrinsic  # type: ignore[untyped-decorator]
def load(typing_context: Any, row: Any) -> Any:
    """`load(row)` reads the first `LANES` numbers of an array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, row, values[0]), align=4)

    return _VECTOR(row), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(typing_context: Any, row: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[1], _pointer(context, builder, row, values[0]), align=4)
        return context.get_dummy_value()

    return numba.void(row, _VECTOR), generate


@intrinsic  # type: ignore[untyped-decorator]
def spread(typing_context: Any, number: Any) -> Any:
    """`spread(number)` has that number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(ir.Constant(_IR_VECTOR, None), values[0], ir.IntType(32)(0))
        return _picked(builder, first, [0] * LANES)

    return _VECTOR(numba.float32), generate


@intrinsic  # type: ignore[untyped-decorator]
def total(typing_context: Any, vector: Any) -> Any:
    """`total(vector)` sums the lanes, by folding them in halves."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        folded = values[0]
        while half := folded.type.count // 2:
            low, high = range(half), range(half, 2 * half)
            folded = builder.fadd(_picked(builder, folded, low), _picked(builder, folded, high))
        return builder.extract_element(folded, ir.IntType(32)(0))

    return numba.float32(_VECTOR), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic  # type: ignore[untyped-decorator]
    def lane_by_lane(typing_context: Any, a: Any, b: Any) -> Any:
        return _VECTOR(a, b), lambda context, builder, signature, values: getattr(builder, instruction)(*values)

    overload(operation, inline="always")(lambda a, b: (lambda a, b: lane_by_lane(a, b)) if a == b == _VECTOR else None)


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
