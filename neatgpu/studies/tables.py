"""A study's figures as text: a table to read, and CSV."""

import csv
import dataclasses
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from neatgpu.studies.records import Estimate, StudyRun, Summary
from neatgpu.tasks.spreadsheets import kept_as_text

_HEADINGS = {"evaluations": "evaluations", "env_steps": "steps", "seconds": "seconds", "test_score": "test score"}
_KEY = "Costs are for each solution, with those of failed runs added in. Brackets hold 95% intervals."


def table(summaries: Mapping[str, Summary]) -> str:
    """A study's table, with two lines for each variant, the second with the intervals.

    Steps are left out if the task takes none.
    """
    stepped = any(0 < summary.env_steps.value < math.inf for summary in summaries.values())
    columns = [name for name in _HEADINGS if stepped or name != "env_steps"]
    rows = [["variant", "solved", *(_HEADINGS[name] for name in columns)]]
    for variant, summary in summaries.items():
        rate, estimates = summary.success_rate, [getattr(summary, name) for name in columns]
        rows.append([variant, f"{summary.solved} of {summary.runs}", *(_number(each.value) for each in estimates)])
        rows.append(["", f"[{rate.low:.0%}, {rate.high:.0%}]", *map(_interval, estimates)])
    return "\n".join([*_aligned(rows), _KEY])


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
    return _csv([dataclasses.asdict(run) for run in runs])


def summary_csv(summaries: Mapping[str, Summary]) -> str:
    return _csv([{"variant": variant, **_flattened(summary)} for variant, summary in summaries.items()])


def _flattened(summary: Summary) -> dict[str, float]:
    cells: dict[str, float] = {}
    for name, value in vars(summary).items():
        is_estimate = isinstance(value, Estimate)
        cells |= dict(zip([name, f"{name}_low", f"{name}_high"], value, strict=True)) if is_estimate else {name: value}
    return cells


def _csv(rows: Sequence[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(rows[0])
    writer.writerows(map(_cell, row.values()) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    """A value as a CSV cell.

    A spreadsheet would take -inf for a formula, so a number that is not finite leaves its cell empty.
    """
    if isinstance(value, float) and not math.isfinite(value):
        return ""
    return kept_as_text(value) if isinstance(value, str) else value
