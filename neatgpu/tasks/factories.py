"""A user's function that makes environments, or an environment that stands in for one."""

import contextlib
import functools
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium as gym

from neatgpu.errors import UsageError, describe
from neatgpu.tasks.global_generators import seeded_generators
from neatgpu.tasks.gym_episode import Env
from neatgpu.tasks.old_gym import refuse_old_class
from neatgpu.tasks.pettingzoo_games import is_pettingzoo

Factory = Callable[..., Any]
_SAME_OBJECT = (
    "the factory returns the same environment each time, and neatgpu closes what a factory gives it; "
    "make a new one in each call, or pass the environment itself"
)


def checked_factory(factory: Any, env_args: Mapping[str, Any]) -> Factory:
    refuse_old_class(factory)
    if not callable(factory):
        kinds = "a Gymnasium id, an environment or its factory, an ng.CompiledEnvironment or an ng.Task"
        raise UsageError(f"the task must be {kinds}, got {describe(factory)}")
    try:
        inspect.signature(factory).bind(**_one_lane(factory) | dict(env_args))
    except TypeError as error:
        advice = "a fitness function goes inside ng.FitnessFunction(function, inputs=..., outputs=...)"
        advice += ", and the size of a vector environment is called num_envs"
        raise UsageError(f"cannot call the task as an environment factory ({error}); {advice}") from None
    return functools.partial(factory, **env_args)


def takes_size(factory: Factory) -> bool:
    return "num_envs" in inspect.signature(factory).parameters and "num_envs" not in getattr(factory, "keywords", ())


def sample_of(factory: Factory) -> Any:
    """An environment to look at. Only that tells whether the factory makes single or vector ones."""
    with seeded_generators():
        env = factory(**_one_lane(factory))
    refuse_old_class(env)
    if not isinstance(env, gym.Env | gym.vector.VectorEnv) and not is_pettingzoo(env):
        raise UsageError(f"the factory must return a gymnasium.Env or a VectorEnv, got {describe(env)}")
    return env


def _one_lane(factory: Factory) -> dict[str, int]:
    """The arguments for a factory that takes `num_envs` without a default."""
    lanes = inspect.signature(factory).parameters.get("num_envs")
    return {"num_envs": 1} if lanes and lanes.default is lanes.empty else {}


def lending(env: Any) -> Factory:
    """A factory for the user's own environment, which is theirs to close."""
    return functools.partial(_Borrowed if isinstance(env, gym.Env) else _BorrowedBatch, env)


def sharing(factory: Factory) -> Factory:
    """In place of a factory that has only one environment. Most work on after a `close`, so this only warns."""
    warnings.warn(_SAME_OBJECT, stacklevel=2)
    return lambda: _Closed(factory())


class _Borrowed(gym.Wrapper[Any, Any, Any, Any]):
    def close(self) -> None:
        pass


class _BorrowedBatch(gym.vector.VectorWrapper):
    def close(self, **arguments: Any) -> None:
        pass


class _Closed(_Borrowed):
    """An environment that has been closed, which is the likely cause if it fails."""

    env: Env

    def reset(self, **arguments: Any) -> Any:
        with _blaming_the_factory():
            return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        with _blaming_the_factory():
            return self.env.step(action)


@contextlib.contextmanager
def _blaming_the_factory() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UsageError(f"the environment raised {error!r}: {_SAME_OBJECT}") from error
