"""Moving arrays and records to the GPU, and arrays back."""

import itertools
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import cupy
import cupyx
import numpy as np

from neatgpu.kernels.cpu.intrinsics import copy_items
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.layout import Array

_ALIGNMENT = 16
_WORTH_THREADS = 2**19  # bytes
_SLICES = 128  # of each array, for the threads to share out


class _Staging(NamedTuple):
    sources: tuple[Array, ...]  # as bytes
    starts: Array
    target: Array


class Upload:
    """Several host arrays, sent through one pinned buffer in one copy. Keep it for as long as kernels read them."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        sources = tuple(np.frombuffer(array.ravel(), np.uint8) for array in arrays)
        *starts, size = itertools.accumulate((-(-len(each) // _ALIGNMENT) * _ALIGNMENT for each in sources), initial=0)
        pinned = np.frombuffer(cupy.cuda.alloc_pinned_memory(size), np.uint8, size)
        if size >= _WORTH_THREADS:
            _stage(_Staging(sources, np.array(starts), pinned), _SLICES, size / 3)
        else:
            for source, start in zip(sources, starts, strict=True):
                pinned[start : start + len(source)] = source
        self._memory = cupy.asarray(pinned)  # which does not wait, and keeps `pinned` until it has arrived
        self.pointers: list[int] = [self._memory.data.ptr + start for start in starts]


@ParallelKernel
def _stage(staging: _Staging, start: int, stop: int) -> None:
    for i in range(len(staging.sources)):
        source = staging.sources[i]
        begin, end = len(source) * start // _SLICES, len(source) * stop // _SLICES
        copy_items(source[begin:end], staging.target[staging.starts[i] + begin :])


def downloading(array: Any) -> Array:
    """A pinned array that will hold a copy of CuPy's once the stream has been waited for."""
    target: Array = cupyx.empty_pinned(array.shape, array.dtype) if array.size else np.empty(array.shape, array.dtype)
    if array.size:
        array.get(out=target, blocking=False)
    return target


def record(*fields: Any) -> Any:
    """A struct to pass by value, whose fields are all 8 bytes: doubles, integers, addresses, CuPy arrays, None."""
    values = [field.data.ptr if isinstance(field, cupy.ndarray) else 0 if field is None else field for field in fields]
    packed = struct.pack("".join("d" if isinstance(value, float) else "q" for value in values), *values)
    return np.frombuffer(packed, np.dtype([("fields", np.int64, len(values))]))[0]
