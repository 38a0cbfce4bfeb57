"""The parts of a planar task as its user describes them, and the mechanism that they make."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from neatgpu.errors import UsageError, describe, real_number, whole_number
from neatgpu.physics.model import Array
from neatgpu.physics.planar import model
from neatgpu.physics.planar.geometry import END, NORMAL, SLOP, START, shape_of

_MOST_CORNERS, _MOST_BODIES, _MOST_HINGES, _MOST_PAIRS = 8, 12, 16, 24
_MOST_CONTACTS, _VELOCITY_ITERATIONS, _POSITION_ITERATIONS = 3, 30, 10
_NO_LIMIT = 1e9


@dataclass(frozen=True, eq=False)
class Body:
    """A convex polygon that moves.

    Attributes:
        vertices: Its 3 to 8 corners in turn, as (x, y) in metres, where they lie as an episode begins.
        density: Its kilograms for each square metre.
        friction: Its coefficient of friction.
    """

    vertices: ArrayLike
    _: KW_ONLY
    density: float = 1.0
    friction: float = 0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "vertices", convex("a body", self.vertices, fewest=3))
        if real_number("density", self.density) <= 0 or real_number("friction", self.friction) < 0:
            raise UsageError(f"density must be above 0 and friction not below, got {self.density} and {self.friction}")


@dataclass(frozen=True, eq=False)
class Hinge:
    """Joins two bodies at a point. Its angle starts at 0, and grows as the second body turns left.

    Attributes:
        first, second: The two bodies, by their places in the task's list.
        at: The point, as (x, y) in metres, where it lies as an episode begins.
        low, high: The limits of its angle, in radians, up to a turn each way from 0. By default it has none.
        torque: The most that its motor gives, in newton metres. With 0 it has no motor.
    """

    first: int
    second: int
    at: ArrayLike
    _: KW_ONLY
    low: float = -_NO_LIMIT
    high: float = _NO_LIMIT
    torque: float = 0.0

    def __post_init__(self) -> None:
        if whole_number("first", self.first) == whole_number("second", self.second):
            raise UsageError(f"a hinge joins two different bodies, got {self.first} twice")
        object.__setattr__(self, "at", _points("a hinge's place", [self.at])[0])
        low, high = real_number("low", self.low), real_number("high", self.high)
        if not low <= 0 <= high or low == high:
            raise UsageError(f"a hinge starts at 0, so its limits must differ and lie around 0; got {low}, {high}")
        if any(math.tau < each < _NO_LIMIT for each in (-low, high)):
            raise UsageError(f"a hinge's limits are radians, up to a turn each way from 0; got {low}, {high}")
        if real_number("torque", self.torque) < 0:
            raise UsageError(f"torque must not be negative, got {self.torque}")


def box(left: float, bottom: float, right: float, top: float) -> Array:
    """The vertices of an upright rectangle, from `left` to `right` and from `bottom` to `top`."""
    return np.array([[left, bottom], [right, bottom], [right, top], [left, top]], np.float64)


def _points(owner: str, given: object) -> Array:
    try:
        points = np.array(given, np.float64)
    except (TypeError, ValueError):
        points = np.zeros(0)
    if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
        raise UsageError(f"{owner} needs points of two finite numbers, got {describe(given)}")
    return points


def convex(owner: str, given: object, fewest: int) -> Array:
    """The vertices of a convex polygon, or of an edge if there may be two."""
    points = _points(owner, given)
    if not fewest <= len(points) <= _MOST_CORNERS:
        raise UsageError(f"{owner} has {fewest} to {_MOST_CORNERS} vertices, got {len(points)}")
    if np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1).min() < SLOP:
        raise UsageError(f"{owner} needs its vertices at least {SLOP} metres apart, got {points.tolist()}")
    faces = shape_of(points)
    heights = np.einsum("fvi,fi->fv", points - faces[:, None, END], faces[:, NORMAL])
    if heights.max() > 1e-9 or (len(points) > 2 and heights.min() > -SLOP):
        raise UsageError(f"{owner} must be convex and not flat, with its vertices in turn, got {points.tolist()}")
    return faces[:, START]


def mechanism_of(bodies: Sequence[Body], hinges: Sequence[Hinge], gravity: float, timestep: float) -> model.Mechanism:
    _require_list("bodies", bodies, Body, range(1, _MOST_BODIES + 1))
    _require_list("hinges", hinges, Hinge, range(_MOST_HINGES + 1))
    if real_number("timestep", timestep) <= 0:
        raise UsageError(f"timestep must be above 0, got {timestep}")
    made = [model.body_of(each.vertices, each.density, each.friction) for each in bodies]
    return model.Mechanism(
        bodies=made,
        hinges=[_hinge(each, made) for each in hinges],
        gravity=real_number("gravity", gravity),
        timestep=timestep,
        most_contacts=_MOST_CONTACTS,
        pairs=_colliding_pairs(len(bodies), hinges),
        velocity_iterations=_VELOCITY_ITERATIONS,
        position_iterations=_POSITION_ITERATIONS,
    )


def _require_list(name: str, given: object, kind: type, lengths: range) -> None:
    if not (isinstance(given, Sequence) and len(given) in lengths and all(isinstance(each, kind) for each in given)):
        wanted = f"a list of {lengths[0]} to {lengths[-1]} of planar.{kind.__name__}"
        raise UsageError(f"{name} must be {wanted}, got {describe(given)}")


def _hinge(hinge: Hinge, bodies: list[model.Body]) -> model.Hinge:
    ends = hinge.first, hinge.second
    if max(ends) >= len(bodies):
        raise UsageError(f"a hinge joins body {max(ends)}, but the bodies' numbers go from 0 to {len(bodies) - 1}")
    on_first, on_second = (np.asarray(hinge.at) - bodies[each].centre for each in ends)
    return model.Hinge(*ends, on_first, on_second, 0.0, float(hinge.low), float(hinge.high))


def _colliding_pairs(bodies: int, hinges: Sequence[Hinge]) -> list[tuple[int, int]]:
    """The parts of one machine overlap at their hinges, so they pass through each other."""
    joined = nx.empty_graph(bodies)
    joined.add_edges_from((each.first, each.second) for each in hinges)
    pairs = [pair for pair in itertools.combinations(range(bodies), 2) if not nx.has_path(joined, *pair)]
    if len(pairs) > _MOST_PAIRS:
        raise UsageError(f"at most {_MOST_PAIRS} pairs of bodies can collide, and these make {len(pairs)}")
    return pairs
