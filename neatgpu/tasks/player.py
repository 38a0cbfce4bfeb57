"""Stepping one Gymnasium environment with compiled CPU networks, in a worker or in this process."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.cpu.actor import Actor
from neatgpu.kernels.episodes import Codec
from neatgpu.kernels.exploration import RUNNING, TERMINATED, TRUNCATED, Trace
from neatgpu.kernels.flat import FlatPopulation, actor
from neatgpu.kernels.layout import Array
from neatgpu.policy.spaces import action_writer, flat_size, observation_reader

Env = gym.Env[Any, Any]


class ScoringJob(NamedTuple):
    networks: FlatPopulation
    codec: Codec
    episodes: list[tuple[int, int]]  # (network, seed)
    track_observations: bool
    behaviours: bool


class Lane(NamedTuple):
    network: int
    seeds: list[int]  # of its episodes, in turn
    noise: Array  # (steps, outputs), scaled


class ExploringJob(NamedTuple):
    networks: FlatPopulation
    codec: Codec
    lanes: list[Lane]


class Player:
    """Plays in one environment of its own."""

    def __init__(self, factory: Callable[[], Env], max_steps: float, remake: bool) -> None:
        self._factory, self._env, self._max_steps = factory, factory(), max_steps
        # BipedalWalker keeps its Box2D world over resets, so an episode would depend on those played before it.
        self._remake = remake or any(kind.__name__ == "BipedalWalker" for kind in type(self._env.unwrapped).__mro__)
        self._read = observation_reader(self._env.observation_space)
        self._shape = (flat_size(self._env.observation_space, "observation"),)
        self._write = action_writer(self._env.action_space)

    def close(self) -> None:
        self._env.close()

    def __call__(self, job: ScoringJob | ExploringJob, heartbeat: Callable[[], None]) -> Any:
        network_for = functools.lru_cache(1)(lambda genome: actor(job.networks, genome, job.codec))
        if isinstance(job, ExploringJob):
            return [self._explore(network_for(lane.network), lane, heartbeat) for lane in job.lanes]
        count = len(job.episodes)
        scores, steps = np.empty(count), np.empty(count, np.int32)
        moments = np.zeros((count, 2, job.networks.inputs * job.track_observations))
        behaviours = []
        for i, (genome, seed) in enumerate(job.episodes):
            scores[i], steps[i], observation, info = self._play(network_for(genome), seed, heartbeat)
            if job.behaviours:
                behaviours.append(self._behaviour(observation, info) if math.isfinite(scores[i]) else None)
            moments[i] = network_for(genome).moments[:, : moments.shape[2]]
        return scores, steps, moments, behaviours

    def _behaviour(self, observation: Any, info: dict[str, Any]) -> Array:
        try:
            return np.array(info["behaviour"] if "behaviour" in info else self._flat(observation), np.float64).ravel()
        except (TypeError, ValueError):
            raise UsageError(f'info["behaviour"] must be numbers, got {describe(info.get("behaviour"))}') from None

    def _play(self, network: Actor, seed: int, heartbeat: Callable[[], None]) -> tuple[float, int, Any, Any]:
        """The score, the steps, and the last observation and info."""
        observation, total, steps, ended = self._begin(network, seed), 0.0, 0, False
        while not ended and steps < self._max_steps:
            heartbeat()
            healthy = network.step(self._flat(observation))
            observation, reward, terminated, truncated, info = self._env.step(self._write(network.action))
            total, steps = total + float(reward) if healthy else math.nan, steps + 1
            ended = terminated or truncated or not healthy
        return total, steps, observation, info

    def _explore(self, network: Actor, lane: Lane, heartbeat: Callable[[], None]) -> Trace:
        (length, outputs), inputs = lane.noise.shape, network.inputs
        trace = Trace._make(np.empty((length, width)) for width in (inputs, inputs, outputs, 1, 1))
        seeds, steps = itertools.cycle(lane.seeds), 0
        for i in range(length):
            heartbeat()
            if not steps:
                seen = self._flat(self._begin(network, next(seeds)))
            trace.observations[i], network.noise[:] = seen, lane.noise[i]
            network.step(seen)
            observation, reward, terminated, truncated, _ = self._env.step(self._write(network.action))
            seen = self._flat(observation)
            ending = TERMINATED if terminated else TRUNCATED if truncated or steps + 1 >= self._max_steps else RUNNING
            trace.following[i], trace.samples[i] = seen, network.outputs
            trace.rewards[i], trace.endings[i] = reward, ending
            steps = steps + 1 if ending == RUNNING else 0
        return trace

    def _begin(self, network: Actor, seed: int) -> Any:
        if self._remake:
            self._env.close()
            self._env = self._factory()
        network.reset()
        return self._env.reset(seed=seed)[0]

    def _flat(self, observation: Any) -> Array:
        flat: Array = self._read(observation)
        if flat.shape != self._shape:
            expected = self._env.observation_space
            raise UsageError(f"the environment gave an observation of shape {flat.shape} for the space {expected}")
        return flat
