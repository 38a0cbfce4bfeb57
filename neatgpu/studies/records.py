"""What a study reports. Later releases may add fields to the dataclasses."""

from dataclasses import dataclass
from typing import NamedTuple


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
