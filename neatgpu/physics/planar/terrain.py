"""The fixed ground: a table with a row for each edge or convex polygon, sorted from left to right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.physics.model import Array
from neatgpu.physics.planar.geometry import END, NORMAL, SKINS, START, shape_of

# The first columns of a row, before its faces. REACH is the right end of this piece or of any before it.
LEFT, RIGHT, BOTTOM, TOP, REACH, FRICTION, OVERHANG, _FACES = range(8)
_FAR = 1e9


def terrain_shape(most_pieces: int, most_faces: int) -> tuple[int, int]:
    return most_pieces + 1, _FACES + 6 * most_faces


def terrain_of(pieces: Sequence[ArrayLike], friction: float, shape: tuple[int, int]) -> Array:
    """The table for some pieces' vertices. Its spare rows, of which there is always one, lie beyond everything."""
    table, faces = np.full(shape, _FAR), sorted(map(shape_of, pieces), key=lambda each: each[:, START, 0].min())
    for row, own in zip(table[:-1][: len(faces)], faces, strict=True):
        (row[LEFT], row[BOTTOM]), (row[RIGHT], row[TOP]) = own[:, START].min(axis=0), own[:, START].max(axis=0)
        # A polygon's face holds a contact a little past its ends, where an edge leaves that to its neighbour.
        row[FRICTION], row[OVERHANG], row[_FACES:] = friction, SKINS * (len(own) > 2), np.resize(own, len(row) - _FACES)
    table[:, REACH] = np.maximum.accumulate(table[:, RIGHT])
    return table


def faces_of(terrain: Array, piece: int) -> Array:
    return terrain[piece, _FACES:].copy().reshape((len(terrain[0]) - _FACES) // 6, 3, 2)


class Bounds(NamedTuple):
    low: Array
    high: Array

    def first_piece(self, terrain: Array) -> int:
        """No piece before this one can meet the bounds."""
        first, last = 0, len(terrain) - 1
        while first < last:
            middle = (first + last) >> 1
            first, last = (middle + 1, last) if terrain[middle, REACH] < self.low[0] else (first, middle)
        return first

    def may_reach(self, terrain: Array, piece: int) -> bool:
        """Whether this piece or a later one can."""
        return bool(piece < len(terrain) - 1 and terrain[piece, LEFT] <= self.high[0])

    def meet(self, terrain: Array, piece: int) -> bool:
        row = terrain[piece]
        return bool(row[RIGHT] >= self.low[0] and row[TOP] >= self.low[1] and row[BOTTOM] <= self.high[1])


def bounds_of(points: Array, margin: float) -> Bounds:
    x, y = points[:, 0], points[:, 1]
    return Bounds(np.array([x.min(), y.min()]) - margin, np.array([x.max(), y.max()]) + margin)


def cast_rays(terrain: Array, origin: Array, rays: Array) -> Array:
    """The share of each ray that lies before the first face which it enters, or 1."""
    shares, bounds = np.ones(len(rays)), bounds_of(np.concatenate([origin[None], origin + rays]), 0.0)
    piece = bounds.first_piece(terrain)
    while bounds.may_reach(terrain, piece):
        for face in faces_of(terrain, piece):
            height, along = (origin - face[START]) @ face[NORMAL], face[END] - face[START]
            if height >= 0.0:
                approach = -(rays @ face[NORMAL])
                share = height / np.maximum(approach, 1e-30)
                place = (origin - face[START]) @ along + share * (rays @ along)
                hits = (approach > 0.0) & (place >= 0.0) & (place <= along @ along)
                shares = np.where(hits, np.minimum(share, shares), shares)
        piece += 1
    return shares
