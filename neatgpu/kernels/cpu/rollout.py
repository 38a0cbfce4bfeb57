"""Whole episodes on the CPU: one network plays a group of episodes side by side, from reset to the end."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.activations import Activation
from neatgpu.kernels.cpu.activating import addresses_of
from neatgpu.kernels.cpu.actor import decode, encode
from neatgpu.kernels.cpu.intrinsics import call_address
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.network import Network, memory_start, network_of, run_network
from neatgpu.kernels.cpu.physics import PhysicsAddresses, physics_addresses
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.episodes import Codec, Episodes, Outcomes, Physics, empty_outcomes, index_fault
from neatgpu.kernels.layout import Array, Layout, value_counts

_GROUP = 32
_REWARD, _TERMINATED = 0, 1


class _Sizes(NamedTuple):
    state: int
    action: int
    noise: int


class _Job(NamedTuple):
    layout: Layout
    most_values: int
    sizes: _Sizes
    activations: Array
    physics: PhysicsAddresses
    codec: Codec
    episodes: Episodes
    outcomes: Outcomes
    fault: Array


class _Lanes(NamedTuple):
    """A thread's working memory. The episodes still running fill the first lanes."""

    episode: Array
    healthy: Array
    states: Array
    observations: Array
    actions: Array
    noise: Array
    results: Array
    values: Array


def rollout(
    layout: Layout, activations: Mapping[int, Activation], physics: Physics, codec: Codec, episodes: Episodes
) -> Outcomes:
    genomes, count = len(layout.output_points), len(episodes.starts)
    outcomes = empty_outcomes(genomes, physics, episodes)
    sizes = _Sizes(physics.state_size, physics.action_size, physics.noise_size)
    addresses = addresses_of(activations), physics_addresses(physics)
    job = _Job(layout, int(value_counts(layout).max()), sizes, *addresses, codec, episodes, outcomes, np.zeros(1))
    step_cost = 50 * genomes + len(layout.connection_points) + 15 * len(layout.neurons)
    _play_groups(job, genomes * -(-count // _GROUP), count * episodes.max_steps * step_cost)
    if job.fault[0]:
        raise index_fault()
    return outcomes


@ParallelKernel
def _play_groups(job: _Job, start: int, stop: int) -> None:
    width = min(len(job.episodes.starts), _GROUP)
    lanes = _Lanes(
        np.empty(width, np.int64),
        np.empty(width, np.bool_),
        np.empty((width, job.sizes.state)),
        np.empty((width, job.layout.inputs)),
        np.empty((width, job.sizes.action)),
        np.empty((width, job.sizes.noise)),
        np.empty((width, 2)),
        np.empty((job.most_values, width), np.float32),
    )
    for group in range(start, stop):
        _play_group(job, lanes, group)


@helper
def _play_group(job: _Job, lanes: _Lanes, group: int) -> None:
    count = len(job.episodes.starts)
    groups = (count + _GROUP - 1) // _GROUP
    genome, first = group // groups, group % groups * _GROUP
    network, running = network_of(job.layout, genome), min(_GROUP, count - first)
    for lane in range(running):
        _begin(network, job, lanes, genome, lane, first + lane)
    steps = 0
    while running:
        _advance(network, job, lanes, genome, running, steps)
        steps += 1
        running = _settle(network, job, lanes, genome, running, steps)


@helper
def _begin(network: Network, job: _Job, lanes: _Lanes, genome: int, lane: int, episode: int) -> None:
    lanes.episode[lane] = episode
    job.outcomes.scores[genome, episode] = 0.0
    for i in range(lanes.states.shape[1]):
        lanes.states[lane, i] = job.episodes.starts[episode, i]
    for slot in range(len(network.memory_points)):
        lanes.values[memory_start(network) + slot, lane] = 0.0


@helper
def _advance(network: Network, job: _Job, lanes: _Lanes, genome: int, running: int, step: int) -> None:
    call_address(job.physics.observe, (lanes.states, lanes.observations, running, job.fault))
    for lane in range(running):
        moments = job.outcomes.moments[genome, lanes.episode[lane]]
        encode(job.codec, lanes.observations[lane], lanes.values, lane, moments)
    run_network(network, job.activations, lanes.values, running)
    for lane in range(running):
        lanes.healthy[lane] = decode(job.codec, network, lanes.values, lane, lanes.actions[lane])
        for i in range(lanes.noise.shape[1]):
            lanes.noise[lane, i] = job.episodes.noise[lanes.episode[lane], step, i]
    call_address(job.physics.step, (lanes.states, lanes.actions, lanes.noise, lanes.results, running, job.fault))


@helper
def _settle(network: Network, job: _Job, lanes: _Lanes, genome: int, running: int, steps: int) -> int:
    """Collect the rewards and close the episodes that ended. Returns how many still run."""
    outcomes = job.outcomes
    for lane in range(running - 1, -1, -1):
        episode = lanes.episode[lane]
        outcomes.scores[genome, episode] += lanes.results[lane, _REWARD]
        if lanes.healthy[lane] and not lanes.results[lane, _TERMINATED] and steps < job.episodes.max_steps:
            continue
        score = outcomes.scores[genome][episode:]
        behaviour = outcomes.behaviours[genome, episode]
        call_address(job.physics.finish, (lanes.states[lane], score, steps, behaviour, job.fault))
        if not lanes.healthy[lane]:
            score[0] = math.nan
        outcomes.steps[genome, episode] = steps
        running -= 1
        _move(network, lanes, running, lane)
    return running


@helper
def _move(network: Network, lanes: _Lanes, source: int, target: int) -> None:
    lanes.episode[target] = lanes.episode[source]
    for i in range(lanes.states.shape[1]):
        lanes.states[target, i] = lanes.states[source, i]
    for point in range(memory_start(network), memory_start(network) + len(network.memory_points)):
        lanes.values[point, target] = lanes.values[point, source]
