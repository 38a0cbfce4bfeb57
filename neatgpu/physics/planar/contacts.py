"""Contacts as constraints, by sequential impulses: on a body's velocity, and then on its pose.

Where two bodies touch, each pose, velocity and inverse mass has the numbers of both, end to end.
"""

from typing import NamedTuple

import numpy as np

from neatgpu.physics.model import Array
from neatgpu.physics.planar.collision import Contact
from neatgpu.physics.planar.geometry import SKINS, SLOP, Frame, clamped, cross, seen_from_ground, to_the_left

PUSH, RUB = range(2)  # the rows of a contact's impulses, which have a column for each point
MOST_CORRECTION = 0.2  # metres, at once
_WORST_CONDITION = 1000.0


class Grip(NamedTuple):
    """A contact at the start of a step. Its Jacobians lead from the body's velocity to each point's."""

    size: int
    friction: float
    normals: Array
    tangents: Array
    coupling: Array  # each point's change of normal speed, for a unit push at either
    push_masses: Array
    rub_masses: Array
    inverse_determinant: float


def _geometry(contact: Contact, frame: Frame, index: int) -> tuple[Array, Array, float]:
    """The direction that pushes the body out, one of the points, and the distance between the cores there."""
    if contact.is_bodys_face:
        normal, point = -(frame.rotation @ contact.normal), contact.points[index].copy()
        distance = (frame.place(contact.on_face) - point) @ normal
    else:
        normal, point = contact.normal.copy(), frame.place(contact.points[index])
        distance = (point - contact.on_face) @ normal
    return normal, point, distance


def _jacobian(direction: Array, arm: Array) -> Array:
    return np.array([direction[0], direction[1], cross(arm, direction)])


def grip_of(contact: Contact, pose: Array, inverse_mass: Array) -> Grip:
    frame, chain = seen_from_ground(pose)
    places, side = [_geometry(contact, frame, i) for i in range(2)], 0.5 if contact.is_bodys_face else -0.5
    arms = [point + side * distance * normal - frame.centre for normal, point, distance in places]  # to midway between
    normal = places[0][0]
    normals = np.array([_jacobian(normal, arm) for arm in arms]) @ chain
    tangents = np.array([_jacobian(-to_the_left(normal), arm) for arm in arms]) @ chain
    coupling = normals * inverse_mass @ normals.T
    determinant = coupling[0, 0] * coupling[1, 1] - coupling[0, 1] ** 2
    # Two points that are nearly the same count as one.
    size = contact.size if coupling[0, 0] ** 2 < _WORST_CONDITION * determinant else min(contact.size, 1)
    push_masses, rub_masses = (1.0 / np.maximum(each**2 @ inverse_mass, 1e-30) for each in (normals, tangents))
    return Grip(
        size, contact.friction, normals, tangents, coupling, push_masses, rub_masses, 1.0 / max(determinant, 1e-30)
    )


def warm_start(grip: Grip, impulses: Array, inverse_mass: Array, velocity: Array) -> None:
    for i in range(2):
        if i < grip.size:
            velocity += inverse_mass * (impulses[PUSH, i] * grip.normals[i] + impulses[RUB, i] * grip.tangents[i])


def solve_velocity(grip: Grip, impulses: Array, inverse_mass: Array, velocity: Array) -> None:
    """One iteration, for a grip that is not empty. Friction comes first, since it matters less than not to sink in."""
    for i in range(2):
        most = grip.friction * impulses[PUSH, i]
        rub = clamped(impulses[RUB, i] - grip.rub_masses[i] * (grip.tangents[i] @ velocity), -most, most)
        change = rub - impulses[RUB, i] if i == 0 or grip.size == 2 else 0.0
        velocity += inverse_mass * grip.tangents[i] * change
        impulses[RUB, i] += change
    pushes = _pushes(grip, impulses[PUSH].copy(), grip.normals @ velocity)
    velocity += inverse_mass * ((pushes - impulses[PUSH]) @ grip.normals)
    impulses[PUSH] = pushes


def _pushes(grip: Grip, old: Array, speeds: Array) -> Array:
    """The pushes after which no point approaches, and none that is pushed leaves. Two points are solved together."""
    pushes = np.array([max(old[0] - grip.push_masses[0] * speeds[0], 0.0), old[1]])
    if grip.size == 2:
        k, free = grip.coupling, speeds - grip.coupling @ old
        both = grip.inverse_determinant * (k[0, 1] * free[::-1] - np.array([k[1, 1], k[0, 0]]) * free)
        alone = -grip.push_masses * free
        suffices = (alone >= 0.0) & (k[0, 1] * alone + free[::-1] >= 0.0)
        pushes = np.where((free >= 0.0).all(), np.zeros(2), old)
        pushes = np.where(suffices[1], np.array([0.0, alone[1]]), pushes)
        pushes = np.where(suffices[0], np.array([alone[0], 0.0]), pushes)
        pushes = np.where((both >= 0.0).all(), both, pushes)
    return pushes


def solve_position(contact: Contact, share: float, inverse_mass: Array, pose: Array) -> float:
    """Move the body out by a share of its depth in the skins. Returns the greatest depth that it had."""
    deepest = 0.0
    for i in range(2):
        if i < contact.size:
            frame, chain = seen_from_ground(pose)
            normal, point, distance = _geometry(contact, frame, i)
            jacobian, depth = _jacobian(normal, point - frame.centre) @ chain, SKINS - distance
            correction = clamped(share * (depth - SLOP), 0.0, MOST_CORRECTION)
            pose += inverse_mass * jacobian * (correction / (jacobian**2 @ inverse_mass))
            deepest = max(deepest, depth)
    return deepest
