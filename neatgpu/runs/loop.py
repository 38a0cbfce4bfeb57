"""One generation after another."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.evolution.evolution import Evolution, breed_ahead
from neatgpu.genome.population import Population
from neatgpu.kernels.cpu.random import Purpose
from neatgpu.kernels.overlap import meanwhile
from neatgpu.policy.normalization import Normalization, neutral
from neatgpu.runs.champion import Champion, Judge
from neatgpu.runs.clock import Clock
from neatgpu.runs.records import Callback, Generation, Metrics, Result
from neatgpu.runs.seeds import episode_seeds
from neatgpu.tasks.task import Task, Trial, checked

GENERATIONS_WITHOUT_A_LIMIT = 500


class Loop:
    """The state of a run between generations."""

    _population: Population

    def __init__(
        self,
        task: Task,
        evolution: Evolution,
        device: str,
        recipe: dict[str, Any] | None,
        normalization: Normalization | None,
    ) -> None:
        self._task, self._evolution, self._device, self._config = task, evolution, device, evolution.config
        if self._config.evaluation.normalize and task.observation_space is None:
            raise UsageError(f"evaluation.normalize is for environments, and {task.name} has no observations")
        self._normalization = normalization or (neutral(task.inputs) if self._config.evaluation.normalize else None)
        self._training_steps = 0
        self._clock = Clock()
        self._started = time.perf_counter()
        self._judge = Judge(task, self._config, device, recipe)
        self._history: list[Metrics] = []

    @property
    def champion(self) -> Champion:
        assert self._judge.champion is not None
        return self._judge.champion

    @property
    def _seconds(self) -> float:
        return time.perf_counter() - self._started

    def advance(self) -> Metrics:
        """Breed, score and judge one generation."""
        evolution, phase = self._evolution, self._clock.phase
        with phase("reproduce"):
            population = self._population = evolution.ask()
        with phase("flatten"):
            population.flatten()
        with phase("evaluate"), meanwhile(phase("speciate")(evolution.speciate)):
            evaluation = checked(self._task.evaluate(population, self._trial()), len(population))
        with phase("speciate"):
            evolution.tell(evaluation.fitness, behaviours=evaluation.behaviours, objectives=evaluation.objectives)
        with phase("validate"), meanwhile(phase("reproduce")(lambda: breed_ahead(evolution))):
            self._judge.review(population, evaluation, self._normalization)
        self._normalization = evaluation.normalization or self._normalization
        self._training_steps += evaluation.steps
        self._history.append(self._metrics(self._clock.collect()))
        return self._history[-1]

    def reason_to_stop(self, callbacks: Sequence[Callback]) -> str | None:
        """Show the last generation to every callback, then look at the limits."""
        metrics, limits = self._history[-1], self._config.limits
        record = Generation(
            **vars(metrics), population=self._population, champion=self.champion.policy, inject=self._evolution.inject
        )
        answers = [callback(record) for callback in callbacks]
        unlimited = limits.generations is limits.steps is limits.seconds is None
        generations = GENERATIONS_WITHOUT_A_LIMIT if unlimited else limits.generations
        reasons = {
            "target": limits.stop_at is not None and self._judge.satisfied(),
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
        test_score, test_steps, solved = self._judge.test()
        return Result(
            solved=solved,
            champion=self.champion.policy,
            test_score=test_score,
            validation_score=self.champion.score,
            stopped_by=stopped_by,
            generations=self._history[-1].generation,
            evaluations=self._history[-1].evaluations,
            env_steps=self._history[-1].env_steps,
            test_steps=test_steps,
            seconds=self._seconds,
            device=self._device,
            folder=folder,
            config=self._config,
            population=self._population,
            history=tuple(self._history),
        )

    def _trial(self) -> Trial:
        episodes = self._config.evaluation.episodes
        return Trial(
            seeds=episode_seeds(self._evolution.seed, Purpose.TRAINING, episodes, self._evolution.generation),
            device=self._device,
            normalization=self._normalization,
            track_observations=self._config.evaluation.normalize,
        )

    def _metrics(self, laps: dict[str, float]) -> Metrics:
        population, networks = self._population, self._population.flatten()
        finite = population.fitness[np.isfinite(population.fitness)]
        return Metrics(
            generation=self._evolution.generation,
            best_fitness=float(finite.max()),
            mean_fitness=float(finite.mean()),
            non_finite=len(population) - len(finite),
            species=int(np.count_nonzero(np.bincount(population.species - population.species.min()))),
            champion_score=self.champion.score,
            mean_connections=int(networks.connection_offsets[-1]) / len(population),
            mean_neurons=int(networks.neuron_offsets[-1]) / len(population),
            evaluations=self._evolution.generation * len(population),
            env_steps=self._training_steps + self._judge.steps,
            seconds=self._seconds,
            **laps,
        )
