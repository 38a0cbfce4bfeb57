"""Choosing whom a generation plays against: the best of the last one, and members of a hall of fame."""

import dataclasses

import numpy as np

from neatgpu.config.settings import Config, run_seed
from neatgpu.genome.population import Population
from neatgpu.genome.scores import best_first, comparable
from neatgpu.kernels.cpu.random import Purpose, generator
from neatgpu.kernels.layout import Array
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.task import Trial

_LEADING_SHARE = 0.2  # of a generation, from which opponents are drawn


class League:
    """Keeps the hall of fame, which is an even sample of the best genomes of all generations so far."""

    def __init__(self, config: Config, hall_of_fame: Population | None) -> None:
        self._settings, self._seed, self.hall_of_fame = config.self_play, run_seed(config), hall_of_fame

    def with_opponents(self, trial: Trial, batch: Batch, last: Batch | None, generation: int) -> Trial:
        """The trial for a batch. The first one has no generation before it, and plays its own members."""
        rng, hall = generator(self._seed, Purpose.OPPONENTS, generation), self.hall_of_fame
        count = min(self._settings.opponents, max(1, len(trial.seeds) // 2))  # each is met in both seats
        famous = 0 if hall is None else min((count + generation % 2) // 2, len(hall), self._settings.hall_of_fame)
        peers = batch.population if last is None else last.population
        opponents = peers[_drawn(rng, np.arange(len(peers)) if last is None else _leaders(peers), count - famous)]
        if hall is not None and famous:
            opponents += hall[_drawn(rng, np.arange(len(hall)), famous)]
        return dataclasses.replace(trial, opponents=Batch(opponents), random_moves=self._settings.random_moves)

    def archives(self) -> dict[str, Population]:
        return {} if self.hall_of_fame is None else {"hall_of_fame": self.hall_of_fame}

    def admit(self, scored: Population, generation: int) -> None:
        """Offer the hall a generation's best. Once it is full, this is reservoir sampling."""
        hall, room = self.hall_of_fame, self._settings.hall_of_fame
        if not room:
            return
        if hall is not None and len(hall) >= room:
            leaving = generator(self._seed, Purpose.HALL_OF_FAME, generation).integers(max(generation + 1, len(hall)))
            if leaving >= len(hall):
                return
            hall = hall[np.delete(np.arange(len(hall)), leaving)]
        best = scored[_leaders(scored)[:1]]
        self.hall_of_fame = best if hall is None else hall + best


def _leaders(scored: Population) -> Array:
    return best_first(comparable(scored.fitness))[: max(1, round(_LEADING_SHARE * len(scored)))]


def _drawn(rng: np.random.Generator, indices: Array, count: int) -> Array:
    return rng.choice(indices, count, replace=count > len(indices))
