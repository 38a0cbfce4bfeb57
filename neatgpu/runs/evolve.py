"""`evolve`: from a task to a validated champion."""

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from neatgpu.config.files import StrPath
from neatgpu.errors import UsageError, describe
from neatgpu.evolution.evolution import Evolution, MutationHook, chosen_seed
from neatgpu.evolution.selection import SelectionHook
from neatgpu.evolution.speciation import DistanceHook
from neatgpu.genome.genome import Genome
from neatgpu.policy.normalization import Normalization
from neatgpu.runs.champion import target_of
from neatgpu.runs.folder import RunFolder
from neatgpu.runs.loop import Loop
from neatgpu.runs.progress import Progress
from neatgpu.runs.records import Callback, Result
from neatgpu.runs.setup import ConfigLike, device_for, layered_config
from neatgpu.tasks.recipe import recipe_of
from neatgpu.tasks.resolve import TaskLike, resolve_task


def evolve(
    task: TaskLike,
    *,
    config: ConfigLike = None,
    seed: int | None = None,
    out: StrPath | None = None,
    device: str = "auto",
    workers: int | None = None,
    env_args: Mapping[str, Any] | None = None,
    callbacks: Iterable[Callback] = (),
    progress: bool = True,
    normalization: Normalization | None = None,
    genomes: Iterable[Genome] | None = None,
    mutation: MutationHook | None = None,
    distance: DistanceHook | None = None,
    selection: SelectionHook | None = None,
) -> Result:
    """Evolve networks until the task is solved or a limit is reached.

    `task` is a name, a Gymnasium environment or its factory, a `CompiledEnvironment` or a `Task`. `config` is a
    complete `Config`, or a dict or TOML file of changes to the task's preset. `out` is a new folder for the run's
    files; without it nothing is written. Each callback gets a `Generation`, and returns True to stop the run.
    `normalization` is the one that `genomes` evolved with. The last four arguments are those of `Evolution`.
    """
    settings = layered_config(task, config)
    settings = settings.updated({"seed": chosen_seed(seed, settings)})
    listeners, env_args = _checked_callbacks(callbacks), env_args or {}
    display = Progress()
    with contextlib.ExitStack() as stack:
        if progress:
            stack.enter_context(display.shown())
        resolved = stack.enter_context(resolve_task(task, settings.evaluation, env_args, workers))
        chosen = device_for(resolved, device)
        evolution = Evolution(
            settings,
            inputs=resolved.inputs,
            outputs=resolved.outputs,
            genomes=genomes,
            mutation=mutation,
            distance=distance,
            selection=selection,
        )
        loop = Loop(resolved, evolution, chosen.name, recipe_of(task, settings.evaluation, env_args), normalization)
        folder = None if out is None else stack.enter_context(contextlib.closing(RunFolder(out, settings)))
        target = target_of(resolved, settings)
        aim = "" if target is None else f", target {target:g}"
        display.say(f"{resolved.name}: population {settings.population:,}, seed {settings.seed}{aim}")
        display.say(f"device {chosen.name}: {chosen.reason}")
        stopped_by = None
        while stopped_by is None:
            metrics = loop.advance()
            display.update(metrics)
            if folder is not None:
                folder.record(metrics, loop.champion.policy)
            stopped_by = loop.reason_to_stop(listeners)
        result = loop.result(stopped_by, None if out is None else Path(out))
        if folder is not None:
            folder.summarise(result, resolved.name)
    return result


def _checked_callbacks(callbacks: Iterable[Callback]) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else None
    if listed is None or not all(map(callable, listed)):
        raise UsageError(f"callbacks must be a list of functions, got {describe(callbacks)}")
    return listed
