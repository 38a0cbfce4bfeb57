"""Several objectives, by non-dominated sorting and crowding. In a table of objectives, higher is better."""

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.errors import UsageError
from neatgpu.evolution.novelty import novelty
from neatgpu.evolution.selection import less_costs
from neatgpu.genome.population import Population
from neatgpu.kernels.cpu.jit import helper, kernel
from neatgpu.kernels.layout import Array

ARCHIVE = "front"
_MOST_ARCHIVED = 100
_NONE = -1


def by_fronts(
    config: Config, population: Population, archives: dict[str, Population], rng: np.random.Generator
) -> Array:
    """Rank a population by Pareto front and crowding distance.

    Each front scores 1 less than the one before, and up to 0.5 more for standing alone. Keeps the best front yet.
    """
    table = objectives_of(population, config)
    if "novelty" in config.selection.objectives:
        table = np.c_[table, novelty(config.novelty, population, archives, rng)]
    valid = np.flatnonzero(np.isfinite(table).all(axis=1) & np.isfinite(population.fitness))
    scores, fronts = np.full(len(population), np.nan), fronts_of(table[valid])
    scores[valid] = 0.5 - 0.5 / (1 + crowding(table[valid], fronts)) - fronts

    contenders = population[valid[fronts == 0]]
    if (archive := archives.get(ARCHIVE)) is not None:
        contenders += archive[np.flatnonzero(~np.isin(archive.ids, population.ids))]  # an elite has a newer score
    table = objectives_of(contenders, config)
    first = np.flatnonzero(fronts_of(table) == 0)
    loneliest = np.argsort(-crowding(table[first], np.zeros(len(first), np.int64)), kind="stable")
    archives[ARCHIVE] = contenders[first[loneliest[:_MOST_ARCHIVED]]]
    return scores


def named_objectives(population: Population, config: Config) -> dict[str, Array]:
    """Each objective's values by its name, with their natural signs.

    Novelty is left out, since it is no property of a genome.
    """
    columns: dict[str, Array] = {}
    for name in config.selection.objectives:
        if name == "fitness":
            columns[name] = (
                less_costs(population.fitness, population, config.selection) if len(population) else np.zeros(0)
            )
        elif name == "connections":
            columns[name] = np.diff(population.flatten().connection_offsets) if len(population) else np.zeros(0)
        elif name == "task":
            if population.objectives is None or not population.objectives.shape[1]:
                raise UsageError('selection.objectives lists "task", but no objectives came with the fitness')
            columns |= {f"task {i}": column for i, column in enumerate(population.objectives.T)}
    return columns


def objectives_of(population: Population, config: Config) -> Array:
    columns = named_objectives(population, config)
    return np.stack([-own if name == "connections" else own for name, own in columns.items()], axis=1, dtype=np.float64)


def fronts_of(table: Array) -> Array:
    """Each row's front, from 0. Of equal rows the first dominates, or copies of one genome would fill a front."""
    order, fronts = np.lexsort(-table.T[::-1]), np.empty((3, len(table)), np.int64)
    _sort_into_fronts(np.ascontiguousarray(table[order]), fronts[0], fronts[1], fronts[2])
    fronts[1, order] = fronts[0]
    own: Array = fronts[1]
    return own


@kernel
def _sort_into_fronts(table: Array, fronts: Array, latest: Array, earlier: Array) -> None:
    """Sort rows into fronts.

    They come in falling order, so only earlier ones can dominate. A front is a chain from its `latest` row through
    `earlier`.
    """
    count = 0
    for row in range(len(table)):
        low, high = 0, count
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if _dominated(table, row, latest[middle], earlier) else (low, middle)
        fronts[row], earlier[row] = low, _NONE if low == count else latest[low]
        latest[low], count = row, max(count, low + 1)


@helper
def _dominated(table: Array, row: int, rival: int, earlier: Array) -> bool:
    while rival != _NONE:
        beaten = True
        for i in range(1, table.shape[1]):
            beaten &= table[rival, i] >= table[row, i]
        if beaten or table.shape[1] == 2:  # with two objectives, a front's latest row is its best in the second
            return beaten
        rival = earlier[rival]
    return False


def crowding(table: Array, fronts: Array) -> Array:
    """The crowding distance: the gaps between a row's neighbours in its front, as shares of its extent.

    Infinite at the ends.
    """
    gaps = np.zeros(len(table))
    for halves in table.T / 2 if len(table) else ():
        order = np.lexsort((halves, fronts))
        values, own = halves[order], fronts[order]
        first, last = np.searchsorted(own, own), np.searchsorted(own, own, side="right") - 1
        extent, place = values[last] - values[first], np.arange(len(own))
        between = (np.roll(values, -1) - np.roll(values, 1)) / np.where(extent > 0, extent, np.inf)
        gaps[order] += np.where((place == first) | (place == last), np.inf, between)
    return gaps
