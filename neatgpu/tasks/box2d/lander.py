"""LunarLander-v3: a hull on two sprung legs, with three engines, over ten stretches of ground."""

import itertools
import math

import numpy as np
from gymnasium import spaces

from neatgpu.errors import UsageError
from neatgpu.physics.model import Array
from neatgpu.physics.planar import world as planar
from neatgpu.physics.planar.geometry import cross
from neatgpu.physics.planar.model import Hinge, Mechanism, body_of, box
from neatgpu.physics.planar.terrain import terrain_of, terrain_shape
from neatgpu.tasks.box2d.twin import PIXELS, TIMESTEP, PlanarTwin, twin_of

WIDTH, HEIGHT = 600 / PIXELS, 400 / PIXELS
PAD_HEIGHT, LEG_DROP = HEIGHT / 4, 18 / PIXELS
_STRETCHES = 10
_TERRAIN = terrain_shape(_STRETCHES, 2)
_SECOND_LEG, _HULL, _FIRST_LEG = range(3)  # in the order in which Box2D solves them
_SIDES = {_SECOND_LEG: 1, _FIRST_LEG: -1}
_HULL_BODY = body_of(np.array([[17, -10], [17, 0], [14, 17], [-14, 17], [-17, 0], [-17, -10]]) / PIXELS, 5.0, 0.1)
_LEG_BODY = body_of(box(2 / PIXELS, 8 / PIXELS), 1.0, 0.2)
_SPLAY = 0.05  # of a leg, as it is made
_SPRINGS = np.array([[0.3 * side, 40.0] for side in _SIDES.values()])  # motors that push the legs outward
_BOUNDS = np.array([2.5, 2.5, 10, 10, 2 * math.pi, 10, 1, 1], np.float32)
_WIND, _TURBULENCE, _SHAPING, _SEEN = range(4)  # the task's own numbers, after the world's


def lander(
    continuous: bool = False,
    gravity: float = -10.0,
    enable_wind: bool = False,
    wind_power: float = 15.0,
    turbulence_power: float = 1.5,
) -> PlanarTwin:
    """The arguments are Gymnasium's."""
    if not -12.0 < gravity < 0.0:
        raise UsageError(f"the lander's gravity must lie between -12 and 0, got {gravity}")
    bodies, hips = [_LEG_BODY, _HULL_BODY, _LEG_BODY], [_hip(*each) for each in _SIDES.items()]
    mechanism = Mechanism(bodies, hips, gravity, TIMESTEP, most_contacts=2)
    layout = planar.layout_of(mechanism)

    def built(rng: np.random.Generator) -> tuple[Array, Array]:
        terrain, sides = _terrain(rng), [_SIDES.get(body, 0) for body in range(3)]
        poses = np.array([[WIDTH / 2 - side * 20 / PIXELS, HEIGHT, side * _SPLAY] for side in sides])
        state = layout.at_rest(poses, _SEEN + len(_BOUNDS))
        layout.world(state).velocities[_HULL, :2] = TIMESTEP * _HULL_BODY.inverse_mass[0] * rng.uniform(-1000, 1000, 2)
        if enable_wind:
            state[layout.size :][:_SHAPING] = [rng.integers(-9999, 9999) for _ in range(2)]
        return state, terrain

    def step(state: Array, action: Array, noise: Array, table: Array) -> tuple[float, bool]:
        numbers = state.copy()
        world, own = layout.world(numbers), numbers[layout.size :]
        feet = world.touches(_FIRST_LEG).is_grounded + world.touches(_SECOND_LEG).is_grounded
        if enable_wind and feet == 0.0:
            gusts = np.array([wind_power * _gust(own[_WIND]), 0.0, turbulence_power * _gust(own[_TURBULENCE])])
            world.velocities[_HULL] += TIMESTEP * _HULL_BODY.inverse_mass * gusts
            own[:_SHAPING] += 1.0
        main, side = _throttles(action) if continuous else (1.0 * (action == 2), 1.0 * (action == 3) - (action == 1))
        _fire(mechanism, world, main, side, (2.0 * noise - 1.0) / PIXELS)
        is_asleep = planar.step(mechanism, world, _SPRINGS, table)

        seen, before = _observation(mechanism, world), own[_SHAPING]
        own[_SEEN:], own[_SHAPING] = seen, _shaping(seen)
        state[:] = numbers
        is_lost = world.touches(_HULL).has_ever_touched or abs(seen[0]) >= 1.0
        reward = own[_SHAPING] - before - 0.3 * main - 0.03 * abs(side)
        return 100.0 if is_asleep else -100.0 if is_lost else reward, is_asleep or is_lost

    return twin_of(
        built,
        spaces.Box(np.where(_BOUNDS == 1, 0, -_BOUNDS), _BOUNDS),
        action_space=spaces.Box(-1, 1, (2,)) if continuous else spaces.Discrete(4),
        step=step,
        noise_size=2,
        noise_kind="uniform",
        table_shape=_TERRAIN,
    )


def _hip(leg: int, side: int) -> Hinge:
    low, high = sorted([-0.4 * side, -0.9 * side])
    return Hinge(_HULL, leg, -_HULL_BODY.centre, np.array([side * 20 / PIXELS, LEG_DROP]), side * _SPLAY, low, high)


def _terrain(rng: np.random.Generator) -> Array:
    heights = rng.uniform(0, HEIGHT / 2, _STRETCHES + 2)
    heights[3:8] = PAD_HEIGHT
    smooth = 0.33 * (np.roll(heights, 1) + heights + np.roll(heights, -1))[:-1]
    corners = zip(np.linspace(0, WIDTH, _STRETCHES + 1), smooth, strict=True)
    return terrain_of(list(itertools.pairwise(corners)), 0.1, _TERRAIN)


def _gust(time: float) -> float:
    return math.tanh(math.sin(0.02 * time) + math.sin(0.01 * math.pi * time))


def _throttles(action: Array) -> tuple[float, float]:
    """No engine runs at less than half of its power."""
    main, side = np.clip(action, -1.0, 1.0)
    return 0.5 * (main + 1.0) if main > 0.0 else 0.0, side if abs(side) > 0.5 else 0.0


def _fire(mechanism: Mechanism, world: planar.World, main: float, side: float, scatter: Array) -> None:
    """The directions are Gymnasium's, in which the side engines' place does not quite turn with the hull."""
    sin, cos = math.sin(world.poses[_HULL, 2]), math.cos(world.poses[_HULL, 2])
    down, across = np.array([sin, -cos]), np.array([-cos, -sin])
    origin = planar.origin_of(mechanism, world, _HULL) - world.poses[_HULL, :2]
    main_jet = down * (4 / PIXELS + 2 * scatter[0]) + across * scatter[1]
    side_jet = down * scatter[0] + across * (3 * scatter[1] + math.copysign(12 / PIXELS, side))
    shots = [
        (-13.0 * main * main_jet, origin + main_jet),
        (-0.6 * abs(side) * side_jet, origin + side_jet + np.array([-17 * sin, 14 * cos]) / PIXELS),
    ]
    for impulse, arm in shots:
        world.velocities[_HULL] += _HULL_BODY.inverse_mass * np.array([impulse[0], impulse[1], cross(arm, impulse)])


def _observation(mechanism: Mechanism, world: planar.World) -> Array:
    halves, velocity = np.array([WIDTH, HEIGHT]) / 2, world.velocities[_HULL]
    place = (planar.origin_of(mechanism, world, _HULL) - np.array([WIDTH / 2, PAD_HEIGHT + LEG_DROP])) / halves
    turning = [world.poses[_HULL, 2], 20 * TIMESTEP * velocity[2]]
    feet = [world.touches(leg).is_grounded for leg in (_FIRST_LEG, _SECOND_LEG)]
    return np.concatenate([place, TIMESTEP * halves * velocity[:2], np.array(turning + feet)])


def _shaping(seen: Array) -> float:
    return float(-100 * (np.linalg.norm(seen[:2]) + np.linalg.norm(seen[2:4]) + abs(seen[4])) + 10 * seen[6:].sum())
