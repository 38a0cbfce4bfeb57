"""Large arrays whose memory is used again by later generations.

The system clears fresh pages for every large allocation, which in a virtual machine costs more than breeding does.
"""

import collections
import weakref

import numpy as np
from numpy.typing import DTypeLike

from neatgpu.kernels.layout import Array

_LEAST_BYTES, _MOST_BYTES = 2**17, 2**26
# About what one generation frees. Older buffers drop out, so that memory follows the genomes' size.
_idle: collections.deque[Array] = collections.deque(maxlen=12)


def recycled_empty(count: int, dtype: DTypeLike) -> Array:
    """An array like `np.empty` gives, whose memory returns here when it and all views of it are gone."""
    size = int(count) * np.dtype(dtype).itemsize
    if not _LEAST_BYTES <= size <= _MOST_BYTES:
        return np.empty(count, dtype)
    buffer = _fitting(size)
    array = np.frombuffer(buffer.data, dtype, count)
    weakref.finalize(array, _idle.append, buffer).atexit = False
    return array


def _fitting(size: int) -> Array:
    for _ in range(len(_idle)):
        try:
            buffer = _idle.popleft()
        except IndexError:  # another thread was faster
            break
        if size <= buffer.size <= 2 * size:
            return buffer
        _idle.append(buffer)
    return np.empty(size + size // 4, np.uint8)  # genomes grow
