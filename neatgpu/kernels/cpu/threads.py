"""Spreading a kernel's range over the cores.

The pool's threads call each kernel by address. So kernels take nested records, and compile as fast as serial code.
"""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import loky
import numba
import numpy as np

from neatgpu.kernels.cpu.intrinsics import PACKED_BYTES, pack, unpack
from neatgpu.kernels.cpu.jit import (
    OPTIONS,
    allocator,
    cached_cfunc,
    cached_jit,
    digest_of,
    rebound,
    source_digest,
)
from neatgpu.kernels.cpu.thread_pool import Stage, ThreadPool
from neatgpu.kernels.layout import Array
from neatgpu.kernels.pending import Pending, T, U

Job = TypeVar("Job")

# Roughly the nanoseconds of work that pay for a thread, and those after which Python gets to see a Ctrl-C.
_LEAST_PER_THREAD = 100_000
_MOST_PER_CALL = 200_000_000

_FIRST_PROCESS = os.getpid()  # a forked child has none of the pool's threads, and as a rule has siblings

# Bound for each kernel by `rebound`.
body: Any = None
job_type: Any = None


@functools.cache
def thread_count() -> int:
    """The cores that this process may use, within its container's quota, unless NUMBA_NUM_THREADS says otherwise."""
    pool_size = int(numba.config.NUMBA_NUM_THREADS)
    return pool_size if "NUMBA_NUM_THREADS" in os.environ else min(pool_size, int(loky.cpu_count()))


@functools.cache
def _pool(size: int) -> ThreadPool:
    is_passive = os.environ.get("OMP_WAIT_POLICY", "").lower() == "passive"
    return ThreadPool(size, watching=size <= loky.cpu_count() and not is_passive)


def threads_for(count: int, nanoseconds: float) -> int:
    """The threads that pay for `count` items, whose estimated cost in all is `nanoseconds`."""
    if nanoseconds < 2 * _LEAST_PER_THREAD or os.getpid() != _FIRST_PROCESS:
        return 1
    threads, asked_for = min(thread_count(), count, int(nanoseconds / _LEAST_PER_THREAD)), int(numba.get_num_threads())
    return max(1, min(threads, asked_for) if asked_for < numba.config.NUMBA_NUM_THREADS else threads)


def _pack(job: Any, memory: Array) -> Any:
    return pack(job, memory), memory.ctypes.data


def _enter(memory: Any, start: int, stop: int) -> None:
    body(unpack(memory, job_type), start, stop)


class Step(NamedTuple):
    """A kernel with its job, ready to run over `range(count)`."""

    entry: Any
    memory: Array
    address: int  # of the memory, which holds the packed job
    job: object
    count: int  # type: ignore[assignment]
    nanoseconds: float  # its estimated cost in all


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
        _run(self.step(job, count, nanoseconds))

    def step(self, job: Job, count: int, nanoseconds: float) -> Step:
        """The same call, as part of a `Plan`."""
        memory = np.empty(PACKED_BYTES // 8, np.int64)
        type_hash, address = self._pack(job, memory)
        return Step(self._entry(type_hash, job), memory, address, job, count, nanoseconds)

    def _entry(self, type_hash: int, job: Job) -> Any:
        if type_hash not in self._entries:
            bindings = {"body": self._body, "job_type": numba.typeof(job)}
            entry = rebound(_enter, bindings, f"{self._digest}_{type_hash}")
            self._entries[type_hash] = cached_cfunc(entry, self._digest, numba.types.voidptr, numba.int64, numba.int64)
        return self._entries[type_hash]


class Plan(Generic[T]):
    """Steps that each need the one before, and what gives their result once they are done."""

    def __init__(self, steps: Sequence[Step], result: Callable[[], T]) -> None:
        self.steps, self.result = steps, result

    def then(self, function: Callable[[T], U]) -> "Plan[U]":
        return Plan(self.steps, lambda: function(self.result()))

    def run(self) -> T:
        _run(*self.steps)
        return self.result()

    def start(self) -> Pending[T]:
        """Hand the steps to the other threads. Until the result is asked for, their arrays are not to be touched.

        Steps too short for threads, or too long to do without a look for Ctrl-C, run only then.
        """
        nanoseconds = sum([step.nanoseconds for step in self.steps])
        threads = threads_for(self.steps[0].count, nanoseconds)
        if threads > 1 and nanoseconds <= _MOST_PER_CALL * threads:
            stages = [_stage(step, 0, step.count, min(threads, step.count)) for step in self.steps]
            if finish := _pool(thread_count()).start(stages):
                return Pending(finish).then(lambda _: self.result())
        return Pending(self.run, running=False)


def _run(*steps: Step) -> None:
    for step in steps:
        count, threads = step.count, threads_for(step.count, step.nanoseconds)
        calls = min(-(-count // threads), 1 + int(step.nanoseconds / threads / _MOST_PER_CALL))
        for call in range(calls):
            first, end = count * call // calls, count * (call + 1) // calls
            if threads > 1 and (finish := _pool(thread_count()).start([_stage(step, first, end, threads)])):
                finish()
            else:
                step.entry.ctypes(step.address, first, end)


def _stage(step: Step, first: int, end: int, threads: int) -> Stage:
    return Stage(step.entry.address, step.address, first, end, threads, step)
