"""`study`: one run for each seed and variant."""

import contextlib
import functools
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from neatgpu.api.setup import device_for
from neatgpu.config.settings import Config, ConfigLike
from neatgpu.errors import UsageError, describe, quantity, whole_number
from neatgpu.genome.registry import registered_genes
from neatgpu.kernels.activations import registered_activations, registered_slopes
from neatgpu.kernels.cpu.threads import thread_count
from neatgpu.reporting.progress import Progress, shown
from neatgpu.search.contract import Search
from neatgpu.storage.files import StrPath, write_text
from neatgpu.studies.folder import COMPARISONS_CSV, PLOT_FILE, RUNS_CSV, SUMMARY_CSV, keep_run, opened
from neatgpu.studies.outcome import Study, summed_up
from neatgpu.studies.records import History, StudyRun
from neatgpu.studies.runner import Finished, Runner, StudyPlan
from neatgpu.studies.tables import comparisons_csv, runs_csv, summary_csv
from neatgpu.studies.variants import comparable, variants_of
from neatgpu.tasks.recipe import recipe_of
from neatgpu.tasks.registry import names_a_file
from neatgpu.tasks.resolve import TaskLike, resolve_task
from neatgpu.workers.cluster import joined
from neatgpu.workers.options import WorkerOptions, checked_worker_options

MAX_SEEDS = 10**5
_Job = tuple[str, int]  # variant, seed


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
    """Evolve once for each seed and variant, and return a `Study` of how often and how fast each solves the task.

    Args:
        task: As for `evolve`.
        seeds: How many seeds, counted from 0, or the seeds themselves.
        variants: A dict from each variant's name to its changes to `config`, or to a `Config` that takes the place of
            the task's preset. The first is the baseline. Besides settings, the changes may hold `mutation`, `distance`,
            `selection`, `ranking`, `crossover`, `search` and `encoding`, as for `evolve`, and a `config` to which the
            other changes apply. Each run gets its own copy of such code.
        config: The settings that all variants share, as for `evolve`.
        search: A `Search` of your own. Each run has a copy of it, unless its variant names another, as a `Config` does.
        out: A folder for the tables, the plot, and every champion and history. Runs that it already holds are not done
            again. Without one, all histories stay in memory.
        workers: The number of processes that each do whole runs on one thread. By default there is one for each core,
            and none with a GPU.
        device, ray, env_args, progress: As for `evolve`.
    """
    planned, chosen_seeds = variants_of(task, config, variants, search), _listed(seeds)
    jobs = [(variant, seed) for seed in chosen_seeds for variant in planned]  # so that a study cut short is balanced
    worker_options = checked_worker_options(workers, ray is not None)
    folder, env_args = None if out is None else Path(out), env_args or {}
    terms = _terms(task, next(iter(planned.values())).config, env_args, device)
    located = os.path.abspath(str(task)) if names_a_file(task) else task  # a cluster's workers start elsewhere
    registered = registered_activations(), registered_slopes(), registered_genes()
    plan = StudyPlan(located, env_args, terms["device"], planned, *registered)
    nothing_earlier: contextlib.nullcontext[list[StudyRun]] = contextlib.nullcontext([])
    with (
        shown(progress) as display,
        joined(ray),
        nothing_earlier if out is None else opened(out, terms, planned) as earlier,
    ):
        display.say(f"{terms['task']}: {quantity(len(jobs), 'run')} on device {terms['device']}")
        if len({own.config.search for own in planned.values()}) > 1:
            display.say(", ".join(f"{name} runs {own.config.search}" for name, own in planned.items()))
        done, histories = _completed(functools.partial(_runs, plan, worker_options), jobs, earlier, folder, display)
        runs = {variant: [done[variant, seed] for seed in chosen_seeds] for variant in planned}
        outcome = summed_up(terms["task"], runs, folder, histories)
        if folder is not None:
            _write_results(folder, outcome)
    return outcome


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
            "env_args": comparable(dict(env_args)),
            "size": [resolved.inputs, resolved.outputs],
            "device": device_for(resolved, device).name,
        }


def _completed(
    runs_for: Callable[[list[_Job]], Iterator[Finished]],
    jobs: list[_Job],
    earlier: list[StudyRun],
    folder: Path | None,
    display: Progress,
) -> tuple[dict[_Job, StudyRun], dict[StudyRun, History]]:
    """Do the jobs that are left, and give all their runs, with the histories that no folder has taken."""
    wanted, histories = set(jobs), {}
    done = {(run.variant, run.seed): run for run in earlier if (run.variant, run.seed) in wanted}
    if done:
        display.say(f"{len(done):,} of them {'is' if len(done) == 1 else 'are'} already in {folder}")
    solved = sum(run.solved for run in done.values())
    try:
        for run, champion, history in runs_for([job for job in jobs if job not in done]):
            if folder is None:
                histories[run] = history
            else:
                keep_run(folder, run, champion, history)
            done[run.variant, run.seed], solved = run, solved + run.solved
            display.show(f"{len(done):,} of {quantity(len(jobs), 'run')} done, {solved:,} solved")
    except KeyboardInterrupt:
        if folder is not None:
            display.say(f"kept {quantity(len(done), 'run')}; to go on, repeat the study with --out or out= {folder}")
        raise
    return done, histories


def _runs(plan: StudyPlan, worker_options: WorkerOptions, jobs: list[_Job]) -> Iterator[Finished]:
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
    from neatgpu.studies.figure import save_plot

    write_text(folder / RUNS_CSV, runs_csv(outcome.runs))
    write_text(folder / SUMMARY_CSV, summary_csv(outcome.summaries))
    write_text(folder / COMPARISONS_CSV, comparisons_csv(outcome.comparisons))
    save_plot(outcome, folder / PLOT_FILE)
