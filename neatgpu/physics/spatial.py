"""Rotations, and Featherstone's spatial vectors. A motion is (angular, linear), and a force is (torque, force)."""

import math

import numpy as np

from neatgpu.physics.model import Array

TINY = 1e-15


def skew(v: Array) -> Array:
    """The matrix of the cross product with `v`."""
    return np.array([[0.0, -v[2], v[1]], [v[2], 0.0, -v[0]], [-v[1], v[0], 0.0]])


def rotation_about(axis: Array, angle: float) -> Array:
    """Rodrigues' formula."""
    along = np.outer(axis, axis)
    return along + math.cos(angle) * (np.eye(3) - along) + math.sin(angle) * skew(axis)


def rotation_of(quaternion: Array) -> Array:
    """The matrix of a quaternion of any length."""
    turn = skew(quaternion[1:])
    return np.eye(3) + 2.0 / (quaternion @ quaternion) * (quaternion[0] * turn + turn @ turn)


def turned(quaternion: Array, turn: Array) -> Array:
    """The unit quaternion after a rotation vector has been applied in its own frame."""
    angle = math.sqrt(turn @ turn + TINY * TINY)
    w, v = math.cos(0.5 * angle), math.sin(0.5 * angle) / angle * turn
    vector = quaternion[0] * v + w * quaternion[1:] + np.cross(quaternion[1:], v)
    product = np.array([quaternion[0] * w - quaternion[1:] @ v, *vector])
    return product * (1.0 / np.linalg.norm(product))


def turn_rate(turn: Array, spin: Array) -> Array:
    """How fast a rotation vector changes while the body that it has turned spins, by the Bernoulli series."""
    square, once = turn @ turn, np.cross(turn, spin)
    return spin + 0.5 * once + (1 / 12 + square * (1 / 720 + square * (1 / 30240))) * np.cross(turn, once)


def direction_of(v: Array) -> Array:
    """`v` at unit length, or the x axis if it has none."""
    length = math.sqrt(v @ v)
    return np.where(length < TINY, np.array([1.0, 0.0, 0.0]), v * (1.0 / max(length, TINY)))


def velocity_at(motion: Array, point: Array) -> Array:
    return motion[3:] + np.cross(motion[:3], point)


def force_at(force: Array, point: Array) -> Array:
    """The spatial force of a plain one that acts at a point."""
    return np.concatenate([np.cross(point, force), force])


def motion_cross(velocity: Array, motion: Array) -> Array:
    """How fast a motion changes while it is carried along at `velocity`."""
    linear = np.cross(velocity[:3], motion[3:]) + np.cross(velocity[3:], motion[:3])
    return np.concatenate([np.cross(velocity[:3], motion[:3]), linear])


def force_cross(velocity: Array, force: Array) -> Array:
    """How fast a force or a momentum changes while it is carried along at `velocity`."""
    torque = np.cross(velocity[:3], force[:3]) + np.cross(velocity[3:], force[3:])
    return np.concatenate([torque, np.cross(velocity[:3], force[3:])])


def symmetric(matrix: Array) -> Array:
    """A matrix mirrored from its lower triangle, so that the upper one is never computed."""
    return np.array([[matrix[max(i, j), min(i, j)] for j in range(len(matrix))] for i in range(len(matrix))])
