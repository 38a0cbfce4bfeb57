"""The inputs and the working memory of the CPU's rollout kernel."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.activations import Activation
from neatgpu.kernels.cpu.activating import addresses_of
from neatgpu.kernels.cpu.jit import allocator, helper
from neatgpu.kernels.cpu.network import Network, memory_start
from neatgpu.kernels.cpu.physics import GROUP, PhysicsAddresses, physics_addresses
from neatgpu.kernels.episodes import Codec, Episodes, Physics
from neatgpu.kernels.layout import Array, Layout, most_values

REWARD, ENDED = 0, 1  # the rows of `Lanes.results`


class Sizes(NamedTuple):
    values: int
    state: int
    action: int
    noise: int
    behaviour: int


class Simulation(NamedTuple):
    """Networks, and the environment that they play in."""

    layout: Layout
    sizes: Sizes
    activations: Array
    physics: PhysicsAddresses
    codec: Codec
    episodes: Episodes
    fault: Array


class Lanes(NamedTuple):
    """A thread's working memory, with the lanes last."""

    column: Array  # of the results
    episode: Array
    steps: Array  # of the episode so far
    totals: Array  # of the rewards
    states: Array
    observations: Array
    actions: Array
    noise: Array
    results: Array
    values: Array


def simulation_of(
    layout: Layout, activations: Mapping[int, Activation], physics: Physics, codec: Codec, episodes: Episodes
) -> Simulation:
    lengths = physics.state_size, physics.action_size, physics.noise_size, physics.behaviour_size
    sizes = Sizes(most_values(layout), *lengths)
    return Simulation(
        layout, sizes, addresses_of(activations), physics_addresses(physics), codec, episodes, np.zeros(1)
    )


def step_nanoseconds(layout: Layout) -> int:
    """Roughly what one step of every network costs."""
    return 50 * len(layout.output_points) + len(layout.connection_points) + 15 * len(layout.neurons)


@allocator
def new_lanes(simulation: Simulation) -> Lanes:
    return Lanes(
        np.empty(GROUP, np.int64),
        np.empty(GROUP, np.int64),
        np.empty(GROUP, np.int64),
        np.empty(GROUP),
        np.empty((simulation.sizes.state, GROUP)),
        np.empty((simulation.layout.inputs, GROUP)),
        np.empty((simulation.sizes.action + 1, GROUP)),
        np.empty((simulation.sizes.noise, GROUP)),
        np.empty((2, GROUP)),
        np.zeros((simulation.sizes.values, GROUP), np.float32),
    )


@helper
def begin(network: Network, simulation: Simulation, lanes: Lanes, lane: int, episode: int) -> None:
    lanes.episode[lane], lanes.steps[lane], lanes.totals[lane] = episode, 0, 0.0
    for i in range(len(lanes.states)):
        lanes.states[i, lane] = simulation.episodes.starts[episode, i]
    for slot in range(len(network.memory_points)):
        lanes.values[memory_start(network) + slot, lane] = 0.0


@helper
def move(network: Network, lanes: Lanes, source: int, target: int) -> None:
    """Carry a running episode over to another lane."""
    lanes.column[target], lanes.episode[target] = lanes.column[source], lanes.episode[source]
    lanes.steps[target], lanes.totals[target] = lanes.steps[source], lanes.totals[source]
    for i in range(len(lanes.states)):
        lanes.states[i, target] = lanes.states[i, source]
    for point in range(memory_start(network), memory_start(network) + len(network.memory_points)):
        lanes.values[point, target] = lanes.values[point, source]
