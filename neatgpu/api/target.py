"""Keeping a run from aiming at a score that was set for another task."""

import warnings

from neatgpu.api.setup import preset
from neatgpu.config.origin import names_a_target, target_owner
from neatgpu.config.settings import Config, ConfigLike, settings_named_in
from neatgpu.runs.checkpoint import Checkpoint
from neatgpu.tasks.episodic_task import EpisodicTask
from neatgpu.tasks.registry import own_preset
from neatgpu.tasks.task import BatchTask, Task

_NO_TARGET = 'so nothing counts as solved; limits.stop_at sets a score of your own, or "none" to do without'


def with_valid_target(config: Config, given: object, task: Task) -> Config:
    """The settings without a preset's `stop_at` that is not for this task. It warns of whichever target is lost."""
    stop_at, owner = config.limits.stop_at, target_owner(config)
    change = task.change if isinstance(task, BatchTask) else None
    name = given if isinstance(given, str) else task.name
    if owner is not None and owner not in (name, task.name):
        _warn(f"the preset's target of {stop_at:g} is for {owner}, so it does not apply to {task.name}")
        return with_valid_target(_without_target(config), given, task)
    if change is None:
        return config
    if owner is not None:
        _warn(f"{task.name}'s target of {stop_at:g} does not hold with {change.how}, {_NO_TARGET}")
        return _without_target(config)
    if stop_at == "task" and change.old_threshold is not None:
        _warn(f"{task.name}'s threshold of {change.old_threshold:g} does not hold with {change.how}, {_NO_TARGET}")
    elif isinstance(stop_at, float) and stop_at == preset(own_preset(name)).limits.stop_at:  # as a saved config has it
        _warn(f"limits.stop_at is {stop_at:g} as for the usual {task.name}, which may not suit {change.how}")
    return config


def resumed_target(stored: Checkpoint, resumed: Checkpoint, changes: ConfigLike, task: Task) -> Config:
    """The resumed run's settings, without a `stop_at` that is left over from before its task was changed."""

    def terms(run: Checkpoint) -> tuple[object, ...]:
        env_args = run.recipe["env_args"] if stored.recipe and resumed.recipe and run.recipe else None
        return run.task_name, run.config.evaluation.max_steps, env_args

    config, stop_at = resumed.config, resumed.config.limits.stop_at
    given_again = isinstance(changes, Config) or names_a_target(settings_named_in(changes))
    left_over = isinstance(stop_at, float) and stop_at == stored.config.limits.stop_at and not given_again
    if left_over and isinstance(task, EpisodicTask) and terms(stored) != terms(resumed):
        _warn(f"the target of {stop_at:g} was set before the task was changed; give limits.stop_at again to keep it")
        return _without_target(config)
    return config


def _without_target(config: Config) -> Config:
    return config.updated({"limits.stop_at": "task"})


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=5)
