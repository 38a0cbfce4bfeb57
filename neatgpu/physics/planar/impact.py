"""The time at which a moving body first strikes a piece of the terrain, by advancing along separating axes."""

import math
from typing import NamedTuple

import numpy as np

from neatgpu.physics.model import Array
from neatgpu.physics.planar.geometry import END, NORMAL, SLOP, START, Frame, clamped, frame_of, separations

NEVER = 1.0
_TARGET, _TOLERANCE = SLOP, SLOP / 4  # for the distance between the cores, which is then well within the skins
_GRAZE = 1e-4  # an overlap that counts as none, or rounding would decide for a body set exactly against the terrain
_MOST_AXES, _MOST_VERTICES, _MOST_GUESSES = 20, 16, 50


class Sweep(NamedTuple):
    """A body's shape, and its poses at the times 0 and 1."""

    shape: Array
    start: Array
    end: Array

    def pose(self, time: float) -> Array:
        return self.start + time * (self.end - self.start)


class _Axis(NamedTuple):
    """A direction from the ground to the body. One that is normal to a face of the body turns with it."""

    direction: Array
    turns: bool

    def at(self, frame: Frame) -> Array:
        return np.where(self.turns, frame.rotation @ self.direction, self.direction)


class _Witnesses(NamedTuple):
    """A vertex of each shape, whose distance along an axis is followed through time."""

    axis: _Axis
    of_ground: Array
    of_body: Array

    def distance(self, frame: Frame) -> float:
        return float((frame.place(self.of_body) - self.of_ground) @ self.axis.at(frame))


def time_of_impact(sweep: Sweep, ground: Array) -> float:
    """NEVER if the cores stay apart, or if they overlap from the start."""
    time, axes, found, done = 0.0, 0, NEVER, False
    while not done and axes < _MOST_AXES:
        distance, axis = _nearest(sweep.shape, frame_of(sweep.pose(time)), ground)
        if distance < _TARGET + _TOLERANCE:
            found, done = time if distance > -_GRAZE else NEVER, True
        else:
            time, axes = _last_safe_time(sweep, ground, axis, time), axes + 1
            done = time >= NEVER
    return found


def _nearest(shape: Array, frame: Frame, ground: Array) -> tuple[float, _Axis]:
    """The distance between two convex shapes, below 0 if they overlap, and the axis along which it lies."""
    placed = frame.placed(shape)
    up, down = _shortest_way(ground, placed), _shortest_way(placed, ground)
    from_body = down[0] @ down[0] < up[0] @ up[0]
    way, turns = np.where(from_body, -down[0], up[0]), from_body and down[1]
    distance = math.sqrt(way @ way)
    direction = np.where(turns, way @ frame.rotation, way) / max(distance, 1e-30)
    separation = max(separations(ground, placed).max(), separations(placed, ground).max())
    return distance if separation > 0.0 else separation, _Axis(direction, turns)


def _shortest_way(shape: Array, other: Array) -> tuple[Array, bool]:
    """From a face of the shape to a vertex of the other, and whether it starts between the face's ends."""
    best, least, is_inside = np.zeros(2), 1e30, False
    for face in shape:
        along = face[END] - face[START]
        for vertex in other[:, START]:
            place = (vertex - face[START]) @ along * (1.0 / (along @ along))
            inside = 0.0 < place < 1.0
            # Along the normal where it can be, since a short difference of large numbers has lost its direction.
            across = (vertex - face[START]) @ face[NORMAL] * face[NORMAL]
            way = np.where(inside, across, vertex - face[START] - clamped(place, 0.0, 1.0) * along)
            nearer = way @ way < least
            best, least, is_inside = np.where(nearer, way, best), min(way @ way, least), inside if nearer else is_inside
    return best, is_inside


def _last_safe_time(sweep: Sweep, ground: Array, axis: _Axis, now: float) -> float:
    """The time at which the shapes have come to the target along the axis, or NEVER if they end farther apart."""
    later, turns, done = 1.0, 0, False
    while not done:
        frame = frame_of(sweep.pose(later))
        direction, vertices = axis.at(frame), sweep.shape[:, START]
        of_ground, of_body = (ground[:, START] @ direction).argmax(), (vertices @ (direction @ frame.rotation)).argmin()
        witnesses = _Witnesses(axis, ground[of_ground, START].copy(), vertices[of_body].copy())
        distance, turns = witnesses.distance(frame), turns + 1
        done = distance > _TARGET - _TOLERANCE or turns == _MOST_VERTICES
        if not done:
            later = _crossing(sweep, witnesses, (now, later), distance)
    return later


def _crossing(sweep: Sweep, witnesses: _Witnesses, span: tuple[float, float], last_distance: float) -> float:
    """When the witnesses are at the target, by bisection and the secant rule in turn."""
    early, late = span
    above, below = witnesses.distance(frame_of(sweep.pose(early))) - _TARGET, last_distance - _TARGET
    time, guesses, error = late, 0, below
    while abs(error) >= _TOLERANCE and guesses < _MOST_GUESSES:
        time = early + (late - early) * (above / (above - below) if guesses & 1 else 0.5)
        error, guesses = witnesses.distance(frame_of(sweep.pose(time))) - _TARGET, guesses + 1
        early, above, late, below = (time, error, late, below) if error > 0.0 else (early, above, time, error)
    return time
