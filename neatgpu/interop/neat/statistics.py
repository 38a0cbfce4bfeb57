"""neat.StatisticsReporter"""

import copy
import csv
import statistics
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from neatgpu.interop.neat.fitness import mean
from neatgpu.interop.neat.reporting import BaseReporter
from neatgpu.interop.neat.uncovered import StandIn


class StatisticsReporter(StandIn, BaseReporter):
    """A reporter that keeps each generation's best genome, and the fitness of every genome by species."""

    def __init__(self) -> None:
        self.most_fit_genomes: list[Any] = []
        self.generation_statistics: list[dict[int, dict[int, float]]] = []  # species -> genome -> fitness

    def post_evaluate(self, config: Any, population: Any, species: Any, best_genome: Any) -> None:
        self.most_fit_genomes.append(copy.copy(best_genome))
        scored = {
            key: {i: genome.fitness for i, genome in each.members.items()} for key, each in species.species.items()
        }
        self.generation_statistics.append(scored)

    def get_fitness_stat(self, f: Callable[[list[float]], float]) -> list[float]:
        return [
            f([value for members in each.values() for value in members.values()]) for each in self.generation_statistics
        ]

    def get_fitness_mean(self) -> list[float]:
        return self.get_fitness_stat(mean)

    def get_fitness_stdev(self) -> list[float]:
        return self.get_fitness_stat(lambda values: float(np.std(values)))

    def get_fitness_median(self) -> list[float]:
        return self.get_fitness_stat(statistics.median)

    def best_genomes(self, n: int) -> list[Any]:
        return sorted(self.most_fit_genomes, key=lambda genome: -genome.fitness)[:n]

    def best_unique_genomes(self, n: int) -> list[Any]:
        return list({genome.key: genome for genome in self.best_genomes(len(self.most_fit_genomes))}.values())[:n]

    def best_genome(self) -> Any:
        return self.best_genomes(1)[0]

    def get_species_sizes(self) -> list[list[Any]]:
        return self._by_species(len, 0)

    def get_species_fitness(self, null_value: object = "") -> list[list[Any]]:
        return self._by_species(mean, null_value)

    def save(self) -> None:
        self.save_genome_fitness()
        self.save_species_count()
        self.save_species_fitness()

    def save_genome_fitness(self, delimiter: str = " ", filename: str = "fitness_history.csv") -> None:
        best = [genome.fitness for genome in self.most_fit_genomes]
        _write_rows(filename, delimiter, zip(best, self.get_fitness_mean(), strict=True))

    def save_species_count(self, delimiter: str = " ", filename: str = "speciation.csv") -> None:
        _write_rows(filename, delimiter, self.get_species_sizes())

    def save_species_fitness(
        self, delimiter: str = " ", null_value: str = "NA", filename: str = "species_fitness.csv"
    ) -> None:
        _write_rows(filename, delimiter, self.get_species_fitness(null_value))

    def _by_species(self, summary: Callable[[Any], object], absent: object) -> list[list[Any]]:
        keys = range(1, 1 + max(map(max, self.generation_statistics), default=0))
        return [
            [summary(each[key].values()) if key in each else absent for key in keys]
            for each in self.generation_statistics
        ]


def _write_rows(filename: str, delimiter: str, rows: Iterable[Iterable[object]]) -> None:
    with open(filename, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
