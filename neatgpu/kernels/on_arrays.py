"""The built-in activations and their slopes on whole arrays, compiled from the plain functions that genomes use."""

import functools
import math
from typing import Any

from neatgpu.compiler.array_code import run_on_arrays
from neatgpu.compiler.dialect import Dialect, Function
from neatgpu.compiler.program import Program
from neatgpu.compiler.translate import of_numbers, translate
from neatgpu.kernels import slopes
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.devices import array_module
from neatgpu.kernels.layout import Array


def activated(name: str, z: Array) -> Any:
    return run_on_arrays(_without_branches(BUILT_IN[name]), array_module(z), z)


def slope(name: str, z: Array, y: Array) -> Any:
    """The derivative at `z`, where the value is `y`. A constant one is a plain number."""
    return run_on_arrays(_without_branches(getattr(slopes, BUILT_IN[name].__name__)), array_module(z), z, y)


@functools.cache
def _without_branches(function: Function) -> Program:
    return translate(function, of_numbers(function.__code__.co_argcount), Dialect(speculation=math.inf))
