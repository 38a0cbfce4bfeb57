"""What a user's plain Python function refers to outside itself. Numba's plug-ins are made and cached from this."""

import builtins
import dis
import enum
import hashlib
import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from neatgpu.compiler.dialect import Function
from neatgpu.compiler.expressions import is_library


def outer_values(function: Function) -> dict[str, Any]:
    """The globals, builtins and closure variables that `function` reads, by name."""
    scope = vars(builtins) | function.__globals__
    read = (step.argval for step in dis.get_instructions(function) if step.opname == "LOAD_GLOBAL")
    values = {name: scope[name] for name in read if name in scope}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    values |= {name: cell.cell_contents for name, cell in cells}
    return {name: substituted(value) for name, value in values.items()}


def _clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def substituted(value: Any) -> Any:
    """A plain function in place of one that Numba does not take as it is."""
    return _clip if value is np.clip else getattr(value, "py_func", value)


def fingerprint(*values: object) -> str:
    """A hash of functions' code and of the present value of all that they read."""
    return hashlib.sha256(repr([list(_facts(value, (), [])) for value in values]).encode()).hexdigest()[:16]


def _facts(value: Any, attributes: tuple[str, ...], callers: list[object]) -> Iterator[object]:
    """Everything that a value's fingerprint depends on.

    `attributes` are the names that the code reading `value` mentions.
    """
    if any(value is caller for caller in callers):
        return
    parts: dict[Any, Any] = {}
    if inspect.isfunction(value):
        code = value.__code__
        yield code.co_code, code.co_consts, code.co_names, code.co_argcount
        attributes = code.co_names
        parts = {**outer_values(value), 0: value.__defaults__, 1: [*(value.__kwdefaults__ or {}).items()]}
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, list | tuple):
        parts = dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    elif inspect.ismodule(value) and is_library(value.__name__):
        yield value.__name__
    elif inspect.ismodule(value) or inspect.isclass(value) or (hasattr(value, "__dict__") and not callable(value)):
        yield value.value if isinstance(value, enum.Enum) else getattr(value, "__name__", None)
        parts = {name: getattr(value, name) for name in attributes if hasattr(value, name)}
    else:
        yield value
    for name, part in parts.items():
        yield name, list(_facts(substituted(part), attributes, [*callers, value]))
