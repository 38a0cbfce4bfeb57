"""One generation after another."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.evolution.evolution import Evolution, breed_ahead, snapshot
from neatgpu.genome.population import Population
from neatgpu.kernels.cpu.random import Purpose, generator
from neatgpu.kernels.overlap import meanwhile
from neatgpu.learning.lifetime import learned_parameters
from neatgpu.policy.normalization import neutral
from neatgpu.runs.ancestry import extended, family_tree
from neatgpu.runs.champion import Champion, Judge
from neatgpu.runs.checkpoint import Checkpoint, history_of
from neatgpu.runs.clock import Clock
from neatgpu.runs.records import Callback, Generation, Metrics, Result
from neatgpu.runs.seeds import episode_seeds
from neatgpu.tasks.task import Examples, Task, Trial, checked

GENERATIONS_WITHOUT_A_LIMIT = 500


class Loop:
    """A live run, which goes on from `start`."""

    def __init__(self, task: Task, evolution: Evolution, start: Checkpoint) -> None:
        self._task, self._evolution, self._config, self._start = task, evolution, evolution.config, start
        if self._config.evaluation.normalize and task.observation_space is None:
            raise UsageError(f"evaluation.normalize is for environments, and {task.name} has no observations")
        self._normalization = start.normalization or (
            neutral(task.inputs) if self._config.evaluation.normalize else None
        )
        if self._config.learning.steps:
            self._examples(self._trial())
        self._history, self._ancestry = history_of(start), start.ancestry
        last = self._history[-1] if self._history else None
        self._training_steps = last.env_steps - start.verdicts.steps if last else 0
        self._started = time.perf_counter() - (last.seconds if last else 0.0)
        self._clock = Clock()
        self.judge = Judge(task, self._config, start.device, start.recipe, start.verdicts)

    @property
    def _champion(self) -> Champion:
        assert self.judge.champion is not None
        return self.judge.champion

    @property
    def _population(self) -> Population:
        told = snapshot(self._evolution).told
        assert told is not None
        return told

    @property
    def _seconds(self) -> float:
        return time.perf_counter() - self._started

    def checkpoint(self) -> Checkpoint:
        """Only between generations."""
        return dataclasses.replace(
            self._start,
            evolution=snapshot(self._evolution),
            normalization=self._normalization,
            verdicts=self.judge.snapshot(),
            ancestry=self._ancestry,
            history=self._history,
        )

    def advance(self) -> Metrics:
        """Breed, score and judge one generation."""
        evolution, phase, trial = self._evolution, self._clock.phase, self._trial()
        with phase("reproduce"):
            population = evolution.ask()
        with phase("flatten"):
            population.flatten()
        with phase("learn"):
            scored = self._learned(population, trial)
        with phase("evaluate"), meanwhile(phase("speciate")(evolution.speciate)):
            evaluation = checked(self._task.evaluate(scored, trial), len(population))
        with phase("speciate"):
            inherits = scored is not population and self._config.learning.inheritance == "lamarckian"
            evolution.tell(
                evaluation.fitness,
                behaviours=evaluation.behaviours,
                objectives=evaluation.objectives,
                parameters=scored.flatten().parameters if inherits else None,
            )
        with phase("validate"), meanwhile(phase("reproduce")(lambda: breed_ahead(evolution))):
            self.judge.review(scored, evaluation, self._normalization, changed=scored is not population)
        self._normalization = evaluation.normalization or self._normalization
        self._training_steps += evaluation.steps
        if self._config.record.ancestry:
            self._ancestry = extended(self._ancestry, population, evolution.generation, self._champion_id())
        self._history.append(self._metrics(population))
        return self._history[-1]

    def reason_to_stop(self, callbacks: Sequence[Callback] = ()) -> str | None:
        """Show the last generation to every callback, then look at the limits."""
        if not self._history:
            return None
        metrics, limits = self._history[-1], self._config.limits
        champion, inject = self._champion.policy, self._evolution.inject
        record = Generation(**vars(metrics), population=self._population, champion=champion, inject=inject)
        answers = [callback(record) for callback in callbacks]
        unlimited = limits.generations is limits.steps is limits.seconds is None
        generations = GENERATIONS_WITHOUT_A_LIMIT if unlimited else limits.generations
        reasons = {
            "target": limits.stop_at is not None and self.judge.satisfied(),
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

    def _learned(self, population: Population, trial: Trial) -> Population:
        if not self._config.learning.steps:
            return population
        rng = generator(self._evolution.seed, Purpose.MINIBATCH, self._evolution.generation)
        networks = population.flatten().to(trial.device)
        return population.with_parameters(learned_parameters(networks, self._examples(trial), self._config, rng))

    def _examples(self, trial: Trial) -> Examples:
        examples = self._task.examples(trial)
        if not isinstance(examples, Examples):
            raise UsageError(f"learning.steps needs a task with examples to learn from, and {self._task.name} has none")
        return examples

    def _champion_id(self) -> int:
        return int(self._champion.policy.genome.id or 0)

    def _trial(self) -> Trial:
        episodes = self._config.evaluation.episodes
        return Trial(
            seeds=episode_seeds(self._evolution.seed, Purpose.TRAINING, episodes, self._evolution.generation),
            device=self._start.device,
            normalization=self._normalization,
            track_observations=self._config.evaluation.normalize,
        )

    def _metrics(self, population: Population) -> Metrics:
        networks, finite = population.flatten(), population.fitness[np.isfinite(population.fitness)]
        sizes = np.bincount(population.species)
        return Metrics(
            generation=self._evolution.generation,
            best_fitness=float(finite.max()),
            mean_fitness=float(finite.mean()),
            non_finite=len(population) - len(finite),
            species=int(np.count_nonzero(sizes)),
            species_sizes={str(species): int(sizes[species]) for species in np.flatnonzero(sizes).tolist()},
            champion_score=self._champion.score,
            mean_connections=int(networks.connection_offsets[-1]) / len(population),
            mean_neurons=int(networks.neuron_offsets[-1]) / len(population),
            evaluations=len(population) + (self._history[-1].evaluations if self._history else 0),
            env_steps=self._training_steps + self.judge.steps,
            seconds=self._seconds,
            **self._clock.collect(),
        )
