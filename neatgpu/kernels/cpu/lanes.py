"""What the kernels that play a compiled environment on the CPU share."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.activations import Activation
from neatgpu.kernels.cpu.activating import addresses_of
from neatgpu.kernels.cpu.jit import allocator, helper
from neatgpu.kernels.cpu.network import Network, memory_start
from neatgpu.kernels.cpu.physics import PhysicsAddresses, physics_addresses
from neatgpu.kernels.episodes import Codec, Episodes, Physics
from neatgpu.kernels.layout import Array, Layout, value_counts

GROUP = 32  # lanes
REWARD, ENDED = 0, 1  # the columns of `Lanes.results`


class Sizes(NamedTuple):
    values: int
    state: int
    action: int
    noise: int
    behaviour: int


class Arena(NamedTuple):
    """Networks, and the environment that they play in."""

    layout: Layout
    sizes: Sizes
    activations: Array
    physics: PhysicsAddresses
    codec: Codec
    episodes: Episodes
    fault: Array


class Lanes(NamedTuple):
    """A thread's working memory."""

    episode: Array
    healthy: Array
    states: Array
    observations: Array
    actions: Array
    noise: Array
    results: Array
    values: Array


def arena_of(
    layout: Layout, activations: Mapping[int, Activation], physics: Physics, codec: Codec, episodes: Episodes
) -> Arena:
    lengths = physics.state_size, physics.action_size, physics.noise_size, physics.behaviour_size
    sizes = Sizes(int(value_counts(layout).max()), *lengths)
    return Arena(layout, sizes, addresses_of(activations), physics_addresses(physics), codec, episodes, np.zeros(1))


def step_nanoseconds(layout: Layout) -> int:
    """Roughly what one step of every network costs."""
    return 50 * len(layout.output_points) + len(layout.connection_points) + 15 * len(layout.neurons)


@allocator
def new_lanes(arena: Arena, width: int) -> Lanes:
    return Lanes(
        np.empty(width, np.int64),
        np.empty(width, np.bool_),
        np.empty((width, arena.sizes.state)),
        np.empty((width, arena.layout.inputs)),
        np.empty((width, arena.sizes.action)),
        np.empty((width, arena.sizes.noise)),
        np.empty((width, 2)),
        np.empty((arena.sizes.values, width), np.float32),
    )


@helper
def begin(network: Network, arena: Arena, lanes: Lanes, lane: int, episode: int) -> None:
    lanes.episode[lane] = episode
    for i in range(lanes.states.shape[1]):
        lanes.states[lane, i] = arena.episodes.starts[episode, i]
    for slot in range(len(network.memory_points)):
        lanes.values[memory_start(network) + slot, lane] = 0.0
