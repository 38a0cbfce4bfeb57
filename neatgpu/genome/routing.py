"""Where a drawing's nodes lie, and the way that each connection takes between them.

A place is a column's number and a height from 0 to 1. Connections change height only in the empty strips between the
columns, and cross a column level, in a gap between its nodes. So none can run through a node.
"""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from neatgpu.genome.records import Connection

Place = tuple[float, float]
Places = dict[int, Place]

_CLEARANCE = 0.3  # around a node, in diameters


def places_of(columns: list[list[int]], connections: Sequence[Connection]) -> Places:
    """A hidden node lies near the mean height of what feeds it, which uncrosses many lines."""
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


class Grid(NamedTuple):
    """The columns of a drawing, with their lengths in points."""

    columns: list[list[int]]
    spacing: float
    height: float
    diameter: float
    below: float  # the room for the words under a node

    def route(self, start: Place, end: Place, recurrent: bool) -> list[Place]:
        """The points of a chain of cubic Bezier curves, from the rim of one node to that of another."""
        radius, rise = self.diameter / 2 / self.spacing, self.diameter / 2 / self.height
        if start[0] == end[0]:
            return _turning(start, end, radius, rise, -1 if start[0] == len(self.columns) - 1 else 1)
        way = 1 if end[0] > start[0] else -1
        lift = rise / 2 * recurrent  # so that it does not hide behind a forward connection of the same nodes
        points = [(start[0] + way * radius, start[1] + lift)]
        for x in range(int(start[0]) + way, int(end[0]), way):
            y = self._gap(x, start[1] + (end[1] - start[1]) * (x - start[0]) / (end[0] - start[0]) + lift)
            points += _curve(points[-1], (x - way * radius, y))
            points += _curve(points[-1], (x + way * radius, y))
        return points + _curve(points[-1], (end[0] - way * radius, end[1] + lift))

    def _gap(self, column: int, wish: float) -> float:
        """A free height in a column, near the one wished for. Wishes that differ stay apart, and keep their order."""
        count = len(self.columns[column])
        row = min(int(wish * count), count - 1)
        centre, half = (row + 0.5) / count, 0.5 / count
        taken = ((0.5 + _CLEARANCE) * self.diameter + self.below * (wish < centre)) / self.height
        distance = taken + abs(wish - centre) * (half - min(taken, half)) / half
        return centre - distance if wish < centre else centre + distance


def _curve(start: Place, end: Place) -> list[Place]:
    """A curve that leaves and arrives level, without its first point."""
    middle = (start[0] + end[0]) / 2
    return [(middle, start[1]), (middle, end[1]), end]


def _turning(start: Place, end: Place, radius: float, rise: float, side: int) -> list[Place]:
    """A loop out into the strip beside a column, and back."""
    rim, spread = start[0] + side * radius, rise * (start == end)
    far = rim + side * (min(3 * radius, 0.45) if start == end else min(0.3 + 0.3 * abs(end[1] - start[1]), 0.5))
    return [
        (rim, start[1] - spread / 4),
        (far, start[1] - 2 * spread),
        (far, end[1] + 2 * spread),
        (rim, end[1] + spread / 4),
    ]
