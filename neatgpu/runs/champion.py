"""Choosing the champion on episodes that training never saw, and deciding when it has solved the task."""

import math
from typing import Any, NamedTuple

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population, population_of_one
from neatgpu.genome.scores import best_first, comparable
from neatgpu.kernels.cpu.random import Purpose
from neatgpu.kernels.layout import Array
from neatgpu.policy.normalization import Normalization
from neatgpu.policy.policy import Policy
from neatgpu.runs.seeds import episode_seeds
from neatgpu.tasks.task import Evaluation, Task, Trial, checked, policy_for


class Champion(NamedTuple):
    policy: Policy
    score: float
    screening_score: float
    doubt: float  # how much lower its true mean score may be
    verdict: bool | None  # of the task's own tests, if it has any
    steady: bool = False  # all of its validation episodes gave the same score
    merit: float | None = None  # what it won by, if not by its score


class Verdicts(NamedTuple):
    """What a judge has found so far."""

    champion: Champion | None = None
    screened: frozenset[int] = frozenset()
    steps: int = 0


class Judge:
    """Keeps the best genome so far. A noisy task's candidates are screened, and the best is then scored in full."""

    def __init__(
        self, task: Task, config: Config, device: str, recipe: dict[str, Any] | None, verdicts: Verdicts
    ) -> None:
        assert config.seed is not None
        self._task, self._settings, self._device, self._recipe = task, config.validation, device, recipe
        self._seeds = episode_seeds(config.seed, Purpose.VALIDATION, self._settings.episodes)
        self._test_seeds = episode_seeds(config.seed, Purpose.TEST, self._settings.test_episodes)
        self._own_target = isinstance(config.limits.stop_at, float)
        self._target = target_of(task, config)
        self.champion, self._screened, self.steps = verdicts

    def snapshot(self) -> Verdicts:
        return Verdicts(self.champion, self._screened, self.steps)

    def reassess(self) -> None:
        """Score the champion again, because the terms under which it won have changed."""
        if self.champion is not None:
            policy, self.champion, self._screened = self.champion.policy, None, frozenset()
            alone = population_of_one(policy.genotype)
            if self._task.noisy:
                self._validate(alone, policy.normalization)
            else:
                self.review(alone, self._evaluate(alone, self._seeds, policy.normalization), policy.normalization)

    def review(
        self, population: Population, evaluation: Evaluation, normalization: Normalization | None, changed: bool = False
    ) -> None:
        """Let a scored generation challenge the champion. `changed` says that its elites have learned since."""
        if changed:
            self._screened = frozenset()
        fitness = comparable(evaluation.fitness)
        if self._task.noisy:
            if self._tries_runners_up() and population.species is not None:  # close relatives tend to fail alike
                heads = best_of_each_species(population.species, fitness)
                population, fitness = population[heads], fitness[heads]
            if not self._on_a_plateau(float(fitness.max())):
                self._validate(self._unseen_leaders(population, fitness), normalization)
            return
        solved = evaluation.solved
        best = int(np.argmax(np.where(solved, fitness, -math.inf) if solved is not None and solved.any() else fitness))
        verdict, holder = None if solved is None else bool(solved[best]), self.champion
        if holder is not None and (holder.policy.genotype.id, holder.score) == (population.ids[best], fitness[best]):
            return  # an elite, which has held the title since an earlier generation
        policy = policy_for(self._task, population[best], normalization, self._recipe)
        self._challenge(Champion(policy, float(fitness[best]), float(fitness[best]), 0.0, verdict))

    def review_learned(self, population: Population, scores: Array, normalization: Normalization | None) -> None:
        """Let genomes challenge the champion whose `scores` rank them, but were earned with noisy actions."""
        screened, self._screened = self._screened, frozenset()
        self._validate(self._unseen_leaders(population, comparable(scores)), normalization)
        self._screened = screened

    def review_all(self, population: Population, normalization: Normalization | None) -> None:
        """Screen every genome."""
        self._validate(population, normalization)

    def assess(self, genomes: Population, episodes: int) -> Evaluation:
        """On the first validation episodes, with the champion's normalization. The steps are not counted."""
        assert self.champion is not None
        return self._tried(genomes, self._seeds[:episodes], self.champion.policy.normalization)

    def policy_of(self, genome: Genome) -> Policy:
        """As `assess` runs it."""
        assert self.champion is not None
        return policy_for(self._task, genome, self.champion.policy.normalization, self._recipe)

    def satisfied(self) -> bool:
        return self.champion is not None and self._solves(self.champion.score - self.champion.doubt)

    def test(self) -> tuple[float, int, bool]:
        """The champion's score on a third set of episodes, the steps that took, and whether it is a solution."""
        assert self.champion is not None
        score, steps = self.champion.score, 0
        if self._task.noisy:
            policy = self.champion.policy
            trial = Trial(seeds=self._test_seeds, device=self._device, normalization=policy.normalization, stage="test")
            evaluation = checked(self._task.test(Population([policy.genotype]), trial), 1)
            score, steps = float(evaluation.fitness[0]), evaluation.steps
        return score, steps, self._solves(score)

    def _solves(self, score: float) -> bool:
        assert self.champion is not None
        tests = [] if self._target is None else [score >= self._target]
        if not self._own_target and self.champion.verdict is not None:
            tests.append(self.champion.verdict)
        return bool(tests) and all(tests)

    def _on_a_plateau(self, best_fitness: float) -> bool:
        """The champion scores the same in every episode, as at a time limit, and no genome has done better."""
        holder = self.champion
        return holder is not None and holder.steady and holder.verdict is not False and best_fitness <= holder.score

    def _tries_runners_up(self) -> bool:
        """The highest score may belong to a specialist, while a lower one would pass the success test."""
        failed = self.champion is not None and self.champion.verdict is False
        return self._settings.runners_up and failed and not self._own_target

    def _unseen_leaders(self, population: Population, fitness: Array) -> Population:
        """Elites come back every generation, and would only repeat their scores."""
        count = min(self._settings.candidates + len(self._screened), len(fitness))
        front = np.argpartition(-fitness, count - 1)[:count]
        leaders = dict(zip(population.ids[front].tolist(), front.tolist(), strict=True))
        ranked = sorted(leaders, key=lambda leader: (leader in self._screened, -fitness[leaders[leader]], leader))
        chosen = ranked[: self._settings.candidates]
        self._screened = self._screened.intersection(leaders).union(chosen)
        return population[[leaders[leader] for leader in chosen]]

    def _validate(self, candidates: Population, normalization: Normalization | None) -> None:
        cut = self._settings.screening_episodes
        screening = self._evaluate(candidates, self._seeds[:cut], normalization)
        screened = comparable(screening.fitness if screening.merit is None else screening.merit)
        best, first_score = int(screened.argmax()), float(screened.max())
        promising = self._tries_runners_up() or (self._reaches(float(screening.fitness[best])) and not self.satisfied())
        if self.champion is not None and first_score <= self.champion.screening_score and not promising:
            return
        screened_in_full = cut >= len(self._seeds)
        full = (
            _row(screening, best)
            if screened_in_full
            else self._evaluate(candidates[[best]], self._seeds, normalization)
        )
        score, doubt = float(comparable(full.fitness)[0]), 0.0
        if full.scores is not None and math.isfinite(score):
            doubt = self._settings.margin * float(full.scores.std()) / math.sqrt(full.scores.size)
        verdict = None if full.solved is None else bool(full.solved[0])
        policy = policy_for(self._task, candidates[best], normalization, self._recipe)
        steady = full.scores is not None and full.scores.size > 1 and bool((full.scores == score).all())
        merit = None if full.merit is None else float(comparable(full.merit)[0])
        self._challenge(Champion(policy, score, first_score, doubt, verdict, steady, merit))

    def _evaluate(self, genomes: Population, seeds: tuple[int, ...], normalization: Normalization | None) -> Evaluation:
        evaluation = self._tried(genomes, seeds, normalization)
        self.steps += evaluation.steps
        return evaluation

    def _tried(self, genomes: Population, seeds: tuple[int, ...], normalization: Normalization | None) -> Evaluation:
        trial = Trial(seeds=seeds, device=self._device, normalization=normalization, stage="validation")
        return checked(self._task.evaluate(genomes, trial), len(genomes))

    def _challenge(self, rival: Champion) -> None:
        holder = self.champion
        # A rival that only ties may still pass the success test that the holder failed.
        if holder is not None:
            own, held = self._rank(rival)[1:], self._rank(holder)[1:]
            if own < held and not (rival.verdict and not holder.verdict) and not self._tries_runners_up():
                return
            if own == held and rival.policy.genotype.id == holder.policy.genotype.id:
                return
        success = self._task.succeeds(rival.policy)
        if success is not None:
            rival = rival._replace(verdict=success and rival.verdict is not False)
        if holder is None or self._rank(rival) > self._rank(holder):
            rival.policy.genotype.validate()
            self.champion = rival

    def _rank(self, champion: Champion) -> tuple[bool, bool, float]:
        merit = champion.score if champion.merit is None else champion.merit
        return bool(champion.verdict) and not self._own_target, self._reaches(champion.score), merit

    def _reaches(self, score: float) -> bool:
        return self._target is not None and score >= self._target


def _row(evaluation: Evaluation, genome: int) -> Evaluation:
    columns = {name: getattr(evaluation, name) for name in ("fitness", "scores", "solved", "merit")}
    return Evaluation(**{name: column[[genome]] for name, column in columns.items() if column is not None})


def best_of_each_species(species: Array, fitness: Array) -> Array:
    """Their indices, best first."""
    ranked = best_first(fitness)
    return ranked[np.sort(np.unique(species[ranked], return_index=True)[1])]


def target_of(task: Task, config: Config) -> float | None:
    return config.limits.stop_at if isinstance(config.limits.stop_at, float) else task.threshold
