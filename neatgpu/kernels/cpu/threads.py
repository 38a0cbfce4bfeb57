"""Spreading a kernel's range over the cores.

Plain threads and kernels that release the GIL, in place of Numba's own threading layers: those compile several
times more slowly, and abort when a user's program forks or calls from two threads.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numba

# Roughly the nanoseconds of work that pay for waking a thread, and the most that one call should take: shorter
# calls balance uneven work and let Ctrl-C through.
_LEAST_PER_THREAD = 400_000
_MOST_PER_CALL = 5_000_000


def thread_count() -> int:
    """The cores that this process may use, unless NUMBA_NUM_THREADS says otherwise."""
    return int(numba.config.NUMBA_NUM_THREADS)


@functools.cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Keyed by process because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="neatgpu")


def run_in_parts(work: Callable[[int, int], None], count: int, nanoseconds: float) -> None:
    """Call `work(start, stop)` over `range(count)`, whose estimated cost in all is `nanoseconds`.

    Each item's result must not depend on how the range is cut.
    """
    threads = max(1, min(thread_count(), count, int(nanoseconds / _LEAST_PER_THREAD)))
    parts = min(count, threads * (1 + int(nanoseconds / threads / _MOST_PER_CALL)))
    remaining = iter(range(parts))

    def drain() -> None:
        for part in remaining:
            work(count * part // parts, count * (part + 1) // parts)

    if threads == 1:
        drain()
        return
    pool = _pool(os.getpid(), thread_count() - 1)
    helpers = [pool.submit(drain) for _ in range(threads - 1)]
    try:
        drain()
    finally:
        list(remaining)  # after an interruption, leave the others nothing to start
        wait(helpers)
    for finished in helpers:
        finished.result()
