"""A user's own search, held to its contract."""

import dataclasses
from typing import Any

import numpy as np

from neatgpu.config.settings import episode_count
from neatgpu.errors import UsageError, describe, whole_number
from neatgpu.genome.population import NO_PARENT, Metadata, metadata_of, with_metadata
from neatgpu.genome.replicas import topology_indices
from neatgpu.genome.scores import comparable, per_genome
from neatgpu.search.contract import Search, SearchContext
from neatgpu.search.extended import ExtendedSearch
from neatgpu.snapshots import PlainState, snapshot
from neatgpu.tasks.batch import Batch, with_population
from neatgpu.tasks.scoring import with_episodes
from neatgpu.tasks.task import Evaluation, require_sizes


class CustomSearch(ExtendedSearch):
    """Checks what the user's search returns, and numbers its networks for the run's records."""

    def __init__(self, search: Search) -> None:
        self._search, self._next_id = search, 0
        self.name, self.description = search.name, f"search {search.name}"

    def start(self, context: SearchContext) -> None:
        self._context = context
        self._search.start(context)
        self.needs_behaviours = bool(self._search.needs_behaviours)

    def ask(self) -> Batch:
        self._asked = self._checked("ask", self._search.ask(), "an ng.Batch")
        count, own = len(self._asked), metadata_of(self._asked.population)
        if own.ids is None or len(np.unique(own.ids)) < count:  # validation tells networks apart by their ids
            own = Metadata(np.arange(self._next_id, self._next_id + count))
        metadata = Metadata(own.ids, np.full((count, 2), NO_PARENT) if own.parents is None else own.parents)
        self._next_id += count
        self._numbered = with_population(self._asked, with_metadata(self._asked.population, metadata))
        return self._numbered

    def tell(self, evaluation: Evaluation) -> None:
        comparable(evaluation.fitness, refuse_hopeless=not self._context.generation)  # or there is no champion
        own: dict[str, Any] = {
            name: value.copy() for name, value in vars(evaluation).items() if isinstance(value, np.ndarray)
        }
        self._search.tell(with_episodes(dataclasses.replace(evaluation, **own), episode_count(self._context.config)))
        asked, metadata = self._asked.population, metadata_of(self._numbered.population)
        metadata.fitness = evaluation.fitness
        metadata.species = topology_indices(asked) if asked.species is None else asked.species
        for name in ("behaviours", "objectives"):
            if (rows := getattr(evaluation, name)) is not None:
                setattr(metadata, name, per_genome(name, rows, len(asked), rows=True))

    def candidates(self) -> Batch | None:
        offered = self._search.candidates()
        return None if offered is None else self._checked("candidates", offered, "an ng.Batch or None")

    def last_generation(self) -> Batch:
        return self._numbered

    def state(self) -> PlainState:
        state = self._search.state() if self._next_id else {}  # `start` is all that has happened yet
        if not isinstance(state, dict):
            raise UsageError(f"{self.name}.state must return a dict of plain data, got {describe(state)}")
        return {"next_id": self._next_id, "state": snapshot(state, f"{self.name}.state()")}

    def restore(self, state: PlainState) -> None:
        self._next_id = whole_number("next_id", state["next_id"])
        if self._next_id:
            self._search.restore(state["state"])

    def _checked(self, method: str, batch: object, expected: str) -> Batch:
        if not isinstance(batch, Batch):
            forms = "ng.Batch(genomes) or ng.Batch(genome, parameters) makes one"
            raise UsageError(f"{self.name}.{method} must return {expected}, got {describe(batch)}; {forms}")
        if not len(batch):
            raise UsageError(f"{self.name}.{method} returned a batch without any network")
        sizes = batch.population.inputs, batch.population.outputs
        require_sizes(self._context.task, sizes, f"the networks from {self.name}.{method}")
        return batch
