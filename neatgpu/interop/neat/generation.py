"""The living generation in its species, kept in step with the evolution underneath."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neatgpu.config import settings
from neatgpu.errors import UsageError, describe, whole_number
from neatgpu.evolution.evolution import Evolution, reconfigure, replace_asked, state_of
from neatgpu.genome.genes import joined
from neatgpu.genome.genome import genes_of
from neatgpu.genome.population import NO_PARENT, Metadata, Population, population_from
from neatgpu.interop.neat.config import Config, current_settings
from neatgpu.interop.neat.genome import DefaultGenome, as_member, move, place_of
from neatgpu.interop.neat.uncovered import StandIn


@dataclass
class Species(StandIn):
    key: int
    members: dict[int, DefaultGenome] = field(default_factory=dict)

    def get_fitnesses(self) -> list[float | None]:
        return [genome.fitness for genome in self.members.values()]


@dataclass
class SpeciesSet(StandIn):
    evolution: Evolution
    species: dict[int, Species] = field(default_factory=dict)
    genome_to_species: dict[int, int] = field(default_factory=dict)
    _settings: settings.Config | None = None  # of the config that it last followed
    generation: int = 0  # the last one that `next_members` gave

    def get_species_id(self, genome_key: int) -> int:
        return self.genome_to_species[genome_key]

    def get_species(self, genome_key: int) -> Species:
        return self.species[self.get_species_id(genome_key)]

    def speciate(self, config: Config, population: dict[int, DefaultGenome], generation: int) -> None:
        """Make these the genomes that wait to be scored. A run does this itself for a population that was edited."""
        follow(self, config)
        if not is_unedited(population, state_of(self.evolution).asked):
            replace_asked(self.evolution, _adopted(population, config, state_of(self.evolution).sizes))
        _group(self, population)


def follow(species: SpeciesSet, config: Config) -> None:
    """Let the evolution go on under a config that was replaced or changed."""
    evolution, wanted = species.evolution, current_settings(config)
    sizes, old = (config.genome_config.num_inputs, config.genome_config.num_outputs), state_of(evolution).sizes
    if sizes != old:
        raise UsageError(f"the config has {sizes} inputs and outputs, but the population's genomes have {old}")
    if species._settings not in (None, wanted) or evolution.config.population != config.pop_size:
        reconfigure(evolution, wanted)
    species._settings = wanted


def next_members(species: SpeciesSet, last: Mapping[int, DefaultGenome]) -> dict[int, DefaultGenome]:
    """The generation that waits to be scored. As in neat-python, an elite is the same object, with its fitness."""
    asked, members = species.evolution.ask(), dict[int, DefaultGenome]()
    for index, key in enumerate(asked.ids.tolist()):
        elite = last.get(key)
        members[key] = elite if isinstance(elite, DefaultGenome) else DefaultGenome(asked, index)
        if members[key] is elite:
            move(elite, asked, index)
    species.generation = species.evolution.generation
    _group(species, members)
    return members


def is_unedited(members: Mapping[int, Any], population: Population | None) -> bool:
    """Whether a script's dict still holds exactly this population's genomes, in their order."""
    if not isinstance(members, dict) or not members:
        raise UsageError(f"the population must be a dict of at least one genome by key, got {describe(members)}")
    return (
        population is not None
        and list(members) == population.ids.tolist()
        and all(
            isinstance(genome, DefaultGenome) and place_of(genome) == (population, index)
            for index, genome in enumerate(members.values())
        )
    )


def _adopted(members: dict[int, Any], config: Config, sizes: tuple[int, int]) -> Population:
    """The genomes of an edited dict as a population. Each entry becomes a genome of its own, with its key there."""
    keys = [whole_number("a key of the population", key, high=2**62) for key in members]
    genomes = [as_member(genome, config) for genome in members.values()]
    genes = joined([genes_of(each.genome, f"genome {key}", sizes) for key, each in zip(keys, genomes, strict=True)])
    parents = [[*each.genome.parents, NO_PARENT, NO_PARENT][:2] for each in genomes]
    population = population_from(genes, Metadata(np.array(keys), np.array(parents)))
    for index, (key, genome) in enumerate(zip(keys, genomes, strict=True)):
        members[key] = genome if genome.key == key else copy.copy(genome)
        members[key].key = key
        move(members[key], population, index)
    return population


def _group(species: SpeciesSet, members: Mapping[int, DefaultGenome]) -> None:
    species.species, species.genome_to_species = {}, {}
    for (key, genome), number in zip(members.items(), (species.evolution.speciate() + 1).tolist(), strict=True):
        if number not in species.species:
            species.species[number] = Species(number)
        species.species[number].members[key] = genome
        species.genome_to_species[key] = number
