"""`evaluate`: scoring genomes on a task without evolving them."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from neatgpu.api.setup import device_for, layered_config
from neatgpu.config.settings import ConfigLike
from neatgpu.errors import whole_number
from neatgpu.genome.genome import Genome
from neatgpu.genome.registry import read_constants_anew
from neatgpu.kernels.cpu.random import Purpose
from neatgpu.policy.normalization import Normalization
from neatgpu.policy.policy import Policy, load
from neatgpu.storage.files import StrPath
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.encoded_task import encoded
from neatgpu.tasks.panel import Opponent, against_the_panel, panel_of
from neatgpu.tasks.resolve import TaskLike, resolve_task
from neatgpu.tasks.scoring import submit, with_episodes
from neatgpu.tasks.seeds import MAX_EPISODES, episode_seeds
from neatgpu.tasks.task import Evaluation, Trial, require_same_data, require_sizes
from neatgpu.workers.cluster import joined


def evaluate(
    task: TaskLike,
    genomes: Iterable[Genome] | Genome | Policy | StrPath,
    *,
    parameters: ArrayLike | Sequence[ArrayLike] | None = None,
    episodes: int = 10,
    seed: int = 0,
    normalization: Normalization | Iterable[Normalization] | None = None,
    config: ConfigLike = None,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    behaviours: bool = False,
    opponents: Opponent | Iterable[Opponent] | None = None,
) -> Evaluation:
    """Score networks on episodes that no run trains, validates or tests on, and return the `Evaluation`.

    A dataset scores them on its test rows.

    Args:
        task: As for `evolve`.
        genomes: A population, a genome, a policy or the path of a saved one. A policy brings its own normalization and
            is a network already, while genomes go through the encoding of `config`.
        parameters: A table of (vectors, n), to score one genome's topology once for each row, as in `Batch`.
        episodes: How many episodes each network plays.
        seed: Picks the episodes.
        normalization: The scaling of the inputs, which genomes from a normalised run need. It is one for all networks,
            or a list with one for each.
        config, device, workers, ray, env_args: As for `evolve`.
        behaviours: Whether the evaluation must have each network's behaviour, whatever the task.
        opponents: In a game of two, whom to play in place of the random player: a policy, a genome or a saved one, or a
            list of them. They make no random moves, so in a game without chance all episodes of one seat are alike.
            The setting `self_play.panel` gives opponents that do, as in a run.
    """
    read_constants_anew()
    if isinstance(genomes, str | os.PathLike):
        genomes = load(genomes)
    policy = genomes if isinstance(genomes, Policy) else None
    if isinstance(genomes, Policy):
        normalization = genomes.normalization if normalization is None else normalization
        genomes = genomes.genome
    shared, own = (normalization, None) if isinstance(normalization, Normalization | None) else (None, normalization)
    batch = Batch(genomes, parameters, normalizations=own)
    count = whole_number("episodes", episodes, low=1, high=MAX_EPISODES)
    seeds = episode_seeds(whole_number("seed", seed), Purpose.EVALUATION, count)
    settings = layered_config(task, config)
    with joined(ray) as on_ray, resolve_task(task, settings.evaluation, env_args or {}, workers, on_ray) as resolved:
        genome_task = resolved if policy is not None else encoded(resolved, settings, None)
        require_sizes(genome_task, (batch.population.inputs, batch.population.outputs), "the genomes")
        if policy is not None:
            require_same_data(resolved, policy)
        chosen = device_for(resolved, device).name
        trial = Trial(seeds=seeds, device=chosen, normalization=shared, stage="test", behaviours=behaviours)
        if opponents is None:
            trial = against_the_panel(trial, settings.self_play, resolved)
        else:
            trial = dataclasses.replace(trial, opponents=panel_of(opponents, resolved, "opponents"))
        evaluation = submit(genome_task, batch, trial).result()
    return evaluation if parameters is None else with_episodes(evaluation, count)
