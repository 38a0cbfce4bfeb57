"""Spreading a kernel's range over the cores.

Only one tiny loop uses `prange`, and it calls each kernel by address. So kernels take nested records, compile as fast
as serial code, and run without Numba's thread pool where that is unsafe. Python threads would not do: they start one
after another as they get the GIL, which takes longer than a phase of a generation.
"""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import loky
import numba
import numpy as np

from neatgpu.kernels.cpu.intrinsics import PACKED_BYTES, call_address, pack, take_ticket, unpack
from neatgpu.kernels.cpu.jit import (
    OPTIONS,
    allocator,
    cached_cfunc,
    cached_jit,
    digest_of,
    rebound,
    source_digest,
)
from neatgpu.kernels.layout import Array

Job = TypeVar("Job")

# Roughly the nanoseconds of work that pay for a thread, and those after which Python gets to see a Ctrl-C.
_LEAST_PER_THREAD = 100_000
_MOST_PER_CALL = 200_000_000
_PARTS_PER_THREAD = 8
_TICKET_SPACING = 16  # so that no two counters share a cache line

# Numba's pool aborts the process if two threads use it at once, or if a forked child does. Both run serially instead.
_pool_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _pool_lock.acquire(blocking=False))

# Bound for each kernel by `rebound`.
body: Any = None
job_type: Any = None


@functools.cache
def thread_count() -> int:
    """The cores that this process may use, within its container's quota, unless NUMBA_NUM_THREADS says otherwise."""
    pool_size = int(numba.config.NUMBA_NUM_THREADS)
    return pool_size if "NUMBA_NUM_THREADS" in os.environ else min(pool_size, int(loky.cpu_count()))


def threads_for(count: int, nanoseconds: float) -> int:
    """The threads that pay for `count` items, whose estimated cost in all is `nanoseconds`."""
    return max(1, min(thread_count(), count, int(nanoseconds / _LEAST_PER_THREAD)))


def _pack(job: Any, memory: Array) -> Any:
    return pack(job, memory), memory.ctypes.data


def _enter(memory: Any, start: int, stop: int) -> None:
    body(unpack(memory, job_type), start, stop)


def _run_on_pool(address: int, memory: Array, start: int, count: int, tickets: Array) -> None:
    """Run a kernel's range on all threads.

    Each thread begins with its own share, whose data its cache may hold from the last job, and then helps.
    """
    threads = len(tickets)
    parts = threads * _PARTS_PER_THREAD
    for thread in numba.prange(threads):
        for turn in range(threads):
            owner = (np.int64(thread) + turn) % threads
            while tickets[owner, 0] < _PARTS_PER_THREAD:
                ticket = take_ticket(tickets[owner])
                part = owner * _PARTS_PER_THREAD + ticket
                first, end = start + part * count // parts, start + (part + 1) * count // parts
                if ticket < _PARTS_PER_THREAD and first < end:
                    call_address(address, (memory, first, end))


_spread = cached_jit(_run_on_pool, source_digest(__name__), parallel=True, nogil=True)


class ParallelKernel(Generic[Job]):
    """A kernel that spreads over the cores.

    It decorates `function(job, start, stop)`, which may allocate its working memory.
    Each item's result must not depend on how the range is cut.
    """

    def __init__(self, function: Callable[[Job, int, int], None]) -> None:
        self._body = allocator(function)
        self._digest = digest_of(source_digest(function.__module__), function.__name__)
        self._pack = cached_jit(rebound(_pack, {}, self._digest), self._digest, no_cfunc_wrapper=True, **OPTIONS)
        self._entries: dict[int, Any] = {}

    def __call__(self, job: Job, count: int, nanoseconds: float) -> None:
        """Run over `range(count)`, whose estimated cost in all is `nanoseconds`."""
        memory = np.empty(PACKED_BYTES // 8, np.int64)
        type_hash, address = self._pack(job, memory)
        entry = self._entry(type_hash, job)
        if nanoseconds < 2 * _LEAST_PER_THREAD:
            entry.ctypes(address, 0, count)
            return
        threads = threads_for(count, nanoseconds)
        calls = min(-(-count // threads), 1 + int(nanoseconds / threads / _MOST_PER_CALL))
        for call in range(calls):
            _run(entry, memory, count * call // calls, count * (call + 1) // calls, threads)

    def prepared(self, job: Job) -> tuple[int, Array]:
        """The address and memory for `call_address(address, (memory, start, stop))`.

        Keep the job's arrays for as long as those are used.
        """
        memory = np.empty(PACKED_BYTES // 8, np.int64)
        return self._entry(self._pack(job, memory)[0], job).address, memory

    def _entry(self, type_hash: int, job: Job) -> Any:
        if type_hash not in self._entries:
            bindings = {"body": self._body, "job_type": numba.typeof(job)}
            entry = rebound(_enter, bindings, f"{self._digest}_{type_hash}")
            self._entries[type_hash] = cached_cfunc(entry, self._digest, numba.types.voidptr, numba.int64, numba.int64)
        return self._entries[type_hash]


def _run(entry: Any, memory: Array, start: int, stop: int, threads: int) -> None:
    if threads == 1 or not _pool_lock.acquire(blocking=False):
        entry.ctypes(memory.ctypes.data, start, stop)
        return
    try:
        if thread_count() < numba.config.NUMBA_NUM_THREADS:  # or the pool's idle threads would spin the quota away
            numba.set_num_threads(min(thread_count(), numba.get_num_threads()))
        _spread(entry.address, memory, start, stop - start, np.zeros((threads, _TICKET_SPACING), np.int64))
    finally:
        _pool_lock.release()
