"""A genome's expressed network as a matplotlib figure. Importing this module loads matplotlib."""

import io
import statistics
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.transforms import ScaledTranslation

from neatgpu.genome.records import Connection, Node, short_names
from neatgpu.genome.topology import expressed, layers

Places = dict[int, tuple[float, float]]

_POSITIVE, _NEGATIVE = "#2a6fbb", "#d1582a"
_FILLS = {"input": "#dfe7ef", "hidden": "#ffffff", "output": "#ffe9a8"}
_MOST_LABELLED, _MOST_ARROWS = 40, 400


def svg_of(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def network_figure(nodes: Sequence[Node], connections: Sequence[Connection]) -> Figure:
    """Draw the expressed genes from left to right. Width shows the weight, and dashes mark recurrent connections."""
    nodes, connections = expressed(nodes, connections)
    columns = layers(nodes, connections)
    places, tallest = _places(columns, connections), max(map(len, columns))
    size = (min(max(1.3 * len(columns), 5), 12), min(max(0.65 * tallest + 1, 3), 11))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.add_subplot(xlim=(-0.4, len(columns) - 0.6), ylim=(-0.05, 1.05))
    axes.set_axis_off()
    room = 72 * min(size[0] / len(columns), (size[1] - 0.6) / tallest)
    labelled = len(nodes) <= _MOST_LABELLED and room > 34
    diameter = 24 if labelled else min(max(0.5 * room, 2), 10)
    _draw_connections(axes, connections, places, diameter)
    _draw_nodes(axes, nodes, places, diameter, labelled)
    key = [Line2D([], [], color=_POSITIVE, label="positive"), Line2D([], [], color=_NEGATIVE, label="negative")]
    key += [Line2D([], [], color="grey", linestyle="--", label="recurrent")] * any(c.recurrent for c in connections)
    figure.legend(handles=key, loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    return figure


def _places(columns: list[list[int]], connections: Sequence[Connection]) -> Places:
    """The position of each node in the drawing.

    A hidden node lies near the mean height of what feeds it, which uncrosses many lines.
    """
    sources: dict[int, list[int]] = {}
    for connection in connections:
        sources.setdefault(connection.target, []).append(connection.source)
    places: Places = {}

    def height(node: int) -> float:
        return -statistics.fmean([places[source][1] for source in sources.get(node, ()) if source in places] or [0.5])

    for x, column in enumerate(columns):
        ordered = sorted(column, key=height) if 0 < x < len(columns) - 1 else column
        places |= {node: (x, 1 - (i + 0.5) / len(column)) for i, node in enumerate(ordered)}
    return places


def _draw_connections(axes: Axes, connections: Sequence[Connection], places: Places, diameter: float) -> None:
    heaviest = max((abs(connection.weight) for connection in connections), default=1.0) or 1.0
    crowded = len(connections) > 100
    colours = [_POSITIVE if connection.weight >= 0 else _NEGATIVE for connection in connections]
    widths = [(0.3 + 1.9 * abs(connection.weight) / heaviest) * (0.5 if crowded else 1) for connection in connections]
    styles = ["--" if connection.recurrent else "-" for connection in connections]
    ends = [(places[connection.source], places[connection.target]) for connection in connections]
    if len(connections) > _MOST_ARROWS:
        axes.add_collection(LineCollection(ends, colors=colours, linewidths=widths, linestyles=styles, alpha=0.4))
        return
    for (start, end), colour, width, style in zip(ends, colours, widths, styles, strict=True):
        look = {"color": colour, "linewidth": width, "linestyle": style, "alpha": 0.5 if crowded else 0.8}
        if start == end:
            above = axes.transData + _points(axes, 0.6 * diameter)
            axes.scatter(
                *start,
                (0.8 * diameter) ** 2,
                "none",
                edgecolors=colour,
                linewidths=width,
                linestyles=style,
                transform=above,
            )
            continue
        # A connection that skips a column bends, or it would hide behind the nodes between.
        bend = 0.0 if end[0] - start[0] == 1 and style == "-" else 0.3 / max(abs(end[0] - start[0]), 1) ** 0.5
        gap = diameter / 2
        arrow = FancyArrowPatch(
            start, end, arrowstyle="-|>", connectionstyle=f"arc3,rad={bend}", shrinkA=gap, shrinkB=gap
        )
        arrow.set(mutation_scale=0.4 * diameter, **look)
        axes.add_artist(arrow)


def _points(axes: Axes, up: float) -> ScaledTranslation:
    return ScaledTranslation(0, up / 72, axes.figure.dpi_scale_trans)


def _draw_nodes(axes: Axes, nodes: Sequence[Node], places: Places, diameter: float, labelled: bool) -> None:
    x, y = zip(*(places[node.id] for node in nodes), strict=True)
    axes.scatter(x, y, diameter**2, [_FILLS[node.kind] for node in nodes], edgecolors="#333", linewidths=0.7, zorder=3)
    names = short_names(nodes)
    for node in nodes if labelled else ():
        axes.annotate(names[node.id], places[node.id], ha="center", va="center", fontsize=8, zorder=4)
        if node.kind != "input":
            caption = node.activation + f", {node.aggregation}" * (node.aggregation != "sum")
            below = {"xytext": (0, -0.6 * diameter), "textcoords": "offset points"}
            axes.annotate(caption, places[node.id], ha="center", va="top", fontsize=6.5, color="#444", **below)  # type: ignore[arg-type]
