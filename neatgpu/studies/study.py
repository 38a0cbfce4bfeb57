"""`study`: one run for each seed and variant."""

import contextlib
import functools
import json
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from neatgpu.api.setup import device_for, layered_config, preset_for
from neatgpu.config.settings import CUSTOM_SEARCH, Config, ConfigLike, changed_config
from neatgpu.errors import UsageError, describe, quantity, whole_number
from neatgpu.kernels.activations import registered_activations, registered_slopes
from neatgpu.kernels.cpu.threads import thread_count
from neatgpu.policy.policy import Policy
from neatgpu.reporting.progress import Progress, shown
from neatgpu.search.contract import Search
from neatgpu.search.registry import with_search_named
from neatgpu.storage.files import StrPath, replacing, write_text
from neatgpu.studies.folder import PLOT_FILE, RUNS_CSV, SUMMARY_CSV, append_run, champion_file, opened
from neatgpu.studies.outcome import Study
from neatgpu.studies.records import StudyRun
from neatgpu.studies.runner import Runner, StudyPlan
from neatgpu.studies.statistics import summary_of
from neatgpu.studies.tables import runs_csv, summary_csv
from neatgpu.tasks.recipe import recipe_of
from neatgpu.tasks.registry import names_a_file
from neatgpu.tasks.resolve import TaskLike, resolve_task
from neatgpu.workers.cluster import joined
from neatgpu.workers.options import WorkerOptions, checked_worker_options

ONLY_VARIANT = "base"
MAX_SEEDS = 10**5
_Job = tuple[str, int]  # variant, seed
_Finished = tuple[StudyRun, Policy]
_Settings = dict[str, Config]  # by variant


def study(
    task: TaskLike,
    *,
    seeds: int | Iterable[int],
    variants: Mapping[str, ConfigLike] | None = None,
    config: ConfigLike = None,
    search: Search | None = None,
    out: StrPath | None = None,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Study:
    """Evolve once for each seed and variant, and sum up how often and how fast each variant solves the task.

    `seeds` is a count, from 0, or the seeds themselves. `variants` gives each name its changes to `config`, or a
    `Config` to take the place of the task's preset. `workers` processes each do whole runs. Runs that the folder `out`
    already holds are not done again. Each run has its own copy of `search`, unless its variant names a built-in
    one, as a `Config` does. The other arguments are those of `evolve`.
    """
    settings, chosen_seeds = _settings_by_variant(task, config, variants, search), _listed(seeds)
    jobs = [(variant, seed) for seed in chosen_seeds for variant in settings]  # so that a study cut short is balanced
    worker_options = checked_worker_options(workers, ray is not None)
    folder, env_args = None if out is None else Path(out), env_args or {}
    terms = _terms(task, next(iter(settings.values())), env_args, device)
    located = os.path.abspath(str(task)) if names_a_file(task) else task  # a cluster's workers start elsewhere
    plan = StudyPlan(
        located, env_args, terms["device"], settings, search, registered_activations(), registered_slopes()
    )
    nothing_earlier: contextlib.nullcontext[list[StudyRun]] = contextlib.nullcontext([])
    with (
        shown(progress) as display,
        joined(ray),
        nothing_earlier if out is None else opened(out, terms, settings) as earlier,
    ):
        display.say(f"{terms['task']}: {quantity(len(jobs), 'run')} on device {terms['device']}")
        if len({own.search for own in settings.values()}) > 1:
            display.say(", ".join(f"{name} runs {own.search}" for name, own in settings.items()))
        done = _completed(functools.partial(_runs, plan, worker_options), jobs, earlier, folder, display)
        runs = {variant: [done[variant, seed] for seed in chosen_seeds] for variant in settings}
        outcome = Study(
            task=terms["task"],
            summaries={variant: summary_of(own) for variant, own in runs.items()},
            runs=tuple(run for own in runs.values() for run in own),
            folder=folder,
        )
        if folder is not None:
            _write_results(folder, outcome)
    return outcome


def _settings_by_variant(
    task: TaskLike, config: ConfigLike, variants: Mapping[str, ConfigLike] | None, search: Search | None
) -> _Settings:
    if variants is not None and not (isinstance(variants, Mapping) and variants):
        raise UsageError(f"variants must be a dict from names to changes of the settings, got {describe(variants)}")

    @functools.cache  # the config may be a pipe, which can be read only once
    def base_on(preset: str) -> Config:
        return with_search_named(layered_config(task, config, presets=preset), search)

    base, settings = base_on(preset_for(task, config)), {}
    for name, changes in (variants or {ONLY_VARIANT: None}).items():
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise UsageError(f"a variant's name must be one line of text, got {describe(name)}")
        try:
            if isinstance(changes, Config) and not isinstance(config, Config):  # it takes the preset's place
                own = changed_config(changes, config)
            else:
                own = changed_config(base_on(preset_for(task, config, changes)), changes)
            if search is not None and own.search.startswith(CUSTOM_SEARCH) and own.search != base.search:
                raise UsageError(f"it names the search {own.search!r}, but search= is {search.name!r}")
            settings[name] = own.updated({"seed": None})
        except UsageError as error:
            raise UsageError(f"variant {describe(name)}: {error}") from None
    if search is not None and all(own.search != base.search for own in settings.values()):
        advice = "a whole Config names its own search, so give a variant as a dict of changes"
        raise UsageError(f"no variant runs the search {search.name!r}; {advice}")
    return settings


def _listed(seeds: int | Iterable[int]) -> list[int]:
    if isinstance(seeds, numbers.Number | str) or not isinstance(seeds, Iterable):
        return list(range(whole_number("seeds", seeds, low=1, high=MAX_SEEDS)))
    listed = [whole_number("each seed", seed) for seed, _ in zip(seeds, range(MAX_SEEDS + 1), strict=False)]
    if not 0 < len(listed) <= MAX_SEEDS or len(set(listed)) < len(listed):
        raise UsageError(f"seeds must be from 1 to {MAX_SEEDS:,} different numbers, got {describe(listed)}")
    return listed


def _terms(task: TaskLike, config: Config, env_args: Mapping[str, Any], device: str) -> dict[str, Any]:
    """What runs must share to be comparable. Making the task here also finds a mistake in it before a worker starts."""
    named = recipe_of(task, config.evaluation, {})
    with resolve_task(task, config.evaluation, env_args, 0) as resolved:
        return {
            "task": resolved.name,
            "source": named and named["name"],
            "env_args": json.loads(json.dumps(dict(env_args), default=_comparable, skipkeys=True), parse_constant=str),
            "size": [resolved.inputs, resolved.outputs],
            "device": device_for(resolved, device).name,
        }


def _comparable(value: object) -> object:
    """An argument as JSON can compare it. Of an object that text cannot hold, only the type is checked."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else type(value).__name__


def _completed(
    runs_for: Callable[[list[_Job]], Iterator[_Finished]],
    jobs: list[_Job],
    earlier: list[StudyRun],
    folder: Path | None,
    display: Progress,
) -> dict[_Job, StudyRun]:
    wanted = set(jobs)
    done = {(run.variant, run.seed): run for run in earlier if (run.variant, run.seed) in wanted}
    if done:
        display.say(f"{len(done):,} of them {'is' if len(done) == 1 else 'are'} already in {folder}")
    solved = sum(run.solved for run in done.values())
    try:
        for run, champion in runs_for([job for job in jobs if job not in done]):
            if folder is not None:
                champion.save(champion_file(folder, run.variant, run.seed))
                append_run(folder, run)
            done[run.variant, run.seed], solved = run, solved + run.solved
            display.show(f"{len(done):,} of {quantity(len(jobs), 'run')} done, {solved:,} solved")
    except KeyboardInterrupt:
        if folder is not None:
            display.say(f"kept {quantity(len(done), 'run')}; to go on, repeat the study with --out or out= {folder}")
        raise
    return done


def _runs(plan: StudyPlan, worker_options: WorkerOptions, jobs: list[_Job]) -> Iterator[_Finished]:
    """Do the runs, and give them in the order in which they end."""
    if not jobs:
        return
    if worker_options.workers is not None:
        worker_options = worker_options._replace(workers=min(worker_options.workers, len(jobs)))
    elif not worker_options.on_ray:  # one run keeps a GPU busy, and a lone worker would only cost its start
        cores = min(thread_count(), len(jobs)) if plan.device == "cpu" else 0
        worker_options = WorkerOptions(cores if cores > 1 else 0)
    with contextlib.closing(worker_options.pool(functools.partial(Runner, plan), None, plan.device)) as pool:
        yield from (finished for _, finished in pool.as_completed(jobs))


def _write_results(folder: Path, outcome: Study) -> None:
    from neatgpu.studies.figure import study as study_figure

    write_text(folder / RUNS_CSV, runs_csv(outcome.runs))
    write_text(folder / SUMMARY_CSV, summary_csv(outcome.summaries))
    with replacing(folder / PLOT_FILE) as file:
        study_figure(outcome).savefig(file, format="png", dpi=110)
