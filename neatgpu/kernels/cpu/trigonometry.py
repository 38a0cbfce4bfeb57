"""`sin` and `cos` in float64 and without calls or branches, so that physics becomes vector instructions.

They are within two units of the last place for angles up to 10^14. The compiler shares the work when both are used.
"""

import math
from typing import Any

import numpy as np

from neatgpu.kernels.cpu.intrinsics import bits_of, fused
from neatgpu.kernels.cpu.jit import helper

_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which then stands in the lowest bits
_QUARTER_TURN = math.pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33  # each is what the earlier ones leave
_SINE = tuple((-1) ** (n + 1) / math.factorial(2 * n + 3) for n in range(8))
_COSINE = tuple((-1) ** (n + 1) / math.factorial(2 * n + 2) for n in range(8))


@helper
def _series(terms: tuple[float, ...], x: float) -> float:
    """Sum a power series in pairs of terms, which do not wait for each other."""
    square = x * x
    early = terms[0] + terms[1] * x + square * (terms[2] + terms[3] * x)
    return early + square * square * (terms[4] + terms[5] * x + square * (terms[6] + terms[7] * x))


@helper
def _wave(x: float, lead: Any) -> Any:
    """`sin(x + lead * pi / 2)`."""
    rounded = x * (2 / math.pi) + _ROUNDER
    back, quarter = _ROUNDER - rounded, bits_of(rounded) + lead
    r = fused(back, _QUARTER_TURN[2], fused(back, _QUARTER_TURN[1], fused(back, _QUARTER_TURN[0], x)))
    r = r if abs(r) < 1.0 else 0.0 * r  # only for angles so large that they have lost their meaning
    square = r * r
    sine, cosine = r + r * square * _series(_SINE, square), 1.0 + square * _series(_COSINE, square)
    value = cosine if quarter & 1 else sine
    return -value if quarter & 2 else value


@helper
def sin(x: float) -> Any:
    return _wave(np.float64(x), np.int64(0))


@helper
def cos(x: float) -> Any:
    return _wave(np.float64(x), np.int64(1))
