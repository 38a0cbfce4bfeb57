"""A run between two generations, and its stored form."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neatgpu.errors import real_number, whole_number
from neatgpu.evolution.state import State, state_from_section, state_section
from neatgpu.genome.genome import individual_from_section, individual_section
from neatgpu.policy.normalization import Normalization, normalization_section
from neatgpu.policy.policy import policy_from_sections, policy_sections
from neatgpu.runs.ancestry import BIRTH, Ancestry
from neatgpu.runs.champion import Champion, Verdicts
from neatgpu.runs.records import Metrics, metrics_from, metrics_section
from neatgpu.runs.tuning_state import TuningState, tuning_from_section, tuning_section
from neatgpu.storage.archive import column, opened_archive, write_archive
from neatgpu.storage.files import StrPath

Search = State | TuningState
_CHAMPION_SCORES = ("score", "screening_score", "doubt", "verdict", "steady")


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """It shares its parts with the live run, so taking one costs nothing until it is written."""

    search: Search
    task_name: str
    recipe: dict[str, Any] | None
    device: str
    normalization: Normalization | None
    encoding: str | None = None  # the name of the user's own
    verdicts: Verdicts = field(default_factory=Verdicts)
    ancestry: Ancestry = field(default_factory=Ancestry)
    history: list[Metrics] = field(default_factory=list)  # may have grown since; the search knows its length


def history_of(checkpoint: Checkpoint) -> list[Metrics]:
    return checkpoint.history[: checkpoint.search.generation]


def write_checkpoint(path: StrPath, checkpoint: Checkpoint) -> None:
    (champion, screened, steps), cohorts = checkpoint.verdicts, checkpoint.ancestry.cohorts
    run = {
        "task_name": checkpoint.task_name,
        "recipe": checkpoint.recipe,
        "device": checkpoint.device,
        "encoding": checkpoint.encoding,
        "normalization": checkpoint.normalization and normalization_section(checkpoint.normalization),
        "champion": champion and _champion_section(champion),
        "screened": sorted(screened),
        "validation_steps": steps,
        "births": np.concatenate([np.zeros(0, BIRTH), *cohorts]),
        "newest_id": checkpoint.ancestry.newest_id,
        "history": list(map(metrics_section, history_of(checkpoint))),
    }
    search = checkpoint.search
    own = {"evolution": state_section(search)} if isinstance(search, State) else {"tuning": tuning_section(search)}
    write_archive(path, {**own, "run": run})


def _champion_section(champion: Champion) -> dict[str, Any]:
    policy = policy_sections(champion.policy) | {"genome": individual_section(champion.policy.genome)}
    return {"policy": policy, "merit": champion.merit, **{name: getattr(champion, name) for name in _CHAMPION_SCORES}}


def _champion_from(section: dict[str, Any]) -> Champion:
    policy = policy_from_sections(section["policy"], individual_from_section(section["policy"]["genome"]))
    return Champion(policy, merit=section.get("merit"), **{name: section[name] for name in _CHAMPION_SCORES})


def stored_recipe(path: StrPath) -> tuple[str, object]:
    """The task's name and recipe alone: its module may have to register activations before genomes can load."""
    with opened_archive(path, "run") as sections:
        return str(sections["run"]["task_name"]), sections["run"]["recipe"]


def read_checkpoint(path: StrPath) -> Checkpoint:
    with opened_archive(path, "run") as sections:
        run, tuning = sections["run"], sections.get("tuning")
        state: Search = tuning_from_section(tuning) if tuning else state_from_section(sections["evolution"])
        births = column("births", run["births"], BIRTH, (-1,))
        cohorts = np.split(births, np.flatnonzero(np.diff(births["generation"])) + 1)
        history = list(map(metrics_from, run["history"]))
        whole_number("the length of its history", len(history), low=state.generation, high=state.generation)
        for metrics in history[-1:]:
            real_number("seconds", metrics.seconds)
        champion = _champion_from(run["champion"]) if state.generation else None
        return Checkpoint(
            search=state,
            task_name=str(run["task_name"]),
            recipe=run["recipe"],
            device=str(run["device"]),
            encoding=run.get("encoding"),
            normalization=run["normalization"] and Normalization(**run["normalization"]),
            verdicts=Verdicts(champion, frozenset(run["screened"]), whole_number("steps", run["validation_steps"])),
            ancestry=Ancestry(tuple(cohorts), int(run["newest_id"])),
            history=history,
        )
