"""Gymnasium environments by id, with short messages for what goes wrong."""

import functools
import importlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from neatgpu.errors import UsageError, describe, nearest
from neatgpu.kernels.devices import install_hint


def spec_of(name: str, other_names: Iterable[str]) -> EnvSpec:
    """The registration of `Name-v0` or `module:Name-v0`."""
    module, _, env_id = name.rpartition(":")
    if module:
        import_user_module(module)
    try:
        return gym.spec(env_id)
    except gym.error.Error:
        if module:
            kinds = "a registered Gymnasium id, an ng.CompiledEnvironment or an ng.Task"
            raise UsageError(f"unknown task: in module {module}, {describe(env_id)} is not {kinds}") from None
        known = {known.lower(): known for known in sorted([*gym.registry, *other_names])}
        newest = [known[key] for key in known if key.startswith(env_id.lower().rpartition("-v")[0] + "-v")]
        suggestion = newest[-1] if newest else known[nearest(env_id.lower(), known)]
        raise UsageError(f"unknown task {describe(env_id)}; the nearest is {suggestion!r}") from None


def import_user_module(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except (ImportError, TypeError, ValueError) as error:
        raise UsageError(f"cannot import the task's module {describe(module)}: {error}") from error


def factory_for(spec: EnvSpec, env_args: Mapping[str, Any], max_steps: int | None) -> Callable[[], gym.Env[Any, Any]]:
    """It carries the whole registration, so a worker need not repeat the user's `gym.register`."""
    limit = {} if max_steps is None else {"max_episode_steps": max_steps}
    return functools.partial(_make, spec, {"disable_env_checker": True, **env_args, **limit})


def _make(spec: EnvSpec, arguments: dict[str, Any]) -> gym.Env[Any, Any]:
    try:
        return gym.make(spec, **arguments)
    except (gym.error.DependencyNotInstalled, ImportError) as error:
        for extra in ("box2d", "mujoco"):
            if str(spec.entry_point).startswith(f"gymnasium.envs.{extra}"):
                raise UsageError(f"{spec.id} needs the {extra} extra; {install_hint(extra)}") from None
        raise UsageError(f"{spec.id} cannot be made: {error}") from None
    except Exception as error:
        reason = str(error).partition(" was raised from the environment creator")[0]
        raise UsageError(f"{spec.id} cannot be made: {type(error).__name__}: {reason}") from error
