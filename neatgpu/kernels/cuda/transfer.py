"""Moving arrays and records to the GPU, and arrays back."""

import collections
import functools
import itertools
import struct
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import cupy
import numpy as np

from neatgpu.kernels.cpu.intrinsics import copy_items
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.layout import Array

_ALIGNMENT = 16
_WORTH_PINNING = 2**16  # bytes
_SLICES = 128  # of each array, for the threads to share out

_in_use: collections.deque[tuple[Any, Any]] = collections.deque()  # the event that ends a use, and the memory
_in_use_lock = threading.Lock()


class _Staging(NamedTuple):
    sources: tuple[Array, ...]  # as bytes
    starts: Array
    target: Array


def device_bytes(size: int) -> Any:
    """Allocate memory on the GPU in coarse sizes.

    Genomes grow, and CuPy's pool would keep a block of every size that they have had.
    """
    step = 1 << max(size.bit_length() - 2, 0)
    return cupy.cuda.alloc(-(-size // step) * step)


class Upload:
    """Several host arrays, sent in one copy without waiting. Keep it for as long as kernels read them."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        *starts, size = itertools.accumulate((-(-each.nbytes // _ALIGNMENT) * _ALIGNMENT for each in arrays), initial=0)
        self._memory, stream = device_bytes(size), cupy.cuda.get_current_stream()
        self.pointers: list[int] = [self._memory.ptr + start for start in starts]
        if size < _WORTH_PINNING:  # the driver has taken a copy of ordinary memory by the time that it returns
            joined = b"".join([each.tobytes() + bytes(-each.nbytes % _ALIGNMENT) for each in arrays])
            self._memory.copy_from_host_async(np.frombuffer(joined, np.uint8).ctypes.data, size, stream)
            return
        sources, pinned = (
            tuple(np.frombuffer(each.ravel(), np.uint8) for each in arrays),
            cupy.cuda.alloc_pinned_memory(size),
        )
        _stage(_Staging(sources, np.array(starts), np.frombuffer(pinned, np.uint8, size)), _SLICES, size / 3)
        self._memory.copy_from_host_async(pinned.ptr, size, stream)
        keep_for_queued_work(pinned)


def keep_for_queued_work(memory: object) -> Any:
    """Hold `memory` until all that our stream has queued is done, and return that event.

    Until then no pool, CuPy's or JAX's, may lend it again.
    """
    finished = cupy.cuda.get_current_stream().record()
    with _in_use_lock:
        while _in_use and _in_use[0][0].done:
            _in_use.popleft()
        _in_use.append((finished, memory))
    return finished


@ParallelKernel
def _stage(staging: _Staging, start: int, stop: int) -> None:
    for i in range(len(staging.sources)):
        source = staging.sources[i]
        begin, end = len(source) * start // _SLICES, len(source) * stop // _SLICES
        copy_items(source[begin:end], staging.target[staging.starts[i] + begin :])


def downloading(array: Any) -> Array:
    """A pinned array that will hold a copy of CuPy's once the stream has been waited for."""
    if not array.size:
        return np.empty(array.shape, array.dtype)
    # Not `cupyx.empty_pinned`, whose package takes a tenth of a second to import.
    target: Array = np.ndarray(array.shape, array.dtype, cupy.cuda.alloc_pinned_memory(array.nbytes))
    array.get(out=target, blocking=False)
    return target


def record(*fields: Array | float | None) -> Any:
    """A struct to pass by value, whose fields are all 8 bytes: doubles, integers, addresses, CuPy arrays, None."""
    values = [field.data.ptr if isinstance(field, cupy.ndarray) else 0 if field is None else field for field in fields]
    packed = struct.pack("".join(["d" if isinstance(value, float) else "q" for value in values]), *values)
    return np.frombuffer(packed, _struct_of(len(values)))[0]


@functools.cache
def _struct_of(fields: int) -> np.dtype[Any]:
    return np.dtype([("fields", np.int64, fields)])
