"""The few machine operations that Numba has no spelling for."""

import zlib
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

PACKED_BYTES = 4096


def _address_of(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return context.make_array(kind)(context, builder, value).data


@intrinsic  # type: ignore[untyped-decorator]
def call_address(typing_context: Any, address: Any, arguments: Any) -> Any:
    """`call_address(address, (a, b))` calls a C function that returns nothing. Arrays pass as pointers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        passed = [
            _address_of(context, builder, kind, value) if isinstance(kind, numba.types.Array) else value
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True)
        ]
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in passed])
        builder.call(builder.inttoptr(values[0], function_type.as_pointer()), passed)
        return context.get_dummy_value()

    return numba.void(address, arguments), generate


@intrinsic  # type: ignore[untyped-decorator]
def pack(typing_context: Any, value: Any, memory: Any) -> Any:
    """`pack(value, memory)` stores a value's native form in an array, and returns a hash of its type."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        assert context.get_abi_sizeof(values[0].type) <= PACKED_BYTES
        address = _address_of(context, builder, memory, values[1])
        builder.store(values[0], builder.bitcast(address, values[0].type.as_pointer()))
        return context.get_constant(numba.int64, zlib.crc32(str(value).encode()))

    return numba.int64(value, memory), generate


@intrinsic  # type: ignore[untyped-decorator]
def unpack(typing_context: Any, pointer: Any, kind: Any) -> Any:
    """`unpack(pointer, kind)` reads what `pack` stored."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.bitcast(values[0], context.get_value_type(kind.instance_type).as_pointer()))

    return kind.instance_type(pointer, kind), generate


@intrinsic  # type: ignore[untyped-decorator]
def atomic_add(typing_context: Any, counter: Any, number: Any) -> Any:
    """`atomic_add(counter, n)` adds to `counter[0]`, and returns the value before.

    A thread that reads what this or `atomic_store` wrote also sees all that the writer did earlier.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", _address_of(context, builder, counter, values[0]), values[1], "acq_rel")

    return numba.int64(counter, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def atomic_store(typing_context: Any, counter: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store_atomic(values[1], _address_of(context, builder, counter, values[0]), "release", 8)
        return context.get_dummy_value()

    return numba.void(counter, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def atomic_load(typing_context: Any, counter: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_address_of(context, builder, counter, values[0]), "acquire", 8)

    return numba.int64(counter), generate


@intrinsic  # type: ignore[untyped-decorator]
def pause(typing_context: Any) -> Any:
    """`pause()` tells an x86 core that its thread only waits, so that the other thread of that core runs faster."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if builder.module.triple.startswith("x86"):
            kind = ir.FunctionType(ir.VoidType(), [])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse2.pause"), [])
        return context.get_dummy_value()

    return numba.void(), generate


@intrinsic  # type: ignore[untyped-decorator]
def copy_items(typing_context: Any, source: Any, target: Any) -> Any:
    """`copy_items(source, target)` copies a contiguous array to the start of another that it does not overlap."""
    assert (source.dtype, source.layout, target.layout) == (target.dtype, "C", "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        own = context.make_array(source)(context, builder, values[0])
        cgutils.raw_memcpy(
            builder, _address_of(context, builder, target, values[1]), own.data, own.nitems, own.itemsize
        )
        return context.get_dummy_value()

    return numba.void(source, target), generate


@intrinsic  # type: ignore[untyped-decorator]
def floats_in(typing_context: Any, record: Any, offset: Any) -> Any:
    """`floats_in(record, offset)` points to a run of float64 fields that begins `offset` bytes into a record."""
    pointer = numba.types.CPointer(numba.float64)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.pointer_add(builder, values[0], values[1], context.get_value_type(pointer))

    return pointer(record, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def fused(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """`fused(a, b, c)` is `a * b + c` in float64, rounded once."""
    return numba.float64(*[numba.float64] * 3), lambda context, builder, signature, values: builder.fma(*values)


@intrinsic  # type: ignore[untyped-decorator]
def bits_of(typing_context: Any, number: Any) -> Any:
    """`bits_of(x)` is the signed whole number with the bits of a float32 or a float64."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sext(builder.bitcast(values[0], ir.IntType(number.bitwidth)), ir.IntType(64))

    return numba.int64(number), generate


@intrinsic  # type: ignore[untyped-decorator]
def single_of_bits(typing_context: Any, bits: Any) -> Any:
    """`single_of_bits(n)` is the float32 with the lowest 32 bits of a whole number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.trunc(values[0], ir.IntType(32)), ir.FloatType())

    return numba.float32(numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def strided(typing_context: Any, pointer: Any, first: Any, count: Any, stride: Any) -> Any:
    """`strided(pointer, first, count, stride)` is an array over foreign memory. Unlike `carray` it needs no runtime."""
    kind = numba.types.Array(pointer.dtype, 1, "A")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, size = (
            context.make_array(kind)(context, builder),
            context.get_constant(numba.intp, kind.dtype.bitwidth // 8),
        )
        data, strides = builder.gep(values[0], [values[1]]), [builder.mul(values[3], size)]
        context.populate_array(array, data=data, shape=[values[2]], strides=strides, itemsize=size, meminfo=None)
        return array._getvalue()

    return kind(pointer, numba.intp, numba.intp, numba.intp), generate
