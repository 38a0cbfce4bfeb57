"""The registry that gives each activation a name for files and a code for kernels."""

import contextlib
import inspect
import math
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from neatgpu.errors import UsageError, describe, nearest
from neatgpu.kernels import formulas
from neatgpu.kernels.layout import AGGREGATIONS

Activation = Callable[[float], float]

# These range over 0 to 1, and come first so that action decoding knows them by their code.
_UNIT_RANGE = ("sigmoid", "sigmoid_steep", "gauss", "hat")
_OTHERS = (
    *("tanh", "sin", "softplus", "softplus_steep", "relu", "elu", "lelu", "selu"),
    *("identity", "clamped", "inv", "log", "exp", "square", "cube"),
)
UNIT_RANGE_CODES = len(_UNIT_RANGE)
BUILT_IN: Mapping[str, Activation] = {
    **{name: getattr(formulas, name) for name in _UNIT_RANGE + _OTHERS},
    "abs": formulas.absolute,
}
_registered = dict(BUILT_IN)


def register_activation(name: str, function: Activation) -> None:
    """Make a plain Python function of one number available, under `name`, on the CPU and the GPU.

    Files store the name only, so register it again before loading a genome that uses it.
    """
    if not isinstance(name, str) or not name.isidentifier():
        raise UsageError(f"an activation's name must be an identifier such as 'swish', got {describe(name)}")
    if name in BUILT_IN:
        raise UsageError(f"{name!r} is a built-in activation; choose another name")
    if not inspect.isfunction(function) or function.__code__.co_argcount != 1:
        raise UsageError(f"activation {name!r} must be a def or lambda of one argument, got {describe(function)}")
    # A copy, because compiled code is cached by function, and its constants may have changed since last time.
    parts = (function.__globals__, function.__name__, function.__defaults__, function.__closure__)
    _registered[name] = types.FunctionType(function.__code__, *parts)


def registered_activations() -> dict[str, Activation]:
    """Every activation, in the order of their codes."""
    return dict(_registered)


def adopt_activations(activations: Mapping[str, Activation]) -> None:
    """In a worker, take over the parent's registry, so that the codes in its genes mean the same."""
    own = {name: function for name, function in _registered.items() if name not in activations}
    _registered.clear()
    _registered.update({**activations, **own})


@contextlib.contextmanager
def standing_in_for(names: Iterable[str]) -> Iterator[None]:
    """Let genomes with unregistered activations load inside the block, to be drawn or described but not run."""
    missing = set(names) - _registered.keys()
    try:
        for name in missing:
            register_activation(name, lambda z: math.nan)
        yield
    finally:
        for name in missing:
            _registered.pop(name, None)


def activation_code(name: str) -> int:
    return _code("activation", name, list(_registered), " Your own need ng.register_activation first.")


def aggregation_code(name: str) -> int:
    return _code("aggregation", name, AGGREGATIONS, "")


def _code(kind: str, name: str, names: Sequence[str], advice: str) -> int:
    if name not in names:
        raise UsageError(f"unknown {kind} {describe(name)}; the nearest is {nearest(name, names)!r}.{advice}")
    return names.index(name)
