"""A genome's expressed network as a matplotlib figure. Importing this module loads matplotlib."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from neatgpu.genome.canvas import checked_axes, figure_of
from neatgpu.genome.records import Connection, Node, short_names
from neatgpu.genome.routing import Grid, Places, places_of
from neatgpu.genome.topology import expressed, layers

_POSITIVE, _NEGATIVE = "#2a6fbb", "#d1582a"
_FILLS = {"input": "#dfe7ef", "hidden": "#ffffff", "output": "#ffe9a8"}
_MOST_LABELLED, _MOST_LABELLED_IN_A_COLUMN, _MOST_ARROWS = 40, 22, 400
# Lengths are in points.
_ROW, _COLUMN, _HIGHEST, _WIDEST, _KEY = 48, 94, 800, 860, 28
_LABELLED_NODE, _ACTIVATION_LINE, _CAPTION = 24, 10, 8


def svg_of(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def network_figure(
    nodes: Sequence[Node],
    connections: Sequence[Connection],
    captions: Mapping[int, str] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the expressed genes from left to right. Width shows the weight, and dashes mark recurrent connections.

    `captions` go beside the inputs and outputs with those ids, where there is room.
    """
    nodes, connections = expressed(nodes, connections)
    columns = layers(nodes, connections)
    places, tallest = places_of(columns, connections), max(map(len, columns))
    labelled = len(nodes) <= _MOST_LABELLED and tallest <= _MOST_LABELLED_IN_A_COLUMN
    width: float = min(max(_COLUMN * len(columns), 320), _WIDEST)
    height = max(_ROW * tallest, 0.4 * width, 170)
    if labelled:
        width = max(width, 2 * _LABELLED_NODE * len(columns))
        grid = Grid(columns, width / len(columns), height, _LABELLED_NODE, _ACTIVATION_LINE)
    else:
        height = min(height, _HIGHEST)
        grid = Grid(columns, width / len(columns), height, min(height / tallest, width / len(columns), 20) / 2, 0)
    if ax is not None:  # the arrows end at the nodes' rims, so they need the true size
        [ax] = checked_axes(ax)
        across, up = (72 * pixels / figure_of(ax).dpi for pixels in ax.bbox.size)
        shrunk = min(1, across / width, up / height)
        labelled, width, height = labelled and shrunk > 0.5, across, up
        grid = Grid(columns, width / len(columns), height, grid.diameter * shrunk, _ACTIVATION_LINE * labelled)
    known = captions or {}
    sides = [
        {node: known[node] for node in column if node in known and height / len(column) >= _CAPTION}
        for column in (columns[0], columns[-1])
    ]
    left, right = (max(map(_width_of, side.values()), default=0.0) for side in sides)
    size = left + width + right, height + _KEY
    figure = Figure(figsize=(size[0] / 72, size[1] / 72)) if ax is None else figure_of(ax)
    axes = ax or figure.add_axes((left / size[0], _KEY / size[1], width / size[0], height / size[1]))
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(0, 1))
    axes.set_axis_off()
    _draw_connections(axes, connections, places, grid)
    _draw_nodes(axes, nodes, places, grid.diameter, labelled)
    for side, direction in zip(sides, (-1, 1), strict=True):
        _draw_captions(axes, side, places, direction * (grid.diameter / 2 + 4))
    key = [Line2D([], [], color=_POSITIVE, label="positive"), Line2D([], [], color=_NEGATIVE, label="negative")]
    key += [Line2D([], [], color="grey", linestyle="--", label="recurrent")] * any(c.recurrent for c in connections)
    place: dict[str, Any] = (
        {"loc": "lower center"} if ax is None else {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
    )
    (ax or figure).legend(handles=key, ncols=3, frameon=False, fontsize=8, **place)
    return figure


def _width_of(caption: str) -> float:
    with warnings.catch_warnings(action="ignore"):  # of a letter that the font lacks; drawing it warns again
        return text_to_path.get_text_width_height_descent(caption, FontProperties(size=_CAPTION), ismath=False)[0]


def _draw_connections(axes: Axes, connections: Sequence[Connection], places: Places, grid: Grid) -> None:
    heaviest = max((abs(connection.weight) for connection in connections), default=1.0) or 1.0
    crowded = len(connections) > 100
    colours = [_POSITIVE if connection.weight >= 0 else _NEGATIVE for connection in connections]
    widths = [(0.3 + 1.9 * abs(connection.weight) / heaviest) * (0.5 if crowded else 1) for connection in connections]
    styles = ["--" if connection.recurrent else "-" for connection in connections]
    routes = [grid.route(places[each.source], places[each.target], each.recurrent) for each in connections]
    paths = [Path(route, [Path.MOVETO, *[Path.CURVE4] * (len(route) - 1)]) for route in routes]
    if len(connections) > _MOST_ARROWS:
        lines = PathCollection(paths, facecolors="none", edgecolors=colours, linewidths=widths, linestyles=styles)
        lines.set_alpha(0.4)
        axes.add_collection(lines, autolim=False)
        return
    for path, colour, width, style in zip(paths, colours, widths, styles, strict=True):
        arrow = FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=0.4 * grid.diameter)
        arrow.set(color=colour, linewidth=width, linestyle=style, alpha=0.5 if crowded else 0.8)
        axes.add_artist(arrow)


def _draw_nodes(axes: Axes, nodes: Sequence[Node], places: Places, diameter: float, labelled: bool) -> None:
    x, y = zip(*(places[node.id] for node in nodes), strict=True)
    fills, outline = [_FILLS[node.kind] for node in nodes], min(0.7, diameter / 6)
    axes.scatter(x, y, diameter**2, fills, edgecolors="#333", linewidths=outline, zorder=3)
    names = short_names(nodes)
    for node in nodes if labelled else ():
        axes.annotate(names[node.id], places[node.id], ha="center", va="center", fontsize=8, zorder=4)
        if node.kind != "input":
            functions = node.activation + f", {node.aggregation}" * (node.aggregation != "sum")
            _write(axes, functions, places[node.id], (0, -0.6 * diameter), ha="center", va="top", fontsize=6.5)


def _draw_captions(axes: Axes, captions: Mapping[int, str], places: Places, offset: float) -> None:
    for node, caption in captions.items():
        side = "right" if offset < 0 else "left"
        _write(axes, caption, places[node], (offset, 0), ha=side, va="center", fontsize=_CAPTION)


def _write(axes: Axes, text: str, place: tuple[float, float], offset: tuple[float, float], **look: Any) -> None:
    axes.annotate(text, place, offset, textcoords="offset points", color="#333", parse_math=False, usetex=False, **look)
