"""A run's history as matplotlib figures. Importing this module loads matplotlib."""

import math
from collections import Counter
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neatgpu.errors import UsageError, describe
from neatgpu.genome.canvas import Panels, checked_axes, figure_of
from neatgpu.runs.clock import PHASES
from neatgpu.runs.folder import read_history
from neatgpu.runs.records import Metrics, Result
from neatgpu.storage.files import StrPath

Run = Result | Sequence[Metrics] | StrPath
_MOST_POINTS, _MOST_BANDS = 600, 300


def history_in(run: Run) -> Sequence[Metrics]:
    history = read_history(run) if isinstance(run, str | PathLike) else getattr(run, "history", run)
    if not isinstance(history, Sequence) or not history or not isinstance(history[0], Metrics):
        raise UsageError(f"expected a result, history or run folder with at least one generation, got {describe(run)}")
    return history


def titled(title: str, ax: Axes | None = None) -> tuple[Figure, Axes]:
    """An empty figure in the report's style, or the user's axes in that style."""
    axes = Figure(figsize=(6, 3.4), layout="constrained").add_subplot() if ax is None else checked_axes(ax)[0]
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    return figure_of(axes), axes


def add_legend(axes: Axes, ax: Axes | None, **look: Any) -> None:
    """Put the legend below a figure of ours. In the user's figure it stays inside the axes `ax`."""
    if ax is None:
        axes.figure.legend(loc="outside lower center", frameon=False, **look)
    else:
        axes.legend(fontsize="small")


def _canvas(run: Run, title: str, unit: str, ax: Axes | None = None) -> tuple[Figure, Axes, list[Metrics]]:
    """A figure, its axes, and the generations to draw, which in a long run are evenly spaced."""
    history = history_in(run)
    rows = [history[i] for i in np.unique(np.linspace(0, len(history) - 1, _MOST_POINTS).round().astype(int))]
    figure, axes = titled(title, ax)
    axes.set(xlabel="generation", ylabel=unit)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure, axes, rows


def _lines(run: Run, title: str, unit: str, labels: dict[str, str], ax: Axes | None) -> Figure:
    figure, axes, rows = _canvas(run, title, unit, ax)
    for field, label in labels.items():
        values = [value if math.isfinite(value := getattr(row, field)) else math.nan for row in rows]
        axes.plot([row.generation for row in rows], values, label=label, marker="." if len(rows) < 30 else "")
    add_legend(axes, ax, ncols=len(labels))
    return figure


def _stack(axes: Axes, rows: list[Metrics], bands: Sequence[Sequence[float]], **look: object) -> None:
    """Draw stacked bands over the generations.

    Each generation is as wide as the others, so that a single one shows too.
    """
    edges = [rows[0].generation - 0.5, *(row.generation + 0.5 for row in rows)]
    axes.stackplot(edges, [[band[0], *band] for band in bands], step="pre", linewidth=0, **look)  # type: ignore[arg-type]
    axes.margins(x=0)


def fitness(run: Run, *, ax: Axes | None = None) -> Figure:
    """Plot the training fitness, and the champion's score on the validation episodes.

    Args:
        run: A `Result`, its history or a run folder. Of a long run, 600 evenly spaced generations are drawn.
        ax: Matplotlib axes to draw in, whose figure is then returned. By default a new figure is made.
    """
    labels = {
        "mean_fitness": "training mean",
        "best_fitness": "training best",
        "champion_score": "validation (champion)",
    }
    return _lines(run, "Fitness", "score", labels, ax)


def size(run: Run, *, ax: Axes | None = None) -> Figure:
    """Plot the mean number of expressed connections and neurons. `run` and `ax` are as for `fitness`."""
    return _lines(
        run, "Network size", "population mean", {"mean_connections": "connections", "mean_neurons": "neurons"}, ax
    )


def species(run: Run, *, ax: Axes | None = None) -> Figure:
    """Plot the size of each species, oldest at the bottom. `run` and `ax` are as for `fitness`.

    Beyond 300 species, the smallest are drawn as one grey band.
    """
    figure, axes, rows = _canvas(run, "Species", "genomes", ax)
    totals: Counter[str] = Counter()
    for row in rows:
        totals.update(row.species_sizes)
    drawn = sorted((name for name, _ in totals.most_common(_MOST_BANDS)), key=int)
    bands = np.array([[row.species_sizes.get(name, 0) for row in rows] for name in drawn])
    rest = [sum(row.species_sizes.values()) for row in rows] - bands.sum(axis=0)
    colours = [colormaps["tab20"](i % 20) for i in range(len(drawn))]
    _stack(axes, rows, [*bands, rest], colors=[*colours, "#dddddd"], rasterized=True)
    return figure


def race(run: Run, *, ax: Axes | None = None) -> Figure:
    """Plot the running score of each species that learns its weights. A dot marks where one ended."""
    figure, axes, rows = _canvas(run, "The species' race", "score", ax)
    tracks: dict[str, list[tuple[int, float]]] = {}
    for row in rows:
        for name, score in (row.species_scores or {}).items():
            tracks.setdefault(name, []).append((row.generation, score))
    for name, track in tracks.items():
        ending = [-1] * (track[-1][0] < rows[-1].generation or len(track) == 1)
        colour = colormaps["tab10"](int(name) % 10)
        axes.plot(*zip(*track, strict=True), color=colour, linewidth=1, marker=".", markevery=ending)
    return figure


def coverage(run: Run, *, ax: Axes | None = None) -> Figure:
    """Plot the percentage of MAP-Elites' cells that have an elite. `run` and `ax` are as for `fitness`."""
    return _of_the_map(run, "coverage", 100, "Coverage", "% of cells", ax)


def qd_score(run: Run, *, ax: Axes | None = None) -> Figure:
    """Plot the sum of the elites' fitness above `map_elites.floor`. `run` and `ax` are as for `fitness`."""
    return _of_the_map(run, "qd_score", 1, "QD score", "sum over the elites", ax)


def _of_the_map(run: Run, field: str, scale: float, title: str, unit: str, ax: Axes | None) -> Figure:
    if history_in(run)[-1].coverage is None:
        raise UsageError(f'only a run with search = "map-elites" has a {field}')
    figure, axes, rows = _canvas(run, title, unit, ax)
    values = [scale * getattr(row, field) for row in rows]
    axes.plot([row.generation for row in rows], values, marker="." if len(rows) < 30 else "")
    axes.set_ylim(bottom=0)
    return figure


def ppo(run: Run, *, ax: Panels | None = None) -> Figure:
    """Plot how far PPO's updates moved the policies, how often the ratio was clipped, and how good the critics were.

    `run` is as for `fitness`. `ax` is axes of your own for the first panel, or a list of them for the first few.
    """
    rows = [row for row in history_in(run) if row.explained_variance is not None]
    if not rows:
        raise UsageError("PPO did not run in any generation of this run")
    panels = checked_axes(
        Figure(figsize=(6, 3.4), layout="constrained").subplots(3, sharex=True) if ax is None else ax, 3
    )
    labels = {"kl": "KL", "clip_fraction": "clip\nfraction", "explained_variance": "explained\nvariance"}
    for axes, (field, label) in zip(panels, labels.items(), strict=False):
        values = np.array([getattr(row, field) for row in rows], float)
        axes.plot([row.generation for row in rows], values, marker="." if len(rows) < 30 else "")
        axes.set_ylabel(label)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_title("PPO", loc="left")
    panels[-1].set_xlabel("generation")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure_of(panels[0])


def phases(run: Run, *, ax: Axes | None = None) -> Figure:
    """Plot the time of each phase of a generation. `run` and `ax` are as for `fitness`.

    The scale leaves out rare long generations, such as those that compile.
    """
    figure, axes, rows = _canvas(run, "Time per phase", "milliseconds", ax)
    bands = np.array([[1e3 * getattr(row, f"{phase}_seconds") for row in rows] for phase in PHASES])
    _stack(axes, rows, list(bands), labels=PHASES)
    totals = bands.sum(axis=0)
    axes.set_ylim(0, min(1.05 * totals.max(), 3 * float(np.median(totals))) or 1)
    add_legend(axes, ax, ncols=len(PHASES), columnspacing=1, handlelength=1)
    return figure
