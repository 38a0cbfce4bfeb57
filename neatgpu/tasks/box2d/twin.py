"""What the planar twins share: the observation ends their state, and an episode begins with an idle step."""

import ctypes
import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from neatgpu.kernels.cpu.physics import GROUP, physics_addresses
from neatgpu.kernels.episodes import Physics
from neatgpu.physics.model import Array
from neatgpu.tasks.environment import CompiledEnvironment
from neatgpu.tasks.marshalling import physics_of

PIXELS = 30.0  # in a metre. Gymnasium states most lengths in them
TIMESTEP = 1 / 50
Start = Callable[[np.random.Generator], tuple[Array, Array]]


@dataclass(frozen=True, kw_only=True, eq=False)
class PlanarTwin(CompiledEnvironment):
    is_robot: ClassVar[bool] = True
    is_constant: ClassVar[bool] = True


def twin_of(built: Start, observation_space: spaces.Box, **fields: Any) -> PlanarTwin:
    """`built` gives the state and the terrain as they are before the first step. An id adds its name and limit."""
    seen = slice(-observation_space.shape[0], None)

    def observe(state: Array, out: Array) -> None:
        out[:] = state[seen]

    unstepped = PlanarTwin(
        name="", max_steps=1, reset=built, observe=observe, observation_space=observation_space, **fields
    )
    physics = functools.cache(lambda: physics_of(unstepped, "cpu"))

    def reset(rng: np.random.Generator) -> tuple[Array, Array]:
        state, terrain = built(rng)
        return one_step(physics(), state, terrain).state, terrain

    return dataclasses.replace(unstepped, reset=reset)


class Stepped(NamedTuple):
    state: Array
    reward: float
    terminated: bool


def one_step(
    physics: Physics, state: Array, terrain: Array, action: ArrayLike = 0.0, noise: ArrayLike = 0.0
) -> Stepped:
    """In the first lane of the compiled step, since plain Python would be far too slow."""
    sizes = len(state), terrain.size, physics.action_size, physics.noise_size, 2
    tables, active, fault = [np.zeros((size, GROUP)) for size in sizes], np.zeros(GROUP, np.uint8), np.zeros(1)
    for table, given in zip(tables, (state, terrain.ravel(), action, noise, 0.0), strict=True):
        table[:, 0] = given
    active[0], step = 1, ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 7)(physics_addresses(physics).step)
    step(*(each.ctypes.data for each in (*tables, active, fault)))
    reward, terminated = tables[-1][:, 0]
    return Stepped(tables[0][:, 0].copy(), float(reward), bool(terminated))
