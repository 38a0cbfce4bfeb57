"""What a user's plain Python function refers to outside itself. Both compilers start from this."""

import builtins
import dis
from collections.abc import Callable
from typing import Any

import numpy as np

from neatgpu.kernels.layout import Array

Function = Callable[..., Any]


def outer_values(function: Function) -> dict[str, Any]:
    """The globals, builtins and closure variables that `function` reads, by name."""
    scope = vars(builtins) | function.__globals__
    read = (step.argval for step in dis.get_instructions(function) if step.opname == "LOAD_GLOBAL")
    values = {name: scope[name] for name in read if name in scope}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return values | {name: cell.cell_contents for name, cell in cells}


def as_table(value: object) -> Array | None:
    """`value` as a constant table, if it is a rectangular array, list or tuple of numbers."""
    if not isinstance(value, np.ndarray | list | tuple):
        return None
    try:
        table = np.array(value, order="C")
    except ValueError:
        return None
    return table if table.dtype.kind in "biuf" and table.ndim and table.size else None
