"""BipedalWalker-v3 and its hardcore form: a hull on two legs with hips and knees, and ten rays to see the ground."""

import math

import numpy as np
from gymnasium import spaces

from neatgpu.physics.model import Array
from neatgpu.physics.planar import world as planar
from neatgpu.physics.planar.hinges import angle_of
from neatgpu.physics.planar.model import Hinge, Mechanism, body_of, box
from neatgpu.physics.planar.terrain import cast_rays
from neatgpu.tasks.box2d.course import CORNERS, LEVEL, START_PAD, STRIDE, course, course_shape
from neatgpu.tasks.box2d.twin import PIXELS, TIMESTEP, PlanarTwin, twin_of

_SECOND_SHIN, _SECOND_THIGH, _HULL, _FIRST_THIGH, _FIRST_SHIN = range(5)  # in the order in which Box2D solves them
_ACTION_OF_HINGE = np.array([3, 2, 0, 1])  # the same for the hinges. The actions are hip, knee, hip, knee
_LIMB, _HIP_DROP, _SPLAY = 34 / PIXELS, 8 / PIXELS, 0.05
_HULL_BODY = body_of(np.array([[34, -8], [34, 1], [6, 9], [-30, 9], [-30, -8]]) / PIXELS, 5.0, 0.1)
_THIGH, _SHIN = (body_of(box(half_width / PIXELS, _LIMB / 2), 1.0, 0.2) for half_width in (4, 3.2))
_SPEEDS, _TORQUE = np.array([4.0, 6.0, 4.0, 6.0]), 80.0
_RAYS = 160 / PIXELS * np.array([[math.sin(0.15 * i), -math.cos(0.15 * i)] for i in range(10)])
_FINISH = (CORNERS - 10) * STRIDE
_CLOUD_DRAWS = 110  # random numbers that only Gymnasium's picture uses
_SHAPING, _SEEN = range(2)  # the task's own numbers, after the world's


def _leg(thigh: int, shin: int, splay: float) -> tuple[Hinge, Hinge]:
    top = np.array([0.0, _LIMB / 2])
    hip = Hinge(_HULL, thigh, np.array([0.0, -_HIP_DROP]) - _HULL_BODY.centre, top, splay, -0.8, 1.1)
    return hip, Hinge(thigh, shin, -top, top, 0.0, -1.6, -0.1)


_HINGES = *_leg(_FIRST_THIGH, _FIRST_SHIN, -_SPLAY), *_leg(_SECOND_THIGH, _SECOND_SHIN, _SPLAY)
_BODIES = [_SHIN, _THIGH, _HULL_BODY, _THIGH, _SHIN]
_WALKER = Mechanism(_BODIES, [_HINGES[i] for i in _ACTION_OF_HINGE], -10.0, TIMESTEP, most_contacts=4)
_LAYOUT = planar.layout_of(_WALKER)


def walker(hardcore: bool = False) -> PlanarTwin:
    def built(rng: np.random.Generator) -> tuple[Array, Array]:
        terrain = course(rng, hardcore)
        rng.random(_CLOUD_DRAWS)
        return _standing(rng.uniform(-5, 5)), terrain

    leg = [math.pi, 5, math.pi, 5]
    low = -np.array([math.pi, 5, 5, 5, *leg, 0, *leg, 0, *[1] * len(_RAYS)], np.float32)
    return twin_of(
        built,
        spaces.Box(low, np.where(low == 0, 5, -low)),
        action_space=spaces.Box(-1, 1, (4,)),
        step=_step,
        table_shape=course_shape(hardcore),
    )


def _standing(shove: float) -> Array:
    thigh = _HIP_DROP - _LIMB / 2
    drops, angles = [thigh - _LIMB, thigh, 0.0, thigh, thigh - _LIMB], _SPLAY * np.array([1, 1, 0, -1, -1])
    poses = np.column_stack([np.full(5, STRIDE * START_PAD / 2), LEVEL + 2 * _LIMB + np.array(drops), angles])
    state = _LAYOUT.at_rest(poses, _SEEN + 14 + len(_RAYS))
    _LAYOUT.world(state).velocities[_HULL, 0] = TIMESTEP * _HULL_BODY.inverse_mass[0] * shove
    return state


def _step(state: Array, action: Array, table: Array) -> tuple[float, bool]:
    numbers, efforts = state.copy(), np.minimum(np.abs(action), 1.0)
    world, own = _LAYOUT.world(numbers), numbers[_LAYOUT.size :]
    motors = np.stack([_SPEEDS * np.sign(action), _TORQUE * efforts]).T
    planar.step(_WALKER, world, motors[_ACTION_OF_HINGE], table)

    origin, before = planar.origin_of(_WALKER, world, _HULL), own[_SHAPING]
    own[_SEEN:] = np.concatenate([_senses(world), cast_rays(table, origin, _RAYS)])
    own[_SHAPING] = 130 / PIXELS * origin[0] - 5.0 * abs(world.poses[_HULL, 2])
    state[:] = numbers
    has_fallen = world.touches(_HULL).has_ever_touched or origin[0] < 0.0
    reward = own[_SHAPING] - before - 0.00035 * _TORQUE * efforts.sum()
    return -100.0 if has_fallen else reward, has_fallen or origin[0] > _FINISH


def _senses(world: planar.World) -> Array:
    x, y, spin = TIMESTEP * world.velocities[_HULL]
    senses = [world.poses[_HULL, 2], 2.0 * spin, 180 / PIXELS * x, 120 / PIXELS * y]
    for i, hinge in enumerate(_HINGES):
        speed = world.velocities[hinge.second, 2] - world.velocities[hinge.first, 2]
        senses = senses + [angle_of(hinge, world.poses) + i % 2, speed / _SPEEDS[i]]  # noqa: RUF005
        if i % 2:  # a knee
            senses = senses + [world.touches(hinge.second).is_grounded]  # noqa: RUF005
    return np.array(senses)
