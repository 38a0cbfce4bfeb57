"""The registry that gives each activation a name for files and a code for kernels."""

import contextlib
import inspect
import math
import types
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping

from neatgpu.errors import UsageError, describe, nearest
from neatgpu.kernels import formulas, slopes

Activation = Callable[[float], float]
Slope = Callable[[float, float], float]  # of the argument and the value there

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
_slopes: weakref.WeakKeyDictionary[Activation, Slope] = weakref.WeakKeyDictionary(
    {function: getattr(slopes, function.__name__) for function in BUILT_IN.values()}
)


def register_activation(name: str, function: Activation, derivative: Activation | None = None) -> None:
    """Make a function of one number available as an activation, on the CPU and the GPU.

    Args:
        name: An identifier, by which nodes and settings choose it. Files store only this, so register it again before
            loading a genome that uses it.
        function: A `def` or `lambda` of one argument, which must keep to the Python that compiles.
        derivative: Its derivative, as a function of the same argument. Gradients need it.
    """
    if not isinstance(name, str) or not name.isidentifier():
        raise UsageError(f"an activation's name must be an identifier such as 'swish', got {describe(name)}")
    if name in BUILT_IN:
        raise UsageError(f"{name!r} is a built-in activation; choose another name")
    own = _copy_of(function, f"activation {name!r}")
    if derivative is not None:
        own_derivative = _copy_of(derivative, f"the derivative of {name!r}")
        _slopes[own] = lambda z, y: own_derivative(z)
    _registered[name] = own


def _copy_of(function: Activation, role: str) -> Activation:
    """A checked copy of a user's function.

    Compiled code is cached by function, and its constants may have changed since it was last registered.
    """
    if not inspect.isfunction(function) or function.__code__.co_argcount != 1:
        raise UsageError(f"{role} must be a def or lambda of one argument, got {describe(function)}")
    parts = (function.__globals__, function.__name__, function.__defaults__, function.__closure__)
    return types.FunctionType(function.__code__, *parts)


def slopes_of(activations: Mapping[int, Activation]) -> dict[int, Slope]:
    for code, function in activations.items():
        if function not in _slopes:
            name = list(_registered)[code]
            advice = f"register it as ng.register_activation({name!r}, function, derivative) before making genomes"
            raise UsageError(f"activation {name!r} has no derivative, which gradients need; {advice}")
    return {code: _slopes[function] for code, function in activations.items()}


def registered_activations() -> dict[str, Activation]:
    """Every activation, in the order of their codes."""
    return dict(_registered)


def adopt_activations(activations: Mapping[str, Activation]) -> None:
    """In a worker, take over the parent's registry, so that the codes in its genes mean the same."""
    own = {name: function for name, function in _registered.items() if name not in activations}
    _registered.clear()
    _registered.update({**activations, **own})


def registered_slopes() -> dict[Activation, Slope]:
    return {function: _slopes[function] for function in _registered.values() if function in _slopes}


def adopt_slopes(given: Mapping[Activation, Slope]) -> None:
    """Take over the parent's derivatives, in a worker that takes gradients.

    They must travel in one pickle with their activations.
    """
    _slopes.update(given)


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
    names = list(_registered)
    if name not in names:
        advice = "Your own need ng.register_activation first."
        raise UsageError(f"unknown activation {describe(name)}; the nearest is {nearest(name, names)!r}. {advice}")
    return names.index(name)
