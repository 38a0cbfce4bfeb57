"""Improving weights by rounds of PPO in an environment."""

import copy
import dataclasses
import math
from typing import Self

import numpy as np
from numpy.random import Generator

from neatgpu.config.settings import Config, run_seed
from neatgpu.errors import UsageError
from neatgpu.genome.population import Population
from neatgpu.kernels.cpu.random import Purpose, generator
from neatgpu.kernels.devices import to_device
from neatgpu.kernels.exploration import Experience
from neatgpu.kernels.flat import FlatPopulation, layout_of, refuse_dynamics
from neatgpu.kernels.layout import Array
from neatgpu.learning.distributions import Distribution
from neatgpu.learning.improver import UNLIMITED, Allowance, Improvement, Improver
from neatgpu.learning.orthogonal import orthogonal_mlp
from neatgpu.learning.ppo import Diagnostics, Learners, PolicyGradient, horizon_of, new_learners
from neatgpu.learning.returns import beginnings, episode_sums
from neatgpu.learning.sequences import outputs_of
from neatgpu.learning.widening import Inputs, widened
from neatgpu.memory import require_memory
from neatgpu.policy.normalization import Normalization, merged
from neatgpu.policy.spaces import codec_of
from neatgpu.tasks.episodic_task import EpisodicTask
from neatgpu.tasks.seeds import episode_seeds
from neatgpu.tasks.task import Task, Trial

_LEAST_STARTS = 64  # of a rollout, which begins them again if it plays more episodes
_COPIES_OF_EXPERIENCE = 6
_LEAST_HORIZON = 256  # to which a limit may shorten it


class PPOImprover(Improver):
    """Trains genomes as actors in rounds of `ppo.steps`, each beside a critic of its own."""

    def __init__(self, task: Task, config: Config, device: str) -> None:
        if not isinstance(task, EpisodicTask):
            raise UsageError(f"PPO needs an environment with rewards for each step, and {task.name} is not one")
        self._task, self._settings, self._seed, self._device = task, config.ppo, run_seed(config), device
        self._heads, self._is_shortened = codec_of(task.inputs, task.action_space, None).heads, False

    def improve(
        self, genomes: Population, trial: Trial, generation: int, allowance: Allowance = UNLIMITED
    ) -> Improvement:
        """Train for one round with new critics, under a normalization that stays as it is."""
        fitting = self.fitting(allowance.steps / len(genomes))
        learners, steps = fitting.prepared(genomes, trial.normalization, generation)
        rest = allowance._replace(steps=allowance.steps - steps)
        _, improvement = fitting.train(learners, trial.normalization, generation, False, rest)
        return improvement._replace(steps=steps + improvement.steps)

    def fitting(self, steps: float) -> Self:
        """This improver, with shorter rollouts if the fewest that a new learner needs would take more than `steps`."""
        settings = self._settings
        horizon = max(_LEAST_HORIZON, steps / (settings.environments * (settings.calibrate + settings.warmup + 1)))
        if horizon > settings.horizon - 1:
            return self
        shortened = copy.copy(self)
        shortened._settings, shortened._is_shortened = settings.updated({"horizon": math.ceil(horizon)}), True
        return shortened

    def prepared(
        self, genomes: Population, normalization: Normalization | None, generation: int
    ) -> tuple[Learners, int]:
        """Learners whose greedy actions are the genomes' own, and the steps that it took to calibrate them."""
        refuse_dynamics(genomes.flatten(), "PPO needs gradients, which cannot pass through")
        self._require_room(len(genomes))
        settings, rng = self._settings, generator(self._seed, Purpose.PPO_START, generation)
        pilot = self._pilot(genomes.flatten(), normalization, rng) if settings.calibrate else None
        inputs = Inputs(np.zeros(genomes.inputs), np.ones(genomes.inputs)) if pilot is None else _inputs_of(pilot)
        actors = Population([widened(genome, self._heads, settings.hidden, inputs, rng) for genome in genomes])
        critic = orthogonal_mlp(
            [genomes.inputs, *[settings.critic_width] * settings.critic_layers, 1], 1.0, rng, inputs
        )
        networks = actors.flatten()
        y = None if pilot is None else outputs_of(networks, pilot.inputs, beginnings(pilot.endings))
        log_spreads = Distribution(self._heads, layout_of(networks), self._device).first_log_spreads(settings.spread, y)
        learners = new_learners(actors, Population([critic] * len(actors)), to_device(log_spreads, "cpu"))
        return learners, 0 if pilot is None else pilot.rewards.size

    def train(
        self,
        learners: Learners,
        normalization: Normalization | None,
        generation: int,
        track: bool,
        allowance: Allowance = UNLIMITED,
    ) -> tuple[Learners, Improvement]:
        """Train for one round of `ppo.steps` each, or what the allowance leaves of it, and past the warm-up.

        With `track`, it finds a newer normalization.
        """
        settings, training = self._settings, PolicyGradient(learners, self._heads, self._settings, self._device)
        self._require_room(len(learners.actors))
        length = settings.environments * horizon_of(training.actors, settings)
        count, fewest = len(learners.actors), max(1, settings.warmup - learners.rollouts + 1)
        whole, rollouts = (
            max(math.ceil(steps / length), fewest)
            for steps in (settings.steps, min(settings.steps, allowance.steps / count))
        )
        episodes, diagnostics, moments = [], [], []
        with np.errstate(all="ignore"):
            for i in range(rollouts):
                if i and allowance.is_overdue():
                    break
                allowance.show(f"PPO, {i * length * count:,} of {rollouts * length * count:,} steps")
                rng = generator(self._seed, Purpose.PPO_ROLLOUT, generation, i)
                trial = dataclasses.replace(self._trial(normalization, rng), track_observations=track)
                experience = self._task.explore(training.actors, trial, training.noise(rng))
                diagnostics.append(
                    training.learn(experience, settings.rate * (1 - settings.anneal * i / rollouts), rng)
                )
                episodes.append(episode_sums(experience.rewards, experience.endings))
                moments.append(experience.moments.sum(axis=1))
            scores = _mean_scores(to_device(np.stack(episodes), "cpu"))
        newer, trained, played = None, training.learners(), len(episodes)
        if track and normalization is not None:
            sums = to_device(sum(moments), "cpu")
            newer = merged(normalization, sums, np.full(len(sums), played * length))
        steps, cut_short = played * length * count, played < whole or self._is_shortened
        return trained, Improvement(trained.actors, scores, steps, _medians(diagnostics), newer, cut_short)

    def _pilot(self, networks: FlatPopulation, normalization: Normalization | None, rng: Generator) -> Experience:
        settings, distribution = self._settings, Distribution(self._heads, layout_of(networks), self._device)
        log_spreads = distribution.first_log_spreads(settings.spread)
        noise = distribution.noise(log_spreads, settings.horizon, settings.environments, rng)
        return self._task.explore(networks, self._trial(normalization, rng), noise)

    def _trial(self, normalization: Normalization | None, rng: Generator) -> Trial:
        count = max(_LEAST_STARTS, self._settings.environments)
        seeds = episode_seeds(int(rng.integers(2**62)), Purpose.TRAINING, count)
        return Trial(seeds=seeds, device=self._device, normalization=normalization)

    def _require_room(self, genomes: int) -> None:
        steps, width = self._settings.environments * self._settings.horizon, 2 * self._task.inputs + self._task.outputs
        size = 4 * _COPIES_OF_EXPERIENCE * genomes * steps * (width + 2)
        require_memory(size, f"a rollout of {steps:,} steps for each of {genomes:,} genomes")


def _inputs_of(pilot: Experience) -> Inputs:
    """The mean and scale of the inputs in a pilot rollout.

    Small inputs are not magnified, because a better policy may make them larger.
    """
    inputs = np.nan_to_num(pilot.inputs.astype(np.float64), nan=0.0, posinf=0.0, neginf=0.0)
    mean, deviation = (to_device(each(axis=(0, 1, 3)), "cpu") for each in (inputs.mean, inputs.std))
    return Inputs(mean, np.maximum(deviation, 1.0))


def _mean_scores(episodes: Array) -> Array:
    """Each actor's mean score, from each rollout's `episode_sums`.

    One with a reward that is not finite taught nothing, and does not count.
    """
    finite = np.isfinite(episodes).all(axis=2, keepdims=True)
    total, count, unfinished = np.where(finite, episodes, 0.0).sum(axis=0, dtype=np.float64).T
    means: Array = np.where(count > 0, total / count, unfinished / finite.sum(axis=(0, 2)))
    return means


def _medians(diagnostics: list[Diagnostics]) -> dict[str, float]:
    """The median of each diagnostic.

    A mean would not do: where returns hardly vary, their explained variance has no lower bound.
    """
    columns = (to_device(np.concatenate(column), "cpu") for column in zip(*diagnostics, strict=True))
    finite = {name: column[np.isfinite(column)] for name, column in zip(Diagnostics._fields, columns, strict=True)}
    return {name: float(np.median(column)) for name, column in finite.items() if len(column)}
