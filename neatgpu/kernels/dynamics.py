"""What a user has put in the place of the usual neuron: a model, aggregations, or both."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from neatgpu.errors import UsageError
from neatgpu.kernels.layout import AGGREGATIONS
from neatgpu.kernels.travelling import Travelling

Rule = Callable[..., float]


class Field(NamedTuple):
    """An attribute that a model reads."""

    name: str
    kind: Literal["real", "integer", "choice"] = "real"
    options: tuple[str, ...] = ()

    def decoded(self, number: float) -> float | int | str:
        """The value that a stored number stands for."""
        return number if self.kind == "real" else self.options[int(number)] if self.options else int(number)


@dataclass(frozen=True, eq=False)
class Model(Travelling):
    """The functions of `ng.register_model`, with what they read and keep."""

    name: str
    node_attributes: tuple[Field, ...] = ()
    connection_attributes: tuple[Field, ...] = ()
    node_state: tuple[str, ...] = ()
    connection_state: tuple[str, ...] = ()
    transmit: Rule | None = None
    neuron: Rule | None = None
    update: Rule | None = None

    @property
    def connection_slots(self) -> int:
        """A connection's memory: its state, and then how far `update` has moved its weight."""
        return len(self.connection_state) + (self.update is not None)

    @property
    def makes_terms(self) -> bool:
        """Whether a connection gives something other than its inherited weight times its source."""
        return self.transmit is not None or self.update is not None

    def require_aggregations(self, names: Iterable[str]) -> None:
        """Refuse a built-in aggregation that would need all the terms at once, if the model makes those one by one."""
        for name in (name for name in names if self.makes_terms and name in AGGREGATIONS and name != "sum"):
            able = 'so its nodes need "sum" or an aggregation from ng.register_aggregation'
            raise UsageError(f"the model {self.name!r} has transmit or update, {able}, not {name!r}")


NO_MODEL = Model("")


@dataclass(frozen=True, eq=False)
class Fold(Travelling):
    """An aggregation that takes in one term at a time, so that a kernel needs no room for the terms."""

    name: str
    combine: Rule
    start: float = 0.0
    finish: Rule | None = None

    def __call__(self, terms: Iterable[float]) -> float:
        listed = list(terms)
        total = functools.reduce(self.combine, listed, self.start)
        return total if self.finish is None else self.finish(total, len(listed))


class Dynamics(NamedTuple):
    model: Model
    folds: tuple[tuple[int, Fold], ...]  # by aggregation code

    @property
    def description(self) -> str:
        """What makes these networks unusual, for an error message."""
        if self.model.name:
            return f"the model {self.model.name!r}"
        return f"your own aggregation {self.folds[0][1].name!r}"
