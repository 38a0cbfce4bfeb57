"""Hinges as constraints: the anchors stay together, the angle stays within its limits, and the motor drives it."""

import math
from typing import NamedTuple

import numpy as np

from neatgpu.physics.linear import solve
from neatgpu.physics.model import Array
from neatgpu.physics.planar.geometry import SLOP, clamped, frame_of
from neatgpu.physics.planar.model import Hinge, Mechanism

# A hinge's memory begins with the impulses at its anchor. STOP is -1 at the lower limit, 1 at the upper one, or 0.
LIMIT, MOTOR, STOP, MEMORY = range(2, 6)
ANGULAR_SLOP = math.radians(2.0)
_MOST_TURN = math.radians(8.0)  # of a correction


class Link(NamedTuple):
    """A hinge at some poses. Its Jacobians lead from each body's velocity to that of its anchor, and its spin."""

    hinge: Hinge
    jacobians: tuple[Array, Array]
    inverse_masses: tuple[Array, Array]

    def coupling(self) -> Array:
        (first, second), (of_first, of_second) = self.jacobians, self.inverse_masses
        return first * of_first @ first.T + second * of_second @ second.T

    def parting(self, velocities: Array) -> Array:
        return self.jacobians[1] @ velocities[self.hinge.second] - self.jacobians[0] @ velocities[self.hinge.first]

    def apply(self, impulse: Array, velocities: Array) -> None:
        velocities[self.hinge.first] -= self.inverse_masses[0] * (impulse @ self.jacobians[0])
        velocities[self.hinge.second] += self.inverse_masses[1] * (impulse @ self.jacobians[1])

    def turning_mass(self) -> float:
        return float(1.0 / (self.inverse_masses[0][2] + self.inverse_masses[1][2]))


class Drive(NamedTuple):
    """All that a hinge's velocity iterations need."""

    link: Link
    locked_mass: Array  # with the angle held
    free_mass: Array
    leverage: Array  # of the limit's impulse on the anchor
    speed: float
    most_impulse: float


def angle_of(hinge: Hinge, poses: Array) -> float:
    return float(poses[hinge.second, 2] - poses[hinge.first, 2] - hinge.zero)


def _arms(hinge: Hinge, poses: Array) -> list[Array]:
    ends = (hinge.first, hinge.on_first), (hinge.second, hinge.on_second)
    return [frame_of(poses[body]).rotation @ anchor for body, anchor in ends]


def _link(mechanism: Mechanism, hinge: Hinge, arms: list[Array]) -> Link:
    first, second = (np.array([[1.0, 0.0, -arm[1]], [0.0, 1.0, arm[0]], [0.0, 0.0, 1.0]]) for arm in arms)
    return Link(
        hinge,
        (first, second),
        (mechanism.bodies[hinge.first].inverse_mass, mechanism.bodies[hinge.second].inverse_mass),
    )


def _inverse(matrix: Array) -> Array:
    return np.array([solve(matrix, unit) for unit in np.eye(len(matrix))])


def drive_of(mechanism: Mechanism, hinge: Hinge, poses: Array, motor: Array) -> Drive:
    """`motor` is the speed that it aims at, and its greatest torque."""
    link = _link(mechanism, hinge, _arms(hinge, poses))
    k = link.coupling()
    return Drive(link, _inverse(k), _inverse(k[:2, :2]), k[:2, 2], motor[0], mechanism.timestep * motor[1])


def warm_start(link: Link, poses: Array, memory: Array, velocities: Array) -> None:
    """Apply the last step's impulses again, but not that of a limit which the hinge has left."""
    angle = angle_of(link.hinge, poses)
    stop = -1.0 if angle <= link.hinge.low else 1.0 if angle >= link.hinge.high else 0.0
    memory[LIMIT], memory[STOP] = memory[LIMIT] if stop == memory[STOP] else 0.0, stop
    link.apply(np.array([memory[0], memory[1], memory[LIMIT] + memory[MOTOR]]), velocities)


def solve_velocity(drive: Drive, memory: Array, velocities: Array) -> None:
    link = drive.link
    wanted = memory[MOTOR] - link.turning_mass() * (link.parting(velocities)[2] - drive.speed)
    motor = clamped(wanted, -drive.most_impulse, drive.most_impulse)
    link.apply(np.array([0.0, 0.0, motor - memory[MOTOR]]), velocities)
    memory[MOTOR] = motor

    parting, held = link.parting(velocities), memory[LIMIT]
    locked, free = -(drive.locked_mass @ parting), drive.free_mass @ (held * drive.leverage - parting[:2])
    would_pull = memory[STOP] == 0.0 or memory[STOP] * (held + locked[2]) > 0.0
    impulse = np.where(would_pull, np.array([free[0], free[1], -held]), locked)
    link.apply(impulse, velocities)
    memory[:MOTOR] += impulse


def solve_position(mechanism: Mechanism, hinge: Hinge, stop: float, poses: Array) -> bool:
    """Turn the hinge back within its limit, and join its anchors. Returns whether both were near enough already."""
    beyond = stop * (angle_of(hinge, poses) - (hinge.high if stop > 0.0 else hinge.low))
    turning = _link(mechanism, hinge, [np.zeros(2), np.zeros(2)])
    back = -stop * turning.turning_mass() * clamped(beyond - ANGULAR_SLOP, 0.0, _MOST_TURN)
    turning.apply(np.array([0.0, 0.0, back]), poses)

    arms = _arms(hinge, poses)
    link, gap = _link(mechanism, hinge, arms), poses[hinge.second, :2] + arms[1] - poses[hinge.first, :2] - arms[0]
    pull = solve(link.coupling()[:2, :2], -gap)
    link.apply(np.array([pull[0], pull[1], 0.0]), poses)
    return bool(gap @ gap <= SLOP * SLOP and beyond <= ANGULAR_SLOP)
