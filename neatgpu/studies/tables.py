"""A study's figures as text: tables to read, and CSV."""

import csv
import dataclasses
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from neatgpu.studies.records import Comparison, Estimate, StudyRun, Summary
from neatgpu.tasks.spreadsheets import kept_as_text

_COSTS = {"evaluations": "evaluations", "env_steps": "steps", "seconds": "seconds"}
_SCORES = {"test_score": "test score", "test_score_iqm": "IQM"}
_MEASURES = {"test_score": "test score", "env_steps": "steps to solve", "evaluations": "evaluations to solve"}
_SOLUTIONS_KEY = "Costs are for each solution, with those of failed runs added in."
_RUNS_KEY = "The task has no threshold, so costs are for each run."
_SCORES_KEY = "Brackets hold 95% intervals.\nIQM is the mean of the middle half of the test scores."
_COMPARISONS_KEY = (
    "P(better) is the chance that a run beats one of the baseline. p is corrected for the number of tests."
)
_COMPARISON_COLUMNS = (
    "variant",
    "baseline",
    "measure",
    "improvement",
    "improvement_low",
    "improvement_high",
    "p_value",
)


def summary_table(summaries: Mapping[str, Summary], has_target: bool) -> str:
    """A study's table, with two lines for each variant, the second with the intervals.

    Steps are left out if the task takes none.
    """
    stepped = any(summary.mean_env_steps.value for summary in summaries.values())
    costs = {name: heading for name, heading in _COSTS.items() if stepped or name != "env_steps"}
    columns = {name if has_target else f"mean_{name}": heading for name, heading in costs.items()} | _SCORES
    rows = [["variant", "solved" if has_target else "runs", *columns.values()]]
    for variant, summary in summaries.items():
        estimates = [getattr(summary, name) for name in columns]
        count = f"{summary.solved} of {summary.runs}" if has_target else str(summary.runs)
        rows.append([variant, count, *(_number(each.value) for each in estimates)])
        rows.append(["", _shares(summary.success_rate) if has_target else "", *map(_interval, estimates)])
    return "\n".join([*_aligned(rows), f"{_SOLUTIONS_KEY if has_target else _RUNS_KEY} {_SCORES_KEY}"])


def comparison_table(comparisons: Sequence[Comparison]) -> str:
    rows = [[f"against {comparisons[0].baseline}", "by", "P(better)", "", "p"]]
    for each in comparisons:
        chance = [f"{each.improvement.value:.0%}", _shares(each.improvement)]
        rows.append([each.variant, _MEASURES[each.measure], *chance, f"{each.p_value:.2g}"])
    return "\n".join([*_aligned(rows), _COMPARISONS_KEY])


def _shares(estimate: Estimate) -> str:
    return "" if math.isnan(estimate.low) else f"[{estimate.low:.0%}, {estimate.high:.0%}]"


def _number(value: float) -> str:
    if abs(value) >= 1e6 and math.isfinite(value):
        return f"{value / 1e6:,.2f}M"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}" if abs(value) >= 100 else f"{value:.3g}"


def _interval(estimate: Estimate) -> str:
    if not (math.isfinite(estimate.value) and math.isfinite(estimate.low)):
        return ""
    return f"[{_number(estimate.low)}, {_number(estimate.high)}]"


def _aligned(rows: list[list[str]]) -> list[str]:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, others)]).rstrip() for name, *cells in rows]


def runs_csv(runs: Iterable[StudyRun]) -> str:
    return _csv([field.name for field in dataclasses.fields(StudyRun)], map(vars, runs))


def summary_csv(summaries: Mapping[str, Summary]) -> str:
    rows = [{"variant": variant, **_flattened(summary)} for variant, summary in summaries.items()]
    return _csv(list(rows[0]), rows)


def comparisons_csv(comparisons: Iterable[Comparison]) -> str:
    return _csv(_COMPARISON_COLUMNS, map(_flattened, comparisons))


def _flattened(record: Summary | Comparison) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, value in vars(record).items():
        is_estimate = isinstance(value, Estimate)
        cells |= dict(zip([name, f"{name}_low", f"{name}_high"], value, strict=True)) if is_estimate else {name: value}
    return cells


def _csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row[name]) for name in columns] for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    """A value as a CSV cell.

    A spreadsheet would take -inf for a formula, so a number that is not finite leaves its cell empty.
    """
    if isinstance(value, float) and not math.isfinite(value):
        return ""
    return kept_as_text(value) if isinstance(value, str) else value
