"""What a report says of the champion beyond its score, which takes the task to find out."""

from typing import Any

from neatgpu.kernels.cpu.random import Purpose
from neatgpu.learning.importance import scores_lost
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.dataset import Dataset, scoring_rows
from neatgpu.tasks.diagnosis import diagnosis
from neatgpu.tasks.revisiting import Visit
from neatgpu.tasks.seeds import episode_seeds

Findings = dict[str, Any]

_MOST_EPISODES, _STEPS = 20, 400_000
_MOST_PRODUCTS, _LEAST_ROWS = 5e10, 1000  # making a variant costs as much as running it on so many rows


def findings_of(visit: Visit) -> Findings:
    """The `importance` of each input, with its `episodes` or the dataset's diagnosis. It is None if too costly."""
    seeds = episode_seeds(0, Purpose.EVALUATION, _MOST_EPISODES)
    if isinstance(visit.task, Dataset):
        found, task = diagnosis(visit.task, visit.policy), visit.task
        rows = max(len(scoring_rows(task, "test")), _LEAST_ROWS)
        is_quick = task.inputs * len(visit.policy.genome.connections) * rows <= _MOST_PRODUCTS
        return found | {"importance": _storable(scores_lost(visit, seeds).tolist()) if is_quick else None}
    steps = visit.score(Batch(visit.policy.genome), seeds[:1], "test").steps * (visit.task.inputs + 1)
    seeds = seeds[: max(1, _STEPS // max(steps, 1)) if visit.task.noisy else 1]
    return {"importance": _storable(scores_lost(visit, seeds).tolist()), "episodes": len(seeds)}


def _storable(losses: list[float]) -> list[float | None]:
    """JSON has no infinity, so None stands for a network that has no finite score without the input."""
    return [loss if abs(loss) < float("inf") else None for loss in losses]


def baseline_name(is_classifier: bool) -> str:
    return "always the commonest class" if is_classifier else "always the mean"


def recalls(findings: Findings) -> dict[int, float]:
    """For each class that has rows, the share of them that the champion gets right."""
    rows: dict[int, int] = {}
    for truth, _, count in findings["confusion"]:
        rows[truth] = rows.get(truth, 0) + count
    right = {truth: count for truth, predicted, count in findings["confusion"] if truth == predicted}
    return {truth: right.get(truth, 0) / count for truth, count in rows.items()}
