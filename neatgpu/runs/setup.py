"""Settling a run's settings and device from what the user gave."""

from neatgpu.config.settings import Config, ConfigLike, changed_config
from neatgpu.kernels.devices import Device, choose_device
from neatgpu.tasks.registry import named_preset, task_preset
from neatgpu.tasks.task import Task


def preset(name: str) -> Config:
    """The tuned settings of a built-in task, by the task's name. "default" gives the plain defaults."""
    file = named_preset(name)
    return Config() if file is None else Config.load(file)


def layered_config(task: object, config: ConfigLike, preset_name: str | None = None) -> Config:
    """A `Config` is complete. A file or a mapping changes the preset, which is the task's own unless named."""
    if isinstance(config, Config):
        return config
    if preset_name is None:
        preset_name = task if isinstance(task, str) and task_preset(task) else "default"
    return changed_config(preset(preset_name), config)


def device_for(task: Task, request: str) -> Device:
    if task.uses_gpu:
        return choose_device(request)
    if request != "auto":
        choose_device(request)
    return Device("cpu", f"{task.name} runs in Python, which a GPU would only wait for")
