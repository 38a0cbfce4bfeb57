"""The figures of novelty search, several objectives and HyperNEAT. Importing this module loads matplotlib."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neatgpu.config.settings import Config
from neatgpu.encoding.substrate import substrate_of
from neatgpu.errors import UsageError
from neatgpu.evolution.novelty import ARCHIVE
from neatgpu.genome.document import opened_document
from neatgpu.genome.genome import Genome, genes_of
from neatgpu.kernels.layout import Array
from neatgpu.reporting.figures import add_legend, titled
from neatgpu.runs.records import Result
from neatgpu.snapshots import UnreadObjects
from neatgpu.storage.archive import opened_archive
from neatgpu.storage.files import StrPath
from neatgpu.storage.run_folder import CHECKPOINT_FILE, CONFIG_FILE, read_front
from neatgpu.tasks.recipe import parsed_recipe
from neatgpu.tasks.registry import task_named

_MOST_LINES = 500


def stored_behaviours(run: Result | StrPath) -> dict[str, Array]:
    """The finite behaviours that a run has, of its archive and of its last generation."""
    if isinstance(run, Result):
        parts: list[Any] = [getattr(run.archives.get(ARCHIVE), "behaviours", None), run.population.behaviours]
    else:
        with opened_archive(Path(run, CHECKPOINT_FILE), "run") as sections:
            table = UnreadObjects(sections["objects"])  # the genomes may need activations that are not registered
            archive = table.loaded(sections["search"]).get("archives", {}).get(ARCHIVE)
            parts = [(each or {}).get("behaviours") for each in (archive, table.loaded(sections["run"]["population"]))]
    found = zip(("archive", "last generation"), parts, strict=True)
    finite = {name: rows[np.isfinite(rows).all(axis=1)] for name, rows in found if rows is not None}
    return {name: rows for name, rows in finite.items() if rows.size}


def behaviours(run: Result | StrPath, *, ax: Axes | None = None) -> Figure:
    """Plot the behaviours of novelty search's archive and of the last generation.

    More than two numbers are shown by their principal components, and the maze's are drawn between its walls.

    Args:
        run: A `Result` or a run folder.
        ax: As for `fitness`.
    """
    parts = stored_behaviours(run)
    if not parts:
        raise UsageError("this run recorded no behaviours; novelty.weight asks for them")
    every, (figure, axes) = np.concatenate(list(parts.values())), titled("Behaviours", ax)
    centre, directions, name = 0.0, np.eye(2, every.shape[1]), "behaviour"
    if every.shape[1] > 2:
        centre, name = every.mean(axis=0), "principal component"
        directions = np.linalg.svd(np.r_[every - centre, np.zeros((1, every.shape[1]))], full_matrices=False)[2][:2]
    for label, rows in parts.items():
        x, y = directions @ (rows - centre).T
        axes.scatter(x, y, s=9, alpha=0.7, linewidths=0, label=label, rasterized=True)
    axes.set(xlabel=f"{name} 0", ylabel=f"{name} 1")
    if task_of(run) == "maze":
        draw_maze(axes)
    add_legend(axes, ax, ncols=4)
    return figure


def task_of(run: Result | StrPath) -> str | None:
    if isinstance(run, Result):
        recipe = parsed_recipe(run.champion.recipe)
    else:
        with opened_document(run) as document:
            recipe = parsed_recipe(document.get("recipe"))
    return recipe and task_named(recipe.name)


def draw_maze(axes: Axes) -> None:
    maze = importlib.import_module("neatgpu.environments.maze")  # which itself imports the whole public API
    axes.add_collection(LineCollection([(wall[:2], wall[2:]) for wall in maze.WALLS], colors="#1c2530", linewidths=1.5))
    axes.scatter(maze.START[0], maze.START[1], s=50, marker="s", color="#1c2530", label="start")
    axes.scatter(maze.GOAL[0], maze.GOAL[1], s=110, marker="*", color="#2e9147", label="goal")
    axes.set(xlabel="x", ylabel="y", aspect="equal")
    axes.autoscale_view()


def front(run: Result | StrPath, *, ax: Axes | None = None) -> Figure:
    """Plot the Pareto front: the first objective against the second, with a third as the colour.

    `run` and `ax` are as for `behaviours`.
    """
    rows = [member.objectives for member in run.front] if isinstance(run, Result) else read_front(run)
    if not rows:
        raise UsageError("this run has no Pareto front; one is found when a run with selection.objectives ends")
    (figure, axes), names = titled("Pareto front", ax), list(rows[0])
    up, across = names[0], names[min(1, len(names) - 1)]
    colours = {"c": [row[names[2]] for row in rows]} if len(names) > 2 else {}
    dots = axes.scatter([row[across] for row in rows], [row[up] for row in rows], **colours)  # type: ignore[arg-type]
    axes.set(xlabel=across, ylabel=up)
    axes.xaxis.set_major_locator(MaxNLocator(integer=across == "connections", min_n_ticks=1))
    if colours:
        axes.figure.colorbar(dots, label=names[2])
    return figure


def substrate(run: Result | StrPath, *, ax: Axes | None = None) -> Figure:
    """Draw a HyperNEAT champion's nodes at their places, and its connections. `run` and `ax` are as for `behaviours`.

    Grids are drawn as slanted planes. Of over 500 connections, only those to each layer's middle node are drawn.
    """
    config = run.config if isinstance(run, Result) else Config.load(Path(run, CONFIG_FILE))
    if config.encoding != "hyperneat":
        raise UsageError('only a run with encoding = "hyperneat" has a substrate')
    genes = genes_of(run.champion.genome if isinstance(run, Result) else Genome.load(run), "the champion")
    points, layers, _ = substrate_of(config.hyperneat, genes.inputs, genes.outputs)
    x, y, z = np.pad(points, [(0, 0), (0, 2)]).T[:3]
    places = np.c_[x, y] if points.shape[1] < 3 else np.c_[x + 0.4 * y, z + 0.3 * y]
    connections, title = genes.connections[np.argsort(np.abs(genes.connections["weight"]))], "Substrate"
    if len(connections) > _MOST_LINES:
        connections = connections[np.isin(connections["target"], _middle_nodes(points, layers))]
        title = "Substrate: connections to each layer's middle node"
    figure, axes = titled(title, ax)
    width, scale = min(1.5, 12 / np.sqrt(len(connections) + 1)), CenteredNorm(0, config.hyperneat.scale or 1)
    segments = list(np.stack([places[connections["source"]], places[connections["target"]]], axis=1))
    lines = LineCollection(
        segments, array=connections["weight"], cmap="RdBu", norm=scale, linewidths=width, rasterized=True
    )
    axes.add_collection(lines)
    inner = (layers > 0) & (layers < layers.max())
    axes.scatter(
        places[:, 0], places[:, 1], s=min(40, 1500 / len(places)), c=np.where(inner, "#999999", "#1c2530"), zorder=2
    )
    axes.set_axis_off()
    axes.figure.colorbar(lines, label="weight")
    return figure


def _middle_nodes(points: Array, layers: Array) -> list[int]:
    members = (np.flatnonzero(layers == layer) for layer in np.unique(layers))
    return [own[np.linalg.norm(points[own] - points[own].mean(axis=0), axis=1).argmin()] for own in members]
