"""MAP-Elites (Mouret and Clune, 2015) over topologies: the fittest genome for each cell of a map of behaviours."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from neatgpu.config.map_elites import MAP_ELITES
from neatgpu.config.settings import Config, population_size, run_seed
from neatgpu.errors import UsageError, quantity, real_number, whole_number
from neatgpu.evolution.offspring import conformed
from neatgpu.genome.breeding import NO_MATE, Matings, breed
from neatgpu.genome.extension import configured_extension
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import (
    NO_PARENT,
    Metadata,
    Population,
    columns_of,
    metadata_of,
    population_from,
    population_of,
    with_metadata,
)
from neatgpu.genome.rules import rules_of
from neatgpu.genome.scores import best_first, per_genome
from neatgpu.genome.start import first_genes
from neatgpu.kernels.cpu.random import Purpose, derive_key
from neatgpu.kernels.layout import Array
from neatgpu.learning.improver import Allowance, Improvement
from neatgpu.policy.normalization import neutral, require_entries
from neatgpu.search.behaviour_map import behaviour_map, widened
from neatgpu.search.contract import SearchContext
from neatgpu.search.elite_archive import Tally, elites_among, survivors, to_score_again
from neatgpu.search.extended import ExtendedSearch, SearchArguments
from neatgpu.search.line_variation import Moves, vary
from neatgpu.snapshots import PlainState
from neatgpu.storage.archive import column
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.episodic_task import EpisodicTask
from neatgpu.tasks.scoring import submit
from neatgpu.tasks.task import Evaluation, Task, Trial, require_sizes

ELITES = "elites"  # their name among a result's archives
_POPULATIONS = {"cpu": 256, "cuda": 16_384}
_SCORINGS, _SCORINGS_IF_LARGE, _LARGE = 3, 8, 4096  # the luckiest of many children takes longer to find out
_WATCHED = 32  # members from all over the map, whose inputs are measured
_NOBODY = np.zeros(0, np.int64)


class MapElites(ExtendedSearch):
    """A generation holds members that are scored again, then children, then any genomes that the user gave."""

    name = MAP_ELITES
    needs_behaviours = keeps_elites = True

    def __init__(self, arguments: SearchArguments) -> None:
        arguments.refuse_hooks(self.name)
        self._founders = arguments.genomes
        self._members: Population | None = None  # elites and challengers, with their cells as their species
        self._given: Population | None = None  # for the next generation
        self._reach: Array | None = None  # the lowest and highest of each number of the behaviours so far
        self._scorings = _NOBODY  # of each member
        self._visits = _NOBODY  # for each cell, how many new genomes have landed in it
        self._next_id, self._first_floor = 0, 0.0

    def settled(self, config: Config, task: Task, device: str) -> Config:
        population = config.population or (_POPULATIONS[device] if task.noisy else _POPULATIONS["cpu"])
        usual = _SCORINGS_IF_LARGE if population >= _LARGE else _SCORINGS
        scorings = config.map_elites.scorings or (usual if task.noisy else 1)
        return config.updated({"population": population, "map_elites.scorings": scorings})

    def start(self, context: SearchContext) -> None:
        self._context, self._settings = context, context.config.map_elites
        self._population, self._enough = population_size(context.config), self._settings.scorings or 1
        self.description = f"population {self._population:,}, MAP-Elites"
        self._inputs = neutral(context.task.inputs)  # what the elites see, which scales their mutations
        if self._founders is not None:
            self.inject(self._founders)

    def ask(self) -> Batch:
        context, self._again = self._context, _NOBODY
        if self._members and self._enough > 1:
            most = max(int(self._settings.rescore * self._population), 1)
            self._again = to_score_again(self._scorings, self._enough, most, context.rng)
        given = None if self._given is None else self._numbered(self._given)
        asked = self._bred_from(stock) if (stock := self._members or given) else self._random_genomes()
        self._asked, self._given = Batch(asked if given is None else asked + given), None
        for genome in self._asked.population if context.config.topology_checks == "all" else ():
            genome.validate()
        return self._asked

    def tell(self, evaluation: Evaluation) -> None:
        asked, again = self._asked.population, len(self._again)
        behaviours = self._checked_behaviours(evaluation.behaviours)
        metadata = metadata_of(asked)
        metadata.fitness, metadata.behaviours = evaluation.fitness, behaviours
        metadata.species = np.zeros(len(asked), np.int64)

        scored = Tally(np.ones(len(asked), np.int64), evaluation.fitness, behaviours)
        sound = scored.sound()
        if self._reach is None:
            if not len(sound):
                raise UsageError(f"none of the {len(asked)} networks has a finite fitness and behaviour")
            self._first_floor = min(float(scored.fitness[sound].min()), 0.0)
        self._reach = widened(self._reach, behaviours[sound])
        known = self._tally().pooled(self._again, scored.of(slice(again))) if self._members else scored.of(slice(0))
        self._settle(known.joined(scored.of(slice(again, None))), asked, again)

    def candidates(self) -> Batch | None:
        """Where scores are noisy the generation's best was lucky, so the fittest elites challenge instead."""
        if self._enough == 1 or not self._members:
            return None
        elites = elites_among(self._members.species)
        leaders = best_first(self._members.fitness[elites])[: self._context.config.validation.candidates]
        return Batch(self._members[elites[leaders]])

    def improve(self, trial: Trial, allowance: Allowance) -> Improvement | None:
        """Measure the inputs in generations 1, 2, 4 and so on. That changes no elite, as normalising them would."""
        task, number = self._context.task, self._context.generation + 1
        wanted = self._settings.scale_steps and isinstance(task, EpisodicTask) and trial.normalization is None
        if not wanted or number.bit_count() > 1 or not self._members:
            return None
        watched = self._members[:: -(-len(self._members) // _WATCHED)]
        unscaled = dataclasses.replace(neutral(task.inputs), epsilon=0.0, limit=None)
        tracking = dataclasses.replace(trial, normalization=unscaled, track_observations=True, behaviours=False)
        found = submit(task, Batch(watched), tracking).result()
        self._inputs = found.normalization or self._inputs
        return Improvement(watched, steps=found.steps)

    def last_generation(self) -> Batch:
        return self._asked

    def figures(self) -> dict[str, Any]:
        assert self._members is not None
        fitness = self._members.fitness[elites_among(self._members.species)]
        floor = self._first_floor if self._settings.floor is None else self._settings.floor
        return {"coverage": len(fitness) / self._map.cells.size, "qd_score": float((fitness - floor).clip(0).sum())}

    def inject(self, genomes: Genome | Iterable[Genome]) -> None:
        given, extension = columns_of(population_of(genomes))[0], configured_extension(self._context.config)
        newcomers = population_from(conformed(given, extension, "the genomes"), Metadata())
        require_sizes(self._context.task, (newcomers.inputs, newcomers.outputs), "the genomes")
        self._given = newcomers if self._given is None else self._given + newcomers

    def archives(self) -> dict[str, Population]:
        return {} if self._members is None else {ELITES: self._members[elites_among(self._members.species)]}

    def map_bounds(self) -> tuple[tuple[float, float], ...]:
        return tuple(zip(self._map.low.tolist(), self._map.high.tolist(), strict=True))

    def resting_ids(self) -> list[int]:
        return self._members.ids.tolist() if self._members else []

    def state(self) -> PlainState:
        return {
            "members": self._members,
            "scorings": self._scorings,
            "visits": self._visits,
            "reach": self._reach,
            "inputs": self._inputs,
            "given": self._given,
            "next_id": self._next_id,
            "first_floor": self._first_floor,
        }

    def restore(self, state: PlainState) -> None:
        self._next_id = whole_number("next_id", state["next_id"])
        self._first_floor = real_number("first_floor", state["first_floor"])
        self._members, self._given, self._inputs = state["members"], state["given"], state["inputs"]
        require_entries(self._inputs, self._context.task.inputs)
        if self._members is not None:
            self._scorings = column("scorings", state["scorings"], np.int64, (len(self._members),))
            self._visits = column("visits", state["visits"], np.int64, (-1,))
            self._reach = column("reach", state["reach"], np.float64, (2, self._members.behaviours.shape[1]))
            self._settle(self._tally(), self._members[:0], 0)  # the settings may describe another map now

    def _tally(self) -> Tally:
        assert self._members is not None
        return Tally(self._scorings, self._members.fitness, self._members.behaviours)

    def _settle(self, tally: Tally, asked: Population, first: int) -> None:
        """Keep those who survive. The tally is of the members, and then of `asked[first:]`."""
        assert self._reach is not None
        self._map, sound, old = behaviour_map(self._settings, self._reach), tally.sound(), self._members or asked[:0]
        cells = self._map.cells_of(tally.behaviours[sound])
        earlier = self._visits if len(self._visits) == self._map.cells.size else 0
        self._visits = earlier + np.bincount(cells[sound >= len(old)], minlength=self._map.cells.size)
        staying = survivors(tally.of(sound), cells, self._enough)
        kept = sound[staying]
        is_new = kept >= len(old)  # only those are copied out of the generation, which may be far larger
        every = old + asked[kept[is_new] - len(old) + first]
        members = every[np.where(is_new, len(old) + is_new.cumsum() - 1, kept)]
        self._scorings, fitness, behaviours = tally.of(kept)
        known = dataclasses.replace(metadata_of(members), fitness=fitness, behaviours=behaviours)
        self._members = with_metadata(members, dataclasses.replace(known, species=cells[staying]))

    def _bred_from(self, stock: Population) -> Population:
        """The members to score again, unchanged, and children to fill the generation."""
        config, rng, again, genes = self._context.config, self._context.rng, self._again, columns_of(stock)[0]
        count, is_child = self._population, np.arange(self._population) >= len(again)
        parents, mates = self._winners(stock), self._winners(stock)
        parents[~is_child] = again
        key = derive_key(run_seed(config), Purpose.BREED, self._context.generation)
        matings = Matings(parents, np.full(count, NO_MATE), is_child)
        children = breed(genes, matings, rules_of(config), key, self._context.generation)

        # Long steps find new cells and short ones refine an elite, so each child draws a length of its own.
        steps = is_child * self._settings.smallest_step ** rng.random(count)
        moves = Moves(parents, steps, mates, steps * rng.normal(0.0, self._settings.line, count))
        vary(children, genes, moves, self._inputs, config)

        lineage = np.column_stack([stock.ids[parents], stock.ids[mates]])
        lineage[(mates == parents) | (not self._settings.line), 1] = NO_PARENT
        lineage[~is_child] = stock.parents[again]
        ids = np.concatenate([stock.ids[again], self._new_ids(count - len(again))])
        return population_from(children, Metadata(ids, lineage))

    def _winners(self, stock: Population) -> Array:
        """An index for each network of a generation: the fittest of a few, of which rare ones are likelier."""
        rng, settings = self._context.rng, self._settings
        if stock is not self._members:
            return rng.integers(len(stock), size=self._population)
        odds = np.maximum(self._visits[stock.species], 1.0) ** -settings.rarity
        drawn = rng.choice(len(stock), (self._population, settings.tournament), p=odds / odds.sum())
        winners: Array = drawn[np.arange(len(drawn)), stock.fitness[drawn].argmax(axis=1)]
        return winners

    def _random_genomes(self) -> Population:
        context = self._context
        genes = first_genes(context.config, context.task.inputs, context.task.outputs, self._population, context.rng)
        return self._numbered(population_from(genes, Metadata()))

    def _numbered(self, genomes: Population) -> Population:
        return with_metadata(genomes, Metadata(self._new_ids(len(genomes)), np.full((len(genomes), 2), NO_PARENT)))

    def _new_ids(self, count: int) -> Array:
        self._next_id += count
        return np.arange(self._next_id - count, self._next_id)

    def _checked_behaviours(self, given: Array | None) -> Array:
        behaviours = per_genome("behaviours", given, len(self._asked), rows=True)
        if self._reach is not None and behaviours.shape[1] != self._reach.shape[1]:
            had = quantity(self._reach.shape[1], "number")
            raise UsageError(f"behaviours had {had} each, and now have {behaviours.shape[1]}")
        if not behaviours.shape[1]:
            raise UsageError("MAP-Elites needs at least one number in a behaviour, and the task gives none")
        return behaviours
