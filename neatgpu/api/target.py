"""Keeping a run from aiming at a score that was set for another task."""

import warnings

from neatgpu.config.schema import dotted
from neatgpu.config.settings import Config, ConfigLike, settings_named_in
from neatgpu.runs.checkpoint import Checkpoint
from neatgpu.tasks.changes import FOR_DRAWING
from neatgpu.tasks.task import BatchTask, Task

_NO_TARGET = 'so nothing counts as solved; limits.stop_at sets a score of your own, or "none" to do without'


def change_of(task: Task) -> str:
    """How the task differs from the usual one of its name, or "" if it does not."""
    return task.change.how if isinstance(task, BatchTask) and task.change else ""


def warn_of_lost_threshold(config: Config, task: Task) -> None:
    if not isinstance(task, BatchTask) or task.change is None or task.change.old_threshold is None:
        return
    how, threshold = task.change
    if config.limits.stop_at == "task":
        _warn(f"{task.name}'s threshold of {threshold:g} does not hold with {how}, {_NO_TARGET}")
    elif config.limits.stop_at == threshold:  # the first release stored Pendulum's as a setting
        _warn(f"limits.stop_at is {threshold:g} as for the usual {task.name}, which may not suit {how}")


def task_differs(old: Checkpoint, new: Checkpoint) -> bool:
    """Whether a resumed run has another task, as far as both checkpoints can tell."""

    def arguments(run: Checkpoint) -> dict[str, object]:
        given = run.recipe["env_args"] if run.recipe and old.recipe and new.recipe else {}
        return {name: value for name, value in given.items() if name not in FOR_DRAWING}

    other_change = old.task_change is not None and old.task_change != new.task_change
    other_limit = old.config.evaluation.max_steps != new.config.evaluation.max_steps
    has_usual_limit = old.task_change == new.task_change == ""
    other_terms = arguments(old) != arguments(new) or (other_limit and not has_usual_limit)
    return old.task_name != new.task_name or other_change or other_terms


def without_old_target(config: Config, stored: Config, changes: ConfigLike) -> Config:
    """The settings for a run that resumes on another task. Its `stop_at` goes, unless the changes give it again."""
    stop_at = config.limits.stop_at
    given_again = not isinstance(changes, Config) and "limits.stop_at" in dict(dotted(settings_named_in(changes)))
    if not isinstance(stop_at, float) or stop_at != stored.limits.stop_at or given_again:
        return config
    _warn(f"the target of {stop_at:g} was set before the task was changed; to keep it, name limits.stop_at as a change")
    return config.updated({"limits.stop_at": "task"})


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=5)
