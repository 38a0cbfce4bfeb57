"""The constants of a mechanism: its bodies, and the hinges between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.physics.model import Array
from neatgpu.physics.planar.geometry import END, START, cross, shape_of


class Body(NamedTuple):
    shape: Array  # about its centre of mass
    centre: Array  # of mass, in the frame in which its vertices were given
    inverse_mass: Array  # for x, y and the angle
    friction: float
    most_contacts: int  # with the terrain, at once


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
    velocity_iterations: int = 180
    position_iterations: int = 60


def body_of(vertices: ArrayLike, density: float, friction: float, most_contacts: int) -> Body:
    """A convex polygon of even density, summed as a fan of triangles about the origin."""
    shape = shape_of(vertices)
    a, b = shape[:, START], shape[:, END]
    masses = density * np.array(list(map(cross, a, b))) / 2
    mass = masses.sum()
    centre = masses @ (a + b) / 3 / mass
    inertia = masses @ (a * a + a * b + b * b).sum(axis=1) / 6 - mass * centre @ centre
    return Body(shape - [centre, centre, [0, 0]], centre, 1 / np.array([mass, mass, inertia]), friction, most_contacts)


def box(half_width: float, half_height: float) -> Array:
    return np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [half_width, half_height]
