"""Reading another library's array in the order of our stream."""

import collections
import threading
from typing import Any

import cupy

_unread: collections.deque[tuple[Any, Any]] = collections.deque()
_lock = threading.Lock()


def copy_of(array: Any) -> Any:
    """The array is held until the GPU has read it. JAX would reuse its memory at once, on a stream of its own."""
    own = cupy.from_dlpack(array).copy()
    with _lock:
        while _unread and _unread[0][0].done:
            _unread.popleft()
        _unread.append((cupy.cuda.get_current_stream().record(), array))
    return own
