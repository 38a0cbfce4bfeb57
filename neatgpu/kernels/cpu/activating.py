"""Activations and their slopes as plug-ins that serve a row of lanes per call."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from neatgpu.compiler.dialect import Function
from neatgpu.compiler.ir import Kind
from neatgpu.compiler.native import row_function
from neatgpu.compiler.translate import of_numbers
from neatgpu.kernels import formulas, slopes
from neatgpu.kernels.activations import Activation, Slope
from neatgpu.kernels.cpu.jit import machine_code_folder
from neatgpu.kernels.cpu.plugins import COUNT, FLOAT32S, compile_plugin
from neatgpu.kernels.layout import Array
from neatgpu.kernels.routines import BUILT_IN_ON_CPU, ON_CPU, Refused, routine_of

function: Any = None  # bound by compile_plugin


@functools.lru_cache(maxsize=256)
def activation_address(activation: Activation) -> int:
    return _address(activation, _activate_lanes, 1)


@functools.lru_cache(maxsize=256)
def slope_address(slope: Slope) -> int:
    return _address(slope, _differentiate_lanes, 2)


def addresses_of(functions: Mapping[int, Any], address_of: Callable[[Any], int] = activation_address) -> Array:
    """The table, by activation code, that kernels call through."""
    addresses = np.zeros(max(functions, default=0) + 1, np.int64)
    for code, each in functions.items():
        addresses[code] = address_of(each)
    return addresses


def _address(plain: Function, template: Function, rows: int) -> int:
    built_in = plain.__module__ in (formulas.__name__, slopes.__name__)
    routine = routine_of(plain, of_numbers(rows, Kind.SINGLE), BUILT_IN_ON_CPU if built_in else ON_CPU)
    if isinstance(routine, Refused):
        return compile_plugin(template, (*[FLOAT32S] * rows, COUNT), routine, {})
    return row_function(routine, machine_code_folder())


def _activate_lanes(row: Array, lanes: int) -> None:
    for lane in range(lanes):
        try:
            row[lane] = function(row[lane])
        except Exception:  # an index outside a table
            row[lane] = np.nan


def _differentiate_lanes(arguments: Array, values: Array, lanes: int) -> None:
    for lane in range(lanes):
        try:
            arguments[lane] = function(arguments[lane], values[lane])
        except Exception:
            arguments[lane] = np.nan
