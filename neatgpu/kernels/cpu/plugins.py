"""Compiling plain Python functions into machine code that kernels call by address.

Kernels that took the functions themselves would be compiled again for each one, in every process. With addresses
they are compiled once, and each plug-in is cached under a hash of everything that it refers to.
"""

import hashlib
import inspect
import re
import sys
import types
from collections.abc import Mapping
from typing import Any

import numba
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from neatgpu.errors import UsageError
from neatgpu.kernels.cpu.jit import WITH_ALLOCATION, cached_under, helper, rebound, source_digest
from neatgpu.kernels.plain import Function, as_table, outer_values

FLOAT32S = numba.types.CPointer(numba.float32)
FLOAT64S = numba.types.CPointer(numba.float64)
COUNT = numba.int64

# By digest. Holding the compiled objects keeps their addresses valid.
_compiled: dict[str, Any] = {}


def compile_plugin(template: Function, argument_types: tuple[Any, ...], bindings: Mapping[str, object]) -> int:
    """The address of `template`, compiled with `bindings` in place of its globals of the same names."""
    binder = _Binder()
    bound = {name: binder.bind(name, value, ()) for name, value in bindings.items()}
    binder.note(source_digest(template.__module__), template.__name__)
    digest = binder.hash.hexdigest()[:16]
    if digest not in _compiled:
        plugin = rebound(template, bound, digest)
        try:
            with cached_under(digest):
                _compiled[digest] = numba.cfunc(numba.void(*argument_types), cache=True, **WITH_ALLOCATION)(plugin)
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise UsageError(_explain(error)) from error
    return int(_compiled[digest].address)


def _explain(error: Exception) -> str:
    """The first complaint in Numba's long message, and the line that it points at."""
    lines = [line.strip() for line in re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()]
    complaint = next(line for line in lines if line and not line.startswith("Failed in"))
    place = next((line.rstrip(":") for line in lines if line.startswith("File ")), "a function")
    call = next((line.removeprefix(">>> ") for line in lines if line.startswith(">>> ")), None)
    return f"{place} cannot be compiled for the CPU: {f'Numba does not support {call}' if call else complaint}"


@helper
def _to_float(value: float) -> float:
    """Numba's own `float` refuses a bool."""
    return value * 1.0


class _Binder:
    """Prepares values for Numba, and hashes what it sees on the way."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self._callers: list[Function] = []

    def note(self, *facts: object) -> None:
        self.hash.update(repr(facts).encode())

    def bind(self, name: str, value: Any, attributes: tuple[str, ...]) -> Any:
        """`attributes` are the names that the code reading `value` mentions."""
        self.note(name)
        if value is float:
            return _to_float
        if inspect.isfunction(value):
            return self._function(value)
        if inspect.ismodule(value):
            return self._module(value, attributes)
        if (table := as_table(value)) is not None and not hasattr(value, "_fields"):
            self.note(table.dtype, table.shape, table.tobytes())
            return table
        self.note(value)
        return value

    def _function(self, function: Any) -> Any:
        if function in self._callers:
            raise UsageError(f"{function.__name__} calls itself, and compiled functions cannot be recursive")
        code = function.__code__
        self.note(code.co_code, code.co_consts, code.co_names, code.co_argcount, function.__defaults__)
        self._callers.append(function)
        scope = {name: self.bind(name, value, code.co_names) for name, value in outer_values(function).items()}
        self._callers.pop()
        cells = tuple(types.CellType(scope[name]) for name in code.co_freevars)
        return helper(types.FunctionType(code, {"__name__": __name__} | scope, None, function.__defaults__, cells))

    def _module(self, module: types.ModuleType, attributes: tuple[str, ...]) -> types.ModuleType:
        """Numba knows the libraries. Of a user's module it gets a stand-in whose helpers are compiled."""
        self.note(module.__name__)
        if module.__name__.partition(".")[0] in {"numpy", *sys.stdlib_module_names}:
            return module
        stand_in = types.ModuleType(module.__name__)
        for name in attributes:
            if name in vars(module):
                others = tuple(other for other in attributes if other != name)
                setattr(stand_in, name, self.bind(name, vars(module)[name], others))
        return stand_in
