"""What the functions of a user's planar task see and do. Its checks are of constants, so they are not compiled."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.errors import UsageError
from neatgpu.physics.model import Array
from neatgpu.physics.planar import world as physics
from neatgpu.physics.planar.collision import NO_PIECE
from neatgpu.physics.planar.geometry import cross
from neatgpu.physics.planar.hinges import angle_of
from neatgpu.physics.planar.model import Mechanism
from neatgpu.physics.planar.terrain import cast_rays


class Scene(NamedTuple):
    """What stays the same through an episode."""

    mechanism: Mechanism
    torques: Array  # of each hinge's motor
    terrain: Array


class World(NamedTuple):
    """The bodies at one moment, as a planar task's functions get them.

    Bodies and hinges go by their places in the task's lists. The fields `scene` and `now` are not public.
    """

    scene: Scene
    now: physics.World

    @property
    def poses(self) -> Array:
        """A row for each body, with x and y of its centre of mass and the angle by which it has turned left."""
        return self.now.poses

    @property
    def velocities(self) -> Array:
        """The rates of the poses, for each second."""
        return self.now.velocities

    def hinge_angle(self, hinge: int) -> float:
        """The angle of `hinge` in radians, which is that of its second body against its first."""
        return angle_of(self.scene.mechanism.hinges[hinge], self.now.poses)

    def hinge_speed(self, hinge: int) -> float:
        """The rate of the angle of `hinge`, in radians a second."""
        joint = self.scene.mechanism.hinges[hinge]
        return float(self.now.velocities[joint.second, 2] - self.now.velocities[joint.first, 2])

    def touches_terrain(self, body: int) -> bool:
        """Whether `body` touched the terrain as the last step began, or has struck it since."""
        return bool(self.now.touches(body).pieces[0] != NO_PIECE)

    def cast_rays(self, origin: ArrayLike, rays: ArrayLike) -> Array:
        """The share of each of the `rays`, which are vectors from `origin`, that lies before the terrain.

        A ray that misses gives 1. Rays pass through bodies.
        """
        vectors = np.array(rays)
        if vectors.ndim != 2 or vectors.shape[1] != 2:
            raise UsageError(f"cast_rays takes its rays as a list of (x, y), got the shape {vectors.shape}")
        return cast_rays(self.scene.terrain, _vector("a ray's origin", origin), vectors)

    def push(self, body: int, force: ArrayLike, arm: ArrayLike = (0.0, 0.0)) -> None:
        """Apply `force` to `body` for one time step, at `arm` from its centre of mass.

        Both vectors are along the world's axes.
        """
        mechanism, pull = self.scene.mechanism, _vector("a force", force)
        wrench = np.array([pull[0], pull[1], cross(_vector("an arm", arm), pull)])
        self.now.velocities[body] += mechanism.timestep * mechanism.bodies[body].inverse_mass * wrench

    def advance(self, speeds: ArrayLike | None = None) -> None:
        """Take one time step, in which each hinge's motor aims at its entry of `speeds`, in radians a second.

        Without speeds the motors brake.
        """
        scene, aims = self.scene, np.array([0.0 if speeds is None else speeds]).flatten()
        if aims.size not in (1, len(scene.torques)):
            raise UsageError(f"advance takes a speed for each of the {len(scene.torques)} hinges, got {aims.size}")
        if speeds is not None and not scene.torques.any():
            raise UsageError("advance was given speeds, but no hinge has a motor; set a Hinge's torque")
        motors = np.stack([np.zeros(len(scene.torques)) + aims, scene.torques]).T
        physics.step(scene.mechanism, self.now, motors, scene.terrain)


def _vector(name: str, given: ArrayLike) -> Array:
    numbers = np.array([given]).flatten()
    if numbers.size != 2:
        raise UsageError(f"{name} is two numbers, x and y, got {numbers.size}")
    return numbers
