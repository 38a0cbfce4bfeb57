"""Playing the episodes that training never sees: those of validation, and those of the final test."""

import dataclasses
from collections.abc import Callable
from typing import Any

from neatgpu.config.settings import Config, run_seed
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population
from neatgpu.kernels.cpu.random import Purpose
from neatgpu.kernels.layout import Array
from neatgpu.kernels.pending import Pending
from neatgpu.policy.normalization import Normalization
from neatgpu.policy.policy import Policy, with_recipe
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.panel import against_the_panel
from neatgpu.tasks.scoring import submit
from neatgpu.tasks.seeds import episode_seeds
from neatgpu.tasks.task import Evaluation, Task, Trial, checked


class HeldOutEpisodes:
    """A task with its validation and test episodes, and the policies that champions become on it."""

    def __init__(
        self,
        task: Task,
        config: Config,
        device: str,
        recipe: dict[str, Any] | None,
        merit: Callable[[Population], Array | None],
    ) -> None:
        self.task, self._recipe, self._merit = task, recipe, merit
        self._seeds = episode_seeds(run_seed(config), Purpose.VALIDATION, config.validation.episodes)
        self._test_seeds = episode_seeds(run_seed(config), Purpose.TEST, config.validation.test_episodes)
        self._trial = against_the_panel(Trial(seeds=(), device=device), config.self_play, task)

    def submit(self, batch: Batch, episodes: int, normalization: Normalization | None) -> Pending[Evaluation]:
        """Start to score a batch on the first so many validation episodes."""
        seeds = self._seeds[:episodes]
        trial = dataclasses.replace(self._trial, seeds=seeds, normalization=normalization, stage="validation")
        pending, merit = submit(self.task, batch, trial), self._merit(batch.population)
        return pending if merit is None else pending.then(lambda found: dataclasses.replace(found, merit=merit))

    def test(self, policy: Policy) -> Evaluation:
        """Score a policy on the test episodes, in the real environment."""
        seeds, normalization = self._test_seeds, policy.normalization
        trial = dataclasses.replace(self._trial, seeds=seeds, normalization=normalization, stage="test")
        return checked(self.task.test(Population([policy.genotype]), trial), 1)

    def policy(self, genome: Genome, normalization: Normalization | None) -> Policy:
        return with_recipe(self.task.make_policy(genome, normalization), self._recipe)
