"""The run loop, which is the same for every search."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from neatgpu.config.settings import episode_count, run_seed
from neatgpu.errors import UsageError
from neatgpu.genome.registry import read_constants_anew
from neatgpu.kernels.cpu.random import Purpose
from neatgpu.kernels.pending import Pending, T, ready
from neatgpu.learning.improver import Improvement
from neatgpu.policy.normalization import Normalization, neutral
from neatgpu.policy.spaces import flat_size
from neatgpu.runs.ancestry import extended
from neatgpu.runs.champion import Champion
from neatgpu.runs.checkpoint import Checkpoint
from neatgpu.runs.clock import Clock
from neatgpu.runs.folder import RunFolder
from neatgpu.runs.held_out import HeldOutEpisodes
from neatgpu.runs.interruption import Interruptions
from neatgpu.runs.league import League
from neatgpu.runs.limits import allowance_under, limit_reached
from neatgpu.runs.records import Callback, Generation, Metrics, figures_of
from neatgpu.runs.validation import Validation
from neatgpu.search.contract import SearchContext, enter_generation
from neatgpu.search.extended import ExtendedSearch
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.scoring import prepare_trial, submit
from neatgpu.tasks.seeds import episode_seeds
from neatgpu.tasks.task import Evaluation, Task, Trial

_NOTHING_SCORED = Evaluation(np.zeros(0))
_LEAVING_THE_CORES_FREE = {"cuda"}  # on other devices, to begin the next generation early would only cost memory


class Display(Protocol):
    def update(self, metrics: Metrics) -> None: ...

    def show(self, line: str) -> None: ...


class Run:
    """A search at work on a task, from `start` on."""

    def __init__(self, task: Task, search: ExtendedSearch, start: Checkpoint) -> None:
        read_constants_anew()
        self.task, self.search, self.start, self.config = task, search, start, start.config
        self.history, self.ancestry, self._last_batch = start.history[: start.generation], start.ancestry, start.batch
        self.normalization = _first_normalization(task, start)
        episodes = HeldOutEpisodes(task, start.config, start.device, start.recipe, search.merit)
        self.validation = Validation(episodes, start.config, start.validation)
        self.league = League(start.config, start.hall_of_fame)
        self._context, self._clock = SearchContext(task, start.config, start.device), Clock()
        search.start(self._context)
        enter_generation(self._context, start.generation)
        last = self.history[-1] if self.history else None
        self._training_steps = last.env_steps - start.validation.steps if last else 0
        self._started = time.perf_counter() - (last.seconds if last else 0.0)

    def until_stopped(
        self,
        callbacks: Sequence[Callback],
        display: Display,
        folder: RunFolder | None,
        interruptions: Interruptions,
    ) -> str:
        """Go through generations until there is a reason to stop, and return that."""
        stopped_by = self._reason_to_stop(()) if self.history else None
        while stopped_by is None:
            interruptions.check()
            is_whole = self._generation(display)
            display.update(self.history[-1])
            try:
                stopped_by = self._reason_to_stop(callbacks)
            finally:  # after the callbacks, for what they inject; even if one fails, since the generation is over
                if folder is not None:
                    folder.record(self.checkpoint(), is_whole)
        return stopped_by

    def _generation(self, display: Display) -> bool:
        """Go through a generation. It is whole unless a limit has cut it short."""
        search, validation, phase, number = self.search, self.validation, self._clock.phase, len(self.history) + 1
        enter_generation(self._context, number - 1)
        trial, evaluation, improvement = self._trial(number - 1), _NOTHING_SCORED, None
        overlaps = self.start.device in _LEAVING_THE_CORES_FREE

        if number == 1 and (given := search.given_networks()) is not None:
            with phase("validate"):
                validation.review_all(Batch(given), self.start.normalization).result()
                validation.began_on_target = validation.is_satisfied()

        with phase("reproduce"):
            batch = search.ask()
        if len(batch):
            with phase("flatten"):
                batch.population.flatten()
            with phase("learn"):
                batch = search.prepare(batch, trial)
            with phase("evaluate"):
                if self.task.self_play:
                    trial = self.league.with_opponents(trial, batch, self._last_batch, number - 1)
                evaluation = self._await(submit(self.task, batch, trial), meanwhile="speciate")
            with phase("speciate"):
                search.tell(evaluation)
            if overlaps and number > 1:  # many runs end with the first
                with phase("reproduce"):
                    search.start_breeding()

        with phase("validate"):
            review: Pending[None] = ready(None)
            if validation.is_due(number):
                if not search.keeps_elites:
                    validation.screened = frozenset()
                review = self.review(batch, evaluation)
            if overlaps:  # the host would only wait, for the review or for the breeding
                with phase("evaluate"):
                    prepare_trial(self.task, self._trial(number))
            self._await(review, meanwhile="reproduce")

        if search.always_improves or not self._is_on_target():
            steps = self._training_steps + evaluation.steps + validation.steps
            allowance = allowance_under(
                self.config.limits, steps, self._started, lambda line: display.show(f"generation {number}: {line}")
            )
            with phase("learn"):
                improvement = search.improve(trial, allowance)
        if improvement is not None and improvement.scores is not None:
            with phase("validate"):
                validation.review_improved(
                    Batch(improvement.population), improvement.scores, self.normalization
                ).result()

        self._record(search.last_generation(), evaluation, improvement)
        return improvement is None or not improvement.cut_short

    def review(self, batch: Batch, evaluation: Evaluation) -> Pending[None]:
        """Let the search's candidates challenge the champion, or the best of the batch if it offers none."""
        candidates = self.search.candidates()
        if candidates is None:
            return self.validation.review_best(batch, evaluation, self.normalization)
        return self.validation.review_all(candidates, self.normalization)

    def checkpoint(self) -> Checkpoint:
        """The state of the run, which must be between two generations."""
        return dataclasses.replace(
            self.start,
            search=self.search.state(),
            batch=self._last_batch,
            normalization=self.normalization,
            validation=self.validation.state(),
            hall_of_fame=self.league.hall_of_fame,
            ancestry=self.ancestry,
            history=self.history,
            generation=len(self.history),
        )

    @property
    def champion(self) -> Champion:
        assert self.validation.champion is not None
        return self.validation.champion

    @property
    def last_batch(self) -> Batch:
        assert self._last_batch is not None
        return self._last_batch

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def _trial(self, earlier_generations: int) -> Trial:
        return Trial(
            seeds=episode_seeds(
                run_seed(self.config), Purpose.TRAINING, episode_count(self.config), earlier_generations
            ),
            device=self.start.device,
            normalization=self.normalization,
            track_observations=self.config.evaluation.normalize,
            behaviours=self.search.needs_behaviours,
            max_steps=self.search.episode_limit(),
        )

    def _await(self, pending: Pending[T], meanwhile: str) -> T:
        """Wait for a result. While the GPU works on it the search works ahead, which counts as that phase."""
        if pending.running:
            with self._clock.phase(meanwhile):
                self.search.work_ahead()
        return pending.result()

    def _record(self, batch: Batch, evaluation: Evaluation, improvement: Improvement | None) -> None:
        population, number, improved = (
            batch.population,
            len(self.history) + 1,
            improvement or Improvement(batch.population),
        )
        self._last_batch = batch
        if self.task.self_play:
            self.league.admit(population, number - 1)
        self.normalization = improved.normalization or evaluation.normalization or self.normalization
        self._training_steps += evaluation.steps + improved.steps
        if self.config.record.ancestry:
            champion_id, resting = self.champion.policy.genotype.id, self.search.resting_ids()
            self.ancestry = extended(self.ancestry, population, number, champion_id, resting)
        figures: dict[str, Any] = {**figures_of(population), **self._clock.collect(), **improved.diagnostics}
        figures |= self.search.figures()
        metrics = Metrics(
            generation=number,
            champion_score=self.champion.score,
            evaluations=len(population) + (self.history[-1].evaluations if self.history else 0),
            env_steps=self._training_steps + self.validation.steps,
            seconds=self.seconds,
            **figures,
        )
        self.history.append(metrics)

    def _reason_to_stop(self, callbacks: Sequence[Callback]) -> str | None:
        """Show the last generation to every callback, then look at the target and the limits."""
        metrics, answers = self.history[-1], []
        if callbacks:
            population, champion = self.last_batch.population, self.champion.policy
            record = Generation(**vars(metrics), population=population, champion=champion, inject=self.search.inject)
            answers = [callback(record) for callback in callbacks]
        limit = limit_reached(self.config.limits, metrics, self.seconds, self.task.name)
        if self._is_on_target():
            return "target"
        return "callback" if any(answer is True or answer is np.True_ for answer in answers) else limit

    def _is_on_target(self) -> bool:
        stops = self.config.limits.stop_at is not None and not self.validation.began_on_target
        return stops and self.validation.is_satisfied()


def _first_normalization(task: Task, start: Checkpoint) -> Normalization | None:
    if not start.config.evaluation.normalize:
        return start.normalization
    if task.observation_space is None:
        raise UsageError(f"evaluation.normalize is for environments, and {task.name} has no observations")
    return start.normalization or neutral(flat_size(task.observation_space, "observation"))
