"""The map of MAP-Elites as a figure. Importing this module loads matplotlib."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neatgpu.config.map_elites import MAP_ELITES
from neatgpu.config.settings import Config, config_from_section
from neatgpu.errors import UsageError
from neatgpu.kernels.layout import Array
from neatgpu.reporting.family_figures import draw_maze, task_of
from neatgpu.reporting.figures import titled
from neatgpu.runs.records import Result
from neatgpu.search.behaviour_map import BehaviourMap, Grid, behaviour_map, map_within
from neatgpu.search.elite_archive import elites_among
from neatgpu.search.map_elites import ELITES
from neatgpu.snapshots import UnreadObjects
from neatgpu.storage.archive import opened_archive
from neatgpu.storage.files import StrPath
from neatgpu.storage.run_folder import CHECKPOINT_FILE
from neatgpu.tasks.registry import GYMNASIUM_ROBOTS, names_a_robot_file

_PIXELS = 400  # along each side of a tessellation's picture
_EMPTY = "#eeeeee"


class FilledMap(NamedTuple):
    """A run's map, with an entry or a row for each elite."""

    config: Config
    map: BehaviourMap
    cells: Array
    fitness: Array
    behaviours: Array


def stored_map(run: Result | StrPath) -> FilledMap | None:
    """The map of a result, or that of a folder's last checkpoint. None if it has no elites."""
    if isinstance(run, Result):
        found = run.archives.get(ELITES) if run.config.search == MAP_ELITES else None
        if not found:
            return None
        drawn = map_within(run.config.map_elites, np.array(run.map_bounds).T)
        return FilledMap(run.config, drawn, found.species, found.fitness, found.behaviours)
    with opened_archive(Path(run, CHECKPOINT_FILE), "run") as sections:
        table = UnreadObjects(sections["objects"])  # the genomes may need activations that are not registered
        config, state = config_from_section(table.loaded(sections["run"]["config"])), table.loaded(sections["search"])
        if config.search != MAP_ELITES or state["members"] is None or not len(state["scorings"]):
            return None
        chosen = elites_among(state["members"]["species"])
        columns = (state["members"][name][chosen] for name in ("species", "fitness", "behaviours"))
        return FilledMap(config, behaviour_map(config.map_elites, state["reach"]), *columns)


def elites(run: Result | StrPath, *, ax: Axes | None = None) -> Figure:
    """Plot the fitness in each cell of MAP-Elites' map. `run` and `ax` are as for `behaviours`.

    With more than two axes, each elite is a dot along the first two.
    """
    filled = stored_map(run)
    if filled is None:
        raise UsageError(f'this run has no elites; search = "{MAP_ELITES}" keeps them')
    (figure, axes), task = titled("Elites", ax), task_of(run)
    names = _axis_names(filled, task)
    draw = {1: _draw_line, 2: _draw_plane}.get(len(names), _draw_dots)
    draw(axes, filled)
    axes.set(xlabel=names[0], ylabel=names[1] if len(names) > 1 else "fitness")
    if task == "maze" and filled.map.dimensions.tolist() == [0, 1]:
        draw_maze(axes)
    return figure


def _axis_names(filled: FilledMap, task: str | None) -> list[str]:
    is_robot = task in GYMNASIUM_ROBOTS or names_a_robot_file(task)
    are_shares = filled.behaviours.min() >= 0 and filled.behaviours.max() <= 1
    name = (
        "foot {}: time on the ground" if is_robot and are_shares and filled.config.evaluation.gaits else "behaviour {}"
    )
    return [name.format(place) for place in filled.map.dimensions]


def _draw_line(axes: Axes, filled: FilledMap) -> None:
    axes.scatter(filled.behaviours[:, filled.map.dimensions[0]], filled.fitness, s=14, linewidths=0)
    axes.update_datalim([(end[0], filled.fitness[0]) for end in (filled.map.low, filled.map.high)])
    axes.autoscale_view()


def _draw_plane(axes: Axes, filled: FilledMap) -> None:
    cells, low, high = filled.map.cells, filled.map.low, filled.map.high
    sides, fitness = cells.sides if isinstance(cells, Grid) else (_PIXELS, _PIXELS), np.full(cells.size, np.nan)
    fitness[filled.cells] = filled.fitness
    middles = (np.indices(sides).reshape(2, -1).T + 0.5) / sides
    picture, far = fitness[cells.cells_of(middles)].reshape(sides).T, np.where(high > low, high, low + 1)
    extent = low[0], far[0], low[1], far[1]
    image = axes.imshow(picture, origin="lower", extent=extent, aspect="auto", interpolation="none")
    axes.set_facecolor(_EMPTY)
    axes.figure.colorbar(image, label="fitness")


def _draw_dots(axes: Axes, filled: FilledMap) -> None:
    order = np.argsort(filled.fitness)  # the fittest on top
    x, y = filled.behaviours[order][:, filled.map.dimensions[:2]].T
    dots = axes.scatter(x, y, c=filled.fitness[order], s=14, linewidths=0, rasterized=True)
    axes.figure.colorbar(dots, label="fitness")
