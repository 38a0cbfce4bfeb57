"""A script's own activations and aggregations, which travel in the pickles of whatever names them."""

import pickle
from collections.abc import Callable, Iterable
from typing import Any

import cloudpickle

from neatgpu.genome.aggregations import add_aggregations, added_aggregations
from neatgpu.kernels.activations import BUILT_IN, register_activation, registered_activations

_KEY = "_own_functions"


class _OwnFunctions:
    """Unpickles as None, having registered those of its functions that the process lacks."""

    def __init__(self, by_kind: dict[str, dict[str, Callable[..., float]]]) -> None:
        self._by_kind = by_kind

    def __reduce__(self) -> tuple[Any, ...]:
        pickled = {
            kind: {name: cloudpickle.dumps(function) for name, function in functions.items()}
            for kind, functions in self._by_kind.items()
        }
        return register_missing, (pickled["activations"], pickled["aggregations"])


def register_missing(activations: dict[str, bytes], aggregations: dict[str, bytes]) -> None:
    for name, pickled in activations.items():
        if name not in registered_activations():
            register_activation(name, pickle.loads(pickled))
    known = added_aggregations()
    add_aggregations({name: pickle.loads(pickled) for name, pickled in aggregations.items() if name not in known})


def with_functions(state: dict[str, Any], activations: Iterable[str], aggregations: Iterable[str]) -> dict[str, Any]:
    """An object's state, after the script's functions of these names. Genes cannot be unpickled before them."""
    named_activations, named_aggregations = set(activations) - BUILT_IN.keys(), set(aggregations)
    by_kind: dict[str, dict[str, Callable[..., float]]] = {
        "activations": {name: f for name, f in registered_activations().items() if name in named_activations},
        "aggregations": {name: f for name, f in added_aggregations().items() if name in named_aggregations},
    }
    return {_KEY: _OwnFunctions(by_kind), **state} if any(by_kind.values()) else state


def without_functions(state: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in state.items() if name != _KEY}
