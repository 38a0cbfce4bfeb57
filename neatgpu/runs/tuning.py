"""The generations of a fine-tuning run: each is a round of PPO, after which the actors challenge the champion."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import NO_PARENT, Ledger, Population, columns_of, population_from
from neatgpu.kernels.layout import Array
from neatgpu.runs.checkpoint import Checkpoint
from neatgpu.runs.coach import Coach
from neatgpu.runs.loop import Loop
from neatgpu.runs.records import Metrics
from neatgpu.runs.tuning_state import TuningState
from neatgpu.tasks.task import Task


class TuningLoop(Loop):
    def __init__(self, task: Task, start: Checkpoint) -> None:
        super().__init__(task, start)
        assert isinstance(start.search, TuningState)
        self._state, self._coach = start.search, Coach(task, self._config, start.device)
        count = len(self._state.told)
        self.description = f"fine-tuning {count:,} genome{'s' * (count > 1)}"

    def advance(self) -> Metrics:
        state, phase = self._state, self._clock.phase
        if state.learners is None:
            with phase("validate"):
                self.judge.review_all(_numbered(state.told), self._start.normalization)
            with phase("learn"):
                learners, steps = self._coach.prepared(state.told, self._normalization, 0)
            state = dataclasses.replace(state, began_on_target=self.judge.satisfied())
        else:
            learners, steps = state.learners, 0
        with phase("learn"):
            done = self._coach.train(learners, self._normalization, state.generation, self._config.evaluation.normalize)
        told = _numbered(done.learners.actors, done.scores)
        if not np.isfinite(done.scores).any():
            raise UsageError(f"{self._task.name} gave rewards that are not finite, so there is nothing to learn from")
        with phase("validate"):
            self.judge.review_learned(told, done.scores, self._normalization)
        self._state = dataclasses.replace(state, told=told, generation=state.generation + 1, learners=done.learners)
        self._normalization = done.normalization
        self._training_steps += steps + done.steps
        return self._record(told, done.diagnostics)

    def _search(self) -> TuningState:
        return self._state

    def _inject(self, genomes: Genome | Iterable[Genome]) -> None:
        raise UsageError("a fine-tuning run keeps its genomes, so none can be injected")

    def _on_target(self) -> bool:
        """Whoever fine-tunes a policy that meets the target wants more than that."""
        return not self._state.began_on_target and super()._on_target()


def _numbered(genomes: Population, scores: Array | None = None) -> Population:
    """Each genome's id is its place, and all are of one species."""
    count = len(genomes)
    ledger = Ledger(np.arange(count), np.full((count, 2), NO_PARENT), scores, np.zeros(count, np.int64))
    return population_from(columns_of(genomes)[0], ledger)
