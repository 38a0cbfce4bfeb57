"""A study as a matplotlib figure. Importing this module loads matplotlib."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from neatgpu.errors import UsageError, describe
from neatgpu.studies.outcome import Study
from neatgpu.studies.records import StudyRun

_COSTS = {"evaluations": "evaluations", "env_steps": "environment steps", "seconds": "seconds"}
_COLOURS, _DASHES = 10, ("-", "--", ":", "-.")
_LEGEND_CHARACTERS = 100  # that fit across the figure


def study(outcome: Study) -> Figure:
    """Plot the share of each variant's runs that have solved the task within a cost, and all their test scores."""
    if not isinstance(outcome, Study):
        raise UsageError(f"expected what ng.study returns, got {describe(outcome)}")
    variants = [[run for run in outcome.runs if run.variant == name] for name in outcome.summaries]
    costs = [name for name in _COSTS if all(getattr(run, name) for run in outcome.runs)]
    columns = max(1, min(len(variants), _LEGEND_CHARACTERS // (8 + max(map(len, outcome.summaries)))))
    figure = Figure(figsize=(11, 3.2 + 0.22 * -(-len(variants) // columns)), layout="constrained")
    *panels, scores = figure.subplots(1, len(costs) + 1, squeeze=False)[0]
    for axes, cost in zip(panels, costs, strict=True):
        _draw_solved(axes, variants, cost)
    _draw_scores(scores, variants)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_title(_literal(outcome.task), loc="left")
    handles = [Line2D([], [], **_look(number)) for number in range(len(variants))]
    names = [_literal(name) for name in outcome.summaries]
    figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _literal(text: str) -> str:
    return text.replace("$", r"\$")


def _look(number: int) -> dict[str, Any]:
    return {"color": f"C{number % _COLOURS}", "linestyle": _DASHES[number // _COLOURS % len(_DASHES)]}


def _draw_solved(axes: Axes, variants: Sequence[Sequence[StudyRun]], cost: str) -> None:
    """Draw the share of runs that are solved within a cost.

    A variant's line ends where its costliest run did, so failures keep it below the top.
    """
    spent = [getattr(run, cost) for runs in variants for run in runs]
    for number, runs in enumerate(variants):
        solutions = sorted(getattr(run, cost) for run in runs if run.solved)
        edges = [min(spent) / 1.2, *solutions, max(getattr(run, cost) for run in runs)]
        counts = np.minimum(np.arange(len(edges)), len(solutions))
        axes.step(edges, counts / len(runs), where="post", **_look(number))
    axes.set(xscale="log", xlabel=_COSTS[cost], ylabel="solved", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(spent) < 30 * min(spent) else (1,)))
    axes.xaxis.set_major_formatter(lambda value, _: _short(value))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlim(min(spent) / 1.6, max(spent) * 1.6)  # wide enough for a tick, even if all runs cost the same
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _short(value: float) -> str:
    size, suffix = next(unit for unit in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")) if max(value, 1) >= unit[0])
    return f"{value / size:g}{suffix}"


def _draw_scores(axes: Axes, variants: Sequence[Sequence[StudyRun]]) -> None:
    for number, runs in enumerate(variants):
        places = number + np.linspace(-0.3, 0.3, len(runs) + 2)[1:-1]
        axes.plot(places, [run.test_score for run in runs], ".", color=_look(number)["color"], alpha=0.7)
    axes.set(xticks=[], xlabel="runs", ylabel="test score", xlim=(-0.6, len(variants) - 0.4))
