"""Threads that work through a few stages of compiled code, while the thread that gave them those goes on in Python.

Numba's own pool cannot be left alone with its work, and is unsafe in a forked child. A thread that sleeps between jobs
takes longer to wake than a phase of a generation lasts, so these watch their tickets for a while before they rest.
"""

import atexit
import contextlib
import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.cpu.intrinsics import atomic_add, atomic_load, atomic_store, call_address, pause
from neatgpu.kernels.cpu.jit import helper, kernel
from neatgpu.kernels.layout import Array

_MOST_STAGES = 8
_PARTS_PER_THREAD = 8
_CALLER = 0  # the number of the thread that gave the work
_SPACING = 16  # so that no two counters share a cache line
_ADDRESS, _MEMORY, _FIRST, _END, _THREADS = range(5)
_WATCH_SECONDS, _NAP_SECONDS = 0.005, 0.0001
_TRIAL_LOOKS = 1000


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
def _begin(board: _Board, stages: int) -> None:
    _open_stage(board, stages)


@kernel
def _serve(board: _Board, thread: int, patience: int) -> None:
    """Work until `patience` looks in a row have found nothing. A caller also leaves once all is done."""
    looks = 0
    while looks <= patience and (thread != _CALLER or atomic_load(board.stages_left) > 0):
        is_due = thread == _CALLER or not looks or atomic_load(board.tickets[thread]) > 0
        looks = 0 if is_due and _take_parts(board, thread) else looks + 1
        pause()


class ThreadPool:
    """`size` threads, of which one is the caller's. With `watching` they look out for work before they sleep.

    No caller ever waits for a lock, so Ctrl-C, a signal's handler or a fork may come at any line.
    """

    def __init__(self, size: int, watching: bool) -> None:
        counters = np.zeros((size + 2, _SPACING), np.int64)
        self._board = _Board(np.zeros((_MOST_STAGES, _THREADS + 1), np.int64), counters[0], counters[1], counters[2:])
        self._starting, self._process = threading.Lock(), os.getpid()
        self._unfinished: list[Stage] = []  # which keeps their memory alive
        self._patience = self._looks_in_a_watch() * watching
        self._bells = [threading.Lock() for _ in range(1, size)]  # a release rings one
        with contextlib.suppress(RuntimeError):  # Python is ending, or out of threads. The others do their share
            for thread, bell in enumerate(self._bells, 1):
                threading.Thread(target=self._work, args=(thread, bell), name="neatgpu", daemon=True).start()
        atexit.register(self._drain)
        if hasattr(os, "register_at_fork"):  # a child has no threads to end the parts that were under way
            os.register_at_fork(before=self._drain)

    def start(self, stages: Sequence[Stage]) -> Callable[[], None] | None:
        """Finish any earlier work and begin these stages, each after the one before it.

        Returns a function that helps until they are done, or None if another caller is starting its own.
        """
        if not self._starting.acquire(blocking=False):
            return None
        try:
            self._finish(self._unfinished)
            self._unfinished = unfinished = list(stages)
            self._board.stages[: len(stages)] = [stage[: _THREADS + 1] for stage in reversed(stages)]
            _begin(self._board, len(stages))
            for bell in self._bells[: max([stage.threads for stage in stages]) - 1]:
                if bell.locked():
                    bell.release()
        finally:
            self._starting.release()
        return lambda: self._finish(unfinished)

    def _finish(self, unfinished: list[Stage]) -> None:
        """The list is empty if a later start has seen to it, and the board is then another's."""
        while unfinished and self._board.stages_left[0]:
            _serve(self._board, _CALLER, self._patience)
            if self._board.stages_left[0]:  # a part takes long, or its thread has lost its core
                time.sleep(_NAP_SECONDS)
        unfinished.clear()

    def _drain(self) -> None:
        if os.getpid() == self._process:
            self._finish(self._unfinished.copy())

    def _work(self, thread: int, bell: "threading.Lock") -> None:
        while True:
            bell.acquire()
            _serve(self._board, thread, self._patience)
            if bell.acquire(blocking=False):  # it rang during the watch, but perhaps after the last look
                _serve(self._board, thread, 0)

    def _looks_in_a_watch(self) -> int:
        """Measured, since a pause takes from one cycle to over a hundred, depending on the processor."""
        times = []
        for _ in range(3):
            began = time.perf_counter()
            _serve(self._board, 1, _TRIAL_LOOKS)
            times.append(time.perf_counter() - began)
        return int(_TRIAL_LOOKS * _WATCH_SECONDS / min(times))
