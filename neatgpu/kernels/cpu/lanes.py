"""The inputs and the working memory of the CPU's episode kernels, and a step of the environment in that memory.

The physics steps all `GROUP` lanes at once. They are divided into slots, each of which holds one network's episodes.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.activations import Activation
from neatgpu.kernels.cpu.activating import addresses_of
from neatgpu.kernels.cpu.coding import outputs_are_finite
from neatgpu.kernels.cpu.intrinsics import call_address
from neatgpu.kernels.cpu.jit import allocator, helper
from neatgpu.kernels.cpu.network import Network, memory_start
from neatgpu.kernels.cpu.physics import GROUP, PhysicsAddresses, physics_addresses
from neatgpu.kernels.cpu.vectors import FEW
from neatgpu.kernels.episodes import Codec, Episodes, Physics
from neatgpu.kernels.layout import Array, Layout, most_values
from neatgpu.kernels.routines import Refused

REWARD, ENDED = 0, 1  # the rows of `Lanes.results`
TOTAL, STEPS = 0, 1  # the rows of `Lanes.tally`
SLOT = np.dtype([("genome", np.int64), ("running", np.int64), ("step", np.int64)])  # its first lanes are running


class Sizes(NamedTuple):
    values: int
    state: int
    action: int
    noise: int
    behaviour: int
    mask: int
    instructions: int  # of a step of the physics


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

    slots: Array
    values: Array  # of each slot's network, with lanes of their own
    active: Array  # whether a lane plays
    finishing: Array  # marks the one lane that is being scored
    column: Array  # of the outcomes
    episode: Array
    tally: Array  # the episode's rewards and steps so far
    states: Array
    constants: Array
    observations: Array
    actions: Array
    noise: Array
    results: Array
    scores: Array
    behaviours: Array
    masks: Array


def simulation_of(
    layout: Layout, activations: Mapping[int, Activation], physics: Physics, codec: Codec, episodes: Episodes
) -> Simulation:
    lengths = physics.state_size, physics.action_size, physics.noise_size, physics.behaviour_size, physics.mask_size
    sizes = Sizes(most_values(layout), *lengths, 0 if isinstance(physics.step, Refused) else physics.step.size)
    return Simulation(
        layout, sizes, addresses_of(activations), physics_addresses(physics), codec, episodes, np.zeros(1)
    )


def step_nanoseconds(simulation: Simulation) -> int:
    """Roughly what one step of every network costs."""
    layout = simulation.layout
    physics = max(50, simulation.sizes.instructions // 4)
    return physics * len(layout.output_points) + len(layout.connection_points) + 15 * len(layout.neurons)


@allocator
def new_lanes(simulation: Simulation, slots: int, width: int) -> Lanes:
    sizes = simulation.sizes
    return Lanes(
        np.zeros(slots, SLOT),
        np.zeros((slots, sizes.values, (width + FEW - 1) // FEW * FEW), np.float32),
        np.zeros(GROUP, np.uint8),
        np.zeros(GROUP, np.uint8),
        np.zeros(GROUP, np.int64),
        np.zeros(GROUP, np.int64),
        np.zeros((2, GROUP)),
        np.zeros((sizes.state, GROUP)),
        np.zeros((simulation.episodes.constants.shape[1], GROUP)),
        np.zeros((simulation.layout.inputs, GROUP)),
        np.zeros((sizes.action + 1, GROUP)),
        np.zeros((sizes.noise, GROUP)),
        np.zeros((2, GROUP)),
        np.zeros(GROUP),
        np.zeros((sizes.behaviour, GROUP)),
        np.zeros((sizes.mask, GROUP)),
    )


class Seat(NamedTuple):
    """A slot's network, and where its lanes begin."""

    genome: int
    network: Network
    values: Array
    first: int


@helper
def set_up(episodes: Episodes, lanes: Lanes, lane: int, episode: int) -> None:
    """Put the environment of a lane at the start of an episode."""
    lanes.episode[lane], lanes.tally[TOTAL, lane], lanes.tally[STEPS, lane], lanes.active[lane] = episode, 0.0, 0.0, 1
    for i in range(len(lanes.states)):
        lanes.states[i, lane] = episodes.starts[episode, i]
    for i in range(len(lanes.constants)):
        lanes.constants[i, lane] = episodes.constants[episode, i]


@helper
def begin(seat: Seat, episodes: Episodes, lanes: Lanes, lane: int, episode: int) -> None:
    set_up(episodes, lanes, lane, episode)
    for i in range(len(seat.network.memory_points)):
        seat.values[memory_start(seat.network) + i, lane - seat.first] = 0.0


@helper
def move(seat: Seat, lanes: Lanes, source: int, target: int) -> None:
    """Carry a running episode over to another lane of its slot."""
    lanes.column[target], lanes.episode[target], lanes.active[source] = lanes.column[source], lanes.episode[source], 0
    for table in (lanes.tally, lanes.states, lanes.constants):
        for i in range(len(table)):
            table[i, target] = table[i, source]
    for point in range(memory_start(seat.network), memory_start(seat.network) + len(seat.network.memory_points)):
        seat.values[point, target - seat.first] = seat.values[point, source - seat.first]


@helper
def describe(simulation: Simulation, address: int, lanes: Lanes, out: Array) -> None:
    """Let one of the environment's functions of the state fill in a table, for the active lanes."""
    call_address(address, (lanes.states, lanes.constants, out, lanes.active, simulation.fault))


@helper
def step_environment(simulation: Simulation, lanes: Lanes) -> bool:
    """Apply the actions and add up the rewards. True if an episode is over, or an output was not finite."""
    for i in range(len(lanes.noise)):
        for lane in range(GROUP):
            if lanes.active[lane]:
                lanes.noise[i, lane] = simulation.episodes.noise[lanes.episode[lane], int(lanes.tally[STEPS, lane]), i]
    tables = lanes.states, lanes.constants, lanes.actions, lanes.noise, lanes.results
    call_address(simulation.physics.step, (*tables, lanes.active, simulation.fault))
    totals, steps, rewards, over = lanes.tally[TOTAL], lanes.tally[STEPS], lanes.results[REWARD], False
    for lane in range(GROUP):
        totals[lane] += rewards[lane]
        steps[lane] += 1.0
    for lane in range(GROUP):
        over |= (lanes.active[lane] != 0) & is_over(simulation, lanes, lane)
    return over


@helper
def has_ended(simulation: Simulation, lanes: Lanes, lane: int) -> bool:
    return bool((lanes.results[ENDED, lane] != 0.0) | (lanes.tally[STEPS, lane] == simulation.episodes.max_steps))


@helper
def is_over(simulation: Simulation, lanes: Lanes, lane: int) -> bool:
    return has_ended(simulation, lanes, lane) | (not outputs_are_finite(lanes.actions, lane))
