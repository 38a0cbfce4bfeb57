"""Any Gymnasium environment, stepped as it is by compiled CPU networks."""

import contextlib
import functools
import logging
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from neatgpu.config.settings import EvaluationSettings
from neatgpu.errors import UsageError, describe
from neatgpu.genome.genome import checked_sizes
from neatgpu.genome.population import Population
from neatgpu.kernels.cpu.actor import Actor
from neatgpu.kernels.cpu.threads import thread_count
from neatgpu.kernels.episodes import Codec, Outcomes
from neatgpu.kernels.flat import FlatPopulation, actor
from neatgpu.kernels.layout import Array
from neatgpu.policy.spaces import action_writer, codec_of, flat_size, observation_reader
from neatgpu.tasks.pool import Pool
from neatgpu.tasks.task import Evaluation, Task, Trial, evaluation_of

Env = gym.Env[Any, Any]
STEPS_WITHOUT_A_TIME_LIMIT = 10_000


class _Job(NamedTuple):
    networks: FlatPopulation
    codec: Codec
    episodes: list[tuple[int, int]]  # (network, seed)
    track_observations: bool


class _Player:
    """Plays episodes in one environment of its own."""

    def __init__(self, factory: Callable[[], Env], max_steps: float, remake: bool) -> None:
        self._factory, self._env, self._max_steps = factory, factory(), max_steps
        # BipedalWalker keeps its Box2D world over resets, so an episode would depend on those played before it.
        self._remake = remake or any(kind.__name__ == "BipedalWalker" for kind in type(self._env.unwrapped).__mro__)
        self._read = observation_reader(self._env.observation_space)
        self._write = action_writer(self._env.action_space)

    def close(self) -> None:
        self._env.close()

    def __call__(self, job: _Job, heartbeat: Callable[[], None]) -> tuple[Array, Array, Array]:
        count = len(job.episodes)
        scores, steps = np.empty(count), np.empty(count, np.int32)
        moments = np.zeros((count, 2, job.networks.inputs * job.track_observations))
        network_for = functools.lru_cache(1)(lambda genome: actor(job.networks, genome, job.codec))
        for i, (genome, seed) in enumerate(job.episodes):
            scores[i], steps[i] = self._play(network_for(genome), seed, heartbeat)
            moments[i] = network_for(genome).moments[:, : moments.shape[2]]
        return scores, steps, moments

    def _play(self, network: Actor, seed: int, heartbeat: Callable[[], None]) -> tuple[float, int]:
        if self._remake:
            self._env.close()
            self._env = self._factory()
        network.reset()
        observation, _ = self._env.reset(seed=seed)
        total, steps, ended = 0.0, 0, False
        while not ended and steps < self._max_steps:
            heartbeat()
            flat = self._read(observation)
            if flat.shape != network.observation.shape:
                expected = self._env.observation_space
                raise UsageError(f"the environment gave an observation of shape {flat.shape} for the space {expected}")
            network.observation[:] = flat
            healthy = network.step()
            observation, reward, terminated, truncated, _ = self._env.step(self._write(network.action))
            total, steps = total + float(reward) if healthy else math.nan, steps + 1
            ended = terminated or truncated or not healthy
        return total, steps


class GymTask(Task):
    noisy = True
    uses_gpu = False

    def __init__(self, factory: Callable[[], Env], settings: EvaluationSettings, workers: int | None) -> None:
        env = factory()
        if not isinstance(env, gym.Env):
            raise UsageError(f"the factory must return a gymnasium.Env, got {describe(env)}")
        with contextlib.closing(env):
            self.observation_space, self.action_space = env.observation_space, env.action_space
            spec = env.unwrapped.spec
            limit = settings.max_steps or (math.inf if _has_time_limit(env) else STEPS_WITHOUT_A_TIME_LIMIT)
        self.name = spec.id if spec else type(env.unwrapped).__name__
        self.threshold = spec.reward_threshold if spec and settings.max_steps is None else None
        sizes = flat_size(self.observation_space, "observation"), flat_size(self.action_space, "action")
        self.inputs, self.outputs = checked_sizes(*sizes)
        if limit == STEPS_WITHOUT_A_TIME_LIMIT and not settings.max_steps:
            message = "%s has no time limit, so episodes end after %d steps; evaluation.max_steps changes that"
            logging.getLogger("neatgpu").info(message, self.name, limit)
        make_player = functools.partial(_Player, factory, limit, settings.remake)
        self._pool = Pool(make_player, thread_count() if workers is None else workers, settings.worker_timeout)

    def evaluate(self, population: Population, trial: Trial) -> Evaluation:
        codec, count = codec_of(self.inputs, self.action_space, trial.normalization), len(trial.seeds)
        actor(population.flatten(), 0, codec)  # compile once, here, for the workers to find in the cache
        jobs = []
        for part in self._pool.parts_for(len(population) * count):
            first, last = part[0] // count, part[-1] // count
            episodes = [(item // count - first, trial.seeds[item % count]) for item in part]
            jobs.append(_Job(population[first : last + 1].flatten(), codec, episodes, trial.track_observations))
        shape = (len(population), count)
        columns = (np.concatenate(parts) for parts in zip(*self._pool.map(jobs), strict=True))
        scores, steps, moments = (column.reshape(shape + column.shape[1:]) for column in columns)
        return evaluation_of(Outcomes(scores, steps, np.empty((*shape, 0)), moments), trial)

    def close(self) -> None:
        self._pool.close()


def _has_time_limit(env: Env) -> bool:
    return isinstance(env, gym.wrappers.TimeLimit) or (isinstance(env, gym.Wrapper) and _has_time_limit(env.env))
