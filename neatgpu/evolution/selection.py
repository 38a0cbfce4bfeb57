"""Who survives and who mates: fitness sharing, stagnation, elitism and truncation within species."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.config.settings import Config, SelectionSettings
from neatgpu.errors import UsageError, describe
from neatgpu.genome.breeding import NO_MATE, Matings
from neatgpu.kernels.layout import Array

SelectionHook = Callable[[Array, Array, np.random.Generator], ArrayLike]


class Ranking(NamedTuple):
    """A scored generation."""

    fitness: Array  # -inf for all that was not finite
    order: Array  # the genomes, best first
    rows: Array  # each genome's row in the species table
    idle: Array  # for each species, the generations since it last improved


def select(ranking: Ranking, count: int, config: Config, rng: np.random.Generator) -> Matings:
    """`count` children: the elites, the best of all first, and then the offspring of each species."""
    settings = config.selection
    scored = ranking.order[: np.isfinite(ranking.fitness).sum()]
    narrow_rows = ranking.rows[scored].astype(np.min_scalar_type(len(ranking.idle)))  # NumPy sorts these by radix
    members = scored[np.argsort(narrow_rows, kind="stable")]  # species by species, each best first
    sizes = np.bincount(ranking.rows[scored], minlength=len(ranking.idle))
    starts = np.cumsum(sizes) - sizes
    leader = ranking.rows[scored[0]]

    thriving = _thriving(ranking, scored, sizes, settings)
    quotas = _quotas(_shares(ranking, scored, sizes) * thriving, leader, count)
    kept = np.where(sizes >= settings.elite_species_size, np.minimum(sizes, settings.elitism), 0)
    kept[leader] = min(sizes[leader], settings.elitism)
    # Each species keeps a place for a child, or a population of tiny species would stand still.
    kept = np.minimum(kept, np.maximum(quotas - 1, np.arange(len(sizes)) == leader))
    is_elite = np.zeros(len(ranking.rows), np.bool_)
    is_elite[members] = np.arange(len(members)) - np.repeat(starts, sizes) < np.repeat(kept, sizes)

    pools = np.clip(np.ceil(settings.survival * sizes).astype(np.int64), 1, None)
    homes = np.repeat(np.arange(len(sizes)), quotas - kept)
    travels = rng.random(len(homes)) < config.crossover.interspecies
    mate_homes = homes.copy()
    mate_homes[travels] = rng.choice(np.flatnonzero(thriving), travels.sum())
    first, second = (
        members[starts[rows] + (rng.random(len(rows)) * pools[rows]).astype(np.int64)] for rows in (homes, mate_homes)
    )
    second = np.where(rng.random(len(homes)) < config.crossover.rate, second, first)
    return _matings(ranking, scored[is_elite[scored]], first, second)


def select_by_hook(
    hook: SelectionHook, ranking: Ranking, species: Array, count: int, config: Config, rng: np.random.Generator
) -> Matings:
    """The best genomes of all stay as elites. The hook's parents, or pairs of them, are used in turn."""
    returned = hook(ranking.fitness.copy(), species.copy(), rng)
    try:
        parents = np.asarray(returned)
    except ValueError:
        parents = np.array([])
    well_formed = parents.dtype.kind in "iu" and parents.size and parents.ndim and parents.shape[1:] in ((), (2,))
    if not well_formed or parents.min() < 0 or parents.max() >= len(species):
        expected = f"indices from 0 to {len(species) - 1}, of shape (n,) or (n, 2)"
        raise UsageError(f"the selection function must return {expected}, got {describe(returned)}")
    elites = ranking.order[: min(config.selection.elitism, count - 1, np.isfinite(ranking.fitness).sum())]
    chosen = parents.astype(np.int64)[np.arange(count - len(elites)) % len(parents)]
    if chosen.ndim == 2:
        return _matings(ranking, elites, chosen[:, 0], chosen[:, 1])
    mates = np.where(rng.random(len(chosen)) < config.crossover.rate, rng.permutation(chosen), chosen)
    return _matings(ranking, elites, chosen, mates)


def _matings(ranking: Ranking, elites: Array, first: Array, second: Array) -> Matings:
    swapped = ranking.fitness[second] > ranking.fitness[first]
    fitter, other = np.where(swapped, second, first), np.where(swapped, first, second)
    mates = np.append(np.full(len(elites), NO_MATE), np.where(fitter == other, NO_MATE, other))
    return Matings(np.append(elites, fitter), mates, np.arange(len(mates)) >= len(elites))


def _thriving(ranking: Ranking, scored: Array, sizes: Array, settings: SelectionSettings) -> Array:
    """The species that may have children: those that still improve, and the best few in any case."""
    thriving: Array = sizes > 0
    if settings.stagnation is not None:
        best_ranks = np.full(len(sizes), len(scored))
        np.minimum.at(best_ranks, ranking.rows[scored], np.arange(len(scored)))
        protected = np.argsort(np.argsort(best_ranks)) < settings.protected_species
        thriving &= (ranking.idle < settings.stagnation) | protected
    return thriving


def _shares(ranking: Ranking, scored: Array, sizes: Array) -> Array:
    """Each species' mean fitness, on a scale from the generation's worst to its best."""
    halves = ranking.fitness[scored] / 2  # so that the spread cannot overflow
    spread = halves[0] - halves[-1]
    scaled = (halves - halves[-1]) / spread if spread else np.ones(len(scored))
    shares: Array = np.bincount(ranking.rows[scored], scaled, len(sizes)) / np.maximum(sizes, 1)
    return shares


def _quotas(shares: Array, leader: int, count: int) -> Array:
    """Exactly `count` places by largest remainder, of which one is set aside for the best genome's species."""
    exact = shares / shares.sum() * (count - 1)
    quotas: Array = exact.astype(np.int64)
    quotas[np.argsort(quotas - exact, kind="stable")[: count - 1 - quotas.sum()]] += 1
    quotas[leader] += 1
    return quotas
