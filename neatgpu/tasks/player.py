"""The jobs that a Gymnasium environment does, in a worker or in this process."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.array_coding import masked
from neatgpu.kernels.cpu.actor import Actor
from neatgpu.kernels.episodes import Codec
from neatgpu.kernels.exploration import Trace
from neatgpu.kernels.flat import FlatPopulation, actor
from neatgpu.kernels.layout import Array
from neatgpu.tasks.global_generators import seed_generators, seeded_generators
from neatgpu.tasks.gym_episode import Env, Episode, EpisodeLoop
from neatgpu.tasks.two_players import Opposition, opponent_of


class ScoringJob(NamedTuple):
    networks: FlatPopulation
    codec: Codec
    episodes: list[tuple[int, int]]  # (network, seed)
    track_observations: bool
    behaviours: bool
    remake: bool  # each episode has a new environment
    opposition: Opposition | None  # in a game of two
    max_steps: int | None  # if they are to end before the environment's limit


class Lane(NamedTuple):
    network: int
    seeds: list[int]  # of its episodes, in turn
    noise: Array  # (steps, outputs), scaled


class ExploringJob(NamedTuple):
    networks: FlatPopulation
    codec: Codec
    lanes: list[Lane]


class ScoredEpisodes(NamedTuple):
    """The result of a `ScoringJob`, with an entry for each episode."""

    scores: Array
    steps: Array
    moments: Array
    behaviours: list[Array | None]


class Player:
    """A pool's handler, which plays in one environment of its own."""

    def __init__(self, factory: Callable[[], Env], max_steps: float, remake: bool) -> None:
        with seeded_generators():
            self._factory, self._loop = factory, EpisodeLoop(factory(), max_steps)
        # BipedalWalker keeps its Box2D world over resets, so an episode would depend on those played before it.
        kinds = type(self._loop.env.unwrapped).__mro__
        self._remake = remake or any(kind.__name__ == "BipedalWalker" for kind in kinds)

    def close(self) -> None:
        self._loop.env.close()

    @seeded_generators()
    def __call__(self, job: ScoringJob | ExploringJob, heartbeat: Callable[[], None]) -> ScoredEpisodes | list[Trace]:
        network_for = functools.lru_cache(1)(lambda genome: actor(job.networks, genome, job.codec))
        if isinstance(job, ExploringJob):
            return [self._explore(network_for(lane.network), lane, heartbeat) for lane in job.lanes]
        count = len(job.episodes)
        scores, steps = np.empty(count), np.empty(count, np.int32)
        moments = np.zeros((count, 2, job.networks.inputs * job.track_observations))
        behaviours, opponents = [], _opponents_in(job.opposition)
        for i, (genome, seed) in enumerate(job.episodes):
            heartbeat()
            loop = self._loop_for(seed, job.remake)
            if opponents:
                loop.env.get_wrapper_attr("face")(*opponents[opponent_of(seed, len(opponents))])
            episode = loop.play(network_for(genome), seed, heartbeat, job.max_steps)
            scores[i], steps[i] = episode.score, episode.steps
            moments[i] = network_for(genome).moments[:, : moments.shape[2]]
            if job.behaviours:
                behaviours.append(self._behaviour(episode) if math.isfinite(episode.score) else None)
        if opponents:  # exploration meets the random player, whichever jobs came before
            self._loop.env.get_wrapper_attr("face")(None, 1.0)
        return ScoredEpisodes(scores, steps, moments, behaviours)

    def _behaviour(self, episode: Episode) -> Array:
        info = episode.info
        try:
            described = info["behaviour"] if "behaviour" in info else self._loop.flat(episode.observation)
            return np.array(described, np.float64).ravel()
        except (TypeError, ValueError):
            raise UsageError(f'info["behaviour"] must be numbers, got {describe(info.get("behaviour"))}') from None

    def _explore(self, network: Actor, lane: Lane, heartbeat: Callable[[], None]) -> Trace:
        (length, outputs), inputs = lane.noise.shape, network.inputs
        trace = Trace._make(np.empty((length, width)) for width in (inputs, inputs, outputs, 1, 1))
        episodes = (self._loop_for(seed).transitions(network, seed) for seed in itertools.cycle(lane.seeds))
        transitions = itertools.chain.from_iterable(episodes)
        for i in range(length):
            heartbeat()
            network.noise[:] = lane.noise[i]
            following, trace.rewards[i], trace.endings[i], _, _ = next(transitions)
            trace.observations[i], trace.following[i] = network.observation, self._loop.flat(following)
            allowed = self._loop.allowed
            trace.samples[i] = network.outputs if allowed is None else masked(network.outputs, allowed)
        return trace

    def _loop_for(self, seed: int, remake: bool = False) -> EpisodeLoop:
        """The loop for the next episode, on a new environment where each episode needs one."""
        if remake or self._remake:
            self._loop.env.close()
            seed_generators(seed)
            self._loop.env = self._factory()
        return self._loop


def _opponents_in(opposition: Opposition | None) -> list[tuple[Actor, float]]:
    if opposition is None:
        return []
    networks, codec, random_moves = opposition
    return [(actor(networks, i, codec), random_moves) for i in range(len(networks))]
