"""Which bodies stand on the ground, which is all that is fixed to the world."""

import numpy as np

from neatgpu.physics.constraints import contacts_of
from neatgpu.physics.kinematics import pose_of
from neatgpu.physics.model import Array, Model


def on_ground(model: Model, qpos: Array, bodies: tuple[int, ...]) -> Array:
    """For each of the bodies, 1 if it has an active contact with the ground, and else 0."""
    touching = np.zeros(len(model.bodies))
    for contact in contacts_of(model, pose_of(model, qpos)):
        first, second = contact.pair.first.body, contact.pair.second.body
        for body, other in ((first, second), (second, first)):
            if not model.bodies[other].dofs:
                touching[body] = max(touching[body], float(contact.gap < 0.0))
    return touching[np.array(bodies)]
