"""Many small launches as one CUDA graph, which costs the host no more than one of them."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import cupy

_recording_lock = threading.Lock()  # threads share the stream


class Replayed:
    """A function that only launches kernels, and changes the arrays that it keeps only in place.

    For each kind of arguments it runs once as it is, to compile and allocate what it needs, and then from a recording.
    The next call may overwrite its result.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._recordings: dict[tuple[Any, ...], _Recording | None] = {}

    def __call__(self, *arguments: Any) -> Any:
        kind = tuple([(each.shape, each.dtype) if isinstance(each, cupy.ndarray) else each for each in arguments])
        if kind not in self._recordings:
            self._recordings[kind] = None
            return self._function(*arguments)
        recording = self._recordings[kind] = self._recordings[kind] or _Recording(self._function, arguments)
        return recording.play(arguments)


class _Recording:
    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self._memory: list[Any] = []  # also of temporaries, or the pool would lend out what the graph writes to
        self._allocate = cupy.cuda.get_allocator()
        self._arguments = [each.copy() if isinstance(each, cupy.ndarray) else each for each in arguments]
        device = cupy.cuda.runtime.getDevice()
        with _recording_lock, _recording_stream(device) as stream, cupy.cuda.using_allocator(self._kept):
            stream.begin_capture()
            try:
                self._result = function(*self._arguments)
            finally:
                self._graph = stream.end_capture()

    def play(self, arguments: Sequence[Any]) -> Any:
        for own, given in zip(self._arguments, arguments, strict=True):
            if isinstance(own, cupy.ndarray):
                own[...] = given
        self._graph.launch()
        return self._result

    def _kept(self, size: int) -> Any:
        self._memory.append(self._allocate(size))
        return self._memory[-1]


@functools.cache
def _recording_stream(device: int) -> Any:
    """The stream that graphs are recorded on.

    It is always the same, since the pool keeps each stream's blocks apart.
    """
    return cupy.cuda.Stream(non_blocking=True)
