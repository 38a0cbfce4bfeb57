"""Joint limits and contacts as soft constraints, which push harder the more they are violated."""

from typing import NamedTuple

import numpy as np

from neatgpu.physics.collision import Touch, origin_of, touches
from neatgpu.physics.kinematics import Pose
from neatgpu.physics.model import Array, Limit, Model, Pair, Softness
from neatgpu.physics.spatial import TINY, direction_of, velocity_at

_PUSH = np.array([[1.0]])
_PYRAMID = np.array([[1.0, 1.0, 0.0], [1.0, -1.0, 0.0], [1.0, 0.0, 1.0], [1.0, 0.0, -1.0]])


class Rows(NamedTuple):
    """Each edge pushes with `weight` times the shortfall of its acceleration from its reference, and never pulls."""

    dofs: Array  # those that take part
    jacobian: Array  # from their speeds to those along the constraint's directions
    edges: Array  # each a mix of those directions
    references: Array
    weight: float

    def shortfalls(self, qacc: Array) -> Array:
        return self.references - self.edges @ (self.jacobian @ qacc[self.dofs])

    def forces(self, qacc: Array) -> Array:
        """Along the constraint's directions."""
        return self.weight * np.maximum(self.shortfalls(qacc), 0.0) @ self.edges


class Stop(NamedTuple):
    """The nearer end of a joint's range. Like a contact, it acts while its gap is negative."""

    gap: float
    limit: Limit
    sign: float

    def rows(self, model: Model, pose: Pose, qvel: Array) -> Rows:
        dofs = np.array([self.limit.joint.dof])
        return _soft_rows(self.limit.softness, self.gap, dofs, np.array([[self.sign]]), _PUSH, qvel)


class Contact(NamedTuple):
    gap: float
    pair: Pair
    touch: Touch

    def directions(self) -> Array:
        """The normal, and the two tangents scaled by their friction."""
        normal, heading, friction = self.touch.normal, self.touch.heading, self.pair.friction
        if not friction:
            return np.array([normal])
        if heading is None:
            heading = np.where(abs(normal[1]) < 0.5, np.array([0.0, 1.0, 0.0]), np.array([0.0, 0.0, 1.0]))
        tangent = direction_of(heading - normal @ heading * normal)
        return np.array([normal, friction[0] * tangent, friction[1] * np.cross(normal, tangent)])

    def point_from(self, body: int, pose: Pose) -> Array:
        """Where it lies from the origin of a body's tree."""
        return origin_of(self.pair, pose) - pose.frames[body].origin + self.touch.point

    def rows(self, model: Model, pose: Pose, qvel: Array) -> Rows:
        first, second = self.pair.first.body, self.pair.second.body
        # What moves both bodies does not move one against the other.
        away = [dof for dof in model.bodies[first].dofs if dof not in model.bodies[second].dofs]
        toward = [dof for dof in model.bodies[second].dofs if dof not in model.bodies[first].dofs]
        on_first, on_second = self.point_from(first, pose), self.point_from(second, pose)
        columns = [-velocity_at(pose.axes[dof], on_first) for dof in away]
        columns = columns + [velocity_at(pose.axes[dof], on_second) for dof in toward]
        jacobian, edges = self.directions() @ np.array(columns).T, _PYRAMID if self.pair.friction else _PUSH
        return _soft_rows(self.pair.softness, self.gap, np.array(away + toward), jacobian, edges, qvel)


Constraint = Stop | Contact


def stops_of(model: Model, qpos: Array) -> list[Stop]:
    stops = []
    for limit in model.limits:
        above, below = qpos[limit.joint.coordinate] - limit.low, limit.high - qpos[limit.joint.coordinate]
        stops.append(Stop(min(above, below), limit, 1.0 if above < below else -1.0))
    return stops


def contacts_of(model: Model, pose: Pose) -> list[Contact]:
    return [Contact(touch.distance - pair.margin, pair, touch) for pair in model.pairs for touch in touches(pair, pose)]


def _soft_rows(softness: Softness, gap: float, dofs: Array, jacobian: Array, edges: Array, qvel: Array) -> Rows:
    """A damped spring gives the reference accelerations, and the impedance says how closely they are met."""
    impedance = _impedance(softness, -gap)
    references = -softness.damping * (edges @ (jacobian @ qvel[dofs])) - softness.stiffness * impedance * gap
    weight = impedance / max((1.0 - impedance) * softness.inverse_weight, TINY)
    return Rows(dofs, jacobian, edges, references, weight)


def _impedance(softness: Softness, depth: float) -> float:
    """Two power curves that meet at the midpoint."""
    x, midpoint, power = min(depth / softness.width, 1.0), softness.midpoint, softness.power
    rising = x**power / midpoint ** (power - 1)
    levelling = 1.0 - (1.0 - x) ** power / (1.0 - midpoint) ** (power - 1)
    return float(softness.least + (softness.most - softness.least) * (rising if x <= midpoint else levelling))
