"""Who survives and who mates: fitness sharing, stagnation, elitism and truncation within species."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.config.genetics import SelectionSettings
from neatgpu.config.settings import Config
from neatgpu.errors import UsageError, describe
from neatgpu.genome.breeding import NO_MATE, Matings
from neatgpu.genome.population import Population
from neatgpu.genome.scores import best_first
from neatgpu.kernels.cpu.jit import at, helper, kernel
from neatgpu.kernels.cpu.random import below, chance
from neatgpu.kernels.layout import Array

SelectionHook = Callable[[Array, Array, np.random.Generator], ArrayLike]


class Ranking(NamedTuple):
    """A scored generation, sorted for selection."""

    fitness: Array  # -inf for all that was not finite
    order: Array  # the genomes, best first
    rows: Array  # each genome's row in the species table
    stagnation: Array  # for each species, the generations since it last improved


def less_costs(fitness: Array, population: Population, settings: SelectionSettings) -> Array:
    """The fitness less the cost of each genome's connections."""
    cost = settings.connection_cost
    return fitness - cost * np.diff(population.flatten().connection_offsets) if cost else fitness


def ranking_of(ranked: Array, rows: Array, stagnation: Array) -> Ranking:
    return Ranking(ranked, best_first(ranked), rows, stagnation)


class _Groups(NamedTuple):
    """The genomes with finite fitness, by species. The last three have an entry for each species."""

    members: Array  # species by species, each best first
    starts: Array
    sizes: Array
    shares: Array  # the mean relative_fitness of its members


class _Plan(NamedTuple):
    """How many elites and children each species has in the next generation."""

    species_rows: Array  # the species that have a place, the best first
    elites: Array
    children: Array
    pools: Array  # how many of its best may be parents
    crossover: float
    interspecies: float


def select(ranking: Ranking, count: int, config: Config, key: int) -> Matings:
    """Choose the parents of `count` children: the elites, best first, and then the offspring of each species."""
    settings, species = config.selection, len(ranking.stagnation)
    scored = ranking.order[: np.isfinite(ranking.fitness).sum()]
    starts, sizes, by_rank = np.zeros((3, species), np.int64)
    groups = _Groups(np.empty(len(scored), np.int64), starts, sizes, np.zeros(species))
    by_rank = by_rank[
        : _group_by_species(ranking, scored, _relative_fitness(ranking.fitness[scored], settings), groups, by_rank)
    ]
    leader = by_rank[0]

    reproducing = ranking.stagnation < (settings.stagnation or math.inf)
    reproducing[by_rank[: settings.protected_species]] = True
    quotas = _quotas(groups.shares * reproducing, leader, count)
    elites = np.where(sizes >= settings.elite_species_size, np.minimum(sizes, settings.elitism), 0)
    elites[leader] = min(sizes[leader], settings.elitism)
    # Each species keeps a place for a child, or a population of tiny species would stand still.
    elites = np.minimum(elites, np.maximum(quotas - 1, np.arange(species) == leader))

    pools = np.maximum(np.ceil(settings.survival * sizes).astype(np.int64), 1)
    odds = config.crossover.rate, config.crossover.interspecies
    plan = _Plan(by_rank[reproducing[by_rank]], elites, quotas - elites, pools, *odds)
    matings = Matings(np.empty(count, np.int64), np.full(count, NO_MATE), np.arange(count) >= elites.sum())
    _pair_up(ranking.fitness, groups, plan, matings, np.array([key], np.uint64))
    return matings


def _relative_fitness(fitness: Array, settings: SelectionSettings) -> Array:
    """What each genome adds to its species' share, from 0 to 1. `fitness` is finite, and falls."""
    floor = min(fitness[-1], 0.0) if settings.sharing == "absolute" else fitness[-1]
    above: Array = fitness / 2 - floor / 2  # halves, so that the spread cannot overflow
    return above / above[0] if above[0] else np.ones(len(above))


@kernel
def _group_by_species(ranking: Ranking, scored: Array, relative_fitness: Array, groups: _Groups, by_rank: Array) -> int:
    """Fill in `groups`, and list the species in the order of their best genomes. Returns how many there are."""
    found = 0
    for rank in range(len(scored)):
        row = ranking.rows[scored[rank]]
        if not groups.sizes[row]:
            by_rank[found] = row
            found += 1
        groups.sizes[row] += 1
        groups.shares[row] += relative_fitness[rank]
    end = 0
    for row in range(len(groups.sizes)):
        end += groups.sizes[row]
        groups.starts[row] = end
        groups.shares[row] /= max(groups.sizes[row], 1)
    for genome in scored[::-1]:
        groups.starts[ranking.rows[genome]] -= 1
        groups.members[groups.starts[ranking.rows[genome]]] = genome
    return found


@kernel
def _pair_up(fitness: Array, groups: _Groups, plan: _Plan, matings: Matings, stream: Array) -> None:
    child = 0
    for row in plan.species_rows:
        for rank in range(plan.elites[row]):
            matings.fitter[child] = groups.members[groups.starts[row] + rank]
            child += 1
    elites = child
    for row in plan.species_rows:
        for _ in range(plan.children[row]):
            matings.fitter[at(child)], matings.mate[at(child)] = _drawn_parents(groups, plan, row, stream)
            child += 1
    for child in range(elites, len(matings.fitter)):  # apart, so that the loads of many children overlap
        _set_parents(matings, child, matings.fitter[at(child)], matings.mate[at(child)], fitness)


@helper
def _drawn_parents(groups: _Groups, plan: _Plan, row: int, stream: Array) -> tuple[int, int]:
    first = _drawn_from(groups, plan, row, stream)
    if not chance(stream, plan.crossover):
        return first, first
    if chance(stream, plan.interspecies):
        row = plan.species_rows[below(stream, len(plan.species_rows))]
    return first, _drawn_from(groups, plan, row, stream)


@helper
def _drawn_from(groups: _Groups, plan: _Plan, row: int, stream: Array) -> int:
    return int(groups.members[at(groups.starts[row] + below(stream, plan.pools[row]))])


@helper
def _set_parents(matings: Matings, child: int, first: int, second: int, fitness: Array) -> None:
    swap = (second - first) * (fitness[at(second)] > fitness[at(first)])  # as arithmetic, since it defeats prediction
    matings.fitter[at(child)], matings.mate[at(child)] = first + swap, NO_MATE if first == second else second - swap


def select_by_hook(
    hook: SelectionHook, ranking: Ranking, species: Array, count: int, config: Config, rng: np.random.Generator
) -> Matings:
    """Choose parents by a user's selection function.

    The best genomes of all stay as elites. The hook's parents, or pairs of them, are used in turn.
    """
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
    _set_all_parents(matings, np.concatenate([np.c_[elites, elites], chosen]), ranking.fitness)
    return matings


@kernel
def _set_all_parents(matings: Matings, pairs: Array, fitness: Array) -> None:
    for child in range(len(pairs)):
        _set_parents(matings, child, pairs[child, 0], pairs[child, 1], fitness)


def _quotas(shares: Array, leader: int, count: int) -> Array:
    """Share out exactly `count` places by largest remainder. One is set aside for the best genome's species."""
    exact = shares / shares.sum() * (count - 1)
    quotas: Array = exact.astype(np.int64)
    quotas[np.argsort(quotas - exact, kind="stable")[: count - 1 - quotas.sum()]] += 1
    quotas[leader] += 1
    return quotas
