"""Activations and their slopes as plug-ins that serve many lanes per call."""

import functools
import inspect
import types
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from neatgpu.kernels import formulas, slopes
from neatgpu.kernels.activations import Activation, Slope
from neatgpu.kernels.cpu import elementary
from neatgpu.kernels.cpu.plugins import COUNT, FLOAT32S, compile_plugin
from neatgpu.kernels.cpu.vectors import FEW
from neatgpu.kernels.cuda.subset import lowered_activation, lowered_slope, naming_the_line
from neatgpu.kernels.layout import Array

# Bound by compile_plugin.
activation: Any = None
slope: Any = None


def _activate_lanes(row: Array, lanes: int) -> None:
    for lane in range(lanes):
        try:
            row[lane] = activation(row[lane])
        except Exception:  # an index outside a table
            row[lane] = np.nan


def _activate_padded_lanes(row: Array, lanes: int) -> None:
    """Apply a built-in activation to whole vectors. The padding's numbers are harmless to it, and cost nothing more."""
    for lane in range((lanes + FEW - 1) // FEW * FEW):
        row[lane] = activation(row[lane])


def _differentiate_lanes(arguments: Array, values: Array, lanes: int) -> None:
    for lane in range(lanes):
        try:
            arguments[lane] = slope(arguments[lane], values[lane])
        except Exception:
            arguments[lane] = np.nan


def _with_vector_math(module: types.ModuleType) -> dict[Callable[..., Any], Callable[..., Any]]:
    """For each function of the module, a copy that takes `math` from elementary.py."""
    scope: dict[str, Any] = vars(module) | {"math": elementary}
    originals = inspect.getmembers(module, inspect.isfunction)
    scope |= {name: types.FunctionType(function.__code__, scope) for name, function in originals}
    return {function: scope[name] for name, function in originals}


_VECTORISED = _with_vector_math(formulas) | _with_vector_math(slopes)


@functools.lru_cache(maxsize=256)
def activation_address(function: Activation) -> int:
    with naming_the_line(lambda: lowered_activation(function)):
        template = _activate_padded_lanes if function in _VECTORISED else _activate_lanes
        return compile_plugin(template, (FLOAT32S, COUNT), {"activation": _VECTORISED.get(function, function)})


@functools.lru_cache(maxsize=256)
def slope_address(function: Slope) -> int:
    bindings = {"slope": _VECTORISED.get(function, function)}
    with naming_the_line(lambda: lowered_slope(function)):
        return compile_plugin(_differentiate_lanes, (FLOAT32S, FLOAT32S, COUNT), bindings)


def addresses_of(functions: Mapping[int, Any], address_of: Callable[[Any], int] = activation_address) -> Array:
    """The table, by activation code, that kernels call through."""
    addresses = np.zeros(max(functions, default=0) + 1, np.int64)
    for code, function in functions.items():
        addresses[code] = address_of(function)
    return addresses
