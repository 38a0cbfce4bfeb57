"""neat.Population"""

import copy
import itertools
import random
import warnings
from collections.abc import Callable
from typing import Any

from neatgpu.errors import UsageError, describe
from neatgpu.evolution.evolution import Evolution, state_of
from neatgpu.interop.neat.config import Config, current_settings
from neatgpu.interop.neat.fitness import CRITERIA, assigned_fitness, from_told, meets, to_told
from neatgpu.interop.neat.generation import Species, SpeciesSet, follow, is_unedited, next_members
from neatgpu.interop.neat.genome import DefaultGenome, as_member, move
from neatgpu.interop.neat.uncovered import Steering

__all__ = ["CompleteExtinctionException", "Population", "Species", "SpeciesSet"]  # pickles look for the last two here

Genomes = list[tuple[int, DefaultGenome]]
_UNREPORTED = ("info", "species_stagnant")


class CompleteExtinctionException(Exception):
    """neat-python's exception for a population that died out.

    It is never raised here, since the best species always survives.
    """


class Population(Steering):
    """A population that evolves as in neat-python. `evolution` is the `ng.Evolution` underneath."""

    _WITHOUT_EFFECT = frozenset({"fitness_criterion", "reporters", "reproduction"})

    def __init__(
        self, config: Config, initial_state: Evolution | tuple[Any, Any, int] | None = None, seed: int | None = None
    ) -> None:
        self.config, self._reporters = config, list[Any]()
        self.best_genome: DefaultGenome | None = None
        self.population: dict[int, DefaultGenome] = {}
        ours, seed = current_settings(config), config.seed if seed is None else seed
        if not isinstance(initial_state, Evolution | None):
            if not isinstance(initial_state, tuple | list) or len(initial_state) != 3:
                expected = "(population, species, generation) or an ng.Evolution"
                raise UsageError(f"initial_state must be {expected}, got {describe(initial_state)}")
            self.population, self.species, self.generation = initial_state
        else:
            sizes = {"inputs": config.genome_config.num_inputs, "outputs": config.genome_config.num_outputs}
            drawn = random.getrandbits(31) if seed is None and initial_state is None else seed
            self.species = SpeciesSet(initial_state or Evolution(ours, seed=drawn, **sizes))  # type: ignore[arg-type]
            self._advance()
            self._recall_fitness()
        if seed is not None:
            random.seed(seed)  # for fitness functions that draw from it

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if vars(self).pop("evolution", None):  # a pickle of an earlier release
            self.species.generation = self.generation
        columns = state_of(self.evolution).asked or state_of(self.evolution).told
        assert columns is not None
        # Each genome was pickled on its own. Those that are as the evolution has them go back into its columns.
        places = {(genome.id, genome): index for index, genome in enumerate(columns)}
        for key, genome in self.population.items():
            if isinstance(genome, DefaultGenome) and (key, genome.genome) in places:
                move(genome, columns, places[key, genome.genome])

    @property
    def evolution(self) -> Evolution:
        if not isinstance(self.species, SpeciesSet):
            raise UsageError(f"the species must be another population's species, got {describe(self.species)}")
        return self.species.evolution

    @evolution.setter
    def evolution(self, evolution: Evolution) -> None:
        self.species, self.population = SpeciesSet(evolution), {}
        self._advance()

    def add_reporter(self, reporter: object) -> None:
        if unheard := [event for event in _UNREPORTED if hasattr(reporter, event)]:
            name = type(reporter).__name__
            warnings.warn(f"neatgpu.interop.neat never calls {name}'s {' and '.join(unheard)}", stacklevel=2)
        self._reporters.append(reporter)

    def remove_reporter(self, reporter: object) -> None:
        self._reporters.remove(reporter)

    def run(self, fitness_function: Callable[[Genomes, Config], object], n: int | None = None) -> DefaultGenome | None:
        """Evolve for at most `n` more generations. Returns the best genome ever scored."""
        if self.config.no_fitness_termination and n is None:
            raise UsageError("with no_fitness_termination, run needs a number of generations")
        for _ in itertools.count() if n is None else range(n):
            self._catch_up()
            self._report("start_generation", self.generation)
            if self._is_solved_by(fitness_function):
                break
            self._advance()
            self._report("end_generation", self.config, self.population, self.species)
        if self.config.no_fitness_termination and self.best_genome is not None:
            self._report("found_solution", self.config, self.generation, self.best_genome)
        return self.best_genome

    def _catch_up(self) -> None:
        """Take in what the script has changed since the last generation."""
        config, state = self.config, state_of(self.evolution)
        follow(self.species, config)
        if not config.no_fitness_termination and config.fitness_criterion not in CRITERIA:
            raise UsageError(f"fitness_criterion must be max, min or mean, got {describe(config.fitness_criterion)}")
        if self.generation not in (state.generation, self.species.generation):
            warnings.warn(f"setting Population.generation has no effect; it is {state.generation}", stacklevel=3)
        if state.asked is None and is_unedited(self.population, state.told):  # an earlier call ended on a solution
            self._advance()
        self.generation = state.generation

    def _is_solved_by(self, fitness_function: Callable[[Genomes, Config], object]) -> bool:
        """Score the generation, and say whether it meets the threshold."""
        self._take_edits()
        fitness_function(list(self.population.items()), self.config)
        self._take_edits()
        config, fitness = self.config, assigned_fitness(self.population)
        self.evolution.tell(list(map(to_told, fitness)))
        best = self.population[int(self.evolution.top(1).ids[0])]
        record = self.best_genome and self.best_genome.fitness
        if record is None or best.fitness > record:  # type: ignore[operator]
            self.best_genome = copy.copy(best)
        self._report("post_evaluate", config, self.population, self.species, best)
        solved = not config.no_fitness_termination and meets(
            config.fitness_criterion, fitness, config.fitness_threshold
        )
        if solved:
            self._report("found_solution", config, self.generation, best)
        return solved

    def _take_edits(self) -> None:
        if not is_unedited(self.population, state_of(self.evolution).asked):
            self.species.speciate(self.config, self.population, self.generation)

    def _advance(self) -> None:
        follow(self.species, self.config)
        self.population, self.generation = next_members(self.species, self.population), self.evolution.generation

    def _recall_fitness(self) -> None:
        """Give the best genome and the elites of an evolution that is under way the fitness that it was told."""
        state = state_of(self.evolution)
        if state.best is not None and state.told is not None:
            self.best_genome = as_member(state.best, self.config)
            self.best_genome.fitness = from_told(state.best.fitness)  # type: ignore[arg-type]
            for key, told in zip(state.told.ids.tolist(), state.told.fitness.tolist(), strict=True):
                if key in self.population:
                    self.population[key].fitness = from_told(told)

    def _report(self, event: str, *arguments: object) -> None:
        for reporter in self._reporters:
            getattr(reporter, event)(*arguments)
