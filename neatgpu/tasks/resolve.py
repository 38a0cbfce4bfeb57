"""From what a user calls a task to a `Task`."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from neatgpu.config.settings import EvaluationSettings
from neatgpu.errors import UsageError, describe, whole_number
from neatgpu.genome.genome import checked_sizes
from neatgpu.tasks.compiled_task import CompiledTask, UncompiledTask
from neatgpu.tasks.dataset import Dataset
from neatgpu.tasks.environment import CompiledEnvironment
from neatgpu.tasks.function_task import FitnessFunction, in_workers
from neatgpu.tasks.gym_ids import factory_for, spec_of
from neatgpu.tasks.gym_task import Env, GymTask
from neatgpu.tasks.pool import MAX_WORKERS
from neatgpu.tasks.registry import names_a_data_file, own_task, registered_tasks
from neatgpu.tasks.task import Task

TaskLike = str | Path | Task | CompiledEnvironment | Env | Callable[..., Env]


def resolve_task(
    task: TaskLike, settings: EvaluationSettings, env_args: Mapping[str, Any], workers: int | None
) -> Task:
    if workers is not None:
        workers = whole_number("workers", workers, high=MAX_WORKERS)
    if names_a_data_file(task):
        return _from_file(str(task), env_args)
    own = own_task(task) if isinstance(task, str) else task
    if isinstance(task, str) and (own is None or getattr(own, "stands_in_for", None)):
        twin = own if isinstance(own, CompiledEnvironment) else None
        spec = spec_of(task if twin is None else twin.name, registered_tasks())
        return _by_id(spec, twin, settings, env_args, workers)
    if isinstance(own, Task | CompiledEnvironment | gym.Env) and env_args:
        raise UsageError("env_args are for a Gymnasium id, a factory or a CSV file, and this task is none of them")
    if isinstance(own, Task):
        return _as_given(own, settings, workers)
    if isinstance(own, CompiledEnvironment):
        return _compiled(own, settings, workers)
    if isinstance(own, gym.Env):
        if workers:
            raise UsageError("workers need their own environments: pass an id or a function that makes one")
        return GymTask(functools.partial(_Borrowed, own), settings, 0)
    return GymTask(_checked_factory(own, env_args), settings, workers)


def _from_file(path: str, env_args: Mapping[str, Any]) -> Task:
    try:
        inspect.signature(Dataset.from_csv).bind(path, **env_args)
    except TypeError as error:
        raise UsageError(f"the env_args of a CSV file are those of ng.Dataset.from_csv: {error}") from None
    return Dataset.from_csv(path, **env_args)


def _by_id(
    spec: EnvSpec,
    twin: CompiledEnvironment | None,
    settings: EvaluationSettings,
    env_args: Mapping[str, Any],
    workers: int | None,
) -> Task:
    factory = factory_for(spec, env_args, settings.max_steps)
    if twin is None or not settings.compiled or env_args or not _reproduces(twin, spec):
        return GymTask(factory, settings, workers)
    return CompiledTask(_limited(twin, settings), real=GymTask(factory, settings, 0))


def _reproduces(twin: CompiledEnvironment, spec: EnvSpec) -> bool:
    """The id may have been registered again with other arguments, wrappers or limits."""
    registered = (spec.entry_point, spec.max_episode_steps, spec.reward_threshold)
    plain = not spec.kwargs and not spec.additional_wrappers
    return plain and registered == (twin.stands_in_for, twin.max_steps, twin.threshold)


def _limited(environment: CompiledEnvironment, settings: EvaluationSettings) -> CompiledEnvironment:
    """A threshold holds only for the episode length that it was set for."""
    if settings.max_steps is None:
        return environment
    return dataclasses.replace(environment, max_steps=settings.max_steps, threshold=None)


def _compiled(environment: CompiledEnvironment, settings: EvaluationSettings, workers: int | None) -> Task:
    limited = _limited(environment, settings)
    return CompiledTask(limited) if settings.compiled else UncompiledTask(limited, settings, workers)


def _as_given(task: Task, settings: EvaluationSettings, workers: int | None) -> Task:
    checked_sizes(getattr(task, "inputs", None), getattr(task, "outputs", None))
    return in_workers(task, workers, settings.worker_timeout) if workers and isinstance(task, FitnessFunction) else task


def _checked_factory(factory: Any, env_args: Mapping[str, Any]) -> Callable[[], Env]:
    if not callable(factory):
        kinds = "a Gymnasium id, an environment or its factory, an ng.CompiledEnvironment or an ng.Task"
        raise UsageError(f"the task must be {kinds}, got {describe(factory)}")
    try:
        inspect.signature(factory).bind(**env_args)
    except TypeError as error:
        advice = "a fitness function goes inside ng.FitnessFunction(function, inputs=..., outputs=...)"
        raise UsageError(f"cannot call the task as an environment factory ({error}); {advice}") from None
    return functools.partial(factory, **env_args)


class _Borrowed(gym.Wrapper[Any, Any, Any, Any]):
    """The user's own environment, which is theirs to close."""

    def close(self) -> None:
        pass
