"""PettingZoo's games of two, as Gymnasium environments with the opponent inside."""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
from gymnasium import spaces

from neatgpu.errors import UsageError, describe, nearest
from neatgpu.kernels.devices import import_extra
from neatgpu.policy.masks import MASK_KEY
from neatgpu.tasks.two_players import PLAYER_KEY, REWARDS_KEY, AgainstOpponent

_PREFIX = "pettingzoo:"
_VIEW_KEY = "observation"  # beside the mask, in the observations of PettingZoo's board games


def names_a_pettingzoo_game(task: object) -> bool:
    return isinstance(task, str) and task.startswith(_PREFIX)


def pettingzoo_factory(name: str, env_args: Mapping[str, Any]) -> Callable[[], Any]:
    """A function that makes the game of a name such as `pettingzoo:classic/connect_four-v3`."""
    known, game = import_extra("pettingzoo.env_registry.registration", "pettingzoo").aec_registry, name[len(_PREFIX) :]
    if game not in known:
        raise UsageError(f"PettingZoo has no game {describe(game)}; the nearest is {nearest(game, known)!r}")
    return functools.partial(_make, known[game], dict(env_args))


def _make(spec: Any, env_args: dict[str, Any]) -> Any:
    import pettingzoo

    try:
        return pettingzoo.make("aec", spec, **env_args)
    except Exception as error:
        raise UsageError(f"{spec.id} cannot be made: {type(error).__name__}: {error}") from error


def is_pettingzoo(env: object) -> bool:
    package = sys.modules.get("pettingzoo")
    return package is not None and isinstance(env, package.AECEnv | package.ParallelEnv)


def as_gymnasium(env: Any) -> Any:
    """A game of PettingZoo's as one player meets it, and anything else as it is."""
    if not is_pettingzoo(env):
        return env
    if isinstance(env, sys.modules["pettingzoo"].ParallelEnv):
        from pettingzoo.utils import parallel_to_aec

        env = parallel_to_aec(env)
    return AgainstOpponent(InTurns(env))


def made_for_gymnasium(factory: Callable[[], Any]) -> Any:
    return as_gymnasium(factory())


class InTurns(gym.Env[Any, Any]):
    """A game that both players step in turn. It is over as soon as it is for either."""

    def __init__(self, game: Any) -> None:
        self._game, self._players = game, list(game.possible_agents)
        self.metadata, self.render_mode = dict(getattr(game, "metadata", {})), getattr(game, "render_mode", None)
        self.name = str(self.metadata.get("name", type(game.unwrapped).__name__))
        if len(self._players) != 2:
            raise UsageError(f"self-play needs a game of two, and {self.name} has {len(self._players)} players")
        first, second = ((game.observation_space(each), game.action_space(each)) for each in self._players)
        if first != second:
            raise UsageError(f"one network plays both seats of {self.name}, but their spaces differ: {first}, {second}")
        seen, self.action_space = first
        self._shows_mask = isinstance(seen, spaces.Dict) and MASK_KEY in seen.spaces
        self._has_view = self._shows_mask and seen.spaces.keys() == {MASK_KEY, _VIEW_KEY}
        self.observation_space = seen[_VIEW_KEY] if self._has_view else seen

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._game.reset(seed=seed, options=options)
        return self._turn()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        game, mover = self._game, self._players.index(self._game.agent_selection)
        game.step(action)
        rewards, (observation, info) = [float(game.rewards.get(each, 0)) for each in self._players], self._turn()
        endings = any(game.terminations.values()), any(game.truncations.values())
        return observation, rewards[mover], *endings, info | {REWARDS_KEY: rewards}

    def render(self) -> Any:
        return self._game.render()

    def close(self) -> None:
        self._game.close()

    def _turn(self) -> tuple[Any, dict[str, Any]]:
        mover = self._game.agent_selection
        seen, info = self._game.observe(mover), {**self._game.infos.get(mover, {})}
        info[PLAYER_KEY] = self._players.index(mover)
        if self._shows_mask:
            info[MASK_KEY] = seen[MASK_KEY]
        return seen[_VIEW_KEY] if self._has_view else seen, info
