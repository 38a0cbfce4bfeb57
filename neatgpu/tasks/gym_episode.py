"""The episode loop for a single Gymnasium environment."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.cpu.actor import Actor
from neatgpu.kernels.exploration import RUNNING, TERMINATED, TRUNCATED
from neatgpu.kernels.layout import Array
from neatgpu.policy.masks import Masking
from neatgpu.policy.spaces import action_writer, flat_size, observation_reader
from neatgpu.tasks.global_generators import seed_generators
from neatgpu.tasks.old_gym import naming_old_methods

Env = gym.Env[Any, Any]
# The observation that a step led to, its reward, its ending, whether the outputs were finite, and its info.
Transition = tuple[Any, float, int, bool, dict[str, Any]]


class Episode(NamedTuple):
    """A finished episode, with its last observation and info."""

    score: float
    steps: int
    observation: Any
    info: dict[str, Any]


class EpisodeLoop:
    """Lets networks play in one environment, for at most `max_steps` each time."""

    def __init__(self, env: Env, max_steps: float) -> None:
        self.env, self._max_steps = env, max_steps
        self._read, self._write = observation_reader(env.observation_space), action_writer(env.action_space)
        self._shape = (flat_size(env.observation_space, "observation"),)
        self._masking = Masking(env.action_space)
        self.allowed: Array | None = None  # the outputs that the last step could choose from, if it had a mask

    def transitions(self, network: Actor, seed: int) -> Iterator[Transition]:
        """Play an episode, one step for each item. It seeds the global generators."""
        network.reset()
        seed_generators(seed)
        with naming_old_methods(self.env):
            start, steps, ending = self.env.reset(seed=seed), 0, RUNNING
            observation, info = start[0], start[-1]
            while ending == RUNNING:
                finite = network.step(self.flat(observation))
                self.allowed = self._masking.allowed_by(info)
                if self.allowed is not None:
                    self._masking.restrict(network, self.allowed)
                observation, reward, terminated, truncated, info = self.env.step(self._write(network.action))
                steps += 1
                ending = TERMINATED if terminated else TRUNCATED if truncated or steps >= self._max_steps else RUNNING
                yield observation, _number(reward), ending, finite, info

    def play(self, network: Actor, seed: int, after_step: Callable[[], None], max_steps: int | None = None) -> Episode:
        """Score an episode. An output that is not finite ends it, with a score of NaN."""
        total, steps = 0.0, 0
        for transition in itertools.islice(self.transitions(network, seed), max_steps):
            observation, reward, _, finite, info = transition
            after_step()
            total, steps = total + reward if finite else math.nan, steps + 1
            if not finite:
                break
        return Episode(total, steps, observation, info)

    def flat(self, observation: object) -> Array:
        """An observation as the network's inputs, before any normalization."""
        flat: Array = self._read(observation)
        if flat.shape != self._shape:
            expected = self.env.observation_space
            raise UsageError(f"the environment gave an observation of shape {flat.shape} for the space {expected}")
        return flat


def _number(reward: Any) -> float:
    """A reward as a float. Physics that is written with arrays leaves it in one, of any library."""
    if isinstance(reward, float | int):
        return float(reward)
    try:
        return float((reward if hasattr(reward, "item") else np.asarray(reward)).item())
    except (TypeError, ValueError, RuntimeError):
        raise UsageError(f"the environment's reward must be one number, got {describe(reward)}") from None
