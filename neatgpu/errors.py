"""The exceptions that callers catch, and the checks and wording that several packages share."""

import difflib
import numbers
import reprlib
from collections.abc import Iterable
from typing import Any


class UsageError(ValueError):
    """Something the caller supplied cannot work. The message says what and why."""


class WorkerError(RuntimeError):
    """A worker process raised, died or stopped answering."""


class _Shortener(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        """Python refuses to print an int of thousands of digits."""
        return super().repr_int(x, level) if abs(x) < 10**400 else "a number of over 400 digits"


def describe(value: object) -> str:
    """A short rendering of a value for an error message."""
    shortener = _Shortener()
    shortener.maxstring = shortener.maxother = 60
    return shortener.repr(value)


def quantity(count: int, noun: str, plural: str = "") -> str:
    """A number with its noun: "1 node", "1,200 nodes". `plural` is for a noun that takes more than an s."""
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def nearest(name: object, known: Iterable[str]) -> str:
    """The known name that is spelt most like `name`."""
    return difflib.get_close_matches(str(name)[:200], list(known), n=1, cutoff=0.0)[0]


def whole_number(name: str, value: object, *, low: int = 0, high: int = 2**63 - 1) -> int:
    """`value` as an int, or an error that names the argument."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise UsageError(f"{name} must be a whole number, got {describe(value)}")
    if not low <= int(value) <= high:
        bound = f"at least {low}" if int(value) < low else f"at most {high}"
        raise UsageError(f"{name} must be {bound}, got {describe(int(value))}")
    return int(value)


def is_number(value: Any, *, below: float) -> bool:
    """Whether `value` is a real number, not a bool or NaN, whose magnitude is less than `below`."""
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_real and (abs(value) if isinstance(value, int) else abs(float(value))) < below


def real_number(name: str, value: Any) -> float:
    """`value` as a float that stays finite in float32, or an error that names the argument."""
    if not is_number(value, below=3.4e38):
        raise UsageError(f"{name} must be a finite number, got {describe(value)}")
    return float(value)
