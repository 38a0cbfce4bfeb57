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

import cloudpickle

from neatgpu.errors import UsageError, WorkerError
from neatgpu.tasks.worker import ALIVE, FAILURE, MISTAKE, RESULT, Handler

MAX_WORKERS = 1024
_DIED = -1
_START_SECONDS = 60.0  # what a new worker may take for its imports, on top of the timeout
_GRACE_SECONDS = 2.0
_ONE_THREAD_EACH = dict.fromkeys(["NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
_PROGRAM = "import sys; sys.path[:] = sys.argv[2:]; from neatgpu.tasks.worker import main; main(float(sys.argv[1]))"


class _Worker:
    """A process, and the thread that does all the blocking reads and writes for it."""

    def __init__(self, recipe: bytes, heartbeat_seconds: float, jobs: queue.SimpleQueue[Any], replies: Any) -> None:
        command = [sys.executable, "-c", _PROGRAM, str(heartbeat_seconds), *map(str, sys.path)]
        environment = _ONE_THREAD_EACH | os.environ
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self.silent_since: float | None = None  # None while it has no job
        self.thread = threading.Thread(target=self._relay, args=(recipe, jobs, replies), daemon=True)
        self.thread.start()

    def _relay(self, recipe: bytes, jobs: queue.SimpleQueue[Any], replies: queue.SimpleQueue[Any]) -> None:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        unsent, allowance = pickle.dumps(recipe), _START_SECONDS
        try:
            with self.process.stdout as incoming, self.process.stdin as outgoing:
                for index, job in iter(jobs.get, None):
                    self.silent_since = time.monotonic() + allowance
                    outgoing.write(unsent + pickle.dumps(job))
                    outgoing.flush()
                    unsent, allowance = b"", 0.0
                    while (reply := pickle.load(incoming))[0] == ALIVE:
                        self.silent_since = time.monotonic()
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
            worker.process.wait(_GRACE_SECONDS)
        worker.process.kill()
        worker.process.wait()
        worker.thread.join(_GRACE_SECONDS)


class Pool:
    """Runs jobs through the handler that `make_handler` returns: in `workers` processes, or in this one for 0."""

    def __init__(self, make_handler: Callable[[], Handler], workers: int, timeout: float | None) -> None:
        self._make_handler, self._count, self._timeout = make_handler, workers, timeout
        self._local: Handler | None = None
        self._workers: list[_Worker] = []

    def parts_for(self, items: int) -> list[range]:
        """`range(items)` in parts that get smaller, so that there are few and no worker waits long for the last."""
        parts, first = [], 0
        while first < items:
            size = max(items - first, items // 16) // (3 * self._count) + 1 if self._count else items
            parts.append(range(first, min(first + size, items)))
            first += size
        return parts

    def map(self, jobs: Sequence[Any]) -> list[Any]:
        results = dict(self.as_completed(jobs))
        return [results[index] for index in range(len(jobs))]

    def as_completed(self, jobs: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Each job's index and result, as soon as it is done."""
        if not self._count:
            self._local = self._local or self._make_handler()
            for index, job in enumerate(jobs):
                yield index, self._local(job, lambda: None)
            return
        try:
            yield from self._completed_in_workers([_pickled(job) for job in jobs])
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._local is not None:
            self._local.close()
        if self._workers:
            with contextlib.suppress(queue.Empty):
                while self._jobs.get_nowait():
                    pass
            self._stop()
        self._local, self._workers = None, []

    def _start(self) -> None:
        logging.getLogger("neatgpu").info("starting %d worker processes", self._count)
        recipe, heartbeat_seconds = _pickled(self._make_handler), min(1.0, (self._timeout or 4.0) / 4)
        self._jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._stop = weakref.finalize(self, _stop, self._workers, self._jobs, os.getpid())
        self._workers.extend(_Worker(recipe, heartbeat_seconds, self._jobs, self._replies) for _ in range(self._count))

    def _completed_in_workers(self, jobs: list[bytes]) -> Iterator[tuple[int, Any]]:
        if not self._workers:
            self._start()
        for numbered in enumerate(jobs):
            self._jobs.put(numbered)
        for _ in jobs:
            index, kind, content = self._next_reply()
            yield index, _unpacked(kind, content)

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


def _unpacked(kind: int, content: Any) -> Any:
    if kind == RESULT:
        return content
    if kind == MISTAKE:
        raise UsageError(content)
    if kind == FAILURE:
        raise WorkerError(f"the task raised an exception in a worker process:\n\n{content}")
    with contextlib.suppress(subprocess.TimeoutExpired):
        content.wait(_GRACE_SECONDS)
    raise WorkerError(
        f"a worker process died with exit code {content.returncode}; workers=0 runs the task in this process"
    )


def _pickled(value: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
        raise UsageError(f"the task cannot be sent to worker processes ({error}); workers=0 runs it here") from None
