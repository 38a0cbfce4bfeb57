"""neat.Population"""

import copy
import itertools
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neatgpu.errors import UsageError, describe
from neatgpu.evolution.evolution import Evolution, restored, state_of
from neatgpu.evolution.offspring import Hooks
from neatgpu.genome.population import population_of_one
from neatgpu.interop.neat.config import Config, current_settings
from neatgpu.interop.neat.genome import DefaultGenome

Genomes = list[tuple[int, DefaultGenome]]
_CRITERIA: dict[str, Callable[[list[Any]], float]] = {"max": max, "min": min, "mean": statistics.fmean}


class CompleteExtinctionException(Exception):
    """neat-python's exception for a population that died out.

    It is never raised here, since the best species always survives.
    """


@dataclass
class Species:
    key: int
    members: dict[int, DefaultGenome] = field(default_factory=dict)


@dataclass
class SpeciesSet:
    evolution: Evolution
    species: dict[int, Species] = field(default_factory=dict)
    genome_to_species: dict[int, int] = field(default_factory=dict)

    def get_species_id(self, genome_key: int) -> int:
        return self.genome_to_species[genome_key]


class Population:
    """A population that evolves as in neat-python. `evolution` is the `ng.Evolution` underneath."""

    def __init__(self, config: Config, initial_state: Evolution | None = None, seed: int | None = None) -> None:
        sizes = config.genome_config
        self.config, self._reporters = config, list[Any]()
        self.evolution = initial_state or Evolution(
            current_settings(config), inputs=sizes.num_inputs, outputs=sizes.num_outputs, seed=seed
        )
        self.best_genome: DefaultGenome | None = None
        if self.evolution.best is not None:
            self.best_genome = DefaultGenome(population_of_one(self.evolution.best), 0)
            self.best_genome.fitness = self.evolution.best_fitness
        self._gather()

    def add_reporter(self, reporter: object) -> None:
        self._reporters.append(reporter)

    def remove_reporter(self, reporter: object) -> None:
        self._reporters.remove(reporter)

    def run(self, fitness_function: Callable[[Genomes, Config], object], n: int | None = None) -> DefaultGenome | None:
        """Evolve for at most `n` more generations. Returns the best genome ever scored."""
        config = self.config
        if config.no_fitness_termination and n is None:
            raise UsageError("with no_fitness_termination, run needs a number of generations")
        if not config.no_fitness_termination and config.fitness_criterion not in _CRITERIA:
            raise UsageError(f"fitness_criterion must be max, min or mean, got {describe(config.fitness_criterion)}")
        for _ in itertools.count() if n is None else range(n):
            if self.generation < self.evolution.generation:  # an earlier call ended on a solution
                self._gather()
            self._report("start_generation", self.generation)
            fitness_function(list(self.population.items()), config)
            fitness = [np.asarray(genome.fitness).squeeze()[()] for genome in self.population.values()]
            self.evolution.tell(fitness)
            best = self.population[int(self.evolution.top(1).ids[0])]
            if self.best_genome is None or self.best_genome.fitness != self.evolution.best_fitness:
                self.best_genome = copy.copy(best)
                self.best_genome.fitness = self.evolution.best_fitness
            self._report("post_evaluate", config, self.population, self.species, best)
            if (
                not config.no_fitness_termination
                and _CRITERIA[config.fitness_criterion](fitness) >= config.fitness_threshold
            ):
                self._report("found_solution", config, self.generation, best)
                break
            self._gather()
            self._report("end_generation", config, self.population, self.species)
        return self.best_genome

    def _gather(self) -> None:
        if self.evolution.config.population != self.config.pop_size:
            self.evolution = restored(state_of(self.evolution), current_settings(self.config), Hooks())
        asked, self.generation = self.evolution.ask(), self.evolution.generation
        self.population = {genome.key: genome for genome in (DefaultGenome(asked, i) for i in range(len(asked)))}
        self.species = SpeciesSet(self.evolution)
        for genome, number in zip(self.population.values(), (self.evolution.speciate() + 1).tolist(), strict=True):
            self.species.species.setdefault(number, Species(number)).members[genome.key] = genome
            self.species.genome_to_species[genome.key] = number

    def _report(self, event: str, *arguments: object) -> None:
        for reporter in self._reporters:
            getattr(reporter, event)(*arguments)
