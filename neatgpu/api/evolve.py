"""`evolve`: from a task to a validated champion."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from neatgpu.api.launch import checked_callbacks, launch
from neatgpu.api.precompiling import precompiling
from neatgpu.api.setup import (
    default_config,
    device_for,
    layered_config,
    preset,
    preset_for,
    self_contained,
    warn_of_dropped_preset,
    warn_of_unsuitable_outputs,
)
from neatgpu.api.target import change_of, warn_of_lost_threshold
from neatgpu.config.settings import FINE_TUNING, Config, ConfigLike
from neatgpu.encoding.encoding import Encoding
from neatgpu.evolution.evolution import chosen_seed
from neatgpu.evolution.offspring import CrossoverHook, Hooks, MutationHook
from neatgpu.evolution.ranking import RankingHook
from neatgpu.evolution.selection import SelectionHook
from neatgpu.evolution.speciation import DistanceHook
from neatgpu.genome.genome import Genome
from neatgpu.policy.normalization import Normalization
from neatgpu.reporting.findings_file import keep_findings
from neatgpu.reporting.progress import shown
from neatgpu.runs.checkpoint import Checkpoint
from neatgpu.runs.loop import Run
from neatgpu.runs.records import Callback, Result
from neatgpu.search.contract import Search
from neatgpu.search.extended import ExtendedSearch, SearchArguments
from neatgpu.search.registry import search_for, with_search_named
from neatgpu.storage.files import StrPath
from neatgpu.storage.run_folder import claimed
from neatgpu.tasks.encoded_task import encoded, name_of
from neatgpu.tasks.recipe import recipe_of
from neatgpu.tasks.resolve import TaskLike, resolve_task
from neatgpu.workers.cluster import joined


class RunOptions(NamedTuple):
    """The arguments that `evolve` and `finetune` share."""

    out: StrPath | None
    device: str
    workers: int | None
    ray: str | None
    env_args: Mapping[str, Any]
    callbacks: list[Callback]
    progress: bool


def evolve(
    task: TaskLike,
    *,
    config: ConfigLike = None,
    search: Search | None = None,
    seed: int | None = None,
    out: StrPath | None = None,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    callbacks: Iterable[Callback] = (),
    progress: bool = True,
    normalization: Normalization | None = None,
    genomes: Iterable[Genome] | None = None,
    mutation: MutationHook | None = None,
    distance: DistanceHook | None = None,
    selection: SelectionHook | None = None,
    ranking: RankingHook | None = None,
    crossover: CrossoverHook | None = None,
    encoding: Encoding | None = None,
) -> Result:
    """Evolve networks until the task is solved or a limit is reached, and return the `Result`.

    Args:
        task: What to evolve for. It is a built-in task's name, a Gymnasium id, `"module:attribute"`, a game such as
            `"pettingzoo:classic/connect_four-v3"`, a CSV file or a MuJoCo `.xml` file. Or it is an object: a Gymnasium,
            vector or PettingZoo environment, a function that makes one, a `CompiledEnvironment`, a `Robot`, or a `Task`
            such as a `Dataset` or a `FitnessFunction`.
        config: A dict or a TOML file of changes to the task's preset, or a complete `Config`, which replaces it.
        search: A `Search` of your own, in place of the algorithm that the setting `search` names.
        seed: The seed of the whole run. Without one, here or in the config, a fresh one is drawn and recorded in
            `Result.config`.
        out: A folder for the run's files. One that already holds a run is refused. Without it nothing is written.
        device: `"cpu"`, `"cuda"`, or `"auto"`, which says what it chose and why. `"cuda"` without a GPU is an error.
        workers: The number of processes that play Gymnasium environments. There is one for each core by default, and
            with 0 they run in this process.
        ray: Where Ray runs the workers: `"local"` starts it on this machine, and `"auto"` or the `HOST:PORT` of a head
            joins a cluster.
        env_args: Keyword arguments for a Gymnasium environment, or the `parameters` of a compiled one. For a CSV file
            they are those of `Dataset.from_csv`, and for a MuJoCo file those of `Robot` that are not functions.
        callbacks: Functions that get a `Generation` after each generation. One that returns True stops the run.
        progress: Whether to show progress, which is one live line on a terminal and plain lines in a pipe.
        normalization: The scaling of the inputs to start with. For `genomes` from a normalised run, pass that run's
            `champion.normalization`.
        genomes, mutation, distance, selection, ranking, crossover: As for `Evolution`.
        encoding: An `Encoding` of your own, which says what network a genome stands for.
    """
    hooks = Hooks(mutation, distance, selection, ranking, crossover)
    plain = all(each is None for each in (search, genomes, encoding, *hooks))
    settings = with_search_named(default_config(task, config) if plain else layered_config(task, config), search)
    warn_of_dropped_preset(config, lambda: preset(preset_for(task, config), task))
    if settings.search == FINE_TUNING:  # a fine-tuned run's settings are often used to evolve on
        settings = settings.updated({"search": Config.search})
    settings = settings.updated({"seed": chosen_seed(seed, settings)})
    chosen = search_for(settings, search, SearchArguments(genomes, hooks))
    options = RunOptions(out, device, workers, ray, env_args or {}, checked_callbacks(callbacks), progress)
    return new_run(task, chosen, settings, options, normalization, encoding)


def new_run(
    task: TaskLike,
    search: ExtendedSearch,
    config: Config,
    options: RunOptions,
    normalization: Normalization | None,
    encoding: Encoding | None = None,
) -> Result:
    """Make the task, start the search on it, and run to the end."""
    with (
        precompiling(),
        shown(options.progress) as display,
        joined(options.ray) as on_ray,
        resolve_task(task, config.evaluation, options.env_args, options.workers, on_ray) as resolved,
    ):
        device = device_for(resolved, options.device)
        config = self_contained(search.settled(config, resolved, device.name))
        warn_of_lost_threshold(config, resolved)
        warn_of_unsuitable_outputs(resolved, config)
        genome_task = encoded(resolved, config, encoding) if search.uses_encoding else resolved
        start = Checkpoint(
            config=config,
            task_name=resolved.name,
            task_change=change_of(resolved),
            recipe=recipe_of(task, config.evaluation, options.env_args),
            device=device.name,
            sizes=(genome_task.inputs, genome_task.outputs),
            normalization=normalization,
            encoding=name_of(encoding),
        )
        run = Run(genome_task, search, start)
        with contextlib.nullcontext() if options.out is None else claimed(options.out):
            display.introduce(resolved, search.description, config, device)
            return keep_findings(launch(run, options.out, options.callbacks, display), resolved)
