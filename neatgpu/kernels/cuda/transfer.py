"""Moving arrays and records to the GPU."""

import struct
from collections.abc import Sequence
from typing import Any

import cupy
import cupyx
import numpy as np

from neatgpu.kernels.layout import Array

_ALIGNMENT = 16


class Upload:
    """Several host arrays, sent through one pinned buffer in one copy. Keep it for as long as kernels read them."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        ends = np.cumsum([0, *(-(-array.nbytes // _ALIGNMENT) * _ALIGNMENT for array in arrays)]).tolist()
        staging = cupyx.empty_pinned(ends[-1], np.uint8)
        for array, start in zip(arrays, ends, strict=False):
            staging[start : start + array.nbytes] = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        self._memory = cupy.asarray(staging, blocking=True)
        self.pointers: list[int] = [self._memory.data.ptr + start for start in ends[:-1]]


def record(*fields: Any) -> Any:
    """A struct to pass by value, whose fields are all 8 bytes: doubles, integers, addresses and CuPy arrays."""
    values = [field.data.ptr if isinstance(field, cupy.ndarray) else field for field in fields]
    packed = struct.pack("".join("d" if isinstance(value, float) else "q" for value in values), *values)
    return np.frombuffer(packed, np.dtype([("fields", np.int64, len(values))]))[0]
