"""neat.nn"""

from collections.abc import Sequence
from typing import Any, Self

from neatgpu.errors import UsageError, describe
from neatgpu.interop.neat.genome import DefaultGenome, actor_of

__all__ = ["FeedForwardNetwork", "RecurrentNetwork"]


class FeedForwardNetwork:
    def __init__(self, genome: DefaultGenome) -> None:
        if not isinstance(genome, DefaultGenome):
            raise UsageError(f"expected a genome evolved here, got {describe(genome)}; see ng.Genome.from_neat_python")
        self._genome, self._actor = genome, actor_of(genome)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._genome,)

    @classmethod
    def create(cls, genome: DefaultGenome, config: object) -> Self:
        return cls(genome)

    def activate(self, inputs: Sequence[float]) -> list[float]:
        if len(inputs) != len(self._actor.observation):
            raise UsageError(f"expected {len(self._actor.observation)} inputs, got {len(inputs)}")
        self._actor.observation[:] = inputs
        self._actor.step()
        outputs: list[float] = self._actor.outputs.tolist()
        return outputs


class RecurrentNetwork(FeedForwardNetwork):
    def reset(self) -> None:
        self._actor.reset()
