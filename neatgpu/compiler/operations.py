"""The operations of the intermediate form: the types that each takes and gives, and its value for constants."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neatgpu.compiler.ir import Kind


class Operation(NamedTuple):
    fold: Callable[..., Any] | None  # None if only a processor computes it
    least: Kind  # its operands are brought to one kind, which is at least this
    most: Kind = Kind.REAL
    result: Kind | None = None  # if it is not that of the operands
    commutes: bool = False


# The functions of the C library, with NumPy's names for them. They cost far more than the other operations.
LIBRARY = {
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "hypot", "fmod")},
    **{name: name for name in ("exp", "expm1", "log", "log1p", "log2", "log10")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "pow": "power",
}
# Those that a processor has an instruction for.
INSTRUCTIONS = {name: name for name in ("sqrt", "fabs", "floor", "ceil", "trunc", "rint", "copysign")}
COMPARISONS = ("lt", "le", "eq", "ne")


def _quietly(ufunc: np.ufunc, exact: Callable[..., float] | None = None) -> Callable[..., Any]:
    """A function that gives NaN or infinity where Python raises. `exact` is what Python itself would call."""

    def fold(*operands: Any) -> Any:
        with np.errstate(all="ignore"):
            value = ufunc(*operands)
        return exact(*operands) if exact and np.isfinite(value) and np.isfinite(operands).all() else value

    return fold


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0


OPERATIONS = {
    "add": Operation(operator.add, Kind.INT, commutes=True),
    "sub": Operation(operator.sub, Kind.INT),
    "mul": Operation(operator.mul, Kind.INT, commutes=True),
    "neg": Operation(operator.neg, Kind.INT),
    "div": Operation(_quietly(np.divide), Kind.SINGLE),
    "quotient": Operation(_quotient, Kind.INT, Kind.INT),  # rounded toward zero
    **{name: Operation(getattr(operator, name), Kind.INT, result=Kind.BOOL) for name in COMPARISONS},
    "and": Operation(operator.and_, Kind.BOOL, Kind.INT, commutes=True),
    "or": Operation(operator.or_, Kind.BOOL, Kind.INT, commutes=True),
    "xor": Operation(operator.xor, Kind.BOOL, Kind.INT, commutes=True),
    "shift_left": Operation(lambda a, b: a << b % 64, Kind.INT, Kind.INT),
    "shift_right": Operation(lambda a, b: a >> b % 64, Kind.INT, Kind.INT),
    **{name: Operation(_quietly(getattr(np, name)), Kind.SINGLE) for name in INSTRUCTIONS},
    **{name: Operation(_quietly(getattr(np, own), getattr(math, name)), Kind.SINGLE) for name, own in LIBRARY.items()},
    # For the CPU's own exp and sin.
    "fma": Operation(None, Kind.SINGLE),
    "bits": Operation(None, Kind.SINGLE, result=Kind.INT),
    "single_of_bits": Operation(None, Kind.INT, Kind.INT, result=Kind.SINGLE),
}


def wrapped(number: int) -> int:
    """The int64 with the same lowest bits."""
    return (number + 2**63) % 2**64 - 2**63


def converted(constant: Any, kind: Kind) -> Any:
    if kind is Kind.REAL:
        return float(constant)
    if kind is Kind.SINGLE:
        with np.errstate(over="ignore"):
            return np.float32(constant)
    if kind is Kind.INT:
        return int(constant) if isinstance(constant, int) or math.isfinite(constant) else 0
    return bool(constant)
