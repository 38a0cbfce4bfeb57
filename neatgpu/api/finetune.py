"""`finetune`: from an evolved policy to a better one, by PPO."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from neatgpu.api.evolve import RunOptions, new_run
from neatgpu.api.launch import checked_callbacks
from neatgpu.api.setup import layered_config, warn_of_dropped_preset
from neatgpu.config.settings import FINE_TUNING, Config, ConfigLike, changed_config
from neatgpu.errors import UsageError, describe
from neatgpu.evolution.evolution import chosen_seed
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population, population_of
from neatgpu.policy.normalization import Normalization
from neatgpu.policy.policy import Policy, as_policy, schema_of
from neatgpu.runs.records import Callback, Result
from neatgpu.search.extended import SearchArguments
from neatgpu.search.fine_tuning import FineTuning
from neatgpu.storage.files import StrPath
from neatgpu.tasks.recipe import imported, parsed_recipe, policy_and_task
from neatgpu.tasks.registry import names_a_robot_file
from neatgpu.tasks.resolve import TaskLike

Source = Policy | Genome | Iterable[Genome] | StrPath
STEPS_WITHOUT_A_LIMIT = 1_000_000  # for each genome


class _Start(NamedTuple):
    genomes: Population
    normalization: Normalization | None
    task: TaskLike
    env_args: dict[str, Any]
    max_steps: int | None


def finetune(
    source: Source,
    task: TaskLike | None = None,
    *,
    steps: int | None = None,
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
) -> Result:
    """Train a policy's weights by PPO, in a run of its own, and return the `Result`.

    The champion is the given policy until another validates better. The settings are those of the section `ppo`.

    Args:
        source: A policy, a run folder or a saved champion. It may also be one or many genomes, which need a `task`.
        task: As for `evolve`. By default it is the one that the policy evolved on.
        steps: Sets `limits.steps`, which counts validation too, and may end a round early. With no limit at all, the
            run has a million steps for each genome.
        config, seed, out, device, workers, ray, env_args, callbacks, progress: As for `evolve`.
        normalization: The one that the genomes evolved with. A policy brings its own.
    """
    start, listeners = _start(source, task), checked_callbacks(callbacks)
    warn_of_dropped_preset(config, lambda: tuning_config(start.task, start.max_steps, None))
    settings, search = _settings(start, config, steps, seed), FineTuning(SearchArguments(start.genomes))
    options = RunOptions(out, device, workers, ray, _env_args(start, env_args or {}), listeners, progress)
    return new_run(start.task, search, settings, options, normalization or start.normalization)


def _start(source: Source, task: TaskLike | None) -> _Start:
    if isinstance(source, Genome):
        source = [source]
    if not isinstance(source, Policy | str | os.PathLike):
        if not isinstance(source, Iterable):
            raise UsageError(f"finetune takes a policy, a saved one, or genomes, got {describe(source)}")
        if task is None:
            raise UsageError("genomes do not say which task they evolved on; name one with task=")
        return _Start(population_of(source), None, task, {}, None)
    if isinstance(source, str | os.PathLike) and isinstance(task, str):
        source, _ = policy_and_task(source, task)  # which first imports the task, for its activations
    policy = as_policy(source)
    if schema_of(policy) is not None:
        raise UsageError("PPO needs an environment, and this policy was fitted to a dataset")
    terms = imported(parsed_recipe(policy.recipe), task) if isinstance(task, str | None) else (task, {}, None)
    return _Start(Population([policy.genome]), policy.normalization, *terms)


def _env_args(start: _Start, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The policy's with the changes. A robot's threshold is among them, and holds only for the others as they were."""
    merged = {**start.env_args, **changes}
    if names_a_robot_file(start.task) and merged != start.env_args and "threshold" not in changes:
        merged.pop("threshold", None)
    return merged


def tuning_config(task: TaskLike, max_steps: int | None, config: ConfigLike) -> Config:
    """The task's preset, with the policy's time limit and frozen normalization, and then the user's changes."""
    return changed_config(layered_config(task, {"evaluation": {"max_steps": max_steps, "normalize": False}}), config)


def _settings(start: _Start, config: ConfigLike, steps: int | None, seed: int | None) -> Config:
    settings = tuning_config(start.task, start.max_steps, config)
    settings = settings.updated(
        {"search": FINE_TUNING, "seed": chosen_seed(seed, settings)}
        | ({} if steps is None else {"limits.steps": steps})
    )
    limits, count = settings.limits, len(start.genomes)
    if limits.generations is limits.steps is limits.seconds is None:
        return settings.updated({"limits.steps": STEPS_WITHOUT_A_LIMIT * count})
    return settings
