"""Settling a run's settings and device from what the user gave."""

import functools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from neatgpu.config.origin import from_preset, is_from_preset
from neatgpu.config.schema import differences
from neatgpu.config.settings import Config, ConfigLike, changed_config, settings_named_in
from neatgpu.errors import UsageError
from neatgpu.genome.extension import recorded_attributes
from neatgpu.kernels.devices import Device, choose_device, wake_gpu
from neatgpu.tasks.dataset import Dataset
from neatgpu.tasks.registry import is_general, own_preset, prefers_es, preset_files
from neatgpu.tasks.task import Task

_MOST_LISTED = 4
_SHARED_WITH_ES = {"seed", "population", "genome", "es", "self_play", "evaluation", "validation", "limits", "record"}
_SHARED_WITH_SPARSE = {"seed", "population", "sparse", "evaluation", "validation", "limits", "record"}


def preset(name: str | Sequence[str], task: object = None) -> Config:
    """Return a `Config` of tuned settings, to change with `updated` or to pass to `evolve`.

    Args:
        name: A built-in task's name, `"dataset"`, a general preset such as `"es"` or `"hybrid"`, or `"default"` for the
            plain defaults. The names in a list apply in turn.
        task: The task over whose own preset a general one is laid.
    """
    if isinstance(task, Config):
        raise UsageError("the second argument is the task; to combine presets, give a list of their names")
    names: Sequence[Any] = name if isinstance(name, list | tuple) else [name]
    config = Config()
    for file in dict.fromkeys(file for each in names for file in preset_files(each, task)):
        config = Config.load(file, base=config)
    return config if task is None and all(map(is_general, names)) else from_preset(config)


def layered_config(task: object, *changes: ConfigLike, presets: str | Sequence[str] | None = None) -> Config:
    """The settings for a task: its preset, unless others are named, with the user's changes applied in turn.

    A `Config` is complete, and a file or a mapping changes what is there.
    """
    if isinstance(changes[0], Config):
        return functools.reduce(changed_config, changes, changes[0])
    base = preset(preset_for(task, *changes) if presets is None else presets, task)
    return functools.reduce(changed_config, changes, base)


def preset_for(task: object, *changes: ConfigLike) -> str:
    """The task's own preset, or that of a search if the changes name that search, or else one of its settings."""
    search, sections = _named_in(changes)
    sections_of = {"es": "es", "sparse": "sparse", "map-elites": "map_elites"}
    named = (name for name, own in sections_of.items() if search == name or (search is None and own in sections))
    return next(named, None) or own_preset(task)


def default_config(task: object, *changes: ConfigLike) -> Config:
    """The same for a plain run, in which es is the default where it wins, unless a change asks for classic NEAT."""
    search, sections = _named_in(changes)
    unasked = search is None and sections <= _SHARED_WITH_ES and prefers_es(task) and not _names_own_genes(changes)
    return layered_config(task, *changes, presets="es" if unasked else None)


def _names_own_genes(changes: Sequence[ConfigLike]) -> bool:
    """Whether the changes give the genomes a model or attributes, which es does not evolve."""
    for named in map(settings_named_in, changes):
        section = named.get("genome")
        nested = section if isinstance(section, Mapping) else {}
        if any(named.get(f"genome.{key}") or nested.get(key) for key in ("model", "attributes")):
            return True
    return False


def fit_config(task: object, *changes: ConfigLike) -> Config:
    """The same for the command `fit`, whose default is sparse."""
    search, sections = _named_in(changes)
    unasked = search is None and sections <= _SHARED_WITH_SPARSE
    return layered_config(task, *changes, presets="sparse" if unasked else None)


def _named_in(changes: Sequence[ConfigLike]) -> tuple[object, set[str]]:
    """The search that the changes name, if any, and the sections that they touch."""
    named = {key: value for each in changes for key, value in settings_named_in(each).items()}
    return named.get("search"), {str(key).partition(".")[0] for key in named}


def self_contained(config: Config) -> Config:
    """A run's settings, such that they mean the same in another folder and after other registrations."""
    panel = [os.path.abspath(file) for file in config.self_play.panel]
    return config.updated({"attributes": recorded_attributes(config), "self_play.panel": panel})


def warn_of_dropped_preset(config: ConfigLike, tuned: Callable[[], Config]) -> None:
    """Warn if a whole `Config` leaves settings at their defaults, where a dict would get those of `tuned()`."""
    if not isinstance(config, Config) or is_from_preset(config):
        return
    own = differences(Config(), config)
    dropped = [f"{key} = {value}" for key, value in differences(Config(), tuned()).items() if key not in own]
    if dropped:
        listed = ", ".join(dropped[:_MOST_LISTED]) + (" and more" if dropped[_MOST_LISTED:] else "")
        warnings.warn(
            f"a Config is taken whole, so it drops the task's preset ({listed}); to keep that, give config as a dict "
            'of changes, or start from the task\'s ng.preset; one from ng.preset("default") gets no warning',
            stacklevel=3,
        )


def warn_of_unsuitable_outputs(task: Task, config: Config) -> None:
    """Warn if a dataset's networks would have bounded outputs.

    A complete `Config` is obeyed, though its default outputs cannot get further than 1 from 0.
    """
    section = "hyperneat" if config.encoding == "hyperneat" else "genome"
    activation = getattr(config, section).output_activation
    if isinstance(task, Dataset) and activation != "identity":
        warnings.warn(
            f"{section}.output_activation is {activation!r}, but a dataset's outputs are standardised targets or "
            'log-odds, which need "identity"; give config as a dict of changes, or start from ng.preset("dataset")',
            stacklevel=4,
        )


def device_for(task: Task, request: str) -> Device:
    if task.uses_gpu:
        device = choose_device(request)
        if device.name == "cuda":
            wake_gpu()
        return device
    if request != "auto":
        choose_device(request)
    return Device("cpu", f"{task.name} runs on the CPU, which a GPU would only wait for")
