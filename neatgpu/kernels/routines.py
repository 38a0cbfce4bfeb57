"""Plain Python functions as programs for one device or the other."""

import types
from typing import NamedTuple

from neatgpu.compiler.dialect import Dialect, Function, MissingSourceError, UnsupportedCodeError
from neatgpu.compiler.program import Program
from neatgpu.compiler.translate import Signature, translate
from neatgpu.kernels.cpu import elementary, trigonometry
from neatgpu.kernels.cpu.intrinsics import bits_of, fused, single_of_bits
from neatgpu.kernels.plain import fingerprint


def _with_functions_of(module: types.ModuleType, *names: str) -> Dialect:
    """The module's functions stand in for the C library's, which take one number at a time, and branch."""
    expansions = {name: getattr(module, name).py_func for name in names}
    return Dialect(expansions=expansions, primitives={fused: "fma", bits_of: "bits", single_of_bits: "single_of_bits"})


ON_GPU = Dialect(bits=32)
ON_CPU = _with_functions_of(trigonometry, "sin", "cos")
BUILT_IN_ON_CPU = _with_functions_of(elementary, "exp", "expm1", "tanh", "log", "log1p", "sin", "cos")


def physics_dialect(device: str, relaxed: bool) -> Dialect:
    """`relaxed` physics is the same float32 program on both devices, with its loops over a model written out."""
    if not relaxed:
        return ON_CPU if device == "cpu" else ON_GPU
    return _with_functions_of(elementary, "sin", "cos")._replace(bits=32, relaxed=True, unrolling=float("inf"))


class Refused(NamedTuple):
    """A function that the compiler does not take. Numba may still compile it for the CPU."""

    function: Function
    fingerprint: str  # of what it reads, so that a changed constant is compiled anew
    reason: str
    names_a_line: bool


Routine = Program | Refused


def routine_of(function: Function, signature: Signature, dialect: Dialect) -> Routine:
    try:
        return translate(function, signature, dialect)
    except UnsupportedCodeError as error:
        return Refused(function, fingerprint(function), str(error), not isinstance(error, MissingSourceError))


def required(routine: Routine) -> Program:
    if isinstance(routine, Refused):
        raise UnsupportedCodeError(routine.reason)
    return routine
