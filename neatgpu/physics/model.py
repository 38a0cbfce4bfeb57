"""What the physics knows of a robot. Bodies, joints and degrees of freedom are numbered as in MuJoCo."""

from typing import Any, NamedTuple

Array = Any  # of NumPy, or of the compiler


class Softness(NamedTuple):
    """How a constraint yields. Its impedance rises from `least` to `most` as it is violated by `width`."""

    damping: float
    stiffness: float
    least: float
    most: float
    width: float
    midpoint: float
    power: float
    inverse_weight: float  # roughly the acceleration that a unit of its force causes


class Joint(NamedTuple):
    kind: str  # "free", "slide" or "hinge"
    coordinate: int  # its first in qpos
    dof: int  # its first in qvel
    anchor: Array  # in its body's frame
    axis: Array
    zero: float  # the coordinate at which the model was written down
    stiffness: float
    rest: float  # of its spring
    force_range: tuple[float, float] | None  # of all its actuators together


class Body(NamedTuple):
    parent: int
    joints: tuple[Joint, ...]
    dofs: tuple[int, ...]  # that move it: its own and its ancestors'
    family: int  # the world's child that it descends from
    position: Array  # in its parent's frame
    rotation: Array
    mass: float
    centre: Array  # of mass, in its own frame
    inertia: Array  # about the centre, in its own frame
    principal_axes: Array
    viscous_drag: Array  # the torque and the force for a unit of velocity, along the principal axes
    inertial_drag: Array  # and for a unit of its square


class Limit(NamedTuple):
    """The range within which a joint feels no force."""

    joint: Joint
    low: float
    high: float
    softness: Softness


class Actuator(NamedTuple):
    """Its force is `gain * control + bias @ (1, length, speed)`. A motor has no bias, and a servo has one."""

    joint: Joint
    gear: float
    gain: float
    bias: Array
    control_range: tuple[float, float] | None
    force_range: tuple[float, float] | None


class Geom(NamedTuple):
    shape: str  # "plane", "sphere" or "capsule"
    body: int
    position: Array  # in its body's frame
    axis: Array  # a plane's normal, or a capsule's direction
    radius: float
    half_length: float


class Pair(NamedTuple):
    """Two geoms that can collide. The first one's shape does not come later in the list above."""

    first: Geom
    second: Geom
    parallel: bool  # they are capsules whose axes always are
    margin: float
    friction: tuple[float, ...]  # along the two tangents, or none
    softness: Softness


class Site(NamedTuple):
    body: int
    position: Array


class Model(NamedTuple):
    bodies: tuple[Body, ...]  # the world is the first
    joints: tuple[Joint, ...]
    limits: tuple[Limit, ...]
    actuators: tuple[Actuator, ...]
    pairs: tuple[Pair, ...]
    sites: tuple[Site, ...]
    armature: Array  # of each degree of freedom
    damping: Array
    gravity: Array
    wind: Array
    timestep: float
    integrator: str  # "Euler" or "RK4"
    munthe_kaas: bool  # RK4 adds up a free body's turns as rotations, as newer versions of MuJoCo do
    carriers: Array  # 1 for each coordinate that carries a robot along without changing any force, and else 0
    body_ids: dict[str, int]  # by name
    site_ids: dict[str, int]
