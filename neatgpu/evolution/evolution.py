"""The ask/tell loop."""

import dataclasses
import secrets
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.config.settings import Config, ConfigLike, changed_config, checked_config, population_size
from neatgpu.errors import UsageError, describe, quantity, whole_number
from neatgpu.evolution.offspring import (
    CrossoverHook,
    Hooks,
    MutationHook,
    conformed,
    next_generation,
    start_next_generation,
)
from neatgpu.evolution.ranking import Archives, RankingHook, ranked_by, ranking_for
from neatgpu.evolution.selection import SelectionHook, less_costs, ranking_of
from neatgpu.evolution.speciation import (
    DistanceHook,
    compiled_matcher,
    hooked_matcher,
    no_species,
    speciate,
    with_progress,
)
from neatgpu.evolution.state import EvolutionState, evolution_in, reconfigured, write_evolution
from neatgpu.genome.breeding import suits_breeding_ahead
from neatgpu.genome.extension import configured_extension
from neatgpu.genome.genes import Genes, joined, require_room
from neatgpu.genome.genome import Genome, checked_sizes, genes_of
from neatgpu.genome.population import Metadata, Population, columns_of, with_metadata
from neatgpu.genome.rules import rules_of
from neatgpu.genome.scores import comparable, per_genome
from neatgpu.kernels.activations import activation_code
from neatgpu.kernels.cpu.random import Purpose, generator
from neatgpu.kernels.layout import Array
from neatgpu.kernels.pending import Pending, ready
from neatgpu.storage.archive import opened_archive
from neatgpu.storage.files import StrPath


def chosen_seed(seed: int | None, config: Config) -> int:
    """The seed to use: the argument, else the config's, else a fresh one."""
    if seed is not None:
        return whole_number("seed", seed)
    return secrets.randbelow(2**31) if config.seed is None else config.seed


class Evolution:
    """NEAT with the loop in your hands: `ask` for a population, score it, and `tell` the fitness.

    A call that raises changes nothing, so the loop can go on. Each of the five functions replaces a built-in operator,
    and should draw its random numbers from `rng`, a NumPy `Generator`, so that runs repeat.

    Args:
        config: A `Config`. Without one the defaults apply.
        inputs, outputs: The sizes of the genomes.
        seed: The seed of all random numbers. Without one, here or in the config, a fresh one is drawn.
        genomes: Genomes to start from, in place of random ones. They enter unchanged, and mutated copies fill the
            population.
        mutation: `mutation(genome, rng)` returns a mutated genome, and is called for each child after crossover. If it
            has a further argument named `parents`, that gets the child's one or two parent genomes, the fitter first.
        distance: `distance(a, b)` returns how far apart two genomes are, and is called for each genome and each species
            that it is tried against.
        selection: `selection(fitness, species, rng)` chooses a generation's parents. It returns their indices, to be
            mated at random, or (n, 2) pairs. They are used in turn until the population is full, after the best
            `selection.elitism` genomes. It sees a fitness that is not finite as minus infinity.
        ranking: `ranking(population, archives, rng)` returns a score for each genome, which selection goes by in place
            of the fitness. The population has its `fitness`, `behaviours` and `objectives`. `archives` is a dict of
            populations, which the function may change and checkpoints keep.
        crossover: `crossover(fitter, other, rng)` returns the child of two genomes, which is then mutated. It is called
            for each child that has two parents.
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
        ranking: RankingHook | None = None,
        crossover: CrossoverHook | None = None,
    ) -> None:
        config = Config() if config is None else checked_config(config)
        sizes = checked_sizes(inputs, outputs)
        hooks = Hooks(mutation, distance, selection, ranking, crossover)
        state = EvolutionState(config, chosen_seed(seed, config), sizes, _names(hooks), no_species(config.speciation))
        self._adopt(state, hooks)
        if genomes is not None:
            state.founders = self._with_newcomers(None, genomes)
            if state.founders is None:
                raise UsageError("genomes must hold at least one genome to start from")

    def __getstate__(self) -> dict[str, Any]:
        return {"_state": self._state, "_hooks": self._hooks}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        self._adopt(pickled["_state"], pickled["_hooks"])

    def _adopt(self, state: EvolutionState, hooks: Hooks) -> None:
        self._state, self._hooks, self._rules = state, hooks, rules_of(state.config)
        self._ranking, self._extension = ranking_for(state.config, hooks.ranking), configured_extension(state.config)
        self._bred_ahead: Pending[Population] | None = None
        activation_code(state.config.genome.output_activation)
        require_room(population_size(state.config), population_size(state.config) * state.sizes[1])

    @property
    def config(self) -> Config:
        """The settings."""
        return self._state.config

    @property
    def seed(self) -> int:
        """The seed, whether it was given or drawn."""
        return self._state.seed

    @property
    def generation(self) -> int:
        """How many generations have been told."""
        return self._state.generation

    @property
    def best(self) -> Genome | None:
        """The genome with the highest fitness ever told, or None before that. With noisy fitness it favours luck."""
        return self._state.best

    @property
    def best_fitness(self) -> float | None:
        """The fitness of `best`, or None before the first `tell`."""
        return None if self.best is None else self.best.fitness

    @property
    def non_finite(self) -> int:
        """How many fitness values so far were NaN or infinite."""
        return self._state.non_finite

    @property
    def archives(self) -> dict[str, Population]:
        """The populations that the ranking has kept, under the names `"novelty"` and `"front"`, or under your own."""
        return dict(self._state.archives)

    def ask(self) -> Population:
        """The `Population` that waits to be scored. Asking again gives the same one."""
        state = self._state
        if state.asked is None:
            ahead, self._bred_ahead = self._bred_ahead, None
            asked = next_generation(state, self._rules, self._hooks) if ahead is None else ahead.result()
            if self.config.topology_checks == "all":
                for genome in asked:
                    genome.validate()
            state.asked, state.injected, state.founders = asked, None, None
            state.next_id += len(asked)
        return state.asked

    def speciate(self) -> Array:
        """The asked genomes' species ids. `tell` finds them itself; call this to have them sooner."""
        state, population = self._state, self._waiting("speciate")
        if state.rows is None:
            (genes, metadata), settings, hook = columns_of(population), self.config.speciation, self._hooks.distance
            match = compiled_matcher(genes, settings) if hook is None else hooked_matcher(list(population), hook)
            rng = generator(state.seed, Purpose.REPRESENT, state.generation)
            state.table, state.rows = speciate(genes, state.table, match, settings.target, rng)
            metadata.species = state.table.ids[state.rows]
        species: Array = population.species
        return species

    def tell(
        self,
        fitness: ArrayLike,
        *,
        behaviours: ArrayLike | None = None,
        objectives: ArrayLike | None = None,
        parameters: ArrayLike | None = None,
    ) -> None:
        """Take the scores of the asked genomes, in their order, and finish the generation.

        Args:
            fitness: A number for each genome, where higher is better. NaN and infinities rank last, and a generation
                with nothing else is an error.
            behaviours: What each genome did, as (genomes, n). Novelty search needs them.
            objectives: Further scores, as (genomes, n), for `"task"` in `selection.objectives`. Higher is better.
            parameters: Weights and biases that the genomes have learned, for their children to inherit. They are laid
                out like `FlatPopulation.parameters`.
        """
        state, population = self._state, self._waiting("tell")
        learned = None if parameters is None else population.with_parameters(parameters)
        told = per_genome("fitness", fitness, len(population))
        behaviours = None if behaviours is None else per_genome("behaviours", behaviours, len(population), rows=True)
        objectives = None if objectives is None else per_genome("objectives", objectives, len(population), rows=True)
        ranked = comparable(told, refuse_hopeless=True)
        non_finite = int(np.isinf(ranked).sum())
        if non_finite and not state.non_finite:
            message = f"{non_finite} of {len(told)} fitness values are NaN or infinite; such genomes rank last"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        self.speciate()
        assert state.rows is not None

        metadata = columns_of(population)[1]
        recorded = vars(metadata) | {"fitness": told, "behaviours": behaviours, "objectives": objectives}
        net, archives = self._scores(learned or population, Metadata(**recorded), ranked)
        vars(metadata).update(recorded)
        if learned is not None:
            vars(columns_of(learned)[1]).update(recorded)
            population = learned
        state.archives, state.rescored = archives, self._ranking is not None
        window = state.config.selection.stagnation_window
        state.table = with_progress(state.table, state.rows, net, state.generation, window)
        state.told, state.ranking = (
            population,
            ranking_of(net, state.rows, state.generation - state.table.last_improved),
        )
        if self.best_fitness is None or ranked.max() > self.best_fitness:
            state.best = population[int(ranked.argmax())]
        state.non_finite += non_finite
        state.asked = state.rows = None
        state.generation += 1

    def top(self, k: int) -> Population:
        """The `k` best of the generation that was told last, as selection ranks them, best first."""
        if self._state.told is None or self._state.ranking is None:
            raise UsageError("top needs a generation that has been told its fitness")
        return self._state.told[self._state.ranking.order[: whole_number("k", k, low=1)]]

    def inject(self, genomes: Genome | Iterable[Genome]) -> None:
        """Put one or more `genomes`, unchanged, into the next new generation in place of as many children."""
        self._state.injected, self._bred_ahead = self._with_newcomers(self._state.injected, genomes), None

    def save(self, path: StrPath) -> None:
        """Write all that is needed to go on exactly to `path`, at any point between calls.

        Operators of your own are stored by name only.
        """
        write_evolution(path, self._state)

    @classmethod
    def load(
        cls,
        path: StrPath,
        *,
        config: ConfigLike = None,
        mutation: MutationHook | None = None,
        distance: DistanceHook | None = None,
        selection: SelectionHook | None = None,
        ranking: RankingHook | None = None,
        crossover: CrossoverHook | None = None,
    ) -> "Evolution":
        """Read an evolution, to go on with it.

        Args:
            path: A file that `save` wrote, or a run's checkpoint.
            config: Changes to the stored settings, as a dict or a file, or a whole `Config`.
            mutation, distance, selection, ranking, crossover: The operators of your own that it had, which must be
                given again.
        """
        with opened_archive(path, "evolution", "run") as sections:
            state, untold = evolution_in(sections)
        evolution = restored(
            state, changed_config(state.config, config), Hooks(mutation, distance, selection, ranking, crossover)
        )
        if untold is not None:
            evolution.tell(untold)
        return evolution

    def _scores(self, population: Population, metadata: Metadata, fitness: Array) -> tuple[Array, Archives]:
        """The scores that selection goes by, and the archives after this generation."""
        state = self._state
        if self._ranking is None:
            return less_costs(fitness, population, self.config.selection), state.archives
        rng = generator(state.seed, Purpose.RANKING, state.generation)
        return ranked_by(self._ranking, with_metadata(population, metadata), state.archives, rng)

    def _with_newcomers(self, waiting: Genes | None, genomes: Genome | Iterable[Genome]) -> Genes | None:
        listed = genomes if isinstance(genomes, Iterable) else [genomes]
        parts = [genes_of(genome, "each genome", self._state.sizes) for genome in listed]
        parts = [conformed(genes, self._extension, "the genomes") for genes in parts]
        room = population_size(self.config) - (0 if waiting is None else len(waiting.spans))
        if len(parts) > room:
            raise UsageError(f"got {quantity(len(parts), 'genome')}, but the population has room for {room}")
        return joined(parts if waiting is None else [waiting, *parts]) if parts else waiting

    def _waiting(self, method: str) -> Population:
        if self._state.asked is None:
            raise UsageError(f"{method} needs a population that is waiting for its fitness: call ask first")
        return self._state.asked


def _names(hooks: Hooks) -> dict[str, str]:
    given = {role: hook for role, hook in hooks._asdict().items() if hook is not None}
    for role, hook in given.items():
        if not callable(hook):
            raise UsageError(f"{role} must be a function, got {describe(hook)}")
    return {role: getattr(hook, "__name__", type(hook).__name__) for role, hook in given.items()}


def restored(state: EvolutionState, config: Config, hooks: Hooks) -> Evolution:
    for role in state.hooks.keys() - _names(hooks).keys():
        raise UsageError(f"it evolved with the {role} function {state.hooks[role]!r}; pass that again as {role}=")
    evolution = Evolution.__new__(Evolution)
    evolution._adopt(dataclasses.replace(reconfigured(state, checked_config(config)), hooks=_names(hooks)), hooks)
    return evolution


def reconfigure(evolution: Evolution, config: Config) -> None:
    """Go on under other settings, as `Evolution.load` does with `config`."""
    vars(evolution).update(vars(restored(evolution._state, config, evolution._hooks)))


def replace_asked(evolution: Evolution, population: Population) -> None:
    """Make these genomes, which have ids and parents, the generation that waits to be scored."""
    state = evolution._state
    state.asked, state.rows, evolution._bred_ahead = population, None, None
    state.next_id = max(state.next_id, int(population.ids.max()) + 1)


def state_of(evolution: Evolution) -> EvolutionState:
    """The live state, which the caller must not change."""
    return evolution._state


def start_breeding(evolution: Evolution) -> None:
    """After `tell`, let other threads make what the next `ask` gives, where that pays."""
    state = evolution._state
    assert state.told is not None
    if _may_breed_ahead(evolution) and state.injected is None and suits_breeding_ahead(columns_of(state.told)[0]):
        evolution._bred_ahead = start_next_generation(state, evolution._rules)


def work_ahead(evolution: Evolution) -> None:
    """Do now what the next `tell` or `ask` would."""
    if evolution._state.asked is not None:
        evolution.speciate()
    elif _may_breed_ahead(evolution):
        evolution._bred_ahead = ready(next_generation(evolution._state, evolution._rules, evolution._hooks))


def _may_breed_ahead(evolution: Evolution) -> bool:
    """Children may be thrown away, so a user's hooks breed none ahead."""
    return evolution._bred_ahead is None and evolution._state.hooks.keys() <= {"ranking"}
