"""A mechanism's state, and one step of it: collide, solve the velocities, move, correct, sleep, resolve impacts."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neatgpu.physics.model import Array
from neatgpu.physics.planar import contacts, hinges
from neatgpu.physics.planar.collision import NO_PIECE, Contact, contact_between, contacts_of
from neatgpu.physics.planar.continuous import SETTLED, move, resolve_impacts
from neatgpu.physics.planar.geometry import SLOP, frame_of
from neatgpu.physics.planar.impact import Sweep
from neatgpu.physics.planar.model import Mechanism, chosen, chosen_body
from neatgpu.physics.planar.touch import Touches, touches_in, touches_size

_CORRECTION = 0.2
_RESTING_SPEED, _SECONDS_TO_SLEEP = 0.01, 0.5


class World(NamedTuple):
    """Views of a state vector."""

    poses: Array
    velocities: Array
    hinges: Array  # each one's memory
    rest: Array  # the seconds for which nothing has moved
    on_terrain: Array  # each body's touches
    on_bodies: Array  # each pair's

    def touches(self, body: int) -> Touches:
        return touches_in(self.on_terrain[body])


class Layout(NamedTuple):
    """Where a mechanism's numbers lie in a state vector. What follows `size` is the task's own."""

    mechanism: Mechanism
    parts: tuple[tuple[slice, tuple[int, ...]], ...]  # with their shapes
    size: int

    def world(self, state: Array) -> World:
        return World(*[state[part].reshape(shape) for part, shape in self.parts])

    def at_rest(self, poses: Array, further: int = 0) -> Array:
        """A state with the bodies' own origins at these poses, and so many further zeros."""
        state = np.zeros(self.size + further)
        world = self.world(state)
        for body, pose, own in zip(self.mechanism.bodies, poses, world.poses, strict=True):
            own[:] = [*frame_of(pose).place(body.centre), pose[2]]
        for numbers in (*world.on_terrain, *world.on_bodies):
            touches_in(numbers).pieces[:] = NO_PIECE
        return state


class _Meeting(NamedTuple):
    """A body's contacts with the terrain, or with one other body."""

    first: int
    last: int  # the same as the first, on the terrain
    inverse_mass: Array
    contacts: list[Contact]
    touches: Touches

    def own(self, rows: Array) -> Array:
        """A view of its bodies' rows."""
        return rows[self.first : self.last + 1 : max(self.last - self.first, 1)]


def layout_of(mechanism: Mechanism) -> Layout:
    bodies, memories = len(mechanism.bodies), (len(mechanism.hinges), hinges.MEMORY)
    touches = (bodies, touches_size(mechanism.most_contacts)), (len(mechanism.pairs), touches_size(1))
    shapes = (bodies, 3), (bodies, 3), memories, (1,), *touches
    ends = [0, *itertools.accumulate(map(math.prod, shapes))]
    parts = itertools.starmap(slice, itertools.pairwise(ends))
    return Layout(mechanism, tuple(zip(parts, shapes, strict=True)), ends[-1])


def origin_of(mechanism: Mechanism, world: World, body: int) -> Array:
    """Where the origin of the body's vertices lies."""
    return frame_of(world.poses[body]).place(-mechanism.bodies[body].centre)


def step(mechanism: Mechanism, world: World, motors: Array, terrain: Array) -> bool:
    """Advance the world, and return whether it has fallen asleep. `motors` has each hinge's speed and torque."""
    starts, meetings = world.poses.copy(), _collide(mechanism, world, terrain)
    for meeting in meetings:
        meeting.touches.follow(starts[meeting.first, 0])
        meeting.touches.renew(meeting.contacts, NO_PIECE)
    world.velocities[:, 1] += mechanism.timestep * mechanism.gravity
    _solve_velocities(mechanism, world, meetings, motors)
    for pose, velocity in zip(world.poses, world.velocities, strict=True):
        move(pose, velocity, mechanism.timestep)
    is_asleep = _falls_asleep(world, _solve_positions(mechanism, world, meetings), mechanism.timestep)
    if not is_asleep:
        _resolve_all_impacts(mechanism, world, starts, terrain)
    return is_asleep


def _collide(mechanism: Mechanism, world: World, terrain: Array) -> list[_Meeting]:
    meetings = []
    for i, body in enumerate(mechanism.bodies):
        found = contacts_of(body, world.poses[i], terrain, mechanism.most_contacts)
        meetings.append(_Meeting(i, i, body.inverse_mass, found, world.touches(i)))
    for (i, j), numbers in zip(mechanism.pairs, world.on_bodies, strict=True):
        first, second = mechanism.bodies[i], mechanism.bodies[j]
        contact = contact_between(first, second, world.poses[[i, j]].flatten())
        inverse_mass = np.concatenate([first.inverse_mass, second.inverse_mass])
        meetings.append(_Meeting(i, j, inverse_mass, [contact], touches_in(numbers)))
    return meetings


def _solve_velocities(mechanism: Mechanism, world: World, meetings: list[_Meeting], motors: Array) -> None:
    grips = [
        [contacts.grip_of(contact, each.own(world.poses).flatten(), each.inverse_mass) for contact in each.contacts]
        for each in meetings
    ]
    drives = [hinges.drive_of(mechanism, hinge, world.poses, motors[i]) for i, hinge in enumerate(mechanism.hinges)]
    _for_each_grip(contacts.warm_start, meetings, grips, world.velocities)
    for drive, memory in zip(drives, world.hinges, strict=True):
        hinges.warm_start(drive.link, world.poses, memory, world.velocities)
    iterations, done = 0, False
    while not done:
        before = _progress(world)
        for drive, memory in zip(drives, world.hinges, strict=True):
            hinges.solve_velocity(drive, memory, world.velocities)
        _for_each_grip(contacts.solve_velocity, meetings, grips, world.velocities)
        iterations += 1
        done = iterations == mechanism.velocity_iterations or (np.abs(_progress(world) - before) <= SETTLED).all()


def _progress(world: World) -> Array:
    """What an iteration changes. A motor that strains against a limit changes no velocity until it gives up."""
    return np.concatenate([world.velocities.flatten(), world.hinges[:, hinges.MOTOR]])


def _for_each_grip(
    stage: Callable[..., None], meetings: list[_Meeting], grips: list[list[contacts.Grip]], velocities: Array
) -> None:
    for meeting, own in zip(meetings, grips, strict=True):
        velocity = meeting.own(velocities).flatten()
        for i in range(len(own)):
            if own[i].size == 0:  # and so are the rest
                break
            stage(own[i], meeting.touches.impulses[i], meeting.inverse_mass, velocity)
        meeting.own(velocities)[:] = velocity.reshape(-1, 3)


def _solve_positions(mechanism: Mechanism, world: World, meetings: list[_Meeting]) -> bool:
    """Returns whether all constraints hold in the end."""
    iterations, hold = 0, False
    while not hold and iterations < mechanism.position_iterations:
        hold, iterations = True, iterations + 1
        for meeting in meetings:
            pose = meeting.own(world.poses).flatten()
            for i in range(len(meeting.contacts)):
                if meeting.contacts[i].size == 0:
                    break
                depth = contacts.solve_position(meeting.contacts[i], _CORRECTION, meeting.inverse_mass, pose)
                hold &= depth <= 3 * SLOP
            meeting.own(world.poses)[:] = pose.reshape(-1, 3)
        for hinge, memory in zip(mechanism.hinges, world.hinges, strict=True):
            hold &= hinges.solve_position(mechanism, hinge, memory[hinges.STOP], world.poses)
    return hold


def _resolve_all_impacts(mechanism: Mechanism, world: World, starts: Array, terrain: Array) -> None:
    """The bodies take turns in one copy of the code, which is most of a step's."""
    i = 0
    while i < len(mechanism.bodies):
        is_due = np.arange(len(mechanism.bodies)) == i
        body = chosen_body(mechanism.bodies, is_due)
        start, end, velocity, touched = [
            chosen(rows, is_due) for rows in (starts, world.poses, world.velocities, world.on_terrain)
        ]
        pose = resolve_impacts(mechanism, Sweep(body.shape, start, end), body, velocity, touches_in(touched), terrain)
        for rows, row in (world.poses, pose), (world.velocities, velocity), (world.on_terrain, touched):
            rows[:] = np.where(is_due[:, None], row, rows)
        i += 1


def _falls_asleep(world: World, constraints_hold: bool, seconds: float) -> bool:
    x, y, spin = world.velocities.T
    rests = (x * x + y * y <= _RESTING_SPEED**2).all() and (np.abs(spin) <= hinges.ANGULAR_SLOP).all()
    world.rest[0] = world.rest[0] + seconds if rests else 0.0
    is_asleep = bool(constraints_hold and world.rest[0] > _SECONDS_TO_SLEEP - seconds / 2)  # clear of rounding
    if is_asleep:
        world.velocities[:], world.rest[0] = 0.0, 0.0
    return is_asleep
