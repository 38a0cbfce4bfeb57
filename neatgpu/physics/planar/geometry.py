"""Vectors, frames and convex shapes. A shape is an array of faces, each (start, end, outward normal)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.physics.model import Array

START, END, NORMAL = range(3)
SLOP = 0.005  # metres, by which a constraint may be violated
SKINS = 4 * SLOP  # two shapes touch when their cores are this near


def cross(a: Array, b: Array) -> float:
    return float(a[0] * b[1] - a[1] * b[0])


def to_the_left(v: Array) -> Array:
    return np.array([-v[1], v[0]])


def clamped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


class Frame(NamedTuple):
    centre: Array
    rotation: Array

    def place(self, local: Array) -> Array:
        return self.centre + self.rotation @ local

    def local(self, point: Array) -> Array:
        return (point - self.centre) @ self.rotation

    def placed(self, shape: Array) -> Array:
        return np.array(
            [[self.place(face[START]), self.place(face[END]), self.rotation @ face[NORMAL]] for face in shape]
        )


def frame_of(pose: Array) -> Frame:
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    return Frame(pose[:2].copy(), np.array([[cos, -sin], [sin, cos]]))


def seen_from_ground(poses: Array) -> tuple[Frame, Array]:
    """A body's frame in that of what it touches, and the matrix that leads from all their velocities to its own there.

    `poses` has the body's three numbers, and then those of the other body, unless that is the terrain.
    """
    if len(poses) == 3:
        return frame_of(poses), np.eye(3)
    back, offset = frame_of(poses[3:]).rotation.T, poses[:2] - poses[3:5]
    centre, chain = back @ offset, np.zeros((3, 6))
    chain[:2, :2], chain[:2, 3:5], chain[:2, 5] = back, -back, -to_the_left(centre)
    chain[2, 2], chain[2, 5] = 1.0, -1.0
    return frame_of(np.array([centre[0], centre[1], poses[2] - poses[5]])), chain


def shape_of(vertices: ArrayLike) -> Array:
    """The faces of a convex polygon, whichever way round its vertices go. Two vertices make an edge with two sides."""
    starts = np.array(vertices, np.float64)
    if sum(map(cross, starts, np.roll(starts, -1, axis=0))) < 0:
        starts = starts[::-1]
    ends = np.roll(starts, -1, axis=0)
    normals = (ends - starts)[:, ::-1] * [1, -1]
    return np.stack([starts, ends, normals / np.linalg.norm(normals, axis=1, keepdims=True)], axis=1)


def separations(shape: Array, other: Array) -> Array:
    """How far the other shape lies beyond each face."""
    return np.array([((other[:, START] - face[START]) @ face[NORMAL]).min() for face in shape])
