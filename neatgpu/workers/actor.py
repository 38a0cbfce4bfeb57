"""What a Ray actor runs."""

import faulthandler
import math
import pickle
import sys
import time

from neatgpu.workers.pool import START_SECONDS, JobRunner, allowing_for_compilation

_STANDARD_ERROR = 2


class Worker:
    """A Ray actor that does jobs.

    If it takes no step within the timeout it ends itself, by a timer that needs no GIL, and so counts as lost.
    """

    def __init__(self, recipe: bytes, timeout: float | None, paths: list[str]) -> None:
        sys.path += [path for path in paths if path not in sys.path]  # where a task's module may lie on this node too
        self._runner, self._timeout, self._allowance = JobRunner(recipe), timeout, START_SECONDS
        self._next_winding = math.inf

    def answer(self) -> None:
        """Return at once, which shows that it is alive."""

    def run(self, job: bytes) -> bytes:
        """Do a job. Returns its outcome, and the seconds that it took."""
        self._wind_up()
        self._allowance, began = 0.0, time.monotonic()
        try:
            with allowing_for_compilation(self._allow):
                return pickle.dumps((self._runner.outcome(job, self._heartbeat), time.monotonic() - began))
        finally:
            faulthandler.cancel_dump_traceback_later()

    def close(self) -> None:
        self._runner.close()

    def _heartbeat(self) -> None:
        if time.monotonic() > self._next_winding:
            self._wind_up()

    def _allow(self, seconds: float) -> None:
        self._allowance = seconds
        self._wind_up()

    def _wind_up(self) -> None:
        if self._timeout is not None:
            interval = min(1.0, self._timeout / 4)
            seconds = min(self._timeout + interval + self._allowance, 1e9)
            faulthandler.dump_traceback_later(seconds, exit=True, file=_STANDARD_ERROR)
            self._next_winding = time.monotonic() + interval
