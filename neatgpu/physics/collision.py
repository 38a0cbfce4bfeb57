"""The places where two geoms may touch. Every pair has a fixed number of them, so that the code needs no lists."""

import math
from typing import NamedTuple

import numpy as np

from neatgpu.physics.kinematics import Pose
from neatgpu.physics.model import Array, Geom, Pair
from neatgpu.physics.spatial import TINY, direction_of

_COINCIDENT = 1e-6  # metres, below which float32 knows no direction


class Touch(NamedTuple):
    distance: float  # between the surfaces, and negative where they overlap
    point: Array  # midway between them, from the origin that `origin_of` gives
    normal: Array  # from the first geom to the second
    heading: Array | None = None  # that the first tangent follows, if it matters


class _Placed(NamedTuple):
    centre: Array
    axis: Array
    radius: float
    half_length: float

    def at(self, along: float) -> Array:
        return self.centre + along * self.axis

    def within(self, along: float) -> float:
        return min(max(along, -self.half_length), self.half_length)

    def nearest(self, point: Array) -> Array:
        """The point of its axis that is nearest to another."""
        return self.at(self.within(self.axis @ (point - self.centre))) if self.half_length else self.centre


def origin_of(pair: Pair, pose: Pose) -> Array:
    return pose.frames[pair.second.body].origin


def touches(pair: Pair, pose: Pose) -> list[Touch]:
    first, second = (_placed(geom, pose, origin_of(pair, pose)) for geom in (pair.first, pair.second))
    if pair.first.shape == "plane" and pair.second.shape == "sphere":
        return [_plane_and_sphere(first, second.centre, second.radius, None)]
    if pair.first.shape == "plane":
        return [_plane_and_sphere(first, end, second.radius, second.axis) for end in _ends_of(second)]
    if pair.first.shape == "sphere":
        return [_spheres(first, first.centre, second, second.nearest(first.centre))]
    return _parallel_capsules(first, second, pair.margin) if pair.parallel else [_capsules(first, second)]


def _placed(geom: Geom, pose: Pose, origin: Array) -> _Placed:
    frame = pose.frames[geom.body]
    centre = frame.origin - origin + frame.place(geom.position)
    return _Placed(centre, frame.rotation @ geom.axis, geom.radius, geom.half_length)


def _ends_of(capsule: _Placed) -> list[Array]:
    return [capsule.at(capsule.half_length), capsule.at(-capsule.half_length)]


def _plane_and_sphere(plane: _Placed, centre: Array, radius: float, heading: Array | None) -> Touch:
    distance = plane.axis @ (centre - plane.centre) - radius
    return Touch(distance, centre - (radius + 0.5 * distance) * plane.axis, plane.axis, heading)


def _spheres(first: _Placed, on_first: Array, second: _Placed, on_second: Array) -> Touch:
    """The touch of two balls that lie on the geoms' axes."""
    apart = np.linalg.norm(on_second - on_first)
    distance = apart - (first.radius + second.radius)
    normal = direction_of(np.where(apart < _COINCIDENT, np.cross(first.axis, second.axis), on_second - on_first))
    return Touch(float(distance), on_first + (first.radius + 0.5 * distance) * normal, normal)


def _capsules(first: _Placed, second: _Placed) -> Touch:
    """The nearest points of two segments: that of the lines, then each one's nearest to the other's."""
    across = np.cross(first.axis, second.axis)
    along = np.cross(second.centre - first.centre, second.axis) @ across / max(across @ across, TINY)
    on_second = second.nearest(first.at(first.within(along)))
    return _spheres(first, first.nearest(on_second), second, on_second)


def _parallel_capsules(first: _Placed, second: _Placed, margin: float) -> list[Touch]:
    """The first two of their four ends that touch."""
    ends = [(end, second.nearest(end)) for end in _ends_of(first)]
    ends = ends + [(first.nearest(end), end) for end in _ends_of(second)]
    found, count = [], 0
    for on_first, on_second in ends:
        touch = _spheres(first, on_first, second, on_second)
        found.append(Touch(touch.distance if count < 2 else math.inf, touch.point, touch.normal))
        count += touch.distance < margin
    return found
