"""Novelty search: rewarding behaviour that is far from what has been seen."""

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.config.variants import NoveltySettings
from neatgpu.errors import UsageError, quantity
from neatgpu.evolution.selection import less_costs
from neatgpu.genome.population import Population
from neatgpu.kernels.cpu.threads import thread_count
from neatgpu.kernels.layout import Array

ARCHIVE = "novelty"
_LARGEST = 1e150  # whose square is still finite
_QUERIES_WORTH_THREADS = 2000


def novelty(
    settings: NoveltySettings, population: Population, archives: dict[str, Population], rng: np.random.Generator
) -> Array:
    """The mean distance to the nearest others, living or archived; NaN without a behaviour. Adds to the archive."""
    from scipy.spatial import KDTree

    if population.behaviours is None or not population.behaviours.shape[1]:
        raise UsageError("novelty needs to know what the genomes did: call tell(fitness, behaviours=...)")
    valid = np.flatnonzero((np.abs(population.behaviours) < _LARGEST).all(axis=1) & np.isfinite(population.fitness))
    own, archive, scores = population.behaviours[valid], archives.get(ARCHIVE), np.full(len(population), np.nan)
    if not len(valid):
        return scores
    if archive is not None and archive.behaviours.shape[1] != own.shape[1]:
        raise UsageError(
            f"behaviours had {quantity(archive.behaviours.shape[1], 'number')} each, and now have {own.shape[1]}"
        )
    known = own if archive is None else np.concatenate([own, archive.behaviours])
    count, workers = (
        min(settings.neighbours, len(known) - 1),
        thread_count() if len(own) > _QUERIES_WORTH_THREADS else 1,
    )
    distances = KDTree(known).query(own, list(range(1, count + 2)), workers=workers)[0]  # the first is its own, 0
    scores[valid] = distances.sum(axis=1) / max(count, 1)

    newcomers = population[rng.choice(valid, min(settings.additions, len(valid)), replace=False)]
    grown = newcomers if archive is None else archive + newcomers
    archives[ARCHIVE] = grown[max(len(grown) - settings.archive, 0) :]
    return scores


def blended_with_novelty(
    config: Config, population: Population, archives: dict[str, Population], rng: np.random.Generator
) -> Array:
    fitness, weight = less_costs(population.fitness, population, config.selection), config.novelty.weight
    return (1 - weight) * _from_0_to_1(fitness) + weight * _from_0_to_1(
        novelty(config.novelty, population, archives, rng)
    )


def _from_0_to_1(values: Array) -> Array:
    halves = np.where(np.isfinite(values), values / 2, np.nan)  # so that the spread cannot overflow
    above: Array = halves - np.fmin.reduce(halves)
    return above / (np.fmax.reduce(above) or 1.0)
