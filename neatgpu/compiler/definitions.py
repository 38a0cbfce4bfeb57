"""Python's and NumPy's meaning of what a processor has no instruction for, in the Python that compiles."""

import math
from typing import Any

import numpy as np

Number = Any


def quotient(a: int, b: int) -> int:
    """Division that rounds toward zero. The compiler has an operation for it."""
    return math.trunc(a / b)


def least(a: Number, b: Number) -> Number:
    return b if b < a else a


def greatest(a: Number, b: Number) -> Number:
    return b if b > a else a


def minimum(a: Number, b: Number) -> Number:
    """Unlike `min`, NumPy's passes NaN on from either side."""
    return a if a < b or a != a else b


def maximum(a: Number, b: Number) -> Number:
    return a if a > b or a != a else b


def clip(a: Number, a_min: Number, a_max: Number) -> Number:
    return least(greatest(a, a_min), a_max)


def sign(x: Number) -> Number:
    return 1 if x > 0 else -1 if x < 0 else x


def whole_absolute(x: int) -> int:
    return -x if x < 0 else x


def square(x: Number) -> Number:
    return x * x


def radians(x: float) -> float:
    return x * (math.pi / 180.0)


def degrees(x: float) -> float:
    return x * (180.0 / math.pi)


def isnan(x: float) -> bool:
    return x != x


def isinf(x: float) -> bool:
    return math.fabs(x) == math.inf


def isfinite(x: float) -> bool:
    return math.fabs(x) < math.inf


def whole_floor_division(a: int, b: int) -> int:
    toward_zero = quotient(a, b)
    return 0 if b == 0 else toward_zero - (toward_zero * b != a and (a < 0) != (b < 0))


def whole_modulo(a: int, b: int) -> int:
    return 0 if b == 0 else a - b * whole_floor_division(a, b)


def modulo(a: float, b: float) -> float:
    rest = math.fmod(a, b)
    return math.copysign(rest, b) if rest == 0.0 else rest + b if (rest < 0.0) != (b < 0.0) else rest


def floor_division(a: float, b: float) -> Number:
    return a / b if b == 0.0 else np.rint((a - modulo(a, b)) / b)


def whole_power(a: int, b: int) -> Number:
    """A power of whole numbers whose exponent is not known beforehand. It may be negative, so the result is a float."""
    power = math.pow(a, b)
    return power if b < 0 else np.rint(power)


def argmax(values: Any) -> int:
    """The first of the largest values, or the first NaN."""
    best, highest = 0, values[0]
    for i, value in enumerate(values):
        if value > highest or (value != value and highest == highest):
            best, highest = i, value
    return best


def argmin(values: Any) -> int:
    return argmax(-values)


def norm(x: Any) -> float:
    return math.sqrt((x * x).sum())
