"""What every kind of run does around its generations: its record, its limits and its result."""

import abc
import dataclasses
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population
from neatgpu.policy.normalization import neutral
from neatgpu.policy.spaces import flat_size
from neatgpu.runs.ancestry import family_tree
from neatgpu.runs.champion import Champion, Judge
from neatgpu.runs.checkpoint import Checkpoint, Search, history_of
from neatgpu.runs.clock import Clock
from neatgpu.runs.records import Callback, Generation, Metrics, Result
from neatgpu.tasks.task import Task

GENERATIONS_WITHOUT_A_LIMIT = 500


class Loop(abc.ABC):
    """A live run, which goes on from `start`."""

    description: str  # shown when it starts

    def __init__(self, task: Task, start: Checkpoint) -> None:
        self._task, self._config, self._start = task, start.search.config, start
        normalize = self._config.evaluation.normalize
        if normalize and task.observation_space is None:
            raise UsageError(f"evaluation.normalize is for environments, and {task.name} has no observations")
        self._normalization = start.normalization or (
            neutral(flat_size(task.observation_space, "observation"))
            if normalize and task.observation_space is not None
            else None
        )
        self._history, self._ancestry = history_of(start), start.ancestry
        last = self._history[-1] if self._history else None
        self._training_steps = last.env_steps - start.verdicts.steps if last else 0
        self._started = time.perf_counter() - (last.seconds if last else 0.0)
        self._clock = Clock()
        self.judge = Judge(task, self._config, start.device, start.recipe, start.verdicts)

    @abc.abstractmethod
    def advance(self) -> Metrics:
        """Go through one generation."""

    @abc.abstractmethod
    def _search(self) -> Search:
        """A snapshot, between generations."""

    @abc.abstractmethod
    def _inject(self, genomes: Genome | Iterable[Genome]) -> None: ...

    @property
    def _champion(self) -> Champion:
        assert self.judge.champion is not None
        return self.judge.champion

    @property
    def _population(self) -> Population:
        told = self._search().told
        assert told is not None
        return told

    @property
    def _seconds(self) -> float:
        return time.perf_counter() - self._started

    def checkpoint(self) -> Checkpoint:
        """Only between generations."""
        return dataclasses.replace(
            self._start,
            search=self._search(),
            normalization=self._normalization,
            verdicts=self.judge.snapshot(),
            ancestry=self._ancestry,
            history=self._history,
        )

    def reason_to_stop(self, callbacks: Sequence[Callback] = ()) -> str | None:
        """Show the last generation to every callback, then look at the limits."""
        if not self._history:
            return None
        metrics, limits, champion = self._history[-1], self._config.limits, self._champion.policy
        record = Generation(**vars(metrics), population=self._population, champion=champion, inject=self._inject)
        answers = [callback(record) for callback in callbacks]
        unlimited = limits.generations is limits.steps is limits.seconds is None
        generations = GENERATIONS_WITHOUT_A_LIMIT if unlimited else limits.generations
        reasons = {
            "target": self._on_target(),
            "callback": any(answer is True or answer is np.True_ for answer in answers),
            "generations": generations is not None and metrics.generation >= generations,
            "steps": limits.steps is not None and metrics.env_steps >= limits.steps,
            "seconds": limits.seconds is not None and self._seconds >= limits.seconds,
        }
        if limits.steps is not None and not metrics.env_steps and generations is limits.seconds is None:
            raise UsageError(f"{self._task.name} takes no environment steps, so limit its generations or seconds")
        return next((reason for reason, holds in reasons.items() if holds), None)

    def result(self, stopped_by: str, folder: Path | None) -> Result:
        """Test the champion, and sum the run up."""
        test_score, test_steps, solved = self.judge.test()
        return Result(
            solved=solved,
            champion=self._champion.policy,
            test_score=test_score,
            validation_score=self._champion.score,
            stopped_by=stopped_by,
            generations=self._history[-1].generation,
            evaluations=self._history[-1].evaluations,
            env_steps=self._history[-1].env_steps,
            test_steps=test_steps,
            seconds=self._seconds,
            device=self._start.device,
            folder=folder,
            config=self._config,
            population=self._population,
            history=tuple(self._history),
            ancestry=family_tree(self._ancestry, self._champion_id()) if self._config.record.ancestry else None,
        )

    def _on_target(self) -> bool:
        return self._config.limits.stop_at is not None and self.judge.satisfied()

    def _champion_id(self) -> int:
        return int(self._champion.policy.genotype.id or 0)

    def _record(self, population: Population, diagnostics: dict[str, float]) -> Metrics:
        networks, finite = population.flatten(), population.fitness[np.isfinite(population.fitness)]
        sizes = np.bincount(population.species)
        living = sizes.nonzero()[0]
        metrics = Metrics(
            generation=len(self._history) + 1,
            best_fitness=float(finite.max()),
            mean_fitness=float(finite.sum()) / len(finite),
            non_finite=len(population) - len(finite),
            species=len(living),
            species_sizes=dict(zip(map(str, living.tolist()), sizes[living].tolist(), strict=True)),
            champion_score=self._champion.score,
            mean_connections=int(networks.connection_offsets[-1]) / len(population),
            mean_neurons=int(networks.neuron_offsets[-1]) / len(population),
            evaluations=len(population) + (self._history[-1].evaluations if self._history else 0),
            env_steps=self._training_steps + self.judge.steps,
            seconds=self._seconds,
            **self._clock.collect(),
            **diagnostics,
        )
        self._history.append(metrics)
        return metrics
