"""The names and codes of the aggregations in genes.

A user's own are folds, which the kernels run. Those of a neat-python script stay Python functions of a list, which only
that script's networks can call.
"""

from collections.abc import Callable, Mapping

from neatgpu.errors import UsageError, describe, nearest
from neatgpu.kernels.dynamics import Fold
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


def adopt_aggregations(functions: Mapping[str, Aggregation]) -> None:
    """In a worker, take over the parent's, in its order, so that the codes in its genes mean the same."""
    own = {name: function for name, function in _added.items() if name not in functions}
    _added.clear()
    _added.update({**functions, **own})


def added_aggregations() -> dict[str, Aggregation]:
    return dict(_added)


def aggregation_names() -> tuple[str, ...]:
    """Every aggregation, in the order of their codes."""
    return *AGGREGATIONS, *_added


def aggregation_code(name: str) -> int:
    names = aggregation_names()
    if name not in names:
        advice = "Your own need ng.register_aggregation first, or a neat-python script's add_aggregation."
        raise UsageError(f"unknown aggregation {describe(name)}; the nearest is {nearest(name, names)!r}. {advice}")
    return names.index(name)


def folds_among(codes: Array) -> tuple[tuple[int, Fold], ...]:
    """The folds that kernels need for these aggregations."""
    if not _added or codes.max() < len(AGGREGATIONS):
        return ()
    used = [(code, name) for code, name in enumerate(_added, len(AGGREGATIONS)) if (codes == code).any()]
    return tuple((code, _fold_named(name)) for code, name in used)


def _fold_named(name: str) -> Fold:
    if not isinstance(fold := _added[name], Fold):
        raise UsageError(f"the aggregation {name!r} is a neat-python script's own, which only its neat.nn networks run")
    return fold
