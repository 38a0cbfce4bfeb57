"""neat.DefaultGenome"""

import functools
from typing import Any

from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population, population_of_one
from neatgpu.genome.records import Connection, Node
from neatgpu.kernels.cpu.actor import Actor
from neatgpu.kernels.flat import actor
from neatgpu.policy.spaces import codec_of


class DefaultGenome:
    """A member of a population, with a `fitness` to assign. `genome` is the `ng.Genome`."""

    def __init__(self, population: Population, index: int) -> None:
        self._population, self._index = population, index
        self.key = int(population.ids[index])
        self.fitness: float | None = None

    def __getstate__(self) -> dict[str, Any]:
        """The state for a copy or a pickle, which leaves the rest of the population behind."""
        return {name: value for name, value in vars(self).items() if name != "_population"} | {"genome": self.genome}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _population=population_of_one(state["genome"]), _index=0)

    def __str__(self) -> str:
        genes = "".join(f"\n\t{gene}" for gene in (*self.nodes.values(), *self.genome.connections))
        return f"Key: {self.key}\nFitness: {self.fitness}\nGenes:{genes}"

    @functools.cached_property
    def genome(self) -> Genome:
        return self._population[self._index]

    @property
    def nodes(self) -> dict[int, Node]:
        return {node.id: node for node in self.genome.nodes if node.kind != "input"}

    @property
    def connections(self) -> dict[tuple[int, int], Connection]:
        return {(each.source, each.target): each for each in self.genome.connections}

    def size(self) -> tuple[int, int]:
        return len(self.nodes), sum(each.enabled for each in self.genome.connections)


def actor_of(genome: DefaultGenome) -> Actor:
    """The genome's network, ready to step. The whole population is flattened once, for all of its members."""
    return actor(genome._population.flatten(), genome._index, codec_of(genome._population.inputs, None, None))
