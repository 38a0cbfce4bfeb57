"""The generations of an evolution."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.evolution import pareto
from neatgpu.evolution.evolution import Evolution, breed_ahead, snapshot
from neatgpu.evolution.ranking import wants_behaviours
from neatgpu.evolution.state import State
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Ledger, Population, columns_of, population_from, population_of_one
from neatgpu.genome.scores import comparable
from neatgpu.kernels.cpu.random import Purpose, generator
from neatgpu.kernels.overlap import meanwhile
from neatgpu.learning.lifetime import learned_parameters
from neatgpu.runs.ancestry import extended
from neatgpu.runs.champion import best_of_each_species
from neatgpu.runs.checkpoint import Checkpoint
from neatgpu.runs.coach import Coach
from neatgpu.runs.front import validated_front
from neatgpu.runs.loop import Loop
from neatgpu.runs.records import Metrics, Result
from neatgpu.runs.seeds import episode_seeds
from neatgpu.tasks.behaviours import evaluated
from neatgpu.tasks.task import Evaluation, Examples, Task, Trial

_LAST_CANDIDATES = 20  # for the front, from the last generation


class EvolutionLoop(Loop):
    def __init__(self, task: Task, evolution: Evolution, start: Checkpoint) -> None:
        super().__init__(task, start)
        self._evolution, self.description = evolution, f"population {self._config.population:,}"
        self._wants_behaviours = wants_behaviours(self._config, snapshot(evolution).hooks)
        self._coach = None if self._config.ppo.every is None else Coach(task, self._config, start.device)
        if self._config.learning.steps:
            self._examples(self._trial())

    def advance(self) -> Metrics:
        """Breed, score and judge one generation."""
        evolution, phase, trial = self._evolution, self._clock.phase, self._trial()
        with phase("reproduce"):
            population = evolution.ask()
        with phase("flatten"):
            population.flatten()
        with phase("learn"):
            scored = self._learned(population, trial)
        with phase("evaluate"), meanwhile(self._clock.as_phase("speciate", evolution.speciate)):
            evaluation = evaluated(self._task, scored, trial)
        with phase("speciate"):
            inherits = scored is not population and self._config.learning.inheritance == "lamarckian"
            evolution.tell(
                evaluation.fitness,
                behaviours=evaluation.behaviours,
                objectives=evaluation.objectives,
                parameters=scored.flatten().parameters if inherits else None,
            )
        with phase("validate"), meanwhile(self._clock.as_phase("reproduce", lambda: breed_ahead(evolution))):
            if self._is_judged():
                self.judge.review(scored, evaluation, self._normalization, changed=scored is not population)
        diagnostics = self._fine_tune(population)
        self._normalization = evaluation.normalization or self._normalization
        self._training_steps += evaluation.steps
        if self._config.record.ancestry:
            self._ancestry = extended(self._ancestry, population, evolution.generation, self._champion_id())
        return self._record(population, diagnostics)

    def result(self, stopped_by: str, folder: Path | None) -> Result:
        earlier_steps = self.judge.steps
        if not self._is_judged():  # after the last checkpoint, so that a resumed run is as if it had never stopped
            self.judge.review(self._population, Evaluation(self._population.fitness), self._normalization)
        result = super().result(stopped_by, folder)
        test_steps = result.test_steps + self.judge.steps - earlier_steps
        result = dataclasses.replace(result, archives=self._evolution.archives, test_steps=test_steps)
        if not self._config.selection.objectives:
            return result
        candidates = self._evolution.top(_LAST_CANDIDATES) + population_of_one(self._champion.policy.genotype)
        candidates += result.archives.get(pareto.ARCHIVE, candidates[:0])
        front, steps = validated_front(
            candidates[np.unique(candidates.ids, return_index=True)[1]], self.judge, self._config
        )
        return dataclasses.replace(result, front=front, test_steps=result.test_steps + steps, seconds=self._seconds)

    def _search(self) -> State:
        return snapshot(self._evolution)

    def _inject(self, genomes: Genome | Iterable[Genome]) -> None:
        self._evolution.inject(genomes)

    def _is_judged(self) -> bool:
        """The generation that was told last."""
        generation = self._evolution.generation
        return not self._task.noisy or generation == 1 or generation % self._config.validation.every == 0

    def _fine_tune(self, population: Population) -> dict[str, float]:
        """The tuned champions join the next generation beside the originals, so a round that fails loses nothing."""
        settings, generation = self._config.ppo, self._evolution.generation
        if self._coach is None or generation % (settings.every or 1) or self._on_target():
            return {}
        heads = best_of_each_species(self._population.species, comparable(self._population.fitness))
        champions = self._population[heads[: min(settings.champions, len(population) // 2)]]
        with self._clock.phase("learn"):
            learners, steps = self._coach.prepared(champions, self._normalization, generation)
            done = self._coach.train(learners, self._normalization, generation, track=False)
        tuned = done.learners.actors
        self._training_steps += steps + done.steps
        with self._clock.phase("validate"):
            known = population_from(columns_of(tuned)[0], Ledger(champions.ids, champions.parents))
            self.judge.review_learned(known, done.scores, self._normalization)
        self._evolution.inject(tuned)
        return done.diagnostics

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

    def _trial(self) -> Trial:
        episodes = self._config.evaluation.episodes
        return Trial(
            seeds=episode_seeds(self._evolution.seed, Purpose.TRAINING, episodes, self._evolution.generation),
            device=self._start.device,
            normalization=self._normalization,
            track_observations=self._config.evaluation.normalize,
            behaviours=self._wants_behaviours,
        )
