"""The functions of `math` that the built-in activations and costs use, in float32 and without calls.

A loop over them becomes vector instructions, which the C library's versions prevent. Each is a Taylor series on a
reduced argument, within a few units of the last place. Like the GPU they treat denormal numbers as zero.
"""

from typing import Any

import numpy as np

from neatgpu.kernels.cpu.intrinsics import bits_of, single_of_bits
from neatgpu.kernels.cpu.jit import helper

f32 = np.float32
_ROUNDER = f32(1.5 * 2**23)  # adding it rounds to a whole number, which then stands in the lowest bits
# Constants in parts, of which all but the last can be multiplied by a small whole number without rounding.
_LN2_HIGH, _LN2_LOW = f32(355 / 512), f32(np.log(2) - 355 / 512)
_PI_HIGH, _PI_MIDDLE, _PI_LOW = f32(201 / 64), f32(2029 / 2**21), f32(np.pi - 201 / 64 - 2029 / 2**21)
_ROOT_OF_HALF_BITS = int(f32(0.5**0.5).view(np.int32))


@helper
def _power_and_excess(x: Any) -> tuple[Any, Any]:
    """Split `exp(x)` into `power * (1 + excess)`, where `power` is one of 2."""
    x = f32(-88.0) if x < f32(-88.0) else f32(89.0) if x > f32(89.0) else x  # where the power becomes 0 and infinity
    rounded = x * f32(1.4426950408889634) + _ROUNDER
    n = rounded - _ROUNDER
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    square = r * r
    series = f32(1 / 24) + r * f32(1 / 120) + square * (f32(1 / 720) + r * f32(1 / 5040))
    power = single_of_bits((bits_of(rounded) + 127) << 23)
    return power, r + square * (f32(1 / 2) + r * f32(1 / 6) + square * series)


@helper
def exp(x: float) -> Any:
    power, excess = _power_and_excess(f32(x))
    return power * (f32(1.0) + excess)


@helper
def expm1(x: Any) -> Any:
    """`exp(x) - 1`, for `x` up to 88."""
    power, excess = _power_and_excess(f32(x))
    return power * excess + (power - f32(1.0))


@helper
def tanh(x: float) -> Any:
    falling = expm1(f32(-2.0) * abs(f32(x)))
    return np.copysign(falling / (falling + f32(2.0)), f32(x))


@helper
def log(x: Any) -> Any:
    """The natural logarithm, for `x` above 0."""
    x = f32(x)
    bits = bits_of(x)
    n = np.int32(bits - _ROOT_OF_HALF_BITS) >> 23
    mantissa = single_of_bits(bits - (n << 23))
    s = (mantissa - f32(1.0)) / (mantissa + f32(1.0))
    square = s * s
    series = f32(2.0) + square * (f32(2 / 3) + square * (f32(2 / 5) + square * (f32(2 / 7) + square * f32(2 / 9))))
    exponent = f32(np.int32(n))
    return exponent * _LN2_HIGH + (s * series + exponent * _LN2_LOW) if x < f32(np.inf) else x


@helper
def log1p(x: float) -> Any:
    """`log(1 + x)`, for finite `x` above -1."""
    rounded = f32(1.0) + f32(x)
    return log(rounded) + (f32(x) - (rounded - f32(1.0))) / rounded


@helper
def _wave(x: Any, lead: Any) -> Any:
    """`sin(x + lead * pi)`, for `x` within 1,000 of zero."""
    rounded = x * f32(1 / np.pi) + lead + _ROUNDER
    turns = rounded - _ROUNDER - lead
    r = x - turns * _PI_HIGH - turns * _PI_MIDDLE - turns * _PI_LOW
    square = r * r
    series = f32(1 / 362880) + square * (f32(-1 / 39916800) + square * f32(1 / 6227020800))
    value = r + r * square * (f32(-1 / 6) + square * (f32(1 / 120) + square * (f32(-1 / 5040) + square * series)))
    return -value if bits_of(rounded) & 1 else value


@helper
def sin(x: float) -> Any:
    return _wave(f32(x), f32(0.0))


@helper
def cos(x: float) -> Any:
    return _wave(f32(x), f32(0.5))
