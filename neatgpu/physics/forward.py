"""Forward dynamics: from a state and the controls to the acceleration."""

from neatgpu.physics.constraints import contacts_of, stops_of
from neatgpu.physics.forces import actuator_forces, fluid_force, passive_forces
from neatgpu.physics.inertia import inertia_of, inertial_forces, joint_forces, mass_matrix
from neatgpu.physics.kinematics import motion_of, pose_of
from neatgpu.physics.model import Array, Model
from neatgpu.physics.solver import Problem, constrained_acceleration


def forward(model: Model, qpos: Array, qvel: Array, ctrl: Array, guess: Array) -> tuple[Array, Array]:
    """The acceleration, and the lower triangle of the mass matrix. `guess` is where the solver starts."""
    pose = pose_of(model, qpos)
    motion = motion_of(model, pose, qvel)
    inertias = [inertia_of(body, frame) for body, frame in zip(model.bodies, pose.frames, strict=True)]
    mass = mass_matrix(model, pose, inertias)

    on_bodies = [-each for each in inertial_forces(inertias, motion)]
    for i, body in enumerate(model.bodies):
        if body.viscous_drag.any() or body.inertial_drag.any():
            on_bodies[i] = on_bodies[i] + fluid_force(body, pose.frames[i], motion.velocities[i], model.wind)
    on_joints = passive_forces(model, qpos, qvel) + actuator_forces(model, qpos, qvel, ctrl)
    forces = joint_forces(model, pose, on_bodies) + on_joints

    problem = Problem(mass, forces, [*stops_of(model, qpos), *contacts_of(model, pose)], pose, qvel)
    return constrained_acceleration(model, problem, guess), mass
