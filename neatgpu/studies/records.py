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
    """The result of one seed of one variant: a line of a study's `runs.jsonl`.

    Attributes:
        variant: The variant's name.
        seed: The run's seed.
        solved, stopped_by, test_score, generations, evaluations, env_steps, seconds: As for `Result`.
        cpu_seconds: The CPU time of all its threads, which other programs do not lengthen.
        hidden_nodes: The champion's expressed hidden nodes.
        connections: The champion's expressed connections.
        has_target: As for `Result`, or None where the files do not say.
    """

    variant: str
    seed: int
    solved: bool
    stopped_by: str
    test_score: float
    generations: int
    evaluations: int
    env_steps: int
    seconds: float
    cpu_seconds: float
    hidden_nodes: int
    connections: int
    has_target: bool | None = None


class Estimate(NamedTuple):
    """A figure and its 95% interval.

    Attributes:
        value: The figure.
        low, high: The ends of the interval.
    """

    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The figures of all seeds of one variant. All but the two counts are an `Estimate`.

    Attributes:
        runs: The number of runs.
        solved: How many of them solved the task.
        success_rate: The share that did.
        evaluations, env_steps, seconds, cpu_seconds: The costs of a solution. Each is what all runs spent, failures
            too, divided by the number solved.
        test_score: The mean of the test scores.
        test_score_iqm: The mean of their middle half.
        mean_evaluations, mean_env_steps, mean_seconds, mean_cpu_seconds: The mean costs of a run, solved or not.
    """

    runs: int
    solved: int
    success_rate: Estimate
    evaluations: Estimate
    env_steps: Estimate
    seconds: Estimate
    cpu_seconds: Estimate
    test_score: Estimate
    test_score_iqm: Estimate
    mean_evaluations: Estimate
    mean_env_steps: Estimate
    mean_seconds: Estimate
    mean_cpu_seconds: Estimate


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A variant against the baseline, by one measure.

    Attributes:
        variant, baseline: The names of the two variants.
        measure: `"test_score"`, or the `"env_steps"` or `"evaluations"` that a solution took.
        improvement: An `Estimate` of the probability that a run of the variant beats a run of the baseline.
        p_value: The p-value of the difference, corrected for all of the study's comparisons.
    """

    variant: str
    baseline: str
    measure: str
    improvement: Estimate
    p_value: float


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
