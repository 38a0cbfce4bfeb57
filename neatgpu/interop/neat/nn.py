"""neat-python's `neat.nn`: networks that run one genome at a time."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from neatgpu.errors import UsageError, quantity
from neatgpu.interop.neat.float64 import Float64Network
from neatgpu.interop.neat.genome import DefaultGenome, as_member, place_of
from neatgpu.interop.neat.uncovered import StandIn, refuse, refuse_member

__all__ = ["FeedForwardNetwork", "RecurrentNetwork"]
__getattr__ = functools.partial(refuse_member, "neat.nn")


class FeedForwardNetwork(StandIn):
    """A genome's network without memory. Make it with `create`, and run it with `activate`."""

    def __init__(self, genome: DefaultGenome) -> None:
        self._wire(genome)

    def _wire(self, genome: DefaultGenome) -> None:
        population, index = self._place = place_of(genome)
        # neat-python's recurrent networks skip a node without inputs, so an aggregation need not expect one.
        self._network = Float64Network(population, index, aggregates_nothing=not isinstance(self, RecurrentNetwork))

    def __getstate__(self) -> dict[str, Any]:
        """The state for a copy or a pickle, which goes on from the same recurrent state."""
        population, index = self._place
        own = {name: value for name, value in vars(self).items() if name not in ("_place", "_network")}
        return own | {"_genome": as_member(population[index], None), "_memory": self._network.memory.tolist()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._wire(vars(self).pop("_genome"))
        self._network.memory[:] = vars(self).pop("_memory")

    @classmethod
    def create(cls, genome: Any, config: object, *, unique_value: object = False, random_values: bool = False) -> Self:
        """Build a genome's network.

        It also takes an `ng.Genome`, or a genome of neat-python's own, such as an old pickled winner.
        """
        if unique_value or random_values:
            refuse("overwriting the weights with unique_value or random_values")
        return cls(as_member(genome, config))

    def activate(self, inputs: Sequence[float]) -> list[float]:
        count = len(self._network.inputs)
        if len(inputs) != count:
            raise UsageError(f"expected {quantity(count, 'input')}, got {len(inputs)}")
        self._network.inputs[:] = np.asarray(inputs, np.float64).reshape(count)
        return self._network.step()


class RecurrentNetwork(FeedForwardNetwork):
    """A genome's network that keeps its state between calls of `activate`, until `reset`."""

    def reset(self) -> None:
        self._network.memory.fill(0.0)
