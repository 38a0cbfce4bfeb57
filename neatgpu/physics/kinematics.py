"""Where the bodies are, and how they move.

Each tree of bodies is described about an origin of its own, at its root. That keeps float32 accurate far from home.
"""

from typing import NamedTuple

import numpy as np

from neatgpu.physics.model import Array, Joint, Model
from neatgpu.physics.spatial import motion_cross, rotation_about, rotation_of, velocity_at


class Frame(NamedTuple):
    origin: Array  # of the body's tree
    position: Array  # from that origin
    rotation: Array

    def place(self, local: Array) -> Array:
        """Where a point of the body lies, from the origin."""
        return self.position + self.rotation @ local


class Pose(NamedTuple):
    frames: list[Frame]  # of each body
    axes: list[Array]  # the motion that a unit speed of each degree of freedom causes


class Motion(NamedTuple):
    velocities: list[Array]  # of each body
    drifts: list[Array]  # its acceleration if no joint accelerated, with gravity as an upward one of the world


def pose_of(model: Model, qpos: Array) -> Pose:
    frames = [Frame(np.zeros(3), np.zeros(3), np.eye(3))]
    axes: list[Array] = []
    for body in model.bodies[1:]:
        parent = frames[body.parent]
        frame = Frame(parent.origin, parent.place(body.position), parent.rotation @ body.rotation)
        own: list[Array] = []
        for joint in body.joints:
            frame, added = _through(joint, frame, qpos)
            own = own + added
            if not model.bodies[body.parent].dofs:
                own = [np.concatenate([axis[:3], velocity_at(axis, frame.position)]) for axis in own]
                frame = Frame(frame.origin + frame.position, np.zeros(3), frame.rotation)
        frames.append(frame)
        axes = axes + own
    return Pose(frames, axes)


def _through(joint: Joint, frame: Frame, qpos: Array) -> tuple[Frame, list[Array]]:
    """The frame on the far side of a joint, and the axes of the joint's degrees of freedom."""
    if joint.kind == "free":
        position, quaternion = qpos[joint.coordinate :][:3].copy(), qpos[joint.coordinate :][3:7]
        rotation = rotation_of(quaternion)
        slides = [np.concatenate([np.zeros(3), direction]) for direction in np.eye(3)]
        turns = [np.concatenate([direction, np.zeros(3)]) for direction in rotation.T]
        return Frame(position, np.zeros(3), rotation), slides + turns
    direction, travel = frame.rotation @ joint.axis, qpos[joint.coordinate] - joint.zero
    if joint.kind == "slide":
        slid = Frame(frame.origin, frame.position + travel * direction, frame.rotation)
        return slid, [np.concatenate([np.zeros(3), direction])]
    anchor, rotation = frame.place(joint.anchor), frame.rotation @ rotation_about(joint.axis, travel)
    swung = Frame(frame.origin, anchor - rotation @ joint.anchor, rotation)
    return swung, [np.concatenate([direction, np.cross(anchor, direction)])]


def motion_of(model: Model, pose: Pose, qvel: Array) -> Motion:
    velocities, drifts = [np.zeros(6)], [np.concatenate([np.zeros(3), -model.gravity])]
    for body in model.bodies[1:]:
        velocity, drift = velocities[body.parent], drifts[body.parent]
        for joint in body.joints:
            for dofs in _stages_of(joint):
                added = sum([pose.axes[dof] * qvel[dof] for dof in dofs])
                velocity, drift = velocity + added, drift + motion_cross(velocity, added)
        velocities.append(velocity)
        drifts.append(drift)
    return Motion(velocities, drifts)


def _stages_of(joint: Joint) -> list[list[int]]:
    """A joint's degrees of freedom, in groups that do not carry each other's axes along."""
    first = joint.dof
    return [[first, first + 1, first + 2], [first + 3, first + 4, first + 5]] if joint.kind == "free" else [[first]]
