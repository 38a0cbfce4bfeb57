"""The mass matrix, and the forces that motion and gravity cause."""

from typing import NamedTuple

import numpy as np

from neatgpu.physics.kinematics import Frame, Motion, Pose
from neatgpu.physics.model import Array, Body, Model
from neatgpu.physics.spatial import force_cross, symmetric


class Inertia(NamedTuple):
    """A spatial inertia, about the origin of its tree."""

    mass: float
    moment: Array  # the mass times its centre
    rotational: Array

    def times(self, motion: Array) -> Array:
        angular = self.rotational @ motion[:3] + np.cross(self.moment, motion[3:])
        return np.concatenate([angular, self.mass * motion[3:] - np.cross(self.moment, motion[:3])])

    def plus(self, other: "Inertia") -> "Inertia":
        return Inertia(self.mass + other.mass, self.moment + other.moment, self.rotational + other.rotational)


def inertia_of(body: Body, frame: Frame) -> Inertia:
    centre = frame.place(body.centre)
    moment = body.mass * centre
    parallel_axis = moment @ centre * np.eye(3) - np.outer(moment, centre)
    return Inertia(body.mass, moment, symmetric(frame.rotation @ body.inertia @ frame.rotation.T + parallel_axis))


def mass_matrix(model: Model, pose: Pose, inertias: list[Inertia]) -> Array:
    """The composite rigid body algorithm. Only the lower triangle is filled."""
    composites, matrix = list(inertias), np.diag(model.armature)
    for index, body in reversed(list(enumerate(model.bodies))):
        for row in body.dofs[len(model.bodies[body.parent].dofs) :]:
            momentum = composites[index].times(pose.axes[row])
            for column in [dof for dof in body.dofs if dof <= row]:
                matrix[row, column] += pose.axes[column] @ momentum
        composites[body.parent] = composites[body.parent].plus(composites[index])
    return matrix


def inertial_forces(inertias: list[Inertia], motion: Motion) -> list[Array]:
    """Newton's and Euler's equations: what each body needs in order to move as it does when no joint accelerates."""
    bodies = zip(inertias, motion.velocities, motion.drifts, strict=True)
    return [each.times(drift) + force_cross(velocity, each.times(velocity)) for each, velocity, drift in bodies]


def joint_forces(model: Model, pose: Pose, forces: list[Array]) -> Array:
    """What spatial forces on the bodies amount to in each degree of freedom."""
    carried, result = list(forces), np.zeros(len(pose.axes))
    for index, body in reversed(list(enumerate(model.bodies))):
        for dof in body.dofs[len(model.bodies[body.parent].dofs) :]:
            result[dof] = pose.axes[dof] @ carried[index]
        carried[body.parent] = carried[body.parent] + carried[index]
    return result
