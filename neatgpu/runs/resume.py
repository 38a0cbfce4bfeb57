"""`resume`: going on with a run from its checkpoint."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from neatgpu.config.schema import differences
from neatgpu.config.settings import Config, ConfigLike, changed_config
from neatgpu.encoding.encoding import Encoding
from neatgpu.errors import UsageError
from neatgpu.evolution.evolution import restored, snapshot
from neatgpu.evolution.offspring import Hooks, MutationHook
from neatgpu.evolution.ranking import RankingHook
from neatgpu.evolution.selection import SelectionHook
from neatgpu.evolution.speciation import DistanceHook
from neatgpu.runs.checkpoint import Checkpoint, read_checkpoint, stored_recipe
from neatgpu.runs.drive import checked_callbacks, drive
from neatgpu.runs.evolving import EvolutionLoop
from neatgpu.runs.loop import Loop
from neatgpu.runs.progress import shown
from neatgpu.runs.records import Callback, Result
from neatgpu.runs.setup import device_for
from neatgpu.runs.tuning import TuningLoop
from neatgpu.runs.tuning_state import TuningState, retuned
from neatgpu.storage.files import StrPath
from neatgpu.storage.run_folder import CHECKPOINT_FILE, CONFIG_FILE, locked
from neatgpu.tasks.encoded_task import encoded
from neatgpu.tasks.recipe import imported, parsed_recipe, recipe_of
from neatgpu.tasks.resolve import TaskLike, resolve_task
from neatgpu.tasks.task import Task, require_same_data, require_sizes
from neatgpu.workers.cluster import joined


def resume(
    run: StrPath,
    *,
    task: TaskLike | None = None,
    config: ConfigLike = None,
    device: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    callbacks: Iterable[Callback] = (),
    progress: bool = True,
    mutation: MutationHook | None = None,
    distance: DistanceHook | None = None,
    selection: SelectionHook | None = None,
    ranking: RankingHook | None = None,
    encoding: Encoding | None = None,
) -> Result:
    """Go on with the run in a folder, exactly as if it had never stopped.

    `config` changes its settings; limits count from the start of the run. A task that is not a plain name, and any
    hooks, callbacks and encoding of your own, are given again, because a checkpoint holds no code.
    """
    file, listeners = Path(run, CHECKPOINT_FILE), checked_callbacks(callbacks)
    if not file.is_file():
        raise UsageError(f"{run} is not a run folder: there is no {file}")
    with locked(run), shown(progress) as display:
        task, env_args = _task_again(file, task, env_args)
        stored = read_checkpoint(file)
        settings = _settings(run, stored.search.config, config)
        loop_from = _continuation(stored, settings, Hooks(mutation, distance, selection, ranking))
        _require_same_encoding(stored, settings, encoding)
        with joined(ray) as on_ray, resolve_task(task, settings.evaluation, env_args, workers, on_ray) as resolved:
            met = resolved if isinstance(stored.search, TuningState) else encoded(resolved, settings, encoding)
            require_sizes(met, stored.search.sizes, "the run's genomes")
            if stored.verdicts.champion is not None:
                require_same_data(resolved, stored.verdicts.champion.policy)
            chosen = device_for(resolved, device or ("cpu" if stored.device == "cpu" else "auto"))
            recipe = recipe_of(task, settings.evaluation, env_args)
            loop = loop_from(
                met, dataclasses.replace(stored, task_name=resolved.name, recipe=recipe, device=chosen.name)
            )
            display.introduce(resolved, loop.description, settings, chosen)
            changed = "".join(
                f", {key} = {value}" for key, value in differences(stored.search.config, settings).items()
            )
            display.say(f"resuming after generation {stored.search.generation}{changed}")
            if _terms_differ(stored, resolved, recipe, settings):
                loop.judge.reassess()
            return drive(loop, run, listeners, display)


def _continuation(stored: Checkpoint, settings: Config, hooks: Hooks) -> Callable[[Task, Checkpoint], Loop]:
    """Refuses what cannot go on, before the task is made."""
    if isinstance(stored.search, TuningState):
        tuning = retuned(stored.search, settings, hooks)
        return lambda task, start: TuningLoop(task, dataclasses.replace(start, search=tuning))
    evolution = restored(stored.search, settings, hooks)
    return lambda task, start: EvolutionLoop(task, evolution, dataclasses.replace(start, search=snapshot(evolution)))


def _require_same_encoding(stored: Checkpoint, settings: Config, own: Encoding | None) -> None:
    if stored.encoding is not None and own is None:
        raise UsageError(f"it evolved with the encoding {stored.encoding!r}; pass that again as encoding=")
    if settings.encoding != stored.search.config.encoding or (own is not None and stored.encoding is None):
        raise UsageError("a run cannot change its encoding, since its genomes would stand for other networks")


def _task_again(
    file: Path, task: TaskLike | None, env_args: Mapping[str, Any] | None
) -> tuple[TaskLike, Mapping[str, Any]]:
    if isinstance(task, Path):
        task = str(task.absolute())
    if task is not None and not isinstance(task, str):
        return task, env_args or {}
    name, stored = stored_recipe(file)
    recipe = parsed_recipe(stored)
    if task is None and recipe is None:
        raise UsageError(f"the run's task, {name!r}, was given as an object; pass it again with ng.resume(task=...)")
    chosen = imported(recipe, task)
    return chosen.name, chosen.env_args if env_args is None else env_args


def _settings(run: StrPath, stored: Config, changes: ConfigLike) -> Config:
    """Edits to the folder's config.toml count too."""
    file = Path(run, CONFIG_FILE)
    settings = changed_config(Config.load(file, base=stored) if file.exists() else stored, changes)
    return settings if settings.seed is not None else settings.updated({"seed": stored.seed})


def _terms_differ(stored: Checkpoint, task: Task, recipe: dict[str, Any] | None, settings: Config) -> bool:
    def terms(config: Config) -> tuple[object, ...]:
        return config.seed, config.validation, config.evaluation.max_steps, config.hyperneat, config.ctrnn

    other_recipe = None not in (stored.recipe, recipe) and stored.recipe != recipe
    return other_recipe or stored.task_name != task.name or terms(stored.search.config) != terms(settings)
