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
from neatgpu.errors import UsageError, describe
from neatgpu.genome.genome import checked_sizes
from neatgpu.tasks.compiled_task import CompiledTask, UncompiledTask
from neatgpu.tasks.dataset import Dataset
from neatgpu.tasks.environment import CompiledEnvironment, with_parameters
from neatgpu.tasks.function_task import in_workers, is_called_for_each_genome
from neatgpu.tasks.gym_episode import Env
from neatgpu.tasks.gym_ids import factory_for, spec_of
from neatgpu.tasks.gym_task import GymTask
from neatgpu.tasks.registry import names_a_data_file, names_a_robot_file, own_task, registered_tasks
from neatgpu.tasks.robots.robot import Robot, robot_in_file
from neatgpu.tasks.simulator import VectorEnv
from neatgpu.tasks.spread_task import SpreadTask
from neatgpu.tasks.task import Task
from neatgpu.tasks.vector_task import Simulators, VectorTask
from neatgpu.workers.options import WorkerOptions, checked_worker_options

TaskLike = str | Path | Task | CompiledEnvironment | Robot | Env | VectorEnv | Callable[..., Env | VectorEnv]


def resolve_task(
    task: TaskLike, settings: EvaluationSettings, env_args: Mapping[str, Any], workers: int | None, on_ray: bool = False
) -> Task:
    worker_options = checked_worker_options(workers, on_ray)
    if names_a_data_file(task):
        return _as_given(_from_file(str(task), env_args), settings, worker_options)
    if names_a_robot_file(task):
        return _own_robot(robot_in_file(str(task), env_args), settings, worker_options)
    own = own_task(task) if isinstance(task, str) else task
    if isinstance(task, str) and (own is None or getattr(own, "stands_in_for", None)):
        twin = own if isinstance(own, CompiledEnvironment) else None
        spec = spec_of(task if twin is None else twin.name, registered_tasks)
        return _by_id(spec, twin, settings, env_args, worker_options)
    if isinstance(own, CompiledEnvironment) and own.parameters:
        own, env_args = with_parameters(own, env_args), {}
    if isinstance(own, Task | CompiledEnvironment | Robot | gym.Env | gym.vector.VectorEnv) and env_args:
        kinds = "a Gymnasium id, a factory, a file or a compiled environment's parameters"
        raise UsageError(f"env_args are for {kinds}, and this task takes none")
    if isinstance(own, Robot):
        return _own_robot(own, settings, worker_options)
    if isinstance(own, Task):
        return _as_given(own, settings, worker_options)
    if isinstance(own, CompiledEnvironment):
        limited = _limited(own, settings)
        return (
            _compiled(limited, None, worker_options)
            if settings.compiled
            else UncompiledTask(limited, settings, worker_options)
        )
    if isinstance(own, gym.Env | gym.vector.VectorEnv):
        if worker_options.was_asked_for:
            raise UsageError("workers need their own environments: pass an id or a function that makes one")
        lend: Any = _Borrowed if isinstance(own, gym.Env) else _BorrowedBatch
        return _from_factory(functools.partial(lend, own), settings, WorkerOptions())
    return _from_factory(_checked_factory(own, env_args), settings, worker_options)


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
    worker_options: WorkerOptions,
) -> Task:
    factory = factory_for(spec, env_args, settings.max_steps, settings.batched)
    if str(spec.entry_point).startswith("gymnasium.envs.mujoco.") and not settings.batched:
        return _robot(factory, GymTask(factory, settings, worker_options), settings, worker_options)
    if twin is None or not settings.compiled or settings.batched or env_args or not _reproduces(twin, spec):
        return _from_factory(factory, settings, worker_options)
    return _compiled(_limited(twin, settings), GymTask(factory, settings, WorkerOptions()), worker_options)


def _own_robot(robot: Robot, settings: EvaluationSettings, worker_options: WorkerOptions) -> Task:
    if settings.max_steps is not None:
        robot = dataclasses.replace(robot, max_steps=settings.max_steps, threshold=None)
    real = GymTask(robot.to_gymnasium, settings, worker_options)
    real.name, real.threshold = Path(robot.model).name, robot.threshold
    return _robot(robot.to_gymnasium, real, settings, worker_options)


def _robot(
    factory: Callable[[], Env], real: GymTask, settings: EvaluationSettings, worker_options: WorkerOptions
) -> Task:
    """The twin of a MuJoCo environment, with `real` as its judge, or `real` alone if it has none."""
    make_task = functools.partial(_twin_task, factory, real.name, real.threshold)
    task = make_task(real) if settings.compiled else None
    if task is None:
        return real
    return SpreadTask(task, make_task, worker_options) if worker_options.on_ray else task


def _twin_task(factory: Callable[[], Env], name: str, threshold: float | None, real: Task | None = None) -> Any:
    from neatgpu.tasks.robots.finding import twin_for  # it imports MuJoCo

    twin = twin_for(factory, name, threshold)
    return twin and CompiledTask(twin, real)


def _from_factory(factory: Callable[..., Any], settings: EvaluationSettings, worker_options: WorkerOptions) -> Task:
    """The task for a factory. Only what it returns tells whether it makes single or vector environments."""
    sized = "num_envs" in inspect.signature(factory).parameters and "num_envs" not in getattr(factory, "keywords", ())
    sample = factory(**_one_lane(factory))
    if not isinstance(sample, gym.vector.VectorEnv):
        return GymTask(factory, settings, worker_options, sample)
    make_task = functools.partial(VectorTask, Simulators(factory, sized, sample), settings)
    return SpreadTask(make_task(), make_task, worker_options) if worker_options.was_asked_for else make_task()


def _one_lane(factory: Callable[..., Any]) -> dict[str, int]:
    """The arguments for a factory that takes `num_envs` without a default."""
    lanes = inspect.signature(factory).parameters.get("num_envs")
    return {"num_envs": 1} if lanes and lanes.default is lanes.empty else {}


def _reproduces(twin: CompiledEnvironment, spec: EnvSpec) -> bool:
    """Whether a twin matches an id, which may have been registered again with other arguments, wrappers or limits."""
    registered = (spec.entry_point, spec.max_episode_steps, spec.reward_threshold)
    plain = not spec.kwargs and not spec.additional_wrappers
    return plain and registered == (twin.stands_in_for, twin.max_steps, twin.threshold)


def _limited(environment: CompiledEnvironment, settings: EvaluationSettings) -> CompiledEnvironment:
    """The environment under the settings' time limit.

    A threshold holds only for the episode length that it was set for.
    """
    if settings.max_steps is None:
        return environment
    return dataclasses.replace(environment, max_steps=settings.max_steps, threshold=None)


def _compiled(environment: CompiledEnvironment, real: Task | None, worker_options: WorkerOptions) -> Task:
    """The task for a compiled environment.

    Only Ray spreads it, since on one machine its kernels use every core already.
    """
    task = CompiledTask(environment, real)
    return (
        SpreadTask(task, functools.partial(CompiledTask, environment), worker_options)
        if worker_options.on_ray
        else task
    )


def _as_given(task: Task, settings: EvaluationSettings, worker_options: WorkerOptions) -> Task:
    checked_sizes(getattr(task, "inputs", None), getattr(task, "outputs", None))
    if worker_options.was_asked_for and is_called_for_each_genome(task):
        return in_workers(task, worker_options, settings.worker_timeout)
    if worker_options.on_ray:
        raise UsageError(f"{task.name} scores whole populations itself, so ray can spread only a study's runs of it")
    return task


def _checked_factory(factory: Any, env_args: Mapping[str, Any]) -> Callable[..., Any]:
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


class _Borrowed(gym.Wrapper[Any, Any, Any, Any]):
    """The user's own environment, which is theirs to close."""

    def close(self) -> None:
        pass


class _BorrowedBatch(gym.vector.VectorWrapper):
    def close(self, **arguments: Any) -> None:
        pass
