"""Who holds a cell of MAP-Elites when scores are noisy.

A member's fitness and behaviour are the means of all its scorings. It stays unless another in its cell has been scored
as often and is as fit. The most scored is the cell's elite, and the others, who look fitter, are its challengers.
Scorings count only up to `enough`, so with 1 this is the plain rule that the fittest holds the cell.
"""

from typing import NamedTuple

import numpy as np

from neatgpu.config.map_elites import LARGEST_BEHAVIOUR
from neatgpu.kernels.layout import Array


class Tally(NamedTuple):
    """What is known of some genomes, with an entry or a row for each."""

    scorings: Array
    fitness: Array
    behaviours: Array

    def of(self, chosen: Array | slice) -> "Tally":
        return Tally._make(column[chosen] for column in self)

    def joined(self, other: "Tally") -> "Tally":
        return Tally._make(map(np.concatenate, zip(self, other, strict=True)))

    def pooled(self, chosen: Array, new: "Tally") -> "Tally":
        """The tally with further scorings of the chosen genomes."""
        scorings, fitness, behaviours = (column.copy() for column in self)
        scorings[chosen] += new.scorings
        share = new.scorings / scorings[chosen]
        with np.errstate(over="ignore", invalid="ignore"):
            fitness[chosen] += share * (new.fitness - fitness[chosen])
            behaviours[chosen] += share[:, None] * (new.behaviours - behaviours[chosen])
        return Tally(scorings, fitness, behaviours)

    def sound(self) -> Array:
        """The indices of those that have never failed."""
        return np.flatnonzero(np.isfinite(self.fitness) & (np.abs(self.behaviours) < LARGEST_BEHAVIOUR).all(axis=1))


def survivors(tally: Tally, cells: Array, enough: int) -> Array:
    """The indices of those who stay, by cell, each cell's elite before its challengers. Of equals the first stays."""
    order = np.lexsort((-tally.fitness, -np.minimum(tally.scorings, enough), cells))
    ranks = np.unique(tally.fitness, return_inverse=True)[1]
    merit = (cells * len(cells) + ranks)[order]  # rises from cell to cell, so one running maximum serves them all
    stays: Array = order[np.diff(np.maximum.accumulate(merit), prepend=-1) > 0]
    return stays


def elites_among(cells: Array) -> Array:
    """The indices of the elites, given the cells of the survivors."""
    return np.flatnonzero(np.diff(cells, prepend=-1))


def to_score_again(scorings: Array, enough: int, most: int, rng: np.random.Generator) -> Array:
    """The indices of up to `most` members. Those with too few scorings are likeliest, and then the least known."""
    slowness = np.where(scorings < enough, 1, scorings)
    return np.sort(np.argsort(rng.exponential(slowness), kind="stable")[:most])
