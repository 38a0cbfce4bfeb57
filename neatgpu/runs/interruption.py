"""Ctrl-C, SIGTERM and SIGHUP as exceptions, so that a run saves itself on the way out."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

# Only these are replaced. A program with handlers of its own keeps them.
_DEFAULTS: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
if hasattr(signal, "SIGHUP"):
    _DEFAULTS[signal.SIGHUP] = signal.SIG_DFL


class Interruptions:
    def __init__(self) -> None:
        self._pending: int | None = None
        self._held = False

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        in_main_thread = threading.current_thread() is threading.main_thread()
        ours = [
            number for number, default in _DEFAULTS.items() if in_main_thread and signal.getsignal(number) == default
        ]
        try:
            for number in ours:
                signal.signal(number, self._receive)
            yield
        finally:
            for number in ours:
                signal.signal(number, _DEFAULTS[number])

    @contextlib.contextmanager
    def held_back(self) -> Iterator[None]:
        """Make a signal that arrives inside the block wait for `check`."""
        self._held = True
        try:
            yield
        finally:
            self._held = False

    def check(self) -> None:
        """Raise for a signal that has arrived, even if a task or a compiler's callback has swallowed its exception."""
        if self._pending is not None:
            raise KeyboardInterrupt if self._pending == signal.SIGINT else SystemExit(128 + self._pending)

    def _receive(self, number: int, frame: object) -> None:
        self._pending = number
        if not self._held:
            self.check()
