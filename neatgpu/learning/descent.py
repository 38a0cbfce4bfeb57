"""What a stack remembers between training steps, and the update of its parameters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from neatgpu.kernels.devices import array_module
from neatgpu.kernels.layout import Array
from neatgpu.learning.dropout import drops_units
from neatgpu.learning.layers import Stage
from neatgpu.learning.optimizers import Adam, Optimizer, clipped, moment_count, updated


class Descent(NamedTuple):
    """The state of one kind of optimiser."""

    optimizer: str
    counts: Array  # of updates: one for each parameter, or one for all
    moments: tuple[Any, ...]


def counts_length(kind: type[Optimizer], stages: Sequence[Stage]) -> int:
    """How many update counts an optimiser keeps.

    Adam corrects a moment by how often it was updated, which under dropout differs from weight to weight.
    """
    return stages[-1].stop if issubclass(kind, Adam) and any(map(drops_units, stages)) else 1


def new_descent(optimizer: Optimizer, stages: Sequence[Stage], parameters: Array) -> Descent:
    xp, kind = array_module(parameters), type(optimizer)
    counts = xp.zeros(counts_length(kind, stages), parameters.dtype)
    return Descent(kind.__name__, counts, tuple(xp.zeros_like(parameters) for _ in range(moment_count(kind))))


class Part:
    """The elements of a vector that one step updates: those at `places`, or without any all of them."""

    def __init__(self, vector: Array, places: Any = None) -> None:
        self._vector, self._places = vector, places
        self.values = vector if places is None else vector.take(places)

    def alike(self, other: Array) -> "Part":
        """The same elements of another vector. A single element stands for all."""
        return Part(other, self._places if len(other) > 1 else None)

    def write_if(self, condition: Array, new: Array) -> None:
        """Overwrite the elements if `condition` holds.

        `condition` stays on its device, so the host does not wait for it.
        """
        array_module(new).copyto(self.values, new, where=condition)
        if self._places is not None:
            self._vector[self._places] = self.values


def descend(parameters: Part, gradient: Array, optimizer: Optimizer, descent: Descent) -> Any:
    """Update in place, unless the gradient's norm or the result is not finite. Returns whether it did."""
    xp = array_module(gradient)
    norm = xp.sqrt((gradient * gradient).sum())
    gradient = clipped(optimizer, gradient, norm)
    counts, moments = parameters.alike(descent.counts), [parameters.alike(each) for each in descent.moments]
    count = counts.values + 1
    values, new_moments = updated(optimizer, parameters.values, gradient, tuple(each.values for each in moments), count)
    finite = xp.isfinite(norm + values.sum())
    for part, new in zip([parameters, counts, *moments], [values, count, *new_moments], strict=True):
        part.write_if(finite, new)
    return finite
