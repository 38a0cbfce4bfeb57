"""From what a user calls a task to a `Task`."""

import dataclasses
import functools
import importlib.util
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from neatgpu.config.run import EvaluationSettings
from neatgpu.errors import UsageError
from neatgpu.genome.genome import checked_sizes
from neatgpu.tasks.changes import adapted, change_from_registration, change_of_limit, changed
from neatgpu.tasks.compiled_game import compiled_game
from neatgpu.tasks.compiled_task import UncompiledTask
from neatgpu.tasks.dataset import Dataset
from neatgpu.tasks.environment import CompiledEnvironment
from neatgpu.tasks.factories import Factory, checked_factory, lending, sample_of, sharing, takes_size
from neatgpu.tasks.function_task import in_workers, is_called_for_each_genome
from neatgpu.tasks.gym_episode import Env
from neatgpu.tasks.gym_ids import factory_for, spec_of, threshold_of
from neatgpu.tasks.gym_task import GymTask
from neatgpu.tasks.layers import layers_of, statistics_keepers
from neatgpu.tasks.pettingzoo_games import (
    InTurns,
    as_gymnasium,
    is_pettingzoo,
    made_for_gymnasium,
    names_a_pettingzoo_game,
    pettingzoo_factory,
)
from neatgpu.tasks.registry import names_a_data_file, names_a_robot_file, own_task, registered_tasks
from neatgpu.tasks.robots.robot import Robot, robot_in_file
from neatgpu.tasks.simulator import VectorEnv
from neatgpu.tasks.spread_task import SpreadTask
from neatgpu.tasks.task import BatchTask, Task
from neatgpu.tasks.twins import compiled_task, planar_twin, reproduces, robot_task, without_box2d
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
    if names_a_pettingzoo_game(task):
        return _from_factory(pettingzoo_factory(str(task), env_args), settings, worker_options)
    own = own_task(task) if isinstance(task, str) else as_gymnasium(task)
    if isinstance(task, str) and (own is None or getattr(own, "stands_in_for", None)):
        twin = own if isinstance(own, CompiledEnvironment) else None
        spec = spec_of(task if twin is None else twin.name, registered_tasks)
        return _by_id(spec, twin, settings, env_args, worker_options)
    has_parameters = isinstance(own, CompiledEnvironment) and own.parameters
    is_object = isinstance(own, Task | CompiledEnvironment | Robot | gym.Env | gym.vector.VectorEnv)
    if is_object and env_args and not has_parameters:
        kinds = "a Gymnasium id, a factory, a file or a compiled environment's parameters"
        raise UsageError(f"env_args are for {kinds}, and this task takes none")
    if isinstance(own, Robot):
        return _own_robot(own, settings, worker_options)
    if isinstance(own, Task):
        return _as_given(own, settings, worker_options)
    if isinstance(own, CompiledEnvironment):
        environment, how = adapted(own, env_args, settings.max_steps)
        if not settings.compiled:
            return changed(UncompiledTask(environment, settings, worker_options), how)
        if environment.player is not None:
            return changed(compiled_game(environment, worker_options), how)
        return changed(compiled_task(environment, None, worker_options), how)
    if isinstance(own, gym.Env | gym.vector.VectorEnv):
        if worker_options.was_asked_for:
            raise UsageError("workers need their own environments: pass an id or a function that makes one")
        return _from_factory(lending(own), settings, WorkerOptions(), is_lent=True)
    return _from_factory(checked_factory(own, env_args), settings, worker_options)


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
    if settings.batched or spec.entry_point is None:
        return _from_factory(factory, settings, worker_options)
    planar = planar_twin(spec, env_args) if settings.compiled else None
    if planar is not None and not all(map(importlib.util.find_spec, ("Box2D", "pygame"))):
        return without_box2d(planar, spec, settings, env_args, worker_options)
    sample, matches = sample_of(factory), twin is not None and reproduces(twin, spec)
    task: BatchTask
    if stand_in := planar or (twin if matches and settings.compiled and not env_args else None):
        real = GymTask(factory, settings, worker_options if planar else WorkerOptions(), sample)  # Box2D is slow
        task = compiled_task(adapted(stand_in, {}, settings.max_steps)[0], real, worker_options)
    else:
        task = GymTask(factory, settings, worker_options, sample)
    if str(spec.entry_point).startswith("gymnasium.envs.mujoco."):
        task = robot_task(factory, task, settings, worker_options)
    if twin is not None and not matches and threshold_of(spec) == twin.threshold:
        return changed(task, "another registration")
    is_plain = not env_args and settings.max_steps is None
    return changed(task, None if is_plain else change_from_registration(layers_of(sample), settings.max_steps))


def _own_robot(robot: Robot, settings: EvaluationSettings, worker_options: WorkerOptions) -> Task:
    limited = dataclasses.replace(robot, max_steps=settings.max_steps or robot.max_steps)
    real = GymTask(limited.to_gymnasium, settings, worker_options)
    real.name, real.threshold = Path(robot.model).name, robot.threshold
    task = robot_task(limited.to_gymnasium, real, settings, worker_options)
    return changed(task, change_of_limit(robot.max_steps, limited.max_steps))


def _from_factory(
    factory: Factory, settings: EvaluationSettings, worker_options: WorkerOptions, is_lent: bool = False
) -> Task:
    sample = sample_of(factory)
    if is_pettingzoo(sample):
        factory, sample = functools.partial(made_for_gymnasium, factory), as_gymnasium(sample)
    task: BatchTask
    if isinstance(sample, gym.vector.VectorEnv):
        make_task = functools.partial(VectorTask, Simulators(factory, takes_size(factory), sample), settings)
        own = make_task()
        layers, can_be_remade = own.layers, False  # not for each episode, since its lanes share their wrappers
        task = SpreadTask(own, make_task, worker_options) if worker_options.was_asked_for else own
    else:
        sample.close()
        layers, second = layers_of(sample), sample_of(factory)
        can_be_remade = second.unwrapped is not sample.unwrapped
        task = GymTask(factory if can_be_remade or is_lent else sharing(factory), settings, worker_options, second)
        task.name = layers[-1].name if isinstance(layers[-1], InTurns) else task.name
    if not can_be_remade and (keepers := statistics_keepers(layers)):
        return changed(task, f"the wrapper {keepers[0]}, whose statistics the test episodes would share")
    return changed(task, change_from_registration(layers, settings.max_steps))


def _as_given(task: Task, settings: EvaluationSettings, worker_options: WorkerOptions) -> Task:
    checked_sizes(getattr(task, "inputs", None), getattr(task, "outputs", None))
    if task.self_play and not task.noisy:
        raise UsageError(f"{task.name} has self_play, so it must be noisy too: its scores depend on the opponents")
    if worker_options.was_asked_for and is_called_for_each_genome(task):
        return in_workers(task, worker_options, settings.worker_timeout)
    if worker_options.on_ray:
        raise UsageError(f"{task.name} scores whole populations itself, so ray can spread only a study's runs of it")
    return task
