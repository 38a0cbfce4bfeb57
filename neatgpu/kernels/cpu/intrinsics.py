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
def take_ticket(typing_context: Any, counter: Any) -> Any:
    """`take_ticket(counter)` adds 1 to `counter[0]` atomically, and returns the value before."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address_of(context, builder, counter, values[0])
        return builder.atomic_rmw("add", address, context.get_constant(numba.int64, 1), "monotonic")

    return numba.int64(counter), generate
