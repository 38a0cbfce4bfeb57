"""Rows of `LANES` or of `FEW` floats as values that stay in vector registers, with `+`, `-`, `*` and `magnitude`.

Numba's own vectoriser keeps a running sum in memory, and reorders one only where its bits may change.
"""

import operator
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES, FEW = 64, 8


class _VectorType(numba.types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int, dtype: Any) -> None:
        super().__init__(f"vector of {lanes} {dtype}")
        self.lanes, self.dtype = lanes, dtype


register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(
        manager, kind, ir.VectorType(manager[kind.dtype].get_value_type(), kind.lanes)
    )
)


def _pointer(context: Any, builder: Any, kind: Any, row: Any, vector_type: Any) -> Any:
    assert (kind.dtype, kind.ndim, kind.layout) == (vector_type.dtype, 1, "C")
    data = context.make_array(kind)(context, builder, row).data
    return builder.bitcast(data, context.get_value_type(vector_type).as_pointer())


def _picked(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes)))


def _makers(vector_type: _VectorType) -> tuple[Any, Any]:
    @intrinsic  # type: ignore[untyped-decorator]
    def load(typing_context: Any, row: Any) -> Any:
        """`load(row)` reads the first numbers of an array."""

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_pointer(context, builder, row, values[0], vector_type), align=4)

        return vector_type(row), generate

    @intrinsic  # type: ignore[untyped-decorator]
    def spread(typing_context: Any, number: Any) -> Any:
        """`spread(number)` has that number in every lane."""

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            empty = ir.Constant(context.get_value_type(vector_type), None)
            return _picked(
                builder, builder.insert_element(empty, values[0], ir.IntType(32)(0)), [0] * vector_type.lanes
            )

        return vector_type(vector_type.dtype), generate

    return load, spread


load, spread = _makers(_VectorType(LANES, numba.float32))
load_few, spread_few = _makers(_VectorType(FEW, numba.float32))
load_doubles, spread_doubles = _makers(_VectorType(FEW, numba.float64))


@intrinsic  # type: ignore[untyped-decorator]
def store(typing_context: Any, row: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[1], _pointer(context, builder, row, values[0], vector), align=4)
        return context.get_dummy_value()

    return numba.void(row, vector), generate


@intrinsic  # type: ignore[untyped-decorator]
def total(typing_context: Any, vector: Any) -> Any:
    """`total(vector)` sums the lanes, by folding them in halves."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        folded = values[0]
        while half := folded.type.count // 2:
            low, high = range(half), range(half, 2 * half)
            folded = builder.fadd(_picked(builder, folded, low), _picked(builder, folded, high))
        return builder.extract_element(folded, ir.IntType(32)(0))

    return numba.float32(vector), generate


@intrinsic  # type: ignore[untyped-decorator]
def magnitude(typing_context: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, kind = f"llvm.fabs.v{vector.lanes}f{vector.dtype.bitwidth}", values[0].type
        return builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name), values)

    return vector(vector), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic  # type: ignore[untyped-decorator]
    def lane_by_lane(typing_context: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda context, builder, signature, values: getattr(builder, instruction)(*values)

    @overload(operation, inline="always", strict=False)  # type: ignore[untyped-decorator]
    def of_vectors(a: Any, b: Any) -> Any:
        return (lambda a, b: lane_by_lane(a, b)) if isinstance(a, _VectorType) and a == b else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
