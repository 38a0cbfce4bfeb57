"""A task whose episodes run from reset to the end inside one kernel."""

import functools
import logging

import numpy as np

from neatgpu.config.run import EvaluationSettings
from neatgpu.genome.population import Population
from neatgpu.kernels.devices import is_gpu_array
from neatgpu.kernels.episodes import Codec, Episodes, Outcomes, Physics
from neatgpu.kernels.exploration import Experience, Noise
from neatgpu.kernels.flat import FlatPopulation, device_of, explore, rollout
from neatgpu.kernels.pending import Pending
from neatgpu.memory import require_memory
from neatgpu.policy.policy import Policy
from neatgpu.policy.spaces import flat_size
from neatgpu.tasks.checking import rehearse
from neatgpu.tasks.environment import CompiledEnvironment, start_of
from neatgpu.tasks.episodic_task import EpisodicTask
from neatgpu.tasks.gym_task import GymTask
from neatgpu.tasks.marshalling import episodes_of, physics_of
from neatgpu.tasks.seeds import by_seeds
from neatgpu.tasks.task import Evaluation, Task, Trial
from neatgpu.workers.options import WorkerOptions


class CompiledTask(EpisodicTask):
    def __init__(self, environment: CompiledEnvironment, real: Task | None = None) -> None:
        """Make the task. `real` is the Gymnasium task that the environment stands in for."""
        rehearse(environment)
        self.name, self.threshold, self.time_limit = environment.name, environment.threshold, environment.max_steps
        self.observation_space, self.action_space = environment.observation_space, environment.action_space
        self.inputs = flat_size(self.observation_space, "observation")
        self.outputs = flat_size(self.action_space, "action")
        self._environment, self._real = environment, real
        self._physics = functools.cache(functools.partial(physics_of, environment))
        state_size = len(start_of(environment, np.random.default_rng(0))[0])
        self._episodes = by_seeds(functools.partial(episodes_of, environment, state_size))

    def prepare_trial(self, trial: Trial) -> None:
        self._episodes(trial)

    def outcomes(self, networks: FlatPopulation, codec: Codec, trial: Trial) -> Pending[Outcomes]:
        count = len(networks) * len(trial.seeds)
        networks = networks.to(trial.device)
        physics = self._physics(device_of(networks))
        if trial.behaviours and physics.behaviour is None:
            physics = physics._replace(behaviour=physics.observe, behaviour_size=self.inputs)
        numbers = 2 + physics.behaviour_size + 4 * self.inputs * trial.track_observations
        require_memory(8 * count * numbers, f"the results of {count:,} episodes")
        episodes = self._episodes(trial)._replace(track_observations=trial.track_observations)
        if trial.max_steps is not None and trial.max_steps < episodes.max_steps:
            episodes = episodes._replace(max_steps=trial.max_steps, noise=episodes.noise[:, : trial.max_steps].copy())
        return self._play(networks, physics, codec, episodes, trial)

    def _play(
        self, networks: FlatPopulation, physics: Physics, codec: Codec, episodes: Episodes, trial: Trial
    ) -> Pending[Outcomes]:
        return rollout(networks, physics, codec, episodes)

    def explore(self, networks: FlatPopulation, trial: Trial, noise: Noise) -> Experience:
        episodes = self._episodes(trial)._replace(track_observations=trial.track_observations)
        physics = self._physics("cuda" if is_gpu_array(noise.draws) else "cpu")
        return explore(networks, physics, self._codec(trial.normalization), episodes, noise)

    def test(self, population: Population, trial: Trial) -> Evaluation:
        evaluation = (self._real or self).evaluate(population, trial)
        if self._real is not None and self._environment.is_robot:
            _warn_if_apart(self.evaluate(population, trial), evaluation)
        return evaluation

    def succeeds(self, policy: Policy) -> bool | None:
        return _success(self._environment, policy)

    def close(self) -> None:
        if self._real is not None:
            self._real.close()


class UncompiledTask(GymTask):
    """A compiled environment run in plain Python, for debugging."""

    def __init__(
        self, environment: CompiledEnvironment, settings: EvaluationSettings, worker_options: WorkerOptions
    ) -> None:
        super().__init__(environment.to_gymnasium, settings, worker_options)
        self.name, self.threshold, self._environment = environment.name, environment.threshold, environment

    def succeeds(self, policy: Policy) -> bool | None:
        return _success(self._environment, policy)


def _warn_if_apart(twin: Evaluation, real: Evaluation) -> None:
    """Rounding sends single episodes different ways, so only a gap that chance cannot explain counts."""
    assert twin.scores is not None
    assert real.scores is not None
    gaps = twin.scores - real.scores
    chance = 4 * gaps.std(ddof=1) / gaps.size**0.5 if gaps.size > 1 else np.inf
    if abs(gaps.mean()) > max(0.1 * abs(real.scores.mean()), chance, 1e-3):
        message = "the champion scores %.5g in the twin, but %.5g in the real physics; try evaluation.compiled=false"
        logging.getLogger("neatgpu").warning(message, twin.scores.mean(), real.scores.mean())


def _success(environment: CompiledEnvironment, policy: Policy) -> bool | None:
    return None if environment.success is None else bool(environment.success(policy))
