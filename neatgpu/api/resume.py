"""`resume`: going on with a run from its checkpoint."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from neatgpu.api.launch import checked_callbacks, launch
from neatgpu.api.setup import device_for
from neatgpu.api.target import change_of, task_differs, warn_of_lost_threshold, without_old_target
from neatgpu.config.schema import differences
from neatgpu.config.settings import CUSTOM_SEARCH, Config, ConfigLike, changed_config
from neatgpu.encoding.encoding import Encoding
from neatgpu.errors import UsageError
from neatgpu.evolution.offspring import CrossoverHook, Hooks, MutationHook
from neatgpu.evolution.ranking import RankingHook
from neatgpu.evolution.selection import SelectionHook
from neatgpu.evolution.speciation import DistanceHook
from neatgpu.genome.extension import require_same_genes
from neatgpu.reporting.findings_file import keep_findings
from neatgpu.reporting.progress import shown
from neatgpu.runs.checkpoint import Checkpoint, checkpoint_from
from neatgpu.runs.loop import Run
from neatgpu.runs.records import Callback, Result
from neatgpu.search.contract import Search
from neatgpu.search.extended import ExtendedSearch, SearchArguments
from neatgpu.search.registry import search_for, with_search_named
from neatgpu.storage.archive import read_archive
from neatgpu.storage.files import StrPath, loading
from neatgpu.storage.run_folder import CHECKPOINT_FILE, CONFIG_FILE, locked, refuse_newer_folder
from neatgpu.tasks.encoded_task import encoded
from neatgpu.tasks.episodic_task import EpisodicTask
from neatgpu.tasks.recipe import Recipe, imported, parsed_recipe, recipe_of
from neatgpu.tasks.resolve import TaskLike, resolve_task
from neatgpu.tasks.task import require_same_data, require_sizes
from neatgpu.workers.cluster import joined


def resume(
    run: StrPath,
    *,
    task: TaskLike | None = None,
    config: ConfigLike = None,
    search: Search | None = None,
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
    crossover: CrossoverHook | None = None,
    encoding: Encoding | None = None,
) -> Result:
    """Go on with a run from its checkpoint, exactly as if it had never stopped, and return the `Result`.

    A checkpoint holds no code, so whatever the run had of yours must be given again.

    Args:
        run: The run's folder.
        task: The run's task, which is needed unless it was given by a plain name.
        config: Changes to the run's settings, which apply after any edits to its `config.toml`. Limits count from the
            start of the run.
        search: The run's own `Search`, if it had one. It must have the same name.
        device: As for `evolve`. By default a run on the CPU stays there, and any other takes `"auto"`.
        env_args: As for `evolve`. By default they are the run's own.
        workers, ray, callbacks, progress, mutation, distance, selection, ranking, crossover, encoding: As for `evolve`.
    """
    file, listeners = Path(run, CHECKPOINT_FILE), checked_callbacks(callbacks)
    if not file.is_file():
        raise UsageError(f"{run} is not a run folder: there is no {file}")
    with locked(run), shown(progress) as display:
        refuse_newer_folder(run)
        sections = read_archive(file, "run")
        with loading(file):
            name, recipe = str(sections["run"]["task_name"]), parsed_recipe(sections["run"]["recipe"])
        task, env_args = _task_again(name, recipe, task, env_args)  # first, since its module may register activations
        with loading(file):
            stored = checkpoint_from(sections)
        settings = _settings(run, stored.config, config)
        _require_same_search(stored.config, settings, search)
        require_same_genes(stored.config, settings)
        hooks = Hooks(mutation, distance, selection, ranking, crossover)
        chosen = search_for(settings, search, SearchArguments(None, hooks))
        _require_same_encoding(stored, settings, encoding)
        with joined(ray) as on_ray, resolve_task(task, settings.evaluation, env_args, workers, on_ray) as resolved:
            genome_task = encoded(resolved, settings, encoding) if chosen.uses_encoding else resolved
            require_sizes(genome_task, stored.sizes, "the run's genomes")
            if stored.validation.champion is not None:
                require_same_data(resolved, stored.validation.champion.policy)
            used = device_for(resolved, device or ("cpu" if stored.device == "cpu" else "auto"))
            settings = chosen.settled(settings, resolved, used.name)
            start = dataclasses.replace(
                stored,
                config=settings,
                task_name=resolved.name,
                task_change=change_of(resolved),
                recipe=recipe_of(task, settings.evaluation, env_args),
                device=used.name,
            )
            if isinstance(resolved, EpisodicTask) and task_differs(stored, start):
                settings = without_old_target(settings, stored.config, config)
                start = dataclasses.replace(start, config=settings)
            warn_of_lost_threshold(settings, resolved)
            resumed = Run(genome_task, chosen, start)
            _restore(chosen, stored, file)
            display.introduce(resolved, chosen.description, settings, used)
            changed = "".join(f", {key} = {value}" for key, value in differences(stored.config, settings).items())
            display.say(f"resuming after generation {stored.generation}{changed}")
            if _terms_differ(stored, start):
                resumed.validation.rescore()
            return keep_findings(launch(resumed, run, listeners, display), resolved)


def _restore(search: ExtendedSearch, stored: Checkpoint, file: Path) -> None:
    """Hand the search its state. A fault in the user's own code keeps its traceback, and any other names the file."""
    with contextlib.nullcontext() if stored.config.search.startswith(CUSTOM_SEARCH) else loading(file):
        search.restore(stored.search)


def _require_same_search(stored: Config, settings: Config, own: Search | None) -> None:
    earlier = stored.search.removeprefix(CUSTOM_SEARCH)
    if own is None and earlier != stored.search:
        raise UsageError(f"it ran with the search {earlier!r}; pass that again with ng.resume(search=...)")
    for wanted in {settings.search, with_search_named(settings, own).search} - {stored.search}:
        raise UsageError(
            f"it ran with the search {earlier!r}, and cannot go on with {wanted.removeprefix(CUSTOM_SEARCH)!r}"
        )


def _require_same_encoding(stored: Checkpoint, settings: Config, own: Encoding | None) -> None:
    if stored.encoding is not None and own is None:
        raise UsageError(f"it evolved with the encoding {stored.encoding!r}; pass that again as encoding=")
    if settings.encoding != stored.config.encoding or (own is not None and stored.encoding is None):
        raise UsageError("a run cannot change its encoding, since its genomes would stand for other networks")


def _task_again(
    name: str, recipe: Recipe | None, task: TaskLike | None, env_args: Mapping[str, Any] | None
) -> tuple[TaskLike, Mapping[str, Any]]:
    if isinstance(task, Path):
        task = str(task.absolute())
    if task is not None and not isinstance(task, str):
        return task, env_args or {}
    if task is None and recipe is None:
        raise UsageError(f"the run's task, {name!r}, was given as an object; pass it again with ng.resume(task=...)")
    chosen = imported(recipe, task)
    return chosen.name, chosen.env_args if env_args is None else env_args


def _settings(run: StrPath, stored: Config, changes: ConfigLike) -> Config:
    """The stored settings, with the edits to the folder's config.toml and then the caller's changes."""
    if stored.search == "es" and isinstance(changes, Config) and changes.search == Config.search:
        warnings.warn("the run's search is es, so of a classic Config only limits and record apply", stacklevel=3)
        changes = {name: dataclasses.asdict(getattr(changes, name)) for name in ("limits", "record")}
    settings = changed_config(_edited(stored, Path(run, CONFIG_FILE)), changes)
    # A whole config that was not written for this run has the default search, without meaning to ask for it.
    if settings.search == Config.search and not (isinstance(changes, Mapping) and "search" in changes):
        settings = settings.updated({"search": stored.search})
    return settings if settings.seed is not None else settings.updated({"seed": stored.seed})


def _edited(stored: Config, file: Path) -> Config:
    try:
        return Config.load(file, base=stored) if file.exists() else stored
    except UsageError as error:  # it may be the user's edit, which must not be dropped in silence
        raise UsageError(f"{error}; mend that file, or delete it to go on with the checkpoint's settings") from None


def _terms_differ(old: Checkpoint, new: Checkpoint) -> bool:
    """Whether the champion's validation score was earned under other conditions."""

    def terms(config: Config) -> tuple[object, ...]:
        panel = config.self_play.panel and (config.self_play.panel, config.self_play.random_moves)
        return config.seed, config.validation, config.evaluation.max_steps, config.hyperneat, config.ctrnn, panel

    other_recipe = None not in (old.recipe, new.recipe) and old.recipe != new.recipe
    return other_recipe or task_differs(old, new) or terms(old.config) != terms(new.config)
