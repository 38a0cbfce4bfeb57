"""Tasks that run a compiled twin in place of a real environment, which then judges the champion."""

import functools
import logging
from collections.abc import Callable, Mapping
from typing import Any

from gymnasium.envs.registration import EnvSpec

from neatgpu.config.run import EvaluationSettings
from neatgpu.kernels.devices import install_hint
from neatgpu.tasks.changes import adapted, changed, other_value
from neatgpu.tasks.compiled_task import CompiledTask
from neatgpu.tasks.environment import CompiledEnvironment
from neatgpu.tasks.gym_episode import Env
from neatgpu.tasks.gym_ids import threshold_of
from neatgpu.tasks.spread_task import SpreadTask
from neatgpu.tasks.task import BatchTask, Task
from neatgpu.workers.options import WorkerOptions


def compiled_task(environment: CompiledEnvironment, real: Task | None, worker_options: WorkerOptions) -> BatchTask:
    """The task for a compiled environment.

    Only Ray spreads it, since on one machine its kernels use every core already.
    """
    task = CompiledTask(environment, real)
    return (
        SpreadTask(task, functools.partial(CompiledTask, environment), worker_options)
        if worker_options.on_ray
        else task
    )


def reproduces(twin: CompiledEnvironment, spec: EnvSpec) -> bool:
    """Whether a twin matches an id, which may have been registered again with other arguments, wrappers or limits."""
    registered = (spec.entry_point, spec.max_episode_steps, threshold_of(spec))
    plain = not spec.kwargs and not spec.additional_wrappers
    return plain and registered == (twin.stands_in_for, twin.max_steps, twin.threshold)


def planar_twin(spec: EnvSpec, env_args: Mapping[str, Any]) -> CompiledEnvironment | None:
    if not str(spec.entry_point).startswith("gymnasium.envs.box2d."):
        return None
    from neatgpu.tasks.box2d.finding import twin_for  # its models take a while to make

    return twin_for(spec, env_args)


def without_box2d(
    twin: CompiledEnvironment,
    spec: EnvSpec,
    settings: EvaluationSettings,
    env_args: Mapping[str, Any],
    worker_options: WorkerOptions,
) -> Task:
    from neatgpu.tasks.box2d.finding import usual_arguments

    message = "the box2d extra is missing, so the score on %s is its twin's; for Gymnasium's own, %s"
    logging.getLogger("neatgpu").warning(message, spec.id, install_hint("box2d"))
    limited, how = adapted(twin, {}, settings.max_steps)
    return changed(compiled_task(limited, None, worker_options), other_value(env_args, usual_arguments(spec)) or how)


def robot_task(
    factory: Callable[[], Env], real: BatchTask, settings: EvaluationSettings, worker_options: WorkerOptions
) -> BatchTask:
    """The twin of a MuJoCo environment, with `real` as its judge, or `real` alone if it has none."""
    make_task = functools.partial(_twin_task, factory, real.name, real.threshold, settings.gaits)
    task = make_task(real) if settings.compiled else None
    if task is None:
        return real
    return SpreadTask(task, make_task, worker_options) if worker_options.on_ray else task


def _twin_task(
    factory: Callable[[], Env], name: str, threshold: float | None, gaits: bool, real: Task | None = None
) -> Any:
    from neatgpu.tasks.robots.finding import twin_for  # it imports MuJoCo

    twin = twin_for(factory, name, threshold, gaits)
    return twin and CompiledTask(twin, real)
