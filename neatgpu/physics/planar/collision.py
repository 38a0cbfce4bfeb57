"""Where a body touches the ground: the face of least overlap, and the other shape's face clipped to it."""

import math
from typing import NamedTuple

import numpy as np

from neatgpu.physics.model import Array
from neatgpu.physics.planar.geometry import (
    END,
    NORMAL,
    SKINS,
    START,
    Frame,
    frame_of,
    seen_from_ground,
    separations,
    to_the_left,
)
from neatgpu.physics.planar.model import Body
from neatgpu.physics.planar.terrain import FRICTION, OVERHANG, bounds_of, faces_of

NO_PIECE = -1
_MOST_FACES = 32


class Contact(NamedTuple):
    """A face of one shape, and one or two points of the other. Each is in the frame of its own shape."""

    piece: int
    size: int  # how many points it has
    is_bodys_face: bool
    normal: Array
    on_face: Array
    points: Array
    features: Array  # a name for each point, by which the next step knows it again
    friction: float


class _Ground(NamedTuple):
    """What a body may touch: a piece of the terrain, or another body."""

    piece: int
    faces: Array
    overhang: float
    friction: float


def contacts_of(body: Body, pose: Array, terrain: Array, most: int) -> list[Contact]:
    """The body's contacts with the terrain, from right to left, and then empty ones."""
    frame = frame_of(pose)
    shape, found = frame.placed(body.shape), [_no_contact() for _ in range(most)]
    bounds = bounds_of(shape[:, START], 2 * SKINS)
    piece = bounds.first_piece(terrain)
    while bounds.may_reach(terrain, piece):
        if bounds.meet(terrain, piece):
            ground = _Ground(piece, faces_of(terrain, piece), terrain[piece, OVERHANG], terrain[piece, FRICTION])
            contact = _contact_with(body, shape, frame, ground)
            if contact.size > 0:
                found = [contact] + found[:-1]  # noqa: RUF005
        piece += 1
    return found


def contact_between(body: Body, other: Body, poses: Array) -> Contact:
    """The contact of two bodies, in which the other takes the ground's part. `poses` has theirs end to end."""
    frame, found = seen_from_ground(poses)[0], _no_contact()
    if frame.centre @ frame.centre <= (_radius(body) + _radius(other) + SKINS) ** 2:
        contact = _contact_with(body, frame.placed(body.shape), frame, _Ground(0, other.shape, SKINS, other.friction))
        found = contact if contact.size > 0 else found
    return found


def _radius(body: Body) -> float:
    return math.sqrt((body.shape[:, START] ** 2).sum(axis=1).max())


def _no_contact() -> Contact:
    return Contact(NO_PIECE, 0, False, np.zeros(2), np.zeros(2), np.zeros((2, 2)), np.zeros(2), 0.0)


def _contact_with(body: Body, shape: Array, frame: Frame, touched: _Ground) -> Contact:
    ground, overhang = touched.faces, touched.overhang
    grounds, bodys = separations(ground, shape), separations(shape, ground)
    # A tie goes to the ground, so that the choice does not flicker.
    flipped = bodys.max() > 0.98 * grounds.max() + 0.001
    face = np.where(flipped, shape[bodys.argmax()], ground[grounds.argmax()])
    of_ground, of_body = (ground[:, NORMAL] @ face[NORMAL]).argmin(), (shape[:, NORMAL] @ face[NORMAL]).argmin()
    incident = np.where(flipped, ground[of_ground if overhang else 0], shape[of_body])  # an edge is taken as it runs
    points, were_cut, overlaps = _clipped(incident, face, overhang)
    vertices = np.where(flipped, np.array([0, 1]), np.array([of_body, (of_body + 1) * (of_body + 1 < body.corners)]))
    features = 1.0 * (vertices + _MOST_FACES * (were_cut + 2 * flipped * (1 + bodys.argmax())))

    is_near = overlaps and max(grounds.max(), bodys.max()) <= SKINS
    touches = [is_near and (point - face[START]) @ face[NORMAL] <= SKINS for point in points]
    own = np.where(flipped, points, np.array([frame.local(point) for point in points]))
    # The solvers go point by point, so the order shows. Box2D has the points that were not cut first.
    runs_against = (incident[END] - incident[START]) @ (face[END] - face[START]) < 0.0
    stays = touches[0] and not (touches[1] and were_cut[0] and (not were_cut[1] or runs_against))
    return Contact(
        touched.piece,
        int(touches[0]) + int(touches[1]),
        flipped,
        np.where(flipped, face[NORMAL] @ frame.rotation, face[NORMAL]),
        np.where(flipped, frame.local(face[START]), face[START]),
        np.where(stays, own, own[::-1]),
        np.where(stays, features, features[::-1]),
        math.sqrt(body.friction * touched.friction),
    )


def _clipped(incident: Array, face: Array, overhang: float) -> tuple[Array, Array, bool]:
    """The ends of the part of `incident` across from the face, which of them were cut, and if there is any."""
    tangent = to_the_left(face[NORMAL])
    places = (incident[:NORMAL] - face[START]) @ tangent
    low, high = -overhang, (face[END] - face[START]) @ tangent + overhang
    cuts = np.clip(places, low, high) - places
    span = places[1] - places[0]
    points = incident[:NORMAL] + np.outer(cuts / (span if span else 1.0), incident[END] - incident[START])
    return points, cuts != 0.0, places.max() >= low and places.min() <= high
