"""neat.DefaultGenome"""

import functools
from typing import Any, Self

from neatgpu.genome.genome import Genome, genes_of
from neatgpu.genome.population import Population, population_of_one
from neatgpu.interop.neat.functions import with_functions, without_functions
from neatgpu.interop.neat.genes import ConnectionGene, NodeGene, connection_genes, node_genes, refuse_edit
from neatgpu.interop.neat.uncovered import StandIn, refuse, refuse_member

__getattr__ = functools.partial(refuse_member, "neat.genome")
_DERIVED = ("_population", "_index", "_genome", "_nodes", "_connections")


class DefaultGenome(StandIn):
    """A member of a population, with a `fitness` to assign. `genome` is the `ng.Genome`, and may be replaced."""

    def __new__(cls, *arguments: object, **named: object) -> Self:
        if len(arguments) + len(named) == 1:  # neat-python's takes a key
            refuse("making a DefaultGenome by hand", "put an ng.Genome into population.population")
        return super().__new__(cls)

    def __init__(self, population: Population, index: int) -> None:
        self._population, self._index = population, index
        self.key: Any = int(population.ids[index])
        self.fitness: float | None = None

    def __getstate__(self) -> dict[str, Any]:
        """The state for a copy or a pickle, which leaves the rest of the population behind."""
        state = {name: value for name, value in vars(self).items() if name not in _DERIVED} | {"genome": self.genome}
        nodes = self.genome.nodes
        return with_functions(state, (node.activation for node in nodes), (node.aggregation for node in nodes))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(without_functions(state))
        self.genome = vars(self).pop("genome")

    def __str__(self) -> str:
        genes = "".join(f"\n\t{gene}" for gene in (*self.genome.nodes[self.genome.inputs :], *self.genome.connections))
        return f"Key: {self.key}\nFitness: {self.fitness}\nGenes:{genes}"

    @property
    def genome(self) -> Genome:
        return self._genome

    @genome.setter
    def genome(self, genome: Genome) -> None:
        genes_of(genome, "genome.genome")
        move(self, population_of_one(genome), 0)
        self._genome = genome

    @property
    def nodes(self) -> dict[int, NodeGene]:
        return self._nodes

    @nodes.setter
    def nodes(self, genes: object) -> None:
        refuse_edit()

    @property
    def connections(self) -> dict[tuple[int, int], ConnectionGene]:
        return self._connections

    @connections.setter
    def connections(self, genes: object) -> None:
        refuse_edit()

    def size(self) -> tuple[int, int]:
        return len(self.genome.nodes) - self.genome.inputs, sum(each.enabled for each in self.genome.connections)

    def get_pruned_copy(self, genome_config: object) -> "DefaultGenome":
        """The same network without disabled connections and nodes that reach no output. It has no key or fitness."""
        pruned = as_member(self.genome.pruned(), None)
        pruned.key = None
        return pruned

    @functools.cached_property
    def _genome(self) -> Genome:
        return self._population[self._index]

    @functools.cached_property
    def _nodes(self) -> dict[int, NodeGene]:
        return node_genes(self.genome)

    @functools.cached_property
    def _connections(self) -> dict[tuple[int, int], ConnectionGene]:
        return connection_genes(self.genome)


def as_member(genome: Any, config: object) -> DefaultGenome:
    """One of these as it is, or one made from an `ng.Genome` or from a genome of neat-python's own."""
    if isinstance(genome, DefaultGenome):
        return genome
    ours = genome if isinstance(genome, Genome) else Genome.from_neat_python(genome, config)
    return DefaultGenome(population_of_one(ours), 0)


def place_of(genome: DefaultGenome) -> tuple[Population, int]:
    """The population that holds the genome's genes, and its index there."""
    return genome._population, genome._index


def move(genome: DefaultGenome, population: Population, index: int) -> None:
    """Let a genome stand for a member of another population."""
    for name in _DERIVED:
        vars(genome).pop(name, None)
    genome._population, genome._index = population, index
