"""neat-python's `neat.reporting`: objects that are told of a run's progress."""

import functools
import sys
import time
from typing import Any

from neatgpu.errors import quantity
from neatgpu.interop.neat.config import Config
from neatgpu.interop.neat.fitness import mean
from neatgpu.interop.neat.generation import SpeciesSet
from neatgpu.interop.neat.genome import DefaultGenome
from neatgpu.interop.neat.uncovered import StandIn, refuse_member

__all__ = ["BaseReporter", "StdOutReporter"]
__getattr__ = functools.partial(refuse_member, "neat.reporting")


class BaseReporter:
    """The base of a reporter of your own, whose methods do nothing until they are overridden."""

    def start_generation(self, generation: int) -> None:
        """Called before a generation is scored."""

    def post_evaluate(
        self, config: Config, population: dict[int, DefaultGenome], species: SpeciesSet, best_genome: DefaultGenome
    ) -> None:
        """Called after a generation is scored."""

    def end_generation(self, config: Config, population: dict[int, DefaultGenome], species_set: SpeciesSet) -> None:
        """Called with the next generation, once it has been bred."""

    def found_solution(self, config: Config, generation: int, best: DefaultGenome) -> None:
        """Called when the fitness threshold is met, or with `no_fitness_termination` when the run ends."""


class StdOutReporter(StandIn, BaseReporter):
    """A reporter that prints each generation's figures, and with `show_species_detail` those of each species."""

    def __init__(self, show_species_detail: bool = False) -> None:
        self._detailed = show_species_detail

    def start_generation(self, generation: int) -> None:
        self.generation, self._started = generation, time.perf_counter()

    def post_evaluate(self, config: Any, population: Any, species: Any, best_genome: Any) -> None:
        average = mean(genome.fitness for genome in population.values())
        nodes, connections = best_genome.size()
        sys.stdout.write(
            f"generation {self.generation}: best {best_genome.fitness:.5g} "
            f"({quantity(nodes, 'node')}, {quantity(connections, 'connection')}), "
            f"mean {average:.5g}, {len(species.species)} species, {time.perf_counter() - self._started:.3f} s\n"
        )
        for key, each in sorted(species.species.items()) if self._detailed else ():
            best = max(genome.fitness for genome in each.members.values())
            sys.stdout.write(f"    species {key}: {quantity(len(each.members), 'genome')}, best {best:.5g}\n")

    def found_solution(self, config: Any, generation: int, best: Any) -> None:
        if not config.no_fitness_termination:
            sys.stdout.write(f"generation {generation} meets the fitness threshold\n")
