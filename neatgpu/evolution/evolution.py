"""The ask/tell loop."""

import secrets
import warnings
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.config.settings import Config, checked_config
from neatgpu.errors import UsageError, describe, whole_number
from neatgpu.evolution.selection import Ranking, SelectionHook, select, select_by_hook
from neatgpu.evolution.speciation import (
    DistanceHook,
    compiled_matcher,
    hooked_matcher,
    no_species,
    speciate,
    with_progress,
)
from neatgpu.genome.breeding import NO_MATE, Matings, breed
from neatgpu.genome.genes import Genes, joined, require_room
from neatgpu.genome.genome import Genome, checked_sizes, genes_of
from neatgpu.genome.population import NO_PARENT, Ledger, Population, columns_of, population_from
from neatgpu.genome.rules import rules_of
from neatgpu.genome.scores import per_genome
from neatgpu.genome.start import first_genes
from neatgpu.kernels.activations import activation_code
from neatgpu.kernels.cpu.random import Purpose, derive_key, generator
from neatgpu.kernels.layout import Array

MutationHook = Callable[[Genome, np.random.Generator], Genome]


def chosen_seed(seed: int | None, config: Config) -> int:
    """The argument, else the config's, else a fresh one."""
    if seed is not None:
        return whole_number("seed", seed)
    return secrets.randbelow(2**31) if config.seed is None else config.seed


class Evolution:
    """NEAT with the loop in your hands: `ask` for a population, score it, and `tell` the fitness.

    `genomes` replaces the random start. `mutation`, `distance` and `selection` replace the built-in operators.
    A call that raises changes nothing, so the run can go on.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        inputs: int,
        outputs: int,
        seed: int | None = None,
        genomes: Iterable[Genome] | None = None,
        mutation: MutationHook | None = None,
        distance: DistanceHook | None = None,
        selection: SelectionHook | None = None,
    ) -> None:
        self._config = Config() if config is None else checked_config(config)
        self._sizes = checked_sizes(inputs, outputs)
        self._seed = chosen_seed(seed, self._config)
        for name, hook in (("mutation", mutation), ("distance", distance), ("selection", selection)):
            if hook is not None and not callable(hook):
                raise UsageError(f"{name} must be a function, got {describe(hook)}")
        self._mutation, self._distance, self._selection = mutation, distance, selection
        self._rules = rules_of(self._config)
        activation_code(self._config.genome.output_activation)
        require_room(self._config.population, self._config.population * outputs)
        self._founders = None if genomes is None else self._newcomers(genomes, self._config.population)
        if self._founders == []:
            raise UsageError("genomes must hold at least one genome to start from")

        self._generation = 0
        self._next_id = 0
        self._table = no_species(self._config.speciation)
        self._injected: list[Genes] = []
        self._asked: Population | None = None
        self._bred_ahead: Population | None = None
        self._rows: Array | None = None  # the asked genomes' rows in the table, once they are speciated
        self._told: tuple[Population, Ranking] | None = None
        self._best: Genome | None = None
        self._non_finite = 0

    @property
    def config(self) -> Config:
        return self._config

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def generation(self) -> int:
        """How many generations have been told."""
        return self._generation

    @property
    def best(self) -> Genome | None:
        """The genome with the highest fitness ever told."""
        return self._best

    @property
    def best_fitness(self) -> float | None:
        return None if self._best is None else self._best.fitness

    @property
    def non_finite(self) -> int:
        """How many fitness values so far were NaN or infinite."""
        return self._non_finite

    def ask(self) -> Population:
        """The generation that waits to be scored. Asking again gives the same one."""
        if self._asked is None:
            asked = self._bred_ahead or population_from(*self._next_generation())
            if self._config.topology_checks == "all":
                for genome in asked:
                    genome.validate()
            self._asked, self._bred_ahead, self._injected = asked, None, []
            self._next_id += len(asked)
        return self._asked

    def speciate(self) -> Array:
        """The asked genomes' species ids. `tell` finds them itself; call this to have them sooner."""
        population = self._waiting("speciate")
        genes, ledger = columns_of(population)
        if self._rows is None:
            settings = self._config.speciation
            hook = self._distance
            match = compiled_matcher(genes, settings) if hook is None else hooked_matcher(list(population), hook)
            rng = generator(self._seed, Purpose.REPRESENT, self._generation)
            self._table, self._rows = speciate(genes, self._table, match, settings.target, rng)
            ledger.species = self._table.ids[self._rows]
        species: Array = population.species
        return species

    def tell(
        self, fitness: ArrayLike, *, behaviours: ArrayLike | None = None, objectives: ArrayLike | None = None
    ) -> None:
        """One number for each asked genome. Higher is better; NaN and infinities rank last."""
        population = self._waiting("tell")
        told = per_genome("fitness", fitness, len(population))
        behaviours = None if behaviours is None else per_genome("behaviours", behaviours, len(population), rows=True)
        objectives = None if objectives is None else per_genome("objectives", objectives, len(population), rows=True)
        comparable = self._comparable(told)
        self.speciate()
        assert self._rows is not None

        ledger = columns_of(population)[1]
        ledger.fitness, ledger.behaviours, ledger.objectives = told, behaviours, objectives
        self._table = with_progress(self._table, self._rows, comparable, self._generation)
        order = np.argsort(-comparable, kind="stable")
        self._told = population, Ranking(comparable, order, self._rows, self._generation - self._table.improved)
        if self.best_fitness is None or comparable[order[0]] > self.best_fitness:
            self._best = population[int(order[0])]
        self._non_finite += int(np.isinf(comparable).sum())
        self._asked = self._rows = None
        self._generation += 1

    def top(self, k: int) -> Population:
        """The `k` best of the generation that was told last, best first."""
        if self._told is None:
            raise UsageError("top needs a generation that has been told its fitness")
        population, ranking = self._told
        return population[ranking.order[: whole_number("k", k, low=1)]]

    def inject(self, genomes: Genome | Iterable[Genome]) -> None:
        """Put genomes, unchanged, into the next new generation in place of as many children."""
        self._injected += self._newcomers(genomes, self._config.population - len(self._injected))
        self._bred_ahead = None

    def _newcomers(self, genomes: Genome | Iterable[Genome], room: int) -> list[Genes]:
        listed = genomes if isinstance(genomes, Iterable) else [genomes]
        genes = [genes_of(genome, "each genome", self._sizes) for genome in listed]
        if len(genes) > room:
            raise UsageError(f"got {len(genes)} genomes, but the population has room for {room}")
        return genes

    def _waiting(self, method: str) -> Population:
        if self._asked is None:
            raise UsageError(f"{method} needs a population that is waiting for its fitness: call ask first")
        return self._asked

    def _comparable(self, fitness: Array) -> Array:
        finite = np.isfinite(fitness)
        if not finite.any():
            raise UsageError(f"all {len(fitness)} fitness values are NaN or infinite, so nothing can be selected")
        if not finite.all() and not self._non_finite:
            message = f"{(~finite).sum()} of {len(fitness)} fitness values are NaN or infinite; such genomes rank last"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return np.where(finite, fitness, -np.inf)

    def _next_generation(self) -> tuple[Genes, Ledger]:
        size = self._config.population
        count = size - len(self._injected)
        ledger = Ledger(self._next_id + np.arange(size), np.full((size, 2), NO_PARENT))
        if not count:
            return joined(self._injected), ledger
        if self._told is None:
            own = self._first_generation(count)
        else:
            parents, ranking = self._told
            matings = self._select(parents, ranking, count)
            own = self._breed(columns_of(parents)[0], matings)
            _record_descent(ledger, parents, matings)
        return joined([own, *self._injected]) if self._injected else own, ledger

    def _first_generation(self, count: int) -> Genes:
        if self._founders is None:
            return first_genes(self._config, *self._sizes, count, generator(self._seed, Purpose.START))
        turn, founders = np.arange(count), len(self._founders)
        return self._breed(joined(self._founders), Matings(turn % founders, np.full(count, NO_MATE), turn >= founders))

    def _select(self, parents: Population, ranking: Ranking, count: int) -> Matings:
        if self._selection is None:
            return select(ranking, count, self._config, derive_key(self._seed, Purpose.SELECT, self._generation))
        rng = generator(self._seed, Purpose.SELECT, self._generation)
        return select_by_hook(self._selection, ranking, parents.species, count, self._config, rng)

    def _breed(self, parents: Genes, matings: Matings) -> Genes:
        key = derive_key(self._seed, Purpose.BREED, self._generation)
        if self._mutation is None:
            return breed(parents, matings, self._rules, key, self._generation)
        unmutated = matings._replace(mutated=np.zeros_like(matings.mutated))
        children = list(population_from(breed(parents, unmutated, self._rules, key, self._generation), Ledger()))
        for i in np.flatnonzero(matings.mutated).tolist():
            children[i] = self._mutation(children[i], generator(self._seed, Purpose.MUTATION_HOOK, self._generation, i))
        return joined([genes_of(child, "what the mutation function returns", self._sizes) for child in children])


def breed_ahead(evolution: Evolution) -> None:
    """Do the work of the next `ask` now. It may be thrown away, so a user's hooks are not called for it."""
    if evolution._asked is None and evolution._mutation is None and evolution._selection is None:
        evolution._bred_ahead = population_from(*evolution._next_generation())


def _record_descent(ledger: Ledger, parents: Population, matings: Matings) -> None:
    """Children name their parents. An elite is the same individual, so it keeps its own id and parents."""
    assert ledger.ids is not None
    assert ledger.parents is not None
    count, elites = len(matings.fitter), np.flatnonzero(~matings.mutated)
    ledger.parents[:count, 0] = parents.ids[matings.fitter]
    ledger.parents[:count, 1] = np.where(matings.mate == NO_MATE, NO_PARENT, parents.ids[matings.mate])
    ledger.ids[elites] = parents.ids[matings.fitter[elites]]
    ledger.parents[elites] = parents.parents[matings.fitter[elites]]
