"""`evolve`: from a task to a validated champion."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from neatgpu.config.settings import ConfigLike
from neatgpu.encoding.encoding import Encoding
from neatgpu.evolution.evolution import Evolution, chosen_seed, snapshot
from neatgpu.evolution.offspring import MutationHook
from neatgpu.evolution.ranking import RankingHook
from neatgpu.evolution.selection import SelectionHook
from neatgpu.evolution.speciation import DistanceHook
from neatgpu.genome.genome import Genome
from neatgpu.policy.normalization import Normalization
from neatgpu.runs.checkpoint import Checkpoint
from neatgpu.runs.drive import checked_callbacks, drive
from neatgpu.runs.evolving import EvolutionLoop
from neatgpu.runs.progress import shown
from neatgpu.runs.records import Callback, Result
from neatgpu.runs.setup import device_for, layered_config, warn_of_unsuitable_outputs
from neatgpu.storage.files import StrPath
from neatgpu.storage.run_folder import claimed
from neatgpu.tasks.encoded_task import encoded, name_of
from neatgpu.tasks.recipe import recipe_of
from neatgpu.tasks.resolve import TaskLike, resolve_task
from neatgpu.workers.cluster import joined


def evolve(
    task: TaskLike,
    *,
    config: ConfigLike = None,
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
    encoding: Encoding | None = None,
) -> Result:
    """Evolve networks until the task is solved or a limit is reached.

    `task` is a name, a CSV file, a Gymnasium environment or its factory, a `CompiledEnvironment` or a `Task`. `config`
    is a complete `Config`, or a dict or TOML file of changes to the task's preset. `out` is a new folder for the run's
    files; without it nothing is written. Each callback gets a `Generation`, and returns True to stop the run.
    `normalization` is the one that `genomes` evolved with. `genomes` and the four hooks are those of `Evolution`.
    `encoding` says which network a genome stands for. `ray` is "local", or the address of a cluster for the workers.
    """
    settings = layered_config(task, config)
    settings = settings.updated({"seed": chosen_seed(seed, settings)})
    listeners, env_args = checked_callbacks(callbacks), env_args or {}
    with (
        shown(progress) as display,
        joined(ray) as on_ray,
        resolve_task(task, settings.evaluation, env_args, workers, on_ray) as resolved,
    ):
        chosen = device_for(resolved, device)
        warn_of_unsuitable_outputs(resolved, settings)
        met = encoded(resolved, settings, encoding)
        evolution = Evolution(
            settings,
            inputs=met.inputs,
            outputs=met.outputs,
            genomes=genomes,
            mutation=mutation,
            distance=distance,
            selection=selection,
            ranking=ranking,
        )
        start = Checkpoint(
            search=snapshot(evolution),
            task_name=resolved.name,
            recipe=recipe_of(task, settings.evaluation, env_args),
            device=chosen.name,
            normalization=normalization,
            encoding=name_of(encoding),
        )
        loop = EvolutionLoop(met, evolution, start)
        with contextlib.nullcontext() if out is None else claimed(out):
            display.introduce(resolved, loop.description, settings, chosen)
            return drive(loop, out, listeners, display)
