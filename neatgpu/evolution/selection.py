"""Who survives and who mates: fitness sharing, stagnation, elitism and truncation within species."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.config.settings import Config, SelectionSettings
from neatgpu.errors import UsageError, describe
from neatgpu.genome.breeding import NO_MATE, Matings
from neatgpu.genome.population import Population
from neatgpu.genome.scores import best_first
from neatgpu.kernels.cpu.jit import helper, kernel
from neatgpu.kernels.cpu.random import below, chance
from neatgpu.kernels.layout import Array

SelectionHook = Callable[[Array, Array, np.random.Generator], ArrayLike]


class Ranking(NamedTuple):
    """A scored generation."""

    fitness: Array  # -inf for all that was not finite
    order: Array  # the genomes, best first
    rows: Array  # each genome's row in the species table
    idle: Array  # for each species, the generations since it last improved


def less_costs(fitness: Array, population: Population, settings: SelectionSettings) -> Array:
    """What selection goes by."""
    cost = settings.connection_cost
    return fitness - cost * np.diff(population.flatten().connection_offsets) if cost else fitness


def ranking_of(ranked: Array, rows: Array, idle: Array) -> Ranking:
    return Ranking(ranked, best_first(ranked), rows, idle)


class _Census(NamedTuple):
    """The genomes with finite fitness, by species. The last three have an entry for each species."""

    members: Array  # species by species, each best first
    starts: Array
    sizes: Array
    shares: Array  # the mean worth of its members


class _Plan(NamedTuple):
    """What each species contributes."""

    homes: Array  # the species that have a place, the best first
    elites: Array
    children: Array
    pools: Array  # how many of its best may be parents
    crossover: float
    interspecies: float


def select(ranking: Ranking, count: int, config: Config, key: int) -> Matings:
    """`count` children: the elites, the best of all first, and then the offspring of each species."""
    settings, species = config.selection, len(ranking.idle)
    scored = ranking.order[: np.isfinite(ranking.fitness).sum()]
    starts, sizes, by_rank = np.zeros((3, species), np.int64)
    census = _Census(np.empty(len(scored), np.int64), starts, sizes, np.zeros(species))
    by_rank = by_rank[: _take_census(ranking, scored, _worth(ranking.fitness[scored], settings), census, by_rank)]
    leader = by_rank[0]

    thriving = ranking.idle < (settings.stagnation or math.inf)
    thriving[by_rank[: settings.protected_species]] = True
    quotas = _quotas(census.shares * thriving, leader, count)
    elites = np.where(sizes >= settings.elite_species_size, np.minimum(sizes, settings.elitism), 0)
    elites[leader] = min(sizes[leader], settings.elitism)
    # Each species keeps a place for a child, or a population of tiny species would stand still.
    elites = np.minimum(elites, np.maximum(quotas - 1, np.arange(species) == leader))

    pools = np.maximum(np.ceil(settings.survival * sizes).astype(np.int64), 1)
    odds = config.crossover.rate, config.crossover.interspecies
    plan = _Plan(by_rank[thriving[by_rank]], elites, quotas - elites, pools, *odds)
    matings = Matings(np.empty(count, np.int64), np.full(count, NO_MATE), np.arange(count) >= elites.sum())
    _pair_up(ranking.fitness, census, plan, matings, np.array([key], np.uint64))
    return matings


def _worth(fitness: Array, settings: SelectionSettings) -> Array:
    """What each genome adds to its species' share, from 0 to 1. `fitness` is finite, and falls."""
    floor = min(fitness[-1], 0.0) if settings.sharing == "absolute" else fitness[-1]
    above: Array = fitness / 2 - floor / 2  # halves, so that the spread cannot overflow
    return above / above[0] if above[0] else np.ones(len(above))


@kernel
def _take_census(ranking: Ranking, scored: Array, worth: Array, census: _Census, by_rank: Array) -> int:
    """Also lists the species in the order of their best genomes, and returns how many there are."""
    found = 0
    for rank in range(len(scored)):
        row = ranking.rows[scored[rank]]
        if not census.sizes[row]:
            by_rank[found] = row
            found += 1
        census.sizes[row] += 1
        census.shares[row] += worth[rank]
    end = 0
    for row in range(len(census.sizes)):
        end += census.sizes[row]
        census.starts[row] = end
        census.shares[row] /= max(census.sizes[row], 1)
    for genome in scored[::-1]:
        census.starts[ranking.rows[genome]] -= 1
        census.members[census.starts[ranking.rows[genome]]] = genome
    return found


@kernel
def _pair_up(fitness: Array, census: _Census, plan: _Plan, matings: Matings, stream: Array) -> None:
    child = 0
    for home in plan.homes:
        for rank in range(plan.elites[home]):
            matings.fitter[child] = census.members[census.starts[home] + rank]
            child += 1
    for home in plan.homes:
        for _ in range(plan.children[home]):
            first = second = census.members[census.starts[home] + below(stream, plan.pools[home])]
            if chance(stream, plan.crossover):
                other = plan.homes[below(stream, len(plan.homes))] if chance(stream, plan.interspecies) else home
                second = census.members[census.starts[other] + below(stream, plan.pools[other])]
            _marry(matings, child, first, second, fitness)
            child += 1


@helper
def _marry(matings: Matings, child: int, first: int, second: int, fitness: Array) -> None:
    fitter, other = (second, first) if fitness[second] > fitness[first] else (first, second)
    matings.fitter[child], matings.mate[child] = fitter, NO_MATE if other == fitter else other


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
    if chosen.ndim == 1:
        crossed = rng.random(len(chosen)) < config.crossover.rate
        chosen = np.c_[chosen, np.where(crossed, rng.permutation(chosen), chosen)]
    matings = Matings(np.empty(count, np.int64), np.empty(count, np.int64), np.arange(count) >= len(elites))
    _marry_all(matings, np.concatenate([np.c_[elites, elites], chosen]), ranking.fitness)
    return matings


@kernel
def _marry_all(matings: Matings, couples: Array, fitness: Array) -> None:
    for child in range(len(couples)):
        _marry(matings, child, couples[child, 0], couples[child, 1], fitness)


def _quotas(shares: Array, leader: int, count: int) -> Array:
    """Exactly `count` places by largest remainder, of which one is set aside for the best genome's species."""
    exact = shares / shares.sum() * (count - 1)
    quotas: Array = exact.astype(np.int64)
    quotas[np.argsort(quotas - exact, kind="stable")[: count - 1 - quotas.sum()]] += 1
    quotas[leader] += 1
    return quotas
