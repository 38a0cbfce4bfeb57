"""The forces of springs, dampers, actuators and the surrounding fluid."""

import numpy as np

from neatgpu.physics.kinematics import Frame
from neatgpu.physics.model import Array, Body, Model
from neatgpu.physics.spatial import force_at, velocity_at


def passive_forces(model: Model, qpos: Array, qvel: Array) -> Array:
    forces = -model.damping * qvel
    for joint in model.joints:
        forces[joint.dof] -= joint.stiffness * (qpos[joint.coordinate] - joint.rest)
    return forces


def actuator_forces(model: Model, qpos: Array, qvel: Array, ctrl: Array) -> Array:
    forces = np.zeros(len(qvel))
    for actuator, control in zip(model.actuators, ctrl, strict=True):
        joint, gear = actuator.joint, actuator.gear
        bias = actuator.bias @ np.array([1.0, gear * qpos[joint.coordinate], gear * qvel[joint.dof]])
        force = actuator.gain * _within(control, actuator.control_range) + bias
        forces[joint.dof] += gear * _within(force, actuator.force_range)
    for joint in model.joints:
        forces[joint.dof] = _within(forces[joint.dof], joint.force_range)
    return forces


def _within(value: float, bounds: tuple[float, float] | None) -> float:
    return value if bounds is None else min(max(value, bounds[0]), bounds[1])


def fluid_force(body: Body, frame: Frame, velocity: Array, wind: Array) -> Array:
    """The drag on a box that has the body's mass and inertia."""
    axes, centre = frame.rotation @ body.principal_axes, frame.place(body.centre)
    local = np.concatenate([velocity[:3] @ axes, (velocity_at(velocity, centre) - wind) @ axes])
    drag = -(body.viscous_drag + body.inertial_drag * np.abs(local)) * local
    return np.concatenate([axes @ drag[:3], np.zeros(3)]) + force_at(axes @ drag[3:], centre)
