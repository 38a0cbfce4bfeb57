"""Settling a run's settings and device from what the user gave."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from neatgpu.config.files import StrPath
from neatgpu.config.settings import Config
from neatgpu.errors import UsageError, describe
from neatgpu.kernels.devices import Device, choose_device
from neatgpu.tasks.registry import named_preset, task_preset
from neatgpu.tasks.task import Task

ConfigLike = Config | Mapping[str, Any] | StrPath | None


def preset(name: str) -> Config:
    """The tuned settings of a built-in task, by the task's name. "default" gives the plain defaults."""
    file = named_preset(name)
    return Config() if file is None else Config.load(file)


def layered_config(task: object, config: ConfigLike, preset_name: str | None = None) -> Config:
    """A `Config` is complete. A file or a mapping changes the preset, which is the task's own unless named."""
    if preset_name is None:
        preset_name = task if isinstance(task, str) and task_preset(task) else "default"
    return changed_config(preset(preset_name), config)


def changed_config(base: Config, config: ConfigLike) -> Config:
    if isinstance(config, Config):
        return config
    if isinstance(config, str | PathLike):
        return Config.load(config, base=base)
    if config is not None and not isinstance(config, Mapping):
        raise UsageError(f"config must be an ng.Config, a dict of changes or a file's path, got {describe(config)}")
    return base.updated(config or {})


def device_for(task: Task, request: str) -> Device:
    if task.uses_gpu:
        return choose_device(request)
    if request != "auto":
        choose_device(request)
    return Device("cpu", f"{task.name} runs in Python, which a GPU would only wait for")
