"""Numba as the CPU's second resort, for a user's function that is outside the Python that compiles.

Kernels call such a plug-in by address. It is cached under a hash of everything that it refers to.
"""

import inspect
import math
import random
import re
import types
from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.core.registry import cpu_target

from neatgpu.compiler.dialect import Function
from neatgpu.compiler.expressions import is_library
from neatgpu.compiler.series import as_table
from neatgpu.errors import UsageError
from neatgpu.kernels.cpu.jit import cached_cfunc, helper, rebound, source_digest
from neatgpu.kernels.cpu.trigonometry import cos, sin
from neatgpu.kernels.plain import fingerprint, outer_values, substituted
from neatgpu.kernels.routines import Refused

FLOAT32S = numba.types.CPointer(numba.float32)
FLOAT64S = numba.types.CPointer(numba.float64)
BYTES = numba.types.CPointer(numba.uint8)
COUNT = numba.int64

# By digest. Holding the compiled objects keeps their addresses valid.
_compiled: dict[str, Any] = {}


def compile_plugin(
    template: Function, argument_types: tuple[Any, ...], refused: Refused, bindings: Mapping[str, object]
) -> int:
    """The address of `template`, compiled with the user's `function` and with `bindings` in place of its globals."""
    digest = fingerprint(source_digest(template.__module__), template.__name__, refused.fingerprint, *bindings.items())
    if digest not in _compiled:
        cpu_target.target_context.refresh()  # a user's cached code may need any symbol of Numba or its extensions
        try:
            scope = {name: _bound(value, (), ()) for name, value in {**bindings, "function": refused.function}.items()}
            _compiled[digest] = cached_cfunc(rebound(template, scope, digest), digest, *argument_types)
        except (NumbaError, UnsupportedBytecodeError, UsageError) as error:
            raise UsageError(refused.reason if refused.names_a_line else _explain(error)) from error
    return int(_compiled[digest].address)


def _explain(error: Exception) -> str:
    """The first complaint in Numba's long message, and the line that it points at."""
    if isinstance(error, UsageError):
        return str(error)
    lines = [line.strip() for line in re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()]
    complaint = next(line for line in lines if line and not line.startswith("Failed in"))
    place = next((line.rstrip(":") for line in lines if line.startswith("File ")), "a function")
    call = next((line.removeprefix(">>> ") for line in lines if line.startswith(">>> ")), None)
    return f"{place} cannot be compiled for the CPU: {f'Numba does not support {call}' if call else complaint}"


@helper
def _to_float(value: float) -> float:
    """Convert to a float, as Numba's own `float` refuses a bool."""
    return value * 1.0


_REPLACED = {float: _to_float, math.sin: sin, math.cos: cos}


def _bound(value: Any, attributes: tuple[str, ...], callers: tuple[Function, ...]) -> Any:
    """`value` as Numba takes it. `attributes` are the names that the code reading it mentions."""
    if value is float or inspect.isbuiltin(value):
        return _REPLACED.get(value, value)
    if inspect.isfunction(value):
        return _bound_function(value, callers)
    if inspect.ismodule(value):
        return _bound_module(value, attributes, callers)
    table = as_table(value)
    return value if table is None or hasattr(value, "_fields") else table


def _bound_function(function: Any, callers: tuple[Function, ...]) -> Any:
    if function in callers:
        raise UsageError(f"{function.__name__} calls itself, and compiled functions cannot be recursive")
    code = function.__code__
    scope = {name: _bound(value, code.co_names, (*callers, function)) for name, value in outer_values(function).items()}
    cells = tuple(types.CellType(scope[name]) for name in code.co_freevars)
    copy = types.FunctionType(code, {"__name__": __name__} | scope, None, function.__defaults__, cells)
    return helper(copy, boundscheck=True)


def _bound_module(module: types.ModuleType, attributes: tuple[str, ...], callers: tuple[Function, ...]) -> Any:
    """A stand-in with the members that the code names, so that helpers inside a module are compiled too."""
    if module in (random, np.random) or (module is np and "random" in attributes):
        raise UsageError(f"{callers[-1].__name__} draws random numbers, which no seed would fix; use noise_size")
    stand_in = types.ModuleType(module.__name__)
    for name in vars(module).keys() & set(attributes):
        member, others = substituted(vars(module)[name]), tuple(other for other in attributes if other != name)
        as_it_is = is_library(module.__name__) and member is vars(module)[name] and not inspect.isbuiltin(member)
        setattr(stand_in, name, member if as_it_is else _bound(member, others, callers))
    return stand_in
