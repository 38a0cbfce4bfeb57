"""The next generation, as a pure function of an evolution's state."""

import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from neatgpu.config.settings import population_size
from neatgpu.errors import UsageError
from neatgpu.evolution.ranking import RankingHook
from neatgpu.evolution.selection import SelectionHook, select, select_by_hook
from neatgpu.evolution.speciation import DistanceHook
from neatgpu.evolution.state import EvolutionState
from neatgpu.genome.births import AS_IT_IS, date_genes
from neatgpu.genome.breeding import NO_MATE, Matings, breed, flat_children
from neatgpu.genome.extension import Extension
from neatgpu.genome.genes import Genes, copy_of, extended, extension_of, for_kernels, joined, take
from neatgpu.genome.genome import Genome, GenomeMetadata, genes_of, genome_from
from neatgpu.genome.population import NO_PARENT, Metadata, Population, columns_of, population_from
from neatgpu.genome.rules import OperatorRules
from neatgpu.genome.start import first_genes
from neatgpu.kernels.cpu.intrinsics import copy_items
from neatgpu.kernels.cpu.jit import kernel
from neatgpu.kernels.cpu.random import Purpose, derive_key, generator
from neatgpu.kernels.layout import Array
from neatgpu.kernels.pending import Pending

MutationHook = Callable[..., Genome]  # of the child and a generator, and of `parents` if it has that argument
CrossoverHook = Callable[[Genome, Genome, np.random.Generator], Genome]
_CROSSING = 1  # tells a crossover hook's random numbers from the mutation hook's


class Hooks(NamedTuple):
    mutation: MutationHook | None = None
    distance: DistanceHook | None = None
    selection: SelectionHook | None = None
    ranking: RankingHook | None = None
    crossover: CrossoverHook | None = None


class _Lineage(NamedTuple):
    ids: Array
    parents: Array


def next_generation(state: EvolutionState, rules: OperatorRules, hooks: Hooks) -> Population:
    size, injected = population_size(state.config), [] if state.injected is None else [state.injected]
    count = size - sum(len(genes.spans) for genes in injected)
    lineage = _fresh_lineage(state)
    metadata = Metadata(*lineage)
    if not count:
        return population_from(injected[0], metadata)
    if state.told is not None:
        matings = _selected(state, count, hooks.selection)
        own = _bred(state, state.told, matings, rules, hooks)
        _record_descent(lineage, _Lineage(state.told.ids, state.told.parents), matings)
    elif state.founders is not None:
        turn, founders = np.arange(count), len(state.founders.spans)
        matings = Matings(turn % founders, np.full(count, NO_MATE), turn >= founders)
        own = _bred(state, population_from(state.founders, Metadata()), matings, rules, hooks)
    else:
        own = first_genes(state.config, *state.sizes, count, generator(state.seed, Purpose.START))
    return population_from(joined([own, *injected]) if injected else own, metadata)


def start_next_generation(state: EvolutionState, rules: OperatorRules) -> Pending[Population]:
    """Let other threads breed and flatten the same generation, if it is all children of the built-in operators."""
    assert state.told is not None
    matings, key = _selected(state, population_size(state.config), None), _breeding_key(state)
    pending = flat_children(columns_of(state.told)[0], matings, rules, key, state.generation).start()
    lineage = _fresh_lineage(state)
    _record_descent(lineage, _Lineage(state.told.ids, state.told.parents), matings)
    return pending.then(lambda bred: population_from(bred[0], Metadata(*lineage), bred[1]))


def _fresh_lineage(state: EvolutionState) -> _Lineage:
    size = population_size(state.config)
    return _Lineage(np.arange(state.next_id, state.next_id + size), np.full((size, 2), NO_PARENT))


def _breeding_key(state: EvolutionState) -> int:
    return derive_key(state.seed, Purpose.BREED, state.generation)


def _selected(state: EvolutionState, count: int, hook: SelectionHook | None) -> Matings:
    assert state.told is not None
    assert state.ranking is not None
    if hook is None:
        return select(state.ranking, count, state.config, derive_key(state.seed, Purpose.SELECT, state.generation))
    rng = generator(state.seed, Purpose.SELECT, state.generation)
    return select_by_hook(hook, state.ranking, state.told.species, count, state.config, rng)


def _bred(state: EvolutionState, parents: Population, matings: Matings, rules: OperatorRules, hooks: Hooks) -> Genes:
    genes, key = columns_of(parents)[0], _breeding_key(state)
    if hooks.mutation is None and hooks.crossover is None:
        return breed(genes, matings, rules, key, state.generation)
    unmutated = matings._replace(mutated=np.zeros_like(matings.mutated))
    if hooks.crossover is None:
        crossed = breed(genes, unmutated, rules, key, state.generation)
    else:
        crossed = _crossed_by(hooks.crossover, state, parents, matings)
    if hooks.mutation is not None:
        return _mutated_by(hooks.mutation, state, crossed, parents, matings)
    count = len(matings.fitter)
    return breed(
        crossed, Matings(np.arange(count), np.full(count, NO_MATE), matings.mutated), rules, key, state.generation
    )


def _crossed_by(hook: CrossoverHook, state: EvolutionState, parents: Population, matings: Matings) -> Genes:
    children = [parents[i] for i in matings.fitter.tolist()]
    for i in np.flatnonzero(matings.mate != NO_MATE).tolist():
        rng = generator(state.seed, Purpose.MUTATION_HOOK, state.generation, i, _CROSSING)
        children[i] = hook(children[i], parents[matings.mate[i]], rng)
    genes = columns_of(parents)[0]
    crossed = _returned_by("crossover", children, state, extension_of(genes))
    first, second = (
        take(genes, matings.fitter),
        take(genes, np.where(matings.mate == NO_MATE, matings.fitter, matings.mate)),
    )
    date_genes(for_kernels(crossed), for_kernels(second), state.generation)
    date_genes(for_kernels(crossed), for_kernels(first), AS_IT_IS)
    return crossed


def _mutated_by(
    hook: MutationHook, state: EvolutionState, crossed: Genes, parents: Population, matings: Matings
) -> Genes:
    children, wants_parents, ids = list(population_from(crossed, Metadata())), _takes_parents(hook), parents.ids
    for i in np.flatnonzero(matings.mutated).tolist():
        own = [int(each[i]) for each in (matings.fitter, matings.mate) if each[i] != NO_MATE]
        lineage = GenomeMetadata(parents=() if ids is None else tuple(ids[own].tolist()))
        child, rng = (
            genome_from(copy_of(crossed, i), lineage),
            generator(state.seed, Purpose.MUTATION_HOOK, state.generation, i),
        )
        children[i] = hook(child, rng, parents=tuple(parents[j] for j in own)) if wants_parents else hook(child, rng)
    edited = _returned_by("mutation", children, state, extension_of(crossed))
    date_genes(for_kernels(edited), for_kernels(crossed), state.generation)
    return edited


def _takes_parents(hook: MutationHook) -> bool:
    try:
        return "parents" in list(inspect.signature(hook).parameters)[2:]
    except (TypeError, ValueError):  # a compiled function may not say
        return False


def _returned_by(role: str, children: Sequence[Genome], state: EvolutionState, extension: Extension) -> Genes:
    name = f"what the {role} function returns"
    return joined([conformed(genes_of(child, name, state.sizes), extension, name) for child in children])


def conformed(genes: Genes, extension: Extension, name: str) -> Genes:
    """A user's genome with the model and the attributes of an evolution. It may lack them, but not have others."""
    own = extension_of(genes)
    if own.model not in (None, extension.model):
        raise UsageError(f"{name} must follow the setting genome.model, but one has the model {own.model!r}")
    for other in (each for each in own.names if each not in extension.names):
        raise UsageError(f"{name} may have only the setting genome.attributes and the model's, but one has {other!r}")
    return extended(genes, extension)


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
