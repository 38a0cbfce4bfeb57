"""A game of two as one of its players meets it: a Gymnasium environment whose other player is part of it.

All follows from an episode's seed: the seat, the opponent, and when and how the opponent moves at random.
"""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population
from neatgpu.kernels.cpu.actor import Actor
from neatgpu.kernels.episodes import Codec
from neatgpu.kernels.flat import FlatPopulation, actor
from neatgpu.kernels.layout import Array
from neatgpu.policy.masks import Masking
from neatgpu.policy.spaces import Space, action_writer, codec_of, flat_size, observation_reader

# In the info of an environment that both players step in turn: who is to move, and what the last move paid each.
PLAYER_KEY, REWARDS_KEY = "player", "rewards"


class Opposition(NamedTuple):
    """The networks that others are scored against, and the chance that a move of theirs is a random one."""

    networks: FlatPopulation
    codec: Codec
    random_moves: float


def random_player(inputs: int, action_space: Space) -> Opposition:
    blank = Population([Genome(inputs, flat_size(action_space, "action"))])
    return Opposition(blank.flatten(), codec_of(inputs, action_space, None), 1.0)


def seat_of(seed: Any) -> Any:
    """The player that the scored network is. A trial's seeds are consecutive, so it takes both seats in turn."""
    return seed % 2


def opponent_of(seed: Any, opponents: int) -> Any:
    return seed // 2 % opponents


def move_generator(seed: int) -> np.random.Generator:
    """Draws `1 + outputs` numbers for each move, apart from those of the environment."""
    return np.random.default_rng([seed, 1])


class AgainstOpponent(gym.Wrapper[Any, Any, Any, Any]):
    """A step is one's own move and the opponent's replies. The opponent moves at random, until `face` names another."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._read, self._write = observation_reader(env.observation_space), action_writer(env.action_space)
        self._masking, dice = Masking(env.action_space), random_player(1, env.action_space)
        self._dice = actor(dice.networks, 0, dice.codec)  # its outputs are its noise
        self.face(None, 1.0)

    def face(self, opponent: Actor | None, random_moves: float) -> None:
        self._opponent, self._random_moves = opponent, random_moves

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._observation, self._info = self.env.reset(seed=seed, options=options)
        number = int(self.np_random.integers(2**31)) if seed is None else seed
        self._seat, self._generator = seat_of(number), move_generator(number)
        self._reward, self._ending = 0.0, (False, False)
        if self._opponent is not None:
            self._opponent.reset()
        self._let_opponent_move()
        return self._observation, self._info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not any(self._ending):  # the opponent's opening may have ended the game
            self._draws()
            self._move(action)
            self._let_opponent_move()
        reward, self._reward = self._reward, 0.0
        return self._observation, reward, *self._ending, self._info

    def _move(self, action: Any) -> None:
        self._observation, _, terminated, truncated, self._info = self.env.step(action)
        self._reward, self._ending = self._reward + self._info[REWARDS_KEY][self._seat], (terminated, truncated)

    def _let_opponent_move(self) -> None:
        while self._info[PLAYER_KEY] != self._seat and not any(self._ending):
            mover, draws = self._opponent, self._draws()
            if mover is not None:
                mover.step(self._read(self._observation))  # even before a random move, for its memory
            if mover is None or float(draws[0]) < self._random_moves:
                mover = self._dice
                mover.noise[:] = 2.0 * draws[1:] - 1.0
                mover.step(np.zeros(1))
            if (allowed := self._masking.allowed_by(self._info)) is not None:
                self._masking.restrict(mover, allowed)
            self._move(self._write(mover.action))

    def _draws(self) -> Array:
        return self._generator.random(1 + len(self._dice.noise), np.float32)
