"""Seconds per phase of a generation."""

import collections
import time
from typing import Self

PHASES = ("reproduce", "flatten", "learn", "evaluate", "speciate", "validate")


class Clock:
    """Times the phases of a generation.

    They may nest, as when the host works during a GPU launch; the time goes to the innermost.
    """

    def __init__(self) -> None:
        self._seconds: collections.defaultdict[str, float] = collections.defaultdict(float)
        self._open: list[str] = []
        self._last = 0.0

    def phase(self, name: str) -> Self:
        """Begin a phase, only in a `with` statement, at whose end it is over."""
        self._charge()
        self._open.append(name)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        self._charge()
        self._open.pop()

    def collect(self) -> dict[str, float]:
        """The seconds since the last call, by their names in `Metrics`."""
        return {f"{name}_seconds": self._seconds.pop(name, 0.0) for name in PHASES}

    def _charge(self) -> None:
        previous, self._last = self._last, time.perf_counter()
        if self._open:
            self._seconds[self._open[-1]] += self._last - previous
