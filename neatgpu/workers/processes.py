"""Persistent worker processes that take jobs as they become free, and never leave the caller hanging."""

import contextlib
import logging
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from neatgpu.errors import WorkerError, quantity
from neatgpu.workers.pool import (
    GRACE_SECONDS,
    START_SECONDS,
    THREAD_LIMITS,
    Handler,
    Pool,
    pickled,
    recipe_for,
    unpacked,
)
from neatgpu.workers.worker import ALIVE

MAX_WORKERS = 1024
_DIED = -1
_PROGRAM = "import sys; sys.path[:] = sys.argv[2:]; from neatgpu.workers.worker import main; main(float(sys.argv[1]))"


class _Worker:
    """A process, and the thread that does all the blocking reads and writes for it."""

    def __init__(self, recipe: bytes, heartbeat_seconds: float, jobs: queue.SimpleQueue[Any], replies: Any) -> None:
        command = [sys.executable, "-c", _PROGRAM, str(heartbeat_seconds), *map(str, sys.path)]
        environment = dict.fromkeys(THREAD_LIMITS, "1") | os.environ
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self.silent_since: float | None = None  # None while it has no job
        self.thread = threading.Thread(target=self._relay, args=(recipe, jobs, replies), daemon=True)
        self.thread.start()

    def _relay(self, recipe: bytes, jobs: queue.SimpleQueue[Any], replies: queue.SimpleQueue[Any]) -> None:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        unsent, allowance = pickle.dumps(recipe), START_SECONDS
        try:
            with self.process.stdout as incoming, self.process.stdin as outgoing:
                for index, job in iter(jobs.get, None):
                    self.silent_since = time.monotonic() + allowance
                    outgoing.write(unsent + pickle.dumps(job))
                    outgoing.flush()
                    unsent, allowance = b"", 0.0
                    while (reply := pickle.load(incoming))[0] == ALIVE:
                        self.silent_since = time.monotonic() + reply[1]
                    self.silent_since = None
                    replies.put((index, *reply))
                outgoing.close()
                self.process.wait()
        except (EOFError, OSError, pickle.UnpicklingError):
            replies.put((None, _DIED, self.process))


def _stop(workers: list[_Worker], jobs: queue.SimpleQueue[Any], owner: int) -> None:
    if os.getpid() != owner:  # a forked child must leave its parent's workers alone
        return
    for worker in workers:
        jobs.put(None)
        if worker.silent_since is not None:
            worker.process.kill()
    for worker in workers:
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.process.wait(GRACE_SECONDS)
        worker.process.kill()
        worker.process.wait()
        worker.thread.join(GRACE_SECONDS)


class ProcessPool(Pool):
    def __init__(self, make_handler: Callable[[], Handler], count: int, timeout: float | None) -> None:
        super().__init__(make_handler)
        self._count, self._timeout = count, timeout
        self._workers: list[_Worker] = []

    def size(self) -> int:
        return self._count

    def close(self) -> None:
        if self._workers:
            with contextlib.suppress(queue.Empty):
                while self._jobs.get_nowait():
                    pass
            self._stop()
        self._workers = []

    def _start(self) -> None:
        logging.getLogger("neatgpu").info("starting %s", quantity(self._count, "worker process", "worker processes"))
        recipe, heartbeat_seconds = recipe_for(self._make_handler), min(1.0, (self._timeout or 4.0) / 4)
        self._jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._stop = weakref.finalize(self, _stop, self._workers, self._jobs, os.getpid())
        self._workers.extend(_Worker(recipe, heartbeat_seconds, self._jobs, self._replies) for _ in range(self._count))

    def _completed(self, jobs: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        if not self._workers:
            self._start()
        for numbered in enumerate(map(pickled, jobs)):
            self._jobs.put(numbered)
        for _ in jobs:
            index, kind, content = self._next_reply()
            if kind == _DIED:
                raise _death_of(content)
            yield index, unpacked(kind, content)

    def _next_reply(self) -> Any:
        while True:
            self._check_for_silence()
            with contextlib.suppress(queue.Empty):
                return self._replies.get(timeout=0.1)

    def _check_for_silence(self) -> None:
        for worker in self._workers:
            since = worker.silent_since
            if self._timeout is not None and since is not None and time.monotonic() - since > self._timeout:
                raise WorkerError(
                    f"a worker made no progress for {self._timeout:g} s; "
                    "if one step really takes that long, raise evaluation.worker_timeout"
                )


def _death_of(process: subprocess.Popen[bytes]) -> WorkerError:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)
    return WorkerError(
        f"a worker process died with exit code {process.returncode}; workers=0 runs the task in this process"
    )
