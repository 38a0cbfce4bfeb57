"""neat.nn"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import population_of_one
from neatgpu.interop.neat.genome import DefaultGenome, actor_of

__all__ = ["FeedForwardNetwork", "RecurrentNetwork"]


class FeedForwardNetwork:
    def __init__(self, genome: DefaultGenome) -> None:
        self._genome, self._actor = genome, actor_of(genome)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._genome,)

    @classmethod
    def create(cls, genome: Any, config: object) -> Self:
        """Build a genome's network.

        It also takes an `ng.Genome`, or a genome of neat-python's own, such as an old pickled winner.
        """
        if not isinstance(genome, DefaultGenome):
            ours = genome if isinstance(genome, Genome) else Genome.from_neat_python(genome, config)
            genome = DefaultGenome(population_of_one(ours), 0)
        return cls(genome)

    def activate(self, inputs: Sequence[float]) -> list[float]:
        if len(inputs) != self._actor.inputs:
            raise UsageError(f"expected {self._actor.inputs} inputs, got {len(inputs)}")
        self._actor.step(np.array(inputs, np.float64).reshape(self._actor.inputs))
        outputs: list[float] = self._actor.outputs.tolist()
        return outputs


class RecurrentNetwork(FeedForwardNetwork):
    def reset(self) -> None:
        self._actor.reset()
