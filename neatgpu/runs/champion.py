"""The champion, and the criteria by which it is chosen and counts as a solution."""

from typing import NamedTuple

from neatgpu.config.settings import Config
from neatgpu.policy.policy import Policy
from neatgpu.tasks.task import Task


class Champion(NamedTuple):
    """A policy with its results on the validation episodes."""

    policy: Policy
    score: float
    lower_bound: float  # of its true mean score: `validation.margin` standard errors less
    screening_score: float
    passed: bool | None  # the task's own tests, if it has any
    constant: bool = False  # every episode gave the same score
    merit: float | None = None  # what it won by, if not by its score


class Criteria(NamedTuple):
    """What a run aims for. A target of the user's own takes the place of the task's tests."""

    target: float | None
    own_target: bool

    def reached_by(self, score: float) -> bool:
        return self.target is not None and score >= self.target

    def solved_by(self, champion: Champion, score: float) -> bool:
        """Whether the champion is a solution, if that is its true score."""
        tests = [] if self.target is None else [self.reached_by(score)]
        if not self.own_target and champion.passed is not None:
            tests.append(champion.passed)
        return bool(tests) and all(tests)

    def rank(self, champion: Champion) -> tuple[bool, bool, float]:
        """A key that is higher for the better of two champions."""
        merit = champion.score if champion.merit is None else champion.merit
        return bool(champion.passed) and not self.own_target, self.reached_by(champion.score), merit


def criteria_of(task: Task, config: Config) -> Criteria:
    own = config.limits.stop_at
    return Criteria(own, True) if isinstance(own, float) else Criteria(task.threshold, False)
