"""A compiled environment from a user's bodies, terrain and rules."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from neatgpu.errors import UsageError, describe, real_number, whole_number
from neatgpu.physics.model import Array
from neatgpu.physics.planar.geometry import frame_of, separations
from neatgpu.physics.planar.terrain import faces_of, terrain_of, terrain_shape
from neatgpu.physics.planar.world import layout_of
from neatgpu.tasks.checking import is_function_of, naming_the_line, rehearse_episode
from neatgpu.tasks.environment import CompiledEnvironment
from neatgpu.tasks.planar.parts import Body, Hinge, convex, mechanism_of
from neatgpu.tasks.planar.picture import picture_of
from neatgpu.tasks.planar.scene import Scene, World

Pieces = Sequence[ArrayLike]
_MOST_PIECES, _MOST_OVERLAP, _MOST_PIECES_UNDER_A_BODY = 1000, 0.05, 5
_SHORTEST_FRAME = 1e-3  # seconds, in a film
_REHEARSED_STEPS = 3  # each takes some 10 ms in plain Python


@dataclass(frozen=True, kw_only=True, eq=False)
class _PlanarTask(CompiledEnvironment):
    is_robot: ClassVar[bool] = True


def task(
    name: str,
    *,
    bodies: Sequence[Body],
    hinges: Sequence[Hinge] = (),
    terrain: Pieces | Callable[[np.random.Generator], Pieces],
    actions: int,
    observe: Callable[[World], Any],
    step: Callable[[World, Array], tuple[float, bool]],
    start: Callable[[World, np.random.Generator], None] | None = None,
    max_steps: int = 500,
    threshold: float | None = None,
    gravity: float = -10.0,
    timestep: float = 0.02,
    friction: float = 1.0,
) -> CompiledEnvironment:
    """Return a `CompiledEnvironment` of rigid bodies on a fixed terrain. Lengths are in metres, and y points up.

    `observe` and `step` get a `World`, and must keep to the Python that compiles.

    Args:
        name: What runs and reports call it.
        bodies: A list of 1 to 12 of `Body`.
        hinges: A list of up to 16 of `Hinge`.
        terrain: A list of edges and convex polygons, each given by its vertices. It may also be a function of a NumPy
            `Generator` that returns such a list, of the same size each time.
        actions: How many numbers from -1 to 1 the network gives.
        observe: `observe(world)` returns a list of numbers.
        step: `step(world, action)` acts, calls `world.advance`, and returns `(reward, terminated)`.
        start: `start(world, rng)` may change the first poses and velocities. It is ordinary Python.
        max_steps: The time limit of an episode.
        threshold: The mean score that counts as solved.
        gravity: The acceleration along y, in metres a second squared.
        timestep: The seconds that `world.advance` takes.
        friction: The terrain's coefficient of friction.
    """
    _require_functions({"observe(world)": observe, "step(world, action)": step})
    _require_functions({} if start is None else {"start(world, rng)": start})
    _require_functions({"terrain(rng)": terrain} if inspect.isfunction(terrain) else {})
    if real_number("friction", friction) < 0:
        raise UsageError(f"friction must not be negative, got {friction}")
    mechanism = mechanism_of(bodies, hinges, gravity, timestep)
    layout, torques = layout_of(mechanism), np.array([each.torque for each in hinges], np.float64)
    with naming_the_line():
        sample = _pieces(terrain, np.random.default_rng(0))
    _warn_of_fine_terrain(bodies, sample)

    def world_of(state: Array, table: Array) -> World:
        return World(Scene(mechanism, torques, table), layout.world(state))

    def reset(rng: np.random.Generator) -> tuple[Array, Array]:
        table, state = _table(_pieces(terrain, rng), friction, sample), layout.at_rest(np.zeros((len(bodies), 3)))
        if start is not None:
            start(world_of(state, table), rng)
        return state, table

    def observe_state(state: Array, out: Array, table: Array) -> None:
        out[:] = np.array(observe(world_of(state, table)))

    def step_state(state: Array, action: Array, table: Array) -> tuple[float, bool]:
        numbers = state.copy()
        outcome = step(world_of(numbers, table), action)
        state[:] = numbers
        return outcome

    with naming_the_line():
        first = world_of(*reset(np.random.default_rng(0)))
        _require_clear_start(first)
        inputs = _observation_size(observe(first))
        _require_outcome(step(first, np.zeros(whole_number("actions", actions, low=1))))
    environment = _PlanarTask(
        name=name,
        observation_space=spaces.Box(-np.inf, np.inf, (inputs,)),
        action_space=spaces.Box(-1, 1, (actions,)),
        max_steps=max_steps,
        threshold=threshold,
        reset=reset,
        observe=observe_state,
        step=step_state,
        render=lambda state, table: picture_of(world_of(state, table)),
        render_fps=max(1, round(1 / max(timestep, _SHORTEST_FRAME))),
        table_shape=first.scene.terrain.shape,
    )
    rehearse_episode(environment, 0, _REHEARSED_STEPS)
    return environment


def _require_functions(functions: dict[str, object]) -> None:
    for call, function in functions.items():
        if not is_function_of(function, 1 + call.count(",")):
            raise UsageError(f"expected a plain function {call}, got {describe(function)}")


def _warn_of_fine_terrain(bodies: Sequence[Body], pieces: list[Array]) -> None:
    if len(pieces) <= _MOST_PIECES_UNDER_A_BODY:
        return
    longest, usual = max(_length(np.asarray(each.vertices)) for each in bodies), np.median(list(map(_length, pieces)))
    if longest > _MOST_PIECES_UNDER_A_BODY * usual:
        sizes = f"a body is {longest:.2g} m long and a usual piece of the terrain {usual:.2g} m"
        warnings.warn(f"{sizes}; a body rests on three pieces at most, so it may tip or sink through", stacklevel=3)


def _length(vertices: Array) -> float:
    return float(np.linalg.norm(vertices[:, None] - vertices, axis=2).max())


def _require_clear_start(world: World) -> None:
    """A body that begins deep in the terrain may be pushed out on any side."""
    terrain = world.scene.terrain
    for i, (body, pose) in enumerate(zip(world.scene.mechanism.bodies, world.poses, strict=True)):
        shape = frame_of(pose).placed(body.shape)
        for ground in (faces_of(terrain, piece) for piece in range(len(terrain) - 1)):
            if max(separations(ground, shape).max(), separations(shape, ground).max()) < -_MOST_OVERLAP:
                raise UsageError(f"body {i} starts inside the terrain; y points up")


def _observation_size(seen: Any) -> int:
    numbers = list(seen) if np.iterable(seen) else []
    if not numbers or any(map(np.ndim, numbers)):
        raise UsageError(f"observe must return a flat list of numbers, got {describe(seen)}")
    return len(numbers)


def _require_outcome(outcome: object) -> None:
    if not isinstance(outcome, tuple) or len(outcome) != 2 or any(map(np.ndim, outcome)):
        raise UsageError(f"step must return (reward, terminated), a number and a truth value, got {describe(outcome)}")


def _pieces(terrain: Pieces | Callable[[np.random.Generator], Pieces], rng: np.random.Generator) -> list[Array]:
    pieces = terrain(rng) if callable(terrain) else terrain
    is_list = isinstance(pieces, Sequence) or (isinstance(pieces, np.ndarray) and pieces.ndim == 3)
    if not is_list or len(pieces) > _MOST_PIECES:
        raise UsageError(f"the terrain is a list of up to {_MOST_PIECES:,} edges or polygons, got {describe(pieces)}")
    return [convex("a piece of the terrain", each, fewest=2) for each in pieces]


def _table(pieces: list[Array], friction: float, sample: list[Array]) -> Array:
    """The compiled code has room for what the `sample` needs."""
    needed, room = ((len(each), max(map(len, each), default=2)) for each in (pieces, sample))
    if needed != room:
        sizes = ["{} pieces of up to {} vertices".format(*each) for each in (room, needed)]
        raise UsageError(f"each terrain needs as many pieces and vertices, but one has {' and another '.join(sizes)}")
    return terrain_of(pieces, friction, terrain_shape(*room))
