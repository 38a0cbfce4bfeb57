"""What a study reports. Later releases may add fields to the dataclasses."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from neatgpu.genome.genome import Genome, hidden_count
from neatgpu.kernels.layout import Array
from neatgpu.runs.records import Metrics

History = tuple[Metrics, ...]


@dataclass(frozen=True, kw_only=True)
class StudyRun:
    """The result of one seed of one variant: a line of runs.jsonl. Most fields are those of `Result`."""

    variant: str
    seed: int
    solved: bool
    stopped_by: str
    test_score: float
    generations: int
    evaluations: int
    env_steps: int
    seconds: float
    cpu_seconds: float  # of all threads, and unlike `seconds` not lengthened by other programs
    hidden_nodes: int  # this and the next count the champion's expressed genes
    connections: int
    has_target: bool | None = None  # None where the files do not say


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The figures of all seeds of one variant.

    A cost is what they all spent, failures too, divided by the number solved.
    """

    runs: int
    solved: int
    success_rate: Estimate
    evaluations: Estimate
    env_steps: Estimate
    seconds: Estimate
    cpu_seconds: Estimate
    test_score: Estimate  # the mean
    test_score_iqm: Estimate  # the mean of the middle half
    mean_evaluations: Estimate  # this and the rest are for each run, solved or not
    mean_env_steps: Estimate
    mean_seconds: Estimate
    mean_cpu_seconds: Estimate


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A variant against the baseline, by one measure."""

    variant: str
    baseline: str
    measure: str  # "test_score", or the "env_steps" or "evaluations" that a solution took
    improvement: Estimate  # the probability that a run of the variant beats a run of the baseline
    p_value: float  # corrected for all of the study's comparisons


class Curve(NamedTuple):
    """A variant's score and its 95% interval, at each of some costs."""

    costs: Array
    value: Array
    low: Array
    high: Array


def run_from(values: Mapping[str, Any]) -> StudyRun:
    """A run from its fields, among others. JSON's null stands for a score that is not finite."""
    kinds: dict[str, Any] = {field.name: field.type for field in fields(StudyRun) if field.name != "has_target"}
    values = {**values, "test_score": math.nan} if values["test_score"] is None else values
    return StudyRun(has_target=values.get("has_target"), **{name: kind(values[name]) for name, kind in kinds.items()})


def size_of(champion: Genome) -> dict[str, int]:
    """The fields of a run that describe its champion."""
    genome = champion.pruned()
    return {"hidden_nodes": hidden_count(genome), "connections": len(genome.connections)}


def has_target(runs: Sequence[StudyRun]) -> bool:
    """Whether the runs could have been solved. It is assumed if none of them says."""
    return any(run.solved or run.has_target for run in runs) or all(run.has_target is None for run in runs)


def work_of(runs: Iterable[StudyRun]) -> str:
    """The field that counts the runs' work: their steps, if the task takes any."""
    return "env_steps" if any(run.env_steps for run in runs) else "evaluations"
