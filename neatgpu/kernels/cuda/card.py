"""What the card allows a launch: memory, processors and time."""

import functools
from collections.abc import Iterator
from typing import Any

import cupy
import numpy as np

_MOST_SCRATCH_BYTES = 2**30
_SHIFT_SECONDS = 0.5  # a display's watchdog ends a launch after 2
_DONE = 2  # as in shifts.cuh
NO_SHIFT = (None,) * 5


@functools.cache
def _attributes() -> dict[str, int]:
    return dict(cupy.cuda.Device().attributes)


def most_shared_bytes() -> int:
    """Of a block that asks for all it can get."""
    return _attributes()["MaxSharedMemoryPerBlockOptin"]


def shared_percent(block_bytes: int) -> int:
    """How much of a multiprocessor's shared memory one block needs. What it leaves serves as cache."""
    needed = block_bytes + _attributes()["ReservedSharedMemoryPerBlock"]
    return -(-100 * needed // _attributes()["MaxSharedMemoryPerMultiprocessor"])


def multiprocessors() -> int:
    return _attributes()["MultiProcessorCount"]


@functools.cache
def has_independent_threads() -> bool:
    """Whether the threads of a warp can wait for each other wherever they are, as from sm_70 on."""
    return int(cupy.cuda.Device().compute_capability) >= 70


def has_watchdog() -> bool:
    return bool(_attributes()["KernelExecTimeout"])


@functools.cache
def spare_bytes() -> int:
    """What a launch may take beyond the networks and their results."""
    return int(cupy.cuda.runtime.memGetInfo()[0] // 4)


def blocks_with_scratch(wanted: int, floats_each: int) -> int:
    """As many of the wanted blocks as have room for their scratch. They then take more jobs each."""
    room = min(_MOST_SCRATCH_BYTES, spare_bytes())
    return max(1, min(wanted, room // (4 * floats_each))) if floats_each else wanted


def shifts(jobs: int, saved_each: int = 0) -> Iterator[tuple[Any, ...]]:
    """The record of shifts.cuh for one launch after another, until all jobs are done."""
    if not has_watchdog() or cupy.cuda.get_current_stream().is_capturing():
        yield NO_SHIFT
        return
    progress, saved = cupy.zeros(jobs, np.int8), cupy.empty((jobs, saved_each), np.float64)
    while True:
        yield int(1e9 * _SHIFT_SECONDS), cupy.zeros(1, np.uint64), progress, saved, saved_each
        if progress.min() == _DONE:
            return
