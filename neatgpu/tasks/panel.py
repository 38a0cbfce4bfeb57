"""Opponents that the user names: policies, genomes or saved files."""

import dataclasses
import os
from collections.abc import Iterable

from neatgpu.config.self_play import SelfPlaySettings
from neatgpu.errors import UsageError, describe
from neatgpu.genome.genome import Genome
from neatgpu.policy.normalization import neutral
from neatgpu.policy.policy import Policy, as_policy
from neatgpu.storage.files import StrPath
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.encoded_task import EncodedTask
from neatgpu.tasks.task import Task, Trial, require_sizes

Opponent = Policy | Genome | StrPath


def against_the_panel(trial: Trial, settings: SelfPlaySettings, task: Task) -> Trial:
    """The trial with the opponents that the settings name, if they name any."""
    if not settings.panel:
        return trial
    panel = panel_of(settings.panel, task, "self_play.panel")
    return dataclasses.replace(trial, opponents=panel, random_moves=settings.random_moves)


def panel_of(opponents: Opponent | Iterable[Opponent], task: Task, name: str) -> Batch:
    """The opponents' networks, each under its own normalization. `name` is what the user gave them as."""
    if not task.self_play:
        raise UsageError(f"{name} is for games of two, and {task.name} is not one")
    is_one = isinstance(opponents, str) or not isinstance(opponents, Iterable)
    listed = [opponents] if is_one else list(opponents)  # type: ignore[arg-type]
    if not listed or not all(isinstance(each, Policy | Genome | str | os.PathLike) for each in listed):
        raise UsageError(f"{name} must be policies, genomes or their files, got {describe(opponents)}")
    policies = list(map(as_policy, listed))  # type: ignore[arg-type]
    played = task.inner if isinstance(task, EncodedTask) else task
    for policy in policies:
        require_sizes(played, (policy.genome.inputs, policy.genome.outputs), f"the networks of {name}")
    unscaled = dataclasses.replace(neutral(played.inputs), epsilon=0.0, limit=None)
    return Batch(
        [each.genome for each in policies], normalizations=[each.normalization or unscaled for each in policies]
    )
