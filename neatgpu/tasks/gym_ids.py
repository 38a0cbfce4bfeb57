"""Gymnasium environments by id, with short messages for what goes wrong."""

import functools
import importlib
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from neatgpu.errors import UsageError, describe, nearest
from neatgpu.kernels.devices import install_hint

_EXTRAS = {"box2d": "gymnasium.envs.box2d", "mujoco": "gymnasium.envs.mujoco", "mjx": "neatgpu.environments.mjx"}
_OWN_THRESHOLDS = {"Pendulum-v1": -200.0}  # for ids to which Gymnasium gives none


def spec_of(name: str, other_names: Callable[[], Iterable[str]] = tuple) -> EnvSpec:
    """The registration of `Name-v0` or `module:Name-v0`.

    `other_names` lists further tasks to suggest. It is called only for an unknown name, since listing them is slow.
    """
    module, _, env_id = name.rpartition(":")
    if module:
        import_user_module(module)
    try:
        return gym.spec(env_id)
    except gym.error.Error:
        if module:
            kinds = "a registered Gymnasium id, an ng.CompiledEnvironment or an ng.Task"
            raise UsageError(f"unknown task: in module {module}, {describe(env_id)} is not {kinds}") from None
        known = {known.lower(): known for known in sorted([*gym.registry, *other_names()])}
        newest = [known[key] for key in known if key.startswith(env_id.lower().rpartition("-v")[0] + "-v")]
        suggestion = newest[-1] if newest else known[nearest(env_id.lower(), known)]
        raise UsageError(f"unknown task {describe(env_id)}; the nearest is {suggestion!r}") from None


def threshold_of(spec: EnvSpec | None) -> float | None:
    if spec is None:
        return None
    return _OWN_THRESHOLDS.get(spec.id) if spec.reward_threshold is None else spec.reward_threshold


def import_user_module(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except (ImportError, TypeError, ValueError) as error:
        raise UsageError(f"cannot import the task's module {describe(module)}: {error}") from error


def factory_for(
    spec: EnvSpec, env_args: Mapping[str, Any], max_steps: int | None, batched: bool = False
) -> Callable[..., Any]:
    """A function that makes a registered environment.

    It carries the whole registration, so a worker need not repeat the user's `gym.register`.
    If it is `batched`, or the id has no other form, it takes `num_envs` and makes the id's own vector environment.
    """
    arguments = {**env_args, **({} if max_steps is None else {"max_episode_steps": max_steps})}
    if not batched and spec.entry_point is not None:
        return functools.partial(_make, gym.make, spec, {"disable_env_checker": True, **arguments})
    if spec.vector_entry_point is None:
        raise UsageError(f"evaluation.batched needs a vector_entry_point, and {spec.id} is registered without one")
    if "num_envs" in arguments:
        raise UsageError("num_envs follows from the population and its episodes; evaluation.batch_size limits it")
    return functools.partial(_make_batch, spec, arguments)


def _make_batch(spec: EnvSpec, arguments: dict[str, Any], num_envs: int = 1) -> Any:
    return _make(gym.make_vec, spec, {**arguments, "num_envs": num_envs})


def _make(make: Callable[..., Any], spec: EnvSpec, arguments: dict[str, Any]) -> Any:
    try:
        return make(spec, **arguments)
    except (gym.error.DependencyNotInstalled, ImportError) as error:
        for extra, module in _EXTRAS.items():
            if str(spec.entry_point or spec.vector_entry_point).startswith(module):
                raise UsageError(f"{spec.id} needs the {extra} extra; {install_hint(extra)}") from None
        raise UsageError(f"{spec.id} cannot be made: {error}") from None
    except Exception as error:
        reason = str(error).partition(" was raised from the environment creator")[0]
        raise UsageError(f"{spec.id} cannot be made: {type(error).__name__}: {reason}") from error
