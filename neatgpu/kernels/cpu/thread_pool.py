"""Threads that work through a few stages of compiled code, while the thread that gave them those goes on in Python.

Numba's own pool cannot be left alone with its work, and is unsafe in a forked child. A thread that sleeps between jobs
takes longer to wake than a phase of a generation lasts, so these watch their tickets for a while before they rest.
"""

import concurrent.futures
import contextlib
import os
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.cpu.intrinsics import atomic_add, atomic_load, atomic_store, call_address, pause
from neatgpu.kernels.cpu.jit import helper, kernel
from neatgpu.kernels.layout import Array

MOST_STAGES = 8
_PARTS_PER_THREAD = 8
_CALLER = 0  # the number of the thread that gave the work
_SPACING = 16  # so that no two counters share a cache line
_ADDRESS, _MEMORY, _FIRST, _END, _THREADS = range(5)
_WATCH_SECONDS, _NAP_SECONDS = 0.005, 0.0001
_TRIAL_LOOKS = 1000
_MOST_TURNS = 1000  # before a thread is woken anew, or a daemon thread's run would keep Python from ending


class Stage(NamedTuple):
    """A kernel, the range that it is to run over, and the threads that pay for that."""

    address: int
    memory: int  # the address of its packed job
    first: int
    end: int
    threads: int
    kept: object  # whatever the addresses point into


class _Board(NamedTuple):
    """What the threads share. They read a stage only while they hold a ticket for it, so it cannot change meanwhile."""

    stages: Array  # the last one first
    stages_left: Array
    parts_left: Array  # of the present stage
    tickets: Array  # for each thread, the parts of its share that none has taken


@helper
def _open_stage(board: _Board, stages_left: int) -> None:
    atomic_store(board.stages_left, stages_left)
    threads = board.stages[stages_left - 1, _THREADS] if stages_left else 0
    if threads:
        atomic_store(board.parts_left, threads * _PARTS_PER_THREAD)
    for thread in range(threads):
        atomic_store(board.tickets[thread], _PARTS_PER_THREAD)


@helper
def _run_part(board: _Board, part: int) -> None:
    stages_left = atomic_load(board.stages_left)
    stage = board.stages[stages_left - 1]
    count, parts = stage[_END] - stage[_FIRST], stage[_THREADS] * _PARTS_PER_THREAD
    first, end = stage[_FIRST] + part * count // parts, stage[_FIRST] + (part + 1) * count // parts
    if first < end:
        call_address(stage[_ADDRESS], (stage[_MEMORY], first, end))
    if atomic_add(board.parts_left, -1) == 1:
        _open_stage(board, stages_left - 1)


@helper
def _take_parts(board: _Board, thread: int) -> bool:
    """Run a thread's own share, whose data its cache may hold from the last stage, and then help. False if idle."""
    found, turn = False, 0
    while turn < len(board.tickets):
        owner = (thread + turn) % len(board.tickets)
        left = atomic_add(board.tickets[owner], -1) if atomic_load(board.tickets[owner]) > 0 else 0
        if left > 0:
            _run_part(board, (owner + 1) * _PARTS_PER_THREAD - left)
            found = True
        turn = 0 if atomic_load(board.tickets[thread]) > 0 else turn + (left <= 0)
    return found


@kernel
def _serve(board: _Board, thread: int, patience: int, new_stages: int) -> None:
    """Open any new stages, or work until `patience` looks in a row have found nothing. The caller stays to the end."""
    if new_stages:
        _open_stage(board, new_stages)
        return
    looks = turns = 0
    while looks <= patience and (atomic_load(board.stages_left) > 0 if thread == _CALLER else turns < _MOST_TURNS):
        is_due = thread == _CALLER or not looks or atomic_load(board.tickets[thread]) > 0
        looks = 0 if is_due and _take_parts(board, thread) else looks + 1
        turns += not looks
        pause()


class ThreadPool:
    """`size` threads, of which one is the caller's. It holds the stages that it was given until they are done."""

    def __init__(self, size: int) -> None:
        self._lock = threading.Lock()
        counters = np.zeros((size + 2, _SPACING), np.int64)
        self._board = _Board(np.zeros((MOST_STAGES, _THREADS + 1), np.int64), counters[0], counters[1], counters[2:])
        self._executor = concurrent.futures.ThreadPoolExecutor(size - 1, "neatgpu")
        self._serving: dict[int, concurrent.futures.Future[None]] = {}
        self._stages: Sequence[Stage] = ()
        self._patience = 0 if os.environ.get("OMP_WAIT_POLICY", "").lower() == "passive" else self._looks_in_a_watch()
        if hasattr(os, "register_at_fork"):  # a child has no threads to end the parts that were under way
            os.register_at_fork(before=self.finish)

    def start(self, stages: Sequence[Stage]) -> None:
        """Begin some stages, each after the one before it. Earlier work is finished first."""
        with self._lock:
            self._finish()
            self._stages = stages
            self._board.stages[: len(stages)] = [stage[: _THREADS + 1] for stage in reversed(stages)]
            _serve(self._board, _CALLER, 0, len(stages))
            self._wake(max(stage.threads for stage in stages))

    def finish(self) -> None:
        """Help with the work that was started, until it is done."""
        with self._lock:
            self._finish()

    def _finish(self) -> None:
        while self._board.stages_left[0]:
            _serve(self._board, _CALLER, self._patience, 0)
            if self._board.stages_left[0]:  # a part takes long, or its thread has lost its core
                time.sleep(_NAP_SECONDS)
        self._stages = ()

    def _wake(self, threads: int) -> None:
        with contextlib.suppress(RuntimeError):  # Python is ending, or out of threads. The caller does their share
            for thread in range(1, threads):
                if thread not in self._serving or self._serving[thread].done():
                    self._serving[thread] = self._executor.submit(_serve, self._board, thread, self._patience, 0)

    def _looks_in_a_watch(self) -> int:
        """Measured, since a pause takes from one cycle to over a hundred, depending on the processor."""
        times = []
        for _ in range(3):
            began = time.perf_counter()
            _serve(self._board, 1, _TRIAL_LOOKS, 0)
            times.append(time.perf_counter() - began)
        return int(_TRIAL_LOOKS * _WATCH_SECONDS / min(times))
