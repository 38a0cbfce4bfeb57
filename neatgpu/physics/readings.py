"""What rewards and observations can read after a step, under MuJoCo's names. Only what is read is computed."""

from typing import NamedTuple

import numpy as np

from neatgpu.physics.constraints import Constraint, contacts_of, stops_of
from neatgpu.physics.integration import World
from neatgpu.physics.kinematics import Pose, pose_of
from neatgpu.physics.model import Array, Model
from neatgpu.physics.spatial import TINY, force_at


class Readings(NamedTuple):
    """Both worlds lack `carried`, the carriers' values before the step, so that their differences are accurate."""

    model: Model
    before: World
    after: World
    carried: Array
    seconds: float

    def body_id(self, name: str) -> int:
        return self.model.body_ids[name]

    def site_id(self, name: str) -> int:
        return self.model.site_ids[name]

    @property
    def qpos(self) -> Array:
        return self.carried + self.after.qpos

    @property
    def qvel(self) -> Array:
        return self.after.qvel.copy()

    @property
    def qpos_rate(self) -> Array:
        return (self.after.qpos - self.before.qpos) / self.seconds

    @property
    def xpos(self) -> Array:
        return _body_positions(self.model, self.carried + self.after.stage_qpos)

    @property
    def xpos_rate(self) -> Array:
        before, after = (_body_positions(self.model, world.stage_qpos) for world in (self.before, self.after))
        return (after - before) / self.seconds

    @property
    def xmat(self) -> Array:
        return np.array([frame.rotation.flatten() for frame in pose_of(self.model, self.after.stage_qpos).frames])

    @property
    def site_xpos(self) -> Array:
        frames = pose_of(self.model, self.carried + self.after.stage_qpos).frames
        return np.array(
            [frames[site.body].origin + frames[site.body].place(site.position) for site in self.model.sites]
        )

    @property
    def qfrc_constraint(self) -> Array:
        model, world, pose = self.model, self.after, pose_of(self.model, self.after.stage_qpos)
        forces = np.zeros(len(world.qvel))
        constraints: list[Constraint] = [*stops_of(model, world.stage_qpos), *contacts_of(model, pose)]
        for constraint in constraints:
            if constraint.gap < 0.0:
                rows = constraint.rows(model, pose, world.stage_qvel)
                forces[rows.dofs] += rows.forces(world.stage_qacc) @ rows.jacobian
        return forces

    @property
    def cfrc_ext(self) -> Array:
        """The contacts' torque and force on each body, about the centre of mass of its family."""
        model, world, pose = self.model, self.after, pose_of(self.model, self.after.stage_qpos)
        forces, centres = np.zeros((len(model.bodies), 6)), _family_centres(model, pose)
        for contact in contacts_of(model, pose):
            if contact.gap < 0.0:
                force = contact.rows(model, pose, world.stage_qvel).forces(world.stage_qacc) @ contact.directions()
                for body, sign in ((contact.pair.first.body, -1.0), (contact.pair.second.body, 1.0)):
                    if body:
                        forces[body] += force_at(sign * force, contact.point_from(body, pose) - centres[body])
        return forces


def _body_positions(model: Model, qpos: Array) -> Array:
    return np.array([frame.origin + frame.position for frame in pose_of(model, qpos).frames])


def _family_centres(model: Model, pose: Pose) -> list[Array]:
    """For each body, the centre of mass of its family, from the origin of the body's tree."""
    centres = [frame.place(body.centre) for body, frame in zip(model.bodies, pose.frames, strict=True)]
    found = []
    for body, frame in zip(model.bodies, pose.frames, strict=True):
        members = [i for i, other in enumerate(model.bodies) if other.family == body.family]
        masses = np.array([model.bodies[i].mass for i in members])
        places = np.array([pose.frames[i].origin - frame.origin + centres[i] for i in members])
        found.append(masses @ places / masses.sum() if masses.sum() > TINY else places[0])
    return found
