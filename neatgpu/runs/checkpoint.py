"""A run between two generations, and its stored form."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neatgpu.config.settings import Config, checked_config
from neatgpu.errors import UsageError, real_number, whole_number
from neatgpu.genome.genome import checked_sizes, individual_from_section, individual_section
from neatgpu.genome.population import Population
from neatgpu.policy.normalization import Normalization, normalization_section
from neatgpu.policy.parts import parts_section
from neatgpu.policy.policy import parts_of_policy, policy_from_section
from neatgpu.runs.ancestry import BIRTH, Ancestry
from neatgpu.runs.champion import Champion
from neatgpu.runs.records import Metrics, metrics_from, metrics_section
from neatgpu.runs.validation import ValidationState
from neatgpu.snapshots import ObjectTable, PlainState
from neatgpu.storage.archive import column, write_archive
from neatgpu.storage.files import StrPath
from neatgpu.storage.migrations import Section
from neatgpu.tasks.batch import Batch

_CHAMPION_RESULTS = ("score", "lower_bound", "screening_score", "passed", "constant", "merit")


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """All that a run needs to go on. It shares what is immutable with the live run, so it is cheap to take."""

    config: Config
    task_name: str
    task_change: str | None = None  # how it differs from the usual task of that name. None if that is not known
    recipe: dict[str, Any] | None
    device: str
    sizes: tuple[int, int]  # the genomes' inputs and outputs
    normalization: Normalization | None
    encoding: str | None = None  # the name of the user's own
    generation: int = 0
    search: PlainState = field(default_factory=dict)
    batch: Batch | None = None  # the last generation
    validation: ValidationState = field(default_factory=ValidationState)
    hall_of_fame: Population | None = None  # of self-play
    ancestry: Ancestry = field(default_factory=Ancestry)
    history: list[Metrics] = field(default_factory=list)  # it may have grown past `generation` since


def write_checkpoint(path: StrPath, checkpoint: Checkpoint) -> None:
    table, batch, validation, ancestry = ObjectTable(), checkpoint.batch, checkpoint.validation, checkpoint.ancestry
    run = {
        "config": table.stored(checkpoint.config),
        "task_name": checkpoint.task_name,
        "task_change": checkpoint.task_change,
        "recipe": checkpoint.recipe,
        "device": checkpoint.device,
        "inputs": checkpoint.sizes[0],
        "outputs": checkpoint.sizes[1],
        "encoding": checkpoint.encoding,
        "normalization": checkpoint.normalization and normalization_section(checkpoint.normalization),
        "population": table.stored(batch and batch.population),
        "normalizations": table.stored(batch and batch.normalizations),
        "validation": {
            "champion": validation.champion and _champion_section(validation.champion),
            "screened": sorted(validation.screened),
            "steps": validation.steps,
            "began_on_target": validation.began_on_target,
        },
        "ancestry": {
            "births": np.concatenate([np.zeros(0, BIRTH), *ancestry.cohorts]),
            "newest_id": ancestry.newest_id,
        },
        "history": list(map(metrics_section, checkpoint.history[: checkpoint.generation])),
    }
    if checkpoint.hall_of_fame is not None:
        run["hall_of_fame"] = table.stored(checkpoint.hall_of_fame)
    write_archive(path, {"run": run, "search": table.stored(checkpoint.search), "objects": table.sections})


def checkpoint_from(sections: Section) -> Checkpoint:
    """The checkpoint in an opened archive."""
    run, table = sections["run"], ObjectTable(sections["objects"])
    history = list(map(metrics_from, run["history"]))
    for metrics in history[-1:]:
        real_number("seconds", metrics.seconds)
    births = column("births", run["ancestry"]["births"], BIRTH, (-1,))
    cohorts = np.split(births, np.flatnonzero(np.diff(births["generation"])) + 1)
    return Checkpoint(
        config=checked_config(table.loaded(run["config"])),
        task_name=str(run["task_name"]),
        task_change=run.get("task_change"),
        recipe=run["recipe"],
        device=str(run["device"]),
        sizes=checked_sizes(run["inputs"], run["outputs"]),
        encoding=run["encoding"],
        normalization=run["normalization"] and Normalization(**run["normalization"]),
        generation=len(history),
        search=table.loaded(sections["search"]),
        batch=_batch_from(run, table) if history else None,
        validation=_validation_from(run["validation"]) if history else ValidationState(),
        hall_of_fame=_hall_from(run, table),
        ancestry=Ancestry(tuple(cohorts), int(run["ancestry"]["newest_id"])),
        history=history,
    )


def _batch_from(run: Section, table: ObjectTable) -> Batch:
    batch = Batch(table.loaded(run["population"]), normalizations=table.loaded(run["normalizations"]))
    if batch.population.ids is None or batch.population.fitness is None:
        raise UsageError("it is damaged: its last generation has no ids or no fitness")
    return batch


def _hall_from(run: Section, table: ObjectTable) -> Population | None:
    hall = table.loaded(run.get("hall_of_fame"))
    if not isinstance(hall, Population | None):
        raise UsageError("it is damaged: its hall of fame is not a population")
    return hall


def _validation_from(section: Section) -> ValidationState:
    champion, steps = _champion_from(section["champion"]), whole_number("steps", section["steps"])
    return ValidationState(champion, frozenset(section["screened"]), steps, bool(section["began_on_target"]))


def _champion_section(champion: Champion) -> Section:
    policy = parts_section(parts_of_policy(champion.policy)) | {"genome": individual_section(champion.policy.genome)}
    return {"policy": policy, **{name: getattr(champion, name) for name in _CHAMPION_RESULTS}}


def _champion_from(section: Section) -> Champion:
    policy = policy_from_section(section["policy"], individual_from_section(section["policy"]["genome"]))
    return Champion(policy, **{name: section[name] for name in _CHAMPION_RESULTS})
