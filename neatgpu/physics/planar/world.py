"""A mechanism's state, and one step of it: collide, solve the velocities, move, correct, sleep, resolve impacts."""

import itertools
from typing import NamedTuple

import numpy as np

from neatgpu.physics.model import Array
from neatgpu.physics.planar import contacts, hinges
from neatgpu.physics.planar.collision import NO_PIECE, Contact, contacts_of
from neatgpu.physics.planar.continuous import move, resolve_impacts
from neatgpu.physics.planar.geometry import SLOP, frame_of
from neatgpu.physics.planar.impact import Sweep
from neatgpu.physics.planar.model import Mechanism
from neatgpu.physics.planar.touch import Touches, touches_in, touches_size

_CORRECTION = 0.2
_RESTING_SPEED, _SECONDS_TO_SLEEP = 0.01, 0.5


class World(NamedTuple):
    """Views of a state vector."""

    poses: Array
    velocities: Array
    hinges: Array  # each one's memory
    rest: Array  # the seconds for which nothing has moved
    touches: list[Touches]  # of each body


class Layout(NamedTuple):
    """Where a mechanism's numbers lie in a state vector. What follows `size` is the task's own."""

    mechanism: Mechanism
    parts: tuple[slice, ...]
    size: int

    def world(self, state: Array) -> World:
        bodies, parts = self.mechanism.bodies, [state[part] for part in self.parts]
        touches = [touches_in(own, body.most_contacts) for own, body in zip(parts[4:], bodies, strict=True)]
        memories = parts[2].reshape(len(self.mechanism.hinges), hinges.MEMORY)
        return World(parts[0].reshape(len(bodies), 3), parts[1].reshape(len(bodies), 3), memories, parts[3], touches)

    def at_rest(self, poses: Array, further: int) -> Array:
        """A state with the bodies' own origins at these poses, and so many further zeros."""
        state = np.zeros(self.size + further)
        world = self.world(state)
        for body, pose, own, touches in zip(self.mechanism.bodies, poses, world.poses, world.touches, strict=True):
            own[:], touches.pieces[:] = [*frame_of(pose).place(body.centre), pose[2]], NO_PIECE
        return state


def layout_of(mechanism: Mechanism) -> Layout:
    sizes = [3 * len(mechanism.bodies)] * 2 + [hinges.MEMORY * len(mechanism.hinges), 1]
    ends = [0, *itertools.accumulate(sizes + [touches_size(body.most_contacts) for body in mechanism.bodies])]
    return Layout(mechanism, tuple(itertools.starmap(slice, itertools.pairwise(ends))), ends[-1])


def origin_of(mechanism: Mechanism, world: World, body: int) -> Array:
    """Where the origin of the body's vertices lies."""
    return frame_of(world.poses[body]).place(-mechanism.bodies[body].centre)


def step(mechanism: Mechanism, world: World, motors: Array, terrain: Array) -> bool:
    """Advance the world, and return whether it has fallen asleep. `motors` has each hinge's speed and torque."""
    bodies, starts = mechanism.bodies, world.poses.copy()
    found = [contacts_of(body, pose, terrain) for body, pose in zip(bodies, starts, strict=True)]
    for touches, own in zip(world.touches, found, strict=True):
        touches.renew(own, NO_PIECE)
    world.velocities[:, 1] += mechanism.timestep * mechanism.gravity
    _solve_velocities(mechanism, world, found, motors)
    for pose, velocity in zip(world.poses, world.velocities, strict=True):
        move(pose, velocity, mechanism.timestep)
    is_asleep = _falls_asleep(world, _solve_positions(mechanism, world, found), mechanism.timestep)
    if not is_asleep:
        for i, body in enumerate(bodies):
            sweep = Sweep(body.shape, starts[i], world.poses[i])
            world.poses[i] = resolve_impacts(mechanism, sweep, body, world.velocities[i], world.touches[i], terrain)
    return is_asleep


def _solve_velocities(mechanism: Mechanism, world: World, found: list[list[Contact]], motors: Array) -> None:
    held = [
        (contacts.grip_of(contact, frame_of(world.poses[i]), body.inverse_mass), world.touches[i].impulses[slot], i)
        for i, body in enumerate(mechanism.bodies)
        for slot, contact in enumerate(found[i])
    ]
    drives = [hinges.drive_of(mechanism, hinge, world.poses, motors[i]) for i, hinge in enumerate(mechanism.hinges)]
    for grip, impulses, i in held:
        contacts.warm_start(grip, impulses, mechanism.bodies[i].inverse_mass, world.velocities[i])
    for drive, memory in zip(drives, world.hinges, strict=True):
        hinges.warm_start(drive.link, world.poses, memory, world.velocities)
    iterations, done = 0, False
    while not done:
        for drive, memory in zip(drives, world.hinges, strict=True):
            hinges.solve_velocity(drive, memory, world.velocities)
        for grip, impulses, i in held:
            contacts.solve_velocity(grip, impulses, mechanism.bodies[i].inverse_mass, world.velocities[i])
        iterations += 1
        done = iterations == mechanism.velocity_iterations


def _solve_positions(mechanism: Mechanism, world: World, found: list[list[Contact]]) -> bool:
    """Returns whether all constraints hold in the end."""
    iterations, hold = 0, False
    while not hold and iterations < mechanism.position_iterations:
        hold, iterations = True, iterations + 1
        for body, pose, own in zip(mechanism.bodies, world.poses, found, strict=True):
            for contact in own:
                hold &= contacts.solve_position(contact, _CORRECTION, body.inverse_mass, pose) <= 3 * SLOP
        for hinge, memory in zip(mechanism.hinges, world.hinges, strict=True):
            hold &= hinges.solve_position(mechanism, hinge, memory[hinges.STOP], world.poses)
    return hold


def _falls_asleep(world: World, constraints_hold: bool, seconds: float) -> bool:
    x, y, spin = world.velocities.T
    rests = (x * x + y * y <= _RESTING_SPEED**2).all() and (np.abs(spin) <= hinges.ANGULAR_SLOP).all()
    world.rest[0] = world.rest[0] + seconds if rests else 0.0
    is_asleep = bool(constraints_hold and world.rest[0] > _SECONDS_TO_SLEEP - seconds / 2)  # clear of rounding
    if is_asleep:
        world.velocities[:], world.rest[0] = 0.0, 0.0
    return is_asleep
