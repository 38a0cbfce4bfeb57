"""The learning species side by side, so that a generation takes a few array operations however many they are."""

import itertools

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.evolution.learning_species import Species, bounds_of
from neatgpu.evolution.strategy import MirroredDeviates, Strategy, utilities
from neatgpu.genome.population import Population
from neatgpu.kernels.devices import array_module, to_device
from neatgpu.kernels.layout import Array


class Lineup:
    """Species that share a population equally. It holds for as long as the same ones run.

    Their common tables have a row for each sample, and a column for each parameter.
    """

    def __init__(self, field: list[Species], population: int, config: Config, device: str) -> None:
        sizes = [len(each.strategy.mean) for each in field]
        self.ids, self.genomes = [each.id for each in field], Population([each.genome for each in field])
        self.firsts = np.arange(len(field) + 1) * population // len(field)  # of each one's samples, in the population
        self.counts: list[int] = np.diff(self.firsts).tolist()
        self.deviates = MirroredDeviates(self.counts, sizes, device)
        self._columns = [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
        self._bounds = to_device(np.hstack([bounds_of(each.genome, config) for each in field]), device)

    def samples(self, field: list[Species], deviates: Array) -> list[Array]:
        """Each species' table of parameter vectors."""
        table = _joined(field).samples(deviates).clip(*self._bounds)
        return [table[:count, columns] for count, columns in zip(self.counts, self._columns, strict=True)]

    def updated(self, field: list[Species], deviates: Array, fitness: Array) -> list[Strategy]:
        """Each species' next strategy. The fitness is on the host, and is -inf for a sample that failed."""
        weights = np.zeros((len(deviates), len(field)), np.float32)
        for i, own in enumerate(np.split(fitness, self.firsts[1:-1])):
            weights[: len(own), i] = utilities(own)
        by_parameter = array_module(deviates).asarray(weights).take(self.deviates.owners, axis=1)
        joined = _joined(field).updated(deviates, by_parameter)
        joined = joined._replace(mean=joined.mean.clip(*self._bounds))
        return [Strategy._make(each[columns] for each in joined) for columns in self._columns]


def _joined(field: list[Species]) -> Strategy:
    parts = zip(*(each.strategy for each in field), strict=True)
    return Strategy._make(map(array_module(field[0].strategy.mean).concatenate, parts))
