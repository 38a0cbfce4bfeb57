"""Continuous collision: a body that would pass into the terrain stops where it strikes, and goes on from there."""

import math

import numpy as np

from neatgpu.physics.model import Array
from neatgpu.physics.planar import contacts
from neatgpu.physics.planar.collision import NO_PIECE, Contact, contacts_of
from neatgpu.physics.planar.geometry import SKINS, SLOP, START, frame_of
from neatgpu.physics.planar.impact import NEVER, Sweep, time_of_impact
from neatgpu.physics.planar.model import Body, Mechanism
from neatgpu.physics.planar.terrain import bounds_of, faces_of
from neatgpu.physics.planar.touch import Touches

_MOST_TRAVEL, _MOST_TURN = 2.0, math.pi / 2  # in one step
_MOST_IMPACTS, _POSITION_ITERATIONS, _CORRECTION = 12, 20, 0.75
_TOO_LATE = 1 - 1e-6
SETTLED = 1e-6  # a change of velocity, below which more iterations do nothing


def move(pose: Array, velocity: Array, seconds: float) -> None:
    """A speed that would be too much for one step is cut down first."""
    speed = math.sqrt(velocity[:2] @ velocity[:2])
    velocity[:2] *= _MOST_TRAVEL / max(seconds * speed, _MOST_TRAVEL)
    velocity[2] *= _MOST_TURN / max(seconds * abs(velocity[2]), _MOST_TURN)
    pose += seconds * velocity


def resolve_impacts(
    mechanism: Mechanism, sweep: Sweep, body: Body, velocity: Array, touches: Touches, terrain: Array
) -> Array:
    """The pose at which the body ends its step. Its hinges take no part, and catch up in the next one."""
    start, end, seconds = sweep.start.copy(), sweep.end.copy(), mechanism.timestep
    missed, impacts, done = 0, 0, False
    while not done:
        time, piece = _first_impact(Sweep(body.shape, start, end), terrain, missed)
        done, impacts = time > _TOO_LATE or impacts == _MOST_IMPACTS, impacts + 1
        if not done:
            pose = start + time * (end - start)
            found = contacts_of(body, pose, terrain, mechanism.most_contacts)
            missed |= 1 << (piece & 31)  # near an edge's end the cores can be close without making a contact
            if piece in [each.piece for each in found]:
                touches.renew(found, piece)
                ordered = _with_first(found, piece)
                _push_out(ordered, body, pose)
                _stop(ordered, body, pose, velocity, mechanism.velocity_iterations)
                start, seconds, missed = pose.copy(), seconds * (1.0 - time), 0
                move(pose, velocity, seconds)
                end = pose.copy()
    return end


def _first_impact(sweep: Sweep, terrain: Array, missed: int) -> tuple[float, int]:
    """`missed` has a bit for each piece to leave out."""
    corners = [frame_of(pose).placed(sweep.shape)[:, START] for pose in (sweep.start, sweep.end)]
    bounds, earliest, struck = bounds_of(np.concatenate(corners), 2 * SKINS), NEVER, NO_PIECE
    piece = bounds.first_piece(terrain)
    while bounds.may_reach(terrain, piece):
        if bounds.meet(terrain, piece) and not missed >> (piece & 31) & 1:
            time = time_of_impact(sweep, faces_of(terrain, piece))
            earliest, struck = (time, piece) if time <= earliest else (earliest, struck)
        piece += 1
    return earliest, struck


def _with_first(found: list[Contact], piece: int) -> list[Contact]:
    ordered = list(found)
    for i in reversed(range(1, len(found))):
        before, after = ordered[: i - 1], ordered[i + 1 :]
        pair = [ordered[i], ordered[i - 1]] if ordered[i].piece == piece else [ordered[i - 1], ordered[i]]
        ordered = before + pair + after
    return ordered


def _push_out(found: list[Contact], body: Body, pose: Array) -> None:
    iterations, done = 0, False
    while not done:
        depths = np.array([contacts.solve_position(each, _CORRECTION, body.inverse_mass, pose) for each in found])
        iterations += 1
        done = depths.max() <= 1.5 * SLOP or iterations == _POSITION_ITERATIONS


def _stop(found: list[Contact], body: Body, pose: Array, velocity: Array, most_iterations: int) -> None:
    """The impulses of an impact are not remembered, since they would be far too large for the next step."""
    grips, impulses = (
        [contacts.grip_of(each, pose, body.inverse_mass) for each in found],
        np.zeros((len(found), 2, 2)),
    )
    iterations, done = 0, False
    while not done:
        before, iterations = velocity.copy(), iterations + 1
        for i in range(len(grips)):
            if grips[i].size == 0:  # and so are the rest
                break
            contacts.solve_velocity(grips[i], impulses[i], body.inverse_mass, velocity)
        done = np.abs(velocity - before).max() <= SETTLED or iterations == most_iterations
