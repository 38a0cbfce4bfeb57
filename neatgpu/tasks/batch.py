"""The networks that a search wants scored together."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from neatgpu.errors import UsageError, describe, quantity
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population, population_of
from neatgpu.genome.replicas import replicated
from neatgpu.kernels.layout import Array
from neatgpu.policy.normalization import Normalization
from neatgpu.policy.policy import Policy


class Batch:
    """Networks to score on the same episodes: genomes as they are, or topologies with many parameter vectors.

    Args:
        genomes: A genome, a population or any genomes.
        parameters: For one genome, a NumPy or CuPy table of (vectors, n), which makes a network of each row. For
            several genomes it is a list with a table for each. A row is ordered as
            `Population([genome]).flatten().parameters`. The table is copied as float32, and must be finite.
        normalizations: A `Normalization` for each network, in place of the run's. A champion keeps its own. A task
            without an environment scores each different one apart, which is slow for thousands.
    """

    def __init__(
        self,
        genomes: Genome | Iterable[Genome],
        parameters: ArrayLike | Sequence[ArrayLike] | None = None,
        *,
        normalizations: Iterable[Normalization] | None = None,
    ) -> None:
        if isinstance(genomes, Policy):
            raise UsageError("a batch takes genomes, so pass the policy's .genome, and its .normalization if any")
        if parameters is None:
            self._population = population_of(genomes)
        else:
            self._population = replicated(
                genomes if isinstance(genomes, Genome) else population_of(genomes), parameters
            )
        self._normalizations = None if normalizations is None else _checked(normalizations, len(self._population))

    def __len__(self) -> int:
        return len(self._population)

    def __repr__(self) -> str:
        return f"<Batch of {quantity(len(self), 'network')}, {self._population.inputs} -> {self._population.outputs}>"

    @property
    def population(self) -> Population:
        """A genome for each network, in the order of the scores."""
        return self._population

    @property
    def normalizations(self) -> tuple[Normalization, ...] | None:
        """Each network's own normalization, or None if they all use the run's."""
        return self._normalizations


def _checked(normalizations: Iterable[Normalization], count: int) -> tuple[Normalization, ...]:
    listed = tuple(normalizations) if isinstance(normalizations, Iterable) else ()
    if len(listed) != count or not all(isinstance(each, Normalization) for each in listed):
        got = f"{len(listed)}" if listed and len(listed) != count else describe(normalizations)
        raise UsageError(f"expected a list of {count} ng.Normalization, one for each network, got {got}")
    return listed


def with_population(batch: Batch, population: Population) -> Batch:
    """A batch of as many other networks, with the same normalizations."""
    other = Batch(population)
    other._normalizations = batch.normalizations
    return other


def selected(batch: Batch, chosen: Array | list[int]) -> Batch:
    """A batch of the networks at these indices."""
    own = batch.normalizations
    return Batch(batch.population[chosen], normalizations=own and [own[i] for i in chosen])
