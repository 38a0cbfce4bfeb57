"""The names and codes of the aggregations in genes.

A neat-python script may add its own. Those stay Python functions, which only that script's networks can call.
"""

from collections.abc import Callable, Mapping

from neatgpu.errors import UsageError, describe, nearest
from neatgpu.kernels.layout import AGGREGATIONS, Array

Aggregation = Callable[[list[float]], float]

_added: dict[str, Aggregation] = {}


def add_aggregations(functions: Mapping[str, Aggregation]) -> None:
    for name, function in functions.items():
        if not isinstance(name, str) or not name.isidentifier():
            raise UsageError(f"an aggregation's name must be an identifier such as 'norm', got {describe(name)}")
        if name in AGGREGATIONS:
            raise UsageError(f"{name!r} is a built-in aggregation; choose another name")
        if not callable(function):
            raise UsageError(f"aggregation {name!r} must be a function of a list, got {describe(function)}")
    _added.update(functions)


def added_aggregations() -> dict[str, Aggregation]:
    return dict(_added)


def aggregation_names() -> tuple[str, ...]:
    """Every aggregation, in the order of their codes."""
    return *AGGREGATIONS, *_added


def aggregation_code(name: str) -> int:
    names = aggregation_names()
    if name not in names:
        advice = "A neat-python script's own needs its add_aggregation first."
        raise UsageError(f"unknown aggregation {describe(name)}; the nearest is {nearest(name, names)!r}. {advice}")
    return names.index(name)


def refuse_added_aggregations(codes: Array) -> None:
    """Raise if networks with these aggregations are more than the kernels can run."""
    if _added and codes.max() >= len(AGGREGATIONS):
        name = aggregation_names()[codes.max()]
        raise UsageError(f"the aggregation {name!r} is a neat-python script's own, which only its neat.nn networks run")
