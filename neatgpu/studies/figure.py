"""A study as matplotlib figures. Importing this module loads matplotlib."""

import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from neatgpu.errors import UsageError, describe
from neatgpu.genome.canvas import Panels, checked_axes, figure_of
from neatgpu.kernels.layout import Array
from neatgpu.storage.files import replacing
from neatgpu.studies.outcome import Study
from neatgpu.studies.records import StudyRun, has_target, work_of

_COSTS = {"evaluations": "evaluations", "env_steps": "environment steps", "seconds": "seconds"}
_COLOURS, _DASHES = 10, ("-", "--", ":", "-.")
_LEGEND_CHARACTERS = 9.1  # that fit in an inch
_Panel = Callable[[Axes], None]
_Tracks = list[list[tuple[Array, Array]]]  # for each variant and run, its costs and its scores


def study(outcome: Study, *, ax: Panels | None = None) -> Figure:
    """Plot the share of runs that have solved the task within a cost, their test scores, and the learning curves.

    Args:
        outcome: The `Study` that `ng.study` returned.
        ax: Axes of your own for the first panel, or a list of them for the first few.
    """
    variants = _variants_of(outcome)
    costs = [name for name in _COSTS if has_target(outcome.runs) and all(getattr(run, name) for run in outcome.runs)]
    solved: list[_Panel] = [functools.partial(_draw_solved, variants=variants, cost=cost) for cost in costs]
    scores: _Panel = functools.partial(_draw_scores, variants=variants)
    learning = _curve_panels(outcome, [work_of(outcome.runs), "seconds"])
    rows = [[*solved, scores], learning] if solved and learning else [[*solved, *learning, scores]]
    return _drawn(outcome, rows, ax, width=11)


def curves(outcome: Study, *, against: str | None = None, ax: Axes | None = None) -> Figure:
    """Plot each variant's learning curve: the interquartile mean of its champions' scores, with a 95% band.

    Args:
        outcome: The `Study` that `ng.study` returned.
        against: `"env_steps"`, `"evaluations"` or `"seconds"`. By default it is the steps if the task takes any, and
            otherwise the evaluations.
        ax: As for `fitness`.
    """
    _variants_of(outcome)
    if against not in (None, *_COSTS):
        raise UsageError(f"against must be one of {', '.join(_COSTS)}, got {describe(against)}")
    if against == "env_steps" != work_of(outcome.runs):
        raise UsageError(f"{outcome.task} takes no environment steps, so plot against evaluations or seconds")
    panels = _curve_panels(outcome, [against or work_of(outcome.runs)])
    if not panels:
        raise UsageError("no run of this study has a history; only those that are added to its folder will")
    return _drawn(outcome, [panels], ax, width=6)


def save_plot(outcome: Study, path: Path) -> None:
    with replacing(path) as file:
        study(outcome).savefig(file, format=path.suffix[1:].lower(), dpi=110)


def _variants_of(outcome: Study) -> list[list[StudyRun]]:
    if not isinstance(outcome, Study):
        raise UsageError(f"expected what ng.study returns, got {describe(outcome)}")
    return [[run for run in outcome.runs if run.variant == name] for name in outcome.summaries]


def _drawn(outcome: Study, rows: Sequence[Sequence[_Panel]], ax: Panels | None, width: float) -> Figure:
    """Draw rows of panels in a new figure that is `width` inches wide, or as many as fit in the user's axes."""
    panels, names = [panel for row in rows for panel in row], [_literal(name) for name in outcome.summaries]
    handles = [Line2D([], [], **_look(number)) for number in range(len(names))]
    if ax is None:
        columns = max(1, min(len(names), int(width * _LEGEND_CHARACTERS) // (8 + max(map(len, names)))))
        figure = Figure(figsize=(width, 3.2 * len(rows) + 0.22 * -(-len(names) // columns)), layout="constrained")
        cells = math.lcm(*map(len, rows))
        mosaic = [[f"{i} {j * len(row) // cells}" for j in range(cells)] for i, row in enumerate(rows)]
        places = list(figure.subplot_mosaic(mosaic).values())  # type: ignore[arg-type]
        figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)
    else:
        places = checked_axes(ax, len(panels))
        places[0].legend(handles, names, frameon=False)
    for panel, axes in zip(panels, places, strict=False):
        panel(axes)
        axes.spines[["top", "right"]].set_visible(False)
    places[0].set_title(_literal(outcome.task), loc="left")
    return figure_of(places[0])


def _curve_panels(outcome: Study, costs: Sequence[str]) -> list[_Panel]:
    """A panel of learning curves for each cost, or none if no run has a history."""
    from neatgpu.studies.statistics import track_of

    tracks: dict[str, _Tracks] = {cost: [[] for _ in outcome.summaries] for cost in costs}
    kept = 0
    for number, runs in enumerate(_variants_of(outcome)):
        for history in filter(None, map(outcome.history, runs)):
            kept += 1
            for cost in costs:
                tracks[cost][number].append(track_of(history, cost))
    note = f"{kept} of {len(outcome.runs)} runs have a history" if kept < len(outcome.runs) else ""
    return [functools.partial(_draw_curves, variants=tracks[cost], cost=cost, note=note) for cost in costs if kept]


def _draw_curves(axes: Axes, variants: _Tracks, cost: str, note: str) -> None:
    from neatgpu.studies.statistics import curve_of

    for number, tracks in enumerate(variants):
        if tracks:
            curve, look = curve_of(tracks), _look(number)
            axes.plot(curve.costs, curve.value, marker=".", markevery=[-1], **look)  # a lone generation shows too
            axes.fill_between(curve.costs, curve.low, curve.high, color=look["color"], alpha=0.2, linewidth=0)
    axes.set(xlabel=_COSTS[cost], ylabel="validation score (IQM)")
    axes.set_title(note, loc="right", fontsize="small")
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.xaxis.set_major_formatter(lambda value, _: _short(value))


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
