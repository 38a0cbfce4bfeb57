"""The constants of a mechanism: its bodies, and the hinges between them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.physics.model import Array
from neatgpu.physics.planar.geometry import END, START, cross, shape_of


class Body(NamedTuple):
    shape: Array  # about its centre of mass
    centre: Array  # of mass, in the frame in which its vertices were given
    inverse_mass: Array  # for x, y and the angle
    friction: float
    corners: int  # of its shape, whose faces may repeat after that


class Hinge(NamedTuple):
    """A revolute joint with limits and a motor. Its angle is the second body's less the first one's, less `zero`."""

    first: int
    second: int
    on_first: Array  # the anchor, from the body's centre of mass
    on_second: Array
    zero: float
    low: float
    high: float


class Mechanism(NamedTuple):
    """The solver takes the bodies' contacts and the hinges in the order in which they stand here."""

    bodies: Sequence[Body]
    hinges: Sequence[Hinge]
    gravity: float
    timestep: float
    most_contacts: int  # of a body with the terrain, at once
    pairs: Sequence[tuple[int, int]] = ()  # of bodies that collide, the lower number first
    velocity_iterations: int = 180
    position_iterations: int = 60


def body_of(vertices: ArrayLike, density: float, friction: float) -> Body:
    """A convex polygon of even density, summed as a fan of triangles about the origin."""
    shape = shape_of(vertices)
    a, b = shape[:, START], shape[:, END]
    masses = density * np.array(list(map(cross, a, b))) / 2
    mass = masses.sum()
    centre = masses @ (a + b) / 3 / mass
    inertia = masses @ (a * a + a * b + b * b).sum(axis=1) / 6 - mass * centre @ centre
    return Body(shape - [centre, centre, [0, 0]], centre, 1 / np.array([mass, mass, inertia]), friction, len(shape))


def chosen(rows: Sequence[Any] | Array, is_chosen: Array) -> Array:
    """A copy of the one row that is marked. An index would move the rows from registers into memory."""
    row = np.array(rows[0])
    for i in range(1, len(rows)):
        row = np.where(is_chosen[i], rows[i], row)
    return row


def chosen_body(bodies: Sequence[Body], is_chosen: Array) -> Body:
    """The one that is marked, with as many faces as any."""
    faces = max([len(body.shape) for body in bodies])
    shapes = [body.shape[[i % len(body.shape) for i in range(faces)]] for body in bodies]
    parts = [chosen([body[field] for body in bodies], is_chosen) for field in range(1, len(Body._fields))]
    return Body(chosen(shapes, is_chosen), *parts)


def box(half_width: float, half_height: float) -> Array:
    return np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [half_width, half_height]
