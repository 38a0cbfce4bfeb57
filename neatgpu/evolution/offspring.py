"""The next generation, as a pure function of an evolution's state."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neatgpu.config.settings import population_size
from neatgpu.evolution.ranking import RankingHook
from neatgpu.evolution.selection import SelectionHook, select, select_by_hook
from neatgpu.evolution.speciation import DistanceHook
from neatgpu.evolution.state import EvolutionState
from neatgpu.genome.births import date_genes
from neatgpu.genome.breeding import NO_MATE, Matings, breed
from neatgpu.genome.genes import Genes, joined
from neatgpu.genome.genome import Genome, genes_of
from neatgpu.genome.population import NO_PARENT, Metadata, Population, columns_of, population_from
from neatgpu.genome.rules import OperatorRules
from neatgpu.genome.start import first_genes
from neatgpu.kernels.cpu.intrinsics import copy_items
from neatgpu.kernels.cpu.jit import kernel
from neatgpu.kernels.cpu.random import Purpose, derive_key, generator
from neatgpu.kernels.layout import Array

MutationHook = Callable[[Genome, np.random.Generator], Genome]


class Hooks(NamedTuple):
    mutation: MutationHook | None = None
    distance: DistanceHook | None = None
    selection: SelectionHook | None = None
    ranking: RankingHook | None = None


class _Lineage(NamedTuple):
    ids: Array
    parents: Array


def next_generation(state: EvolutionState, rules: OperatorRules, hooks: Hooks) -> Population:
    size, injected = population_size(state.config), [] if state.injected is None else [state.injected]
    count = size - sum(len(genes.spans) for genes in injected)
    lineage = _Lineage(np.arange(state.next_id, state.next_id + size), np.full((size, 2), NO_PARENT))
    metadata = Metadata(*lineage)
    if not count:
        return population_from(injected[0], metadata)
    if state.told is not None:
        matings = _selected(state, count, hooks.selection)
        own = _bred(state, columns_of(state.told)[0], matings, rules, hooks.mutation)
        _record_descent(lineage, _Lineage(state.told.ids, state.told.parents), matings)
    elif state.founders is not None:
        turn, founders = np.arange(count), len(state.founders.spans)
        matings = Matings(turn % founders, np.full(count, NO_MATE), turn >= founders)
        own = _bred(state, state.founders, matings, rules, hooks.mutation)
    else:
        own = first_genes(state.config, *state.sizes, count, generator(state.seed, Purpose.START))
    return population_from(joined([own, *injected]) if injected else own, metadata)


def _selected(state: EvolutionState, count: int, hook: SelectionHook | None) -> Matings:
    assert state.told is not None
    assert state.ranking is not None
    if hook is None:
        return select(state.ranking, count, state.config, derive_key(state.seed, Purpose.SELECT, state.generation))
    rng = generator(state.seed, Purpose.SELECT, state.generation)
    return select_by_hook(hook, state.ranking, state.told.species, count, state.config, rng)


def _bred(
    state: EvolutionState, parents: Genes, matings: Matings, rules: OperatorRules, hook: MutationHook | None
) -> Genes:
    key = derive_key(state.seed, Purpose.BREED, state.generation)
    if hook is None:
        return breed(parents, matings, rules, key, state.generation)
    unmutated = matings._replace(mutated=np.zeros_like(matings.mutated))
    crossed = breed(parents, unmutated, rules, key, state.generation)
    children = list(population_from(crossed, Metadata()))
    for i in np.flatnonzero(matings.mutated).tolist():
        children[i] = hook(children[i], generator(state.seed, Purpose.MUTATION_HOOK, state.generation, i))
    edited = joined([genes_of(child, "what the mutation function returns", state.sizes) for child in children])
    date_genes(edited, crossed, state.generation)
    return edited


@kernel
def _record_descent(children: _Lineage, parents: _Lineage, matings: Matings) -> None:
    """Write each child's parents. An elite is the same individual, so it keeps its own id and parents."""
    for child in range(len(matings.fitter)):
        fitter, mate = matings.fitter[child], matings.mate[child]
        children.parents[child, 0] = parents.ids[fitter]
        children.parents[child, 1] = NO_PARENT if mate == NO_MATE else parents.ids[mate]
        if not matings.mutated[child]:
            children.ids[child] = parents.ids[fitter]
            copy_items(parents.parents[fitter], children.parents[child])
