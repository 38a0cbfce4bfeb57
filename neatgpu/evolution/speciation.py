"""Sorting a population into species. Each genome joins the first whose representative is near enough."""

import math
import numbers
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neatgpu.config.genetics import SpeciationSettings
from neatgpu.errors import UsageError, describe
from neatgpu.genome.distance import NO_MATCH, first_matches
from neatgpu.genome.genes import Genes, copy_of, joined, take, view_of
from neatgpu.genome.genome import Genome, genome_from
from neatgpu.kernels.layout import Array
from neatgpu.kernels.pending import Pending, ready

DistanceHook = Callable[[Genome, Genome], float]
# (indices of genomes, representatives, threshold) -> for each genome its first representative in reach, or NO_MATCH
Matcher = Callable[[Array, Genes, float], Pending[Array]]

_LARGEST_THRESHOLD_STEP = 0.15
_LEAST_THRESHOLD = 1e-6


class SpeciesTable(NamedTuple):
    """The living species, oldest first."""

    ids: Array
    best_fitness: Array
    last_improved: Array  # the generation that set best_fitness
    representatives: Genes | None
    threshold: float
    next_id: int
    recent_fitness: Array | None = None  # a row of each one's last best scores, if progress goes by several


def no_species(settings: SpeciationSettings) -> SpeciesTable:
    return SpeciesTable(np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int64), None, settings.threshold, 0)


def compiled_matcher(genes: Genes, settings: SpeciationSettings) -> Matcher:
    return lambda genomes, candidates, threshold: first_matches(genes, genomes, candidates, settings, threshold)


def hooked_matcher(genomes: list[Genome], hook: DistanceHook) -> Matcher:
    def distance(a: Genome, b: Genome) -> float:
        value = hook(a, b)
        if not isinstance(value, numbers.Real) or not math.isfinite(value):
            raise UsageError(f"the distance function must return a finite number, got {describe(value)}")
        return float(value)

    def match(indices: Array, representatives: Genes, threshold: float) -> Pending[Array]:
        candidates = [genome_from(copy_of(representatives, i)) for i in range(len(representatives.spans))]
        near = (
            (j for j, representative in enumerate(candidates) if distance(genomes[i], representative) < threshold)
            for i in indices
        )
        return ready(np.array([next(matches, NO_MATCH) for matches in near], np.int64))

    return match


def speciate(
    genes: Genes, table: SpeciesTable, match: Matcher, target: int | None, rng: np.random.Generator
) -> tuple[SpeciesTable, Array]:
    """Sort a population into species. Returns the new table, and each genome's row in it."""
    count, old_species = len(genes.spans), table.representatives
    matching = None if old_species is None else match(np.arange(count), old_species, table.threshold)
    shuffled = rng.permutation(count)  # while the other threads match
    rows = np.full(count, NO_MATCH) if matching is None else matching.result()
    founded, threshold = _found_species(genes, rows, table, match, target)
    members = np.full(len(table.ids) + founded, NO_MATCH)
    members[rows.take(shuffled)] = shuffled  # one random member of each species remains
    living = (members != NO_MATCH).nonzero()[0]
    if len(living) < len(members):
        members, rows = members[living], ((members != NO_MATCH).cumsum() - 1).take(rows)
    if target is not None:
        surplus = min(max(0.5 * math.log(len(living) / target), -_LARGEST_THRESHOLD_STEP), _LARGEST_THRESHOLD_STEP)
        threshold = max(threshold * math.exp(surplus), _LEAST_THRESHOLD)
    renewed = SpeciesTable(
        ids=np.concatenate([table.ids, np.arange(table.next_id, table.next_id + founded)])[living],
        best_fitness=np.concatenate([table.best_fitness, [-math.inf] * founded])[living],
        last_improved=np.concatenate([table.last_improved, np.zeros(founded, np.int64)])[living],
        representatives=take(genes, members),
        threshold=threshold,
        next_id=table.next_id + founded,
    )
    if (recent := table.recent_fitness) is not None:
        recent = np.pad(recent, ((0, founded), (0, 0)), constant_values=-math.inf)
        renewed = renewed._replace(recent_fitness=recent[living])
    return renewed, rows


def _found_species(
    genes: Genes, rows: Array, table: SpeciesTable, match: Matcher, target: int | None
) -> tuple[int, float]:
    """Fill in the `rows` of the genomes that fit no old species. Returns how many are new, and the threshold."""
    threshold, count = table.threshold, len(table.ids)
    old_species = [] if table.representatives is None else [table.representatives]
    unassigned: Array = (rows == NO_MATCH).nonzero()[0]
    founders: list[int] = []

    def assign_to(candidates: Genes, first_row: int) -> Array:
        matches = match(unassigned, candidates, threshold).result()
        rows[unassigned] = first_row + matches
        return unassigned.compress(matches == NO_MATCH)

    while len(unassigned):
        if target is not None and count >= 2 * target:
            # Far too many species: waiting for the threshold to drift up would cost quadratic time meanwhile.
            threshold = max(threshold * math.exp(_LARGEST_THRESHOLD_STEP), _LEAST_THRESHOLD)
            unassigned = assign_to(joined([*old_species, take(genes, np.array(founders, np.int64))]), 0)
            continue
        founder, unassigned = unassigned[0], unassigned[1:]
        rows[founder] = count
        founders.append(founder)
        if len(unassigned):
            unassigned = assign_to(view_of(genes, founder), count)
        count += 1
    return count - len(table.ids), threshold


def with_progress(table: SpeciesTable, rows: Array, fitness: Array, generation: int, window: int) -> SpeciesTable:
    """The table after this generation's fitness, in which -inf stands for all that is not finite.

    A species' record is the median of its best scores in `window` generations, which one lucky score cannot set.
    """
    score, recent = np.full(len(table.ids), -math.inf), None
    np.maximum.at(score, rows, fitness)
    improved = score > table.best_fitness
    if window > 1:
        earlier = [] if table.recent_fitness is None else [table.recent_fitness]
        recent = np.column_stack([np.full((len(score), window), -math.inf), *earlier, score])[:, -window:]
        score = np.sort(recent, axis=1)[:, (window - 1) // 2]
        improved = (score > table.best_fitness) | np.isneginf(table.best_fitness)  # or too young to have a median
    return table._replace(
        best_fitness=np.maximum(table.best_fitness, score),
        last_improved=np.where(improved, generation, table.last_improved),
        recent_fitness=recent,
    )
