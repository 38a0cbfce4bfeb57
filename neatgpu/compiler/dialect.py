"""How a piece of code is to be compiled, and the errors for code that cannot be."""

import types
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from neatgpu.errors import UsageError

Function = Callable[..., Any]


class Dialect(NamedTuple):
    bits: int = 64  # of a Python float
    relaxed: bool = False  # `0 * x` may become 0 though x could be NaN, and `a * b + c` may round once
    expansions: Mapping[str, Function] = types.MappingProxyType({})  # plain Python that stands in for operations
    primitives: Mapping[object, str] = types.MappingProxyType({})  # further functions that are single operations
    speculation: float = 16  # a branch that costs no more is computed whether it is taken or not
    unrolling: float = 5000  # past this many instructions, long loops stay loops


class UnsupportedCodeError(UsageError):
    """Code is outside the Python that compiles. The message names the line."""


class MissingSourceError(UnsupportedCodeError):
    """The text of a function cannot be found, or is no longer what Python runs."""


class TooMuchCodeError(UnsupportedCodeError):
    """A program would be longer than its limit."""


class Refusal(Exception):
    """Why something cannot be compiled, before the line is known."""
