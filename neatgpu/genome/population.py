"""Many genomes, stored as columns."""

import copy
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.config.settings import Config, checked_config
from neatgpu.errors import UsageError, describe, quantity
from neatgpu.genome import flattening
from neatgpu.genome.breeding import NO_MATE, Matings, breed
from neatgpu.genome.genes import SPAN, Genes, copy_of, joined, latest_birth, take
from neatgpu.genome.genome import Genome, GenomeMetadata, Seed, breeding_key, genes_of, genome_from
from neatgpu.genome.rules import rules_of
from neatgpu.genome.stored_genes import genes_from_section, genes_section
from neatgpu.kernels.flat import FlatPopulation, read_only
from neatgpu.kernels.layout import Array
from neatgpu.storage.archive import column, opened_archive, write_archive
from neatgpu.storage.files import StrPath

NO_PARENT = -1
# The type of each column of a metadata, and the shape of one genome's entry.
_METADATA_COLUMNS: dict[str, tuple[type, tuple[int, ...]]] = {
    "ids": (np.int64, ()),
    "parents": (np.int64, (2,)),
    "fitness": (np.float64, ()),
    "species": (np.int64, ()),
    "behaviours": (np.float64, (-1,)),
    "objectives": (np.float64, (-1,)),
}


@dataclass
class Metadata:
    """What an evolution has recorded about each genome so far."""

    ids: Array | None = None
    parents: Array | None = None
    fitness: Array | None = None
    species: Array | None = None
    behaviours: Array | None = None
    objectives: Array | None = None

    def of(self, chosen: Array) -> "Metadata":
        return Metadata(**{name: values[chosen] for name, values in vars(self).items() if values is not None})

    def joined(self, other: "Metadata") -> "Metadata":
        pairs = {name: (own, getattr(other, name)) for name, own in vars(self).items()}
        alike = {
            name: (a, b)
            for name, (a, b) in pairs.items()
            if a is not None and b is not None and a.shape[1:] == b.shape[1:]
        }
        return Metadata(**{name: np.concatenate(both) for name, both in alike.items()})

    def of_genome(self, i: int) -> GenomeMetadata:
        return GenomeMetadata(
            None if self.ids is None else int(self.ids[i]),
            () if self.parents is None else tuple(parent for parent in self.parents[i].tolist() if parent != NO_PARENT),
            None if self.fitness is None else float(self.fitness[i]),
            None if self.species is None else int(self.species[i]),
        )


Ledger = Metadata  # its name in the first release's pickles


def _column(name: str, meaning: str) -> Any:
    def read(population: "Population") -> Array | None:
        values = getattr(population._metadata, name)
        return None if values is None else read_only(values)

    return property(read, doc=f"{meaning}, or None until an evolution records it.")


class Population(Sequence[Genome]):
    """An immutable sequence of `genomes`, which all have the same inputs and outputs.

    A slice, or a list of indices, gives a smaller population, and `+` joins two. What an evolution has recorded comes
    as read-only arrays, which are much faster than a loop over the genomes.
    """

    _genes: Genes
    _metadata: Metadata

    ids = _column("ids", "Each genome's id")
    parents = _column("parents", "The ids of the parents as (genomes, 2), with the fitter first and -1 for none")
    fitness = _column("fitness", "Each genome's fitness as it was told")
    species = _column("species", "Each genome's species id")
    behaviours = _column("behaviours", "Each genome's behaviour as it was told, as (genomes, n)")
    objectives = _column("objectives", "Each genome's objectives as they were told, as (genomes, n)")

    def __init__(self, genomes: Iterable[Genome]) -> None:
        listed = list(genomes) if isinstance(genomes, Iterable) else []
        if not listed:
            raise UsageError(f"a population needs a list of at least one genome, got {describe(genomes)}")
        first = genes_of(listed[0], "genome 0")
        sizes = (first.inputs, first.outputs)
        self._genes = joined([genes_of(genome, f"genome {i}", sizes) for i, genome in enumerate(listed)])
        self._metadata = Metadata()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_ledger" in state:  # the first release's pickles have other names for this, and for the spans' fields
            genes = state["_genes"]
            state = {"_genes": genes._replace(spans=genes.spans.view(SPAN)), "_metadata": state["_ledger"]}
        vars(self).update(state)

    def __len__(self) -> int:
        return len(self._genes.spans)

    def __repr__(self) -> str:
        return f"<Population of {quantity(len(self), 'genome')}, {self.inputs} -> {self.outputs}>"

    @overload
    def __getitem__(self, index: int) -> Genome: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | Array) -> "Population": ...
    def __getitem__(self, index: Any) -> "Genome | Population":
        if isinstance(index, int | np.integer):
            i = range(len(self))[index]
            return genome_from(copy_of(self._genes, i), self._metadata.of_genome(i))
        chosen = np.arange(len(self))[index]
        return population_from(take(self._genes, chosen), self._metadata.of(chosen))

    def __add__(self, other: "Population") -> "Population":
        """Join two populations, with what has been recorded about both."""
        if not isinstance(other, Population):
            return NotImplemented
        if (self.inputs, self.outputs) != (other.inputs, other.outputs):
            raise UsageError(f"cannot join {self!r} and {other!r}, whose inputs or outputs differ")
        return population_from(joined([self._genes, other._genes]), self._metadata.joined(other._metadata))

    @property
    def inputs(self) -> int:
        """The number of inputs of each genome."""
        return self._genes.inputs

    @property
    def outputs(self) -> int:
        """The number of outputs of each genome."""
        return self._genes.outputs

    def save(self, path: StrPath) -> None:
        """Write the genomes to the `.npz` file at `path`, with all that their evolution has recorded about them."""
        write_archive(path, {"population": population_section(self)})

    @classmethod
    def load(cls, path: StrPath) -> "Population":
        """Read the population that `save` wrote to `path`, and check every genome."""
        with opened_archive(path, "population") as sections:
            return population_from_section(sections["population"])

    def flatten(self) -> FlatPopulation:
        """The networks that the genomes express, as a `FlatPopulation` that is ready to run."""
        return self._networks

    @functools.cached_property
    def _networks(self) -> FlatPopulation:
        if not len(self):
            raise UsageError("an empty population has no networks to run")
        return flattening.flatten(self._genes)

    def mutate(self, config: Config, *, seed: Seed) -> "Population":
        """A mutated child of each genome, made in compiled code. `config` and `seed` are as for `Genome.mutate`."""
        count, rules, key = len(self), rules_of(checked_config(config)), breeding_key(seed)
        if not count:
            return self
        matings = Matings(np.arange(count), np.full(count, NO_MATE), np.ones(count, bool))
        return population_from(breed(self._genes, matings, rules, key, latest_birth(self._genes) + 1), Metadata())

    def with_parameters(self, parameters: ArrayLike) -> "Population":
        """The same genomes with other weights and biases. `parameters` is laid out like `flatten().parameters`."""
        networks = self.flatten().with_parameters(parameters)
        values = networks.parameters
        if not np.isfinite(values).all():
            raise UsageError(f"parameters must be finite, but number {np.argmin(np.isfinite(values))} is not")
        lineage = Metadata(self._metadata.ids, self._metadata.parents)
        return population_from(flattening.with_parameters(self._genes, values), lineage, networks)


def population_from(genes: Genes, metadata: Metadata, networks: FlatPopulation | None = None) -> Population:
    """Wrap genes that are known to be valid, and any networks. The caller may go on filling in `metadata`."""
    population = Population.__new__(Population)
    population._genes, population._metadata = genes, metadata
    if networks is not None:
        population._networks = networks
    return population


def with_metadata(population: Population, metadata: Metadata) -> Population:
    """The same genomes, and their networks if those are flat already."""
    other = copy.copy(population)
    other._metadata = metadata
    return other


def population_of(genomes: Genome | Iterable[Genome]) -> Population:
    """One genome or several as a population, which is not copied if it is one already."""
    if isinstance(genomes, Population):
        return genomes
    return Population([genomes] if isinstance(genomes, Genome) else genomes)


def population_of_one(genome: Genome) -> Population:
    """A population of one genome, with the id and parents that its evolution gave it."""
    parents = [*genome.parents, NO_PARENT, NO_PARENT][:2]
    return population_from(genes_of(genome, "genome"), Metadata(np.array([genome.id or 0]), np.array([parents])))


def columns_of(population: Population) -> tuple[Genes, Metadata]:
    return population._genes, population._metadata


def metadata_of(population: Population) -> Metadata:
    return population._metadata


def population_section(population: Population) -> dict[str, Any]:
    return {"genes": genes_section(population._genes), **vars(population._metadata)}


def population_from_section(section: dict[str, Any], *, in_checkpoint: bool = False) -> Population:
    genes = genes_from_section(section["genes"], in_checkpoint=in_checkpoint)
    recorded = {
        name: column(name, section[name], dtype, (len(genes.spans), *entry))
        for name, (dtype, entry) in _METADATA_COLUMNS.items()
        if section[name] is not None
    }
    return population_from(genes, Metadata(**recorded))
