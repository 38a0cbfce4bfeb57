"""Which of the learning species go on, which end, and which have children."""

import math
from typing import NamedTuple

import numpy as np

from neatgpu.config.es import ESSettings
from neatgpu.evolution.learning_species import Species
from neatgpu.genome.scores import best_first, comparable

_PROTECTED_ROUNDS = 2
_SMALLEST_FIELD = 4


class Verdict(NamedTuple):
    """Both lists have the best first."""

    survivors: list[Species]
    parents: list[Species]  # one for each new species


def ranked(field: list[Species], parsimony: float, first_score: float) -> list[Species]:
    """The best first. Twice the connections must earn the share `parsimony` of the leader's gain or score."""
    scores = comparable(np.array([each.score for each in field]))
    best = float(scores.max())
    cost = parsimony * min(max(best - first_score, 0.0), abs(best))  # a penalty near 0 has little left to gain
    sizes = np.log2([1 + len(each.genome.connections) for each in field])
    return [field[i] for i in best_first(scores - cost * sizes)]


def verdict(standings: list[Species], settings: ESSettings, generation: int, rng: np.random.Generator) -> Verdict:
    """End the worst quarter of the species, but for the young ones.

    At first nothing takes their place, so the rest get their episodes. Once the field has shrunk to a quarter,
    children of the best do.
    """
    assert settings.species is not None
    assert settings.every is not None
    final_size = min(settings.species, max(_SMALLEST_FIELD, settings.species // 4))
    quarter = math.ceil(len(standings) / 4)
    grown_up = [each.id for each in standings[quarter:] if generation - each.born >= _PROTECTED_ROUNDS * settings.every]
    survivors = [each for each in standings if each.id not in grown_up[-quarter:]]
    return Verdict(survivors, [standings[i] for i in rng.integers(quarter, size=max(final_size - len(survivors), 0))])
