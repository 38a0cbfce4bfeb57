"""Gathering experience on the CPU: one network plays a group of lanes side by side."""

from typing import NamedTuple

import numpy as np

from neatgpu.kernels.cpu.coding import add_moments, decode, encode
from neatgpu.kernels.cpu.intrinsics import call_address
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.lanes import ENDED, REWARD, Arena, Lanes, begin, new_lanes, step_nanoseconds
from neatgpu.kernels.cpu.network import Network, network_of, run_network
from neatgpu.kernels.cpu.physics import GROUP
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.episodes import index_fault
from neatgpu.kernels.exploration import RUNNING, TERMINATED, TRUNCATED, Experience, Noise, empty_experience
from neatgpu.kernels.layout import Array


class _Job(NamedTuple):
    arena: Arena
    noise: Noise
    experience: Experience


class _Tally(NamedTuple):
    """Of each lane's episode so far."""

    steps: Array
    behaviour: Array  # which nothing reads


class _Place(NamedTuple):
    genome: int
    first: int  # lane
    lanes: int
    step: int


def explore(arena: Arena, noise: Noise) -> Experience:
    (steps, _, lanes), layout = noise.draws.shape, arena.layout
    job = _Job(arena, noise, empty_experience(noise, layout.inputs, arena.episodes.track_observations))
    _explore_groups(job, len(noise.scales) * -(-lanes // GROUP), steps * lanes * step_nanoseconds(layout))
    if arena.fault[0]:
        raise index_fault()
    return job.experience


@ParallelKernel
def _explore_groups(job: _Job, start: int, stop: int) -> None:
    steps, _, count = job.noise.draws.shape
    lanes, groups = new_lanes(job.arena), (count + GROUP - 1) // GROUP
    tally = _Tally(np.empty(GROUP, np.int64), np.empty(job.arena.sizes.behaviour))
    for group in range(start, stop):
        genome, first = group // groups, group % groups * GROUP
        network, width = network_of(job.arena.layout, genome), min(GROUP, count - first)
        for lane in range(width):
            _restart(network, job, lanes, tally, lane, first + lane)
        for step in range(steps):
            at = _Place(genome, first, width, step)
            _observe(job, lanes, at, job.experience.inputs)
            for lane in range(width if job.arena.episodes.track_observations else 0):
                add_moments(job.arena.codec, lanes.observations, lane, job.experience.moments[genome, first + lane])
            _act(network, job, lanes, tally, at)
            _observe(job, lanes, at, job.experience.following)
            _settle(network, job, lanes, tally, at)


@helper
def _restart(network: Network, job: _Job, lanes: Lanes, tally: _Tally, lane: int, episode: int) -> None:
    begin(network, job.arena, lanes, lane, episode % len(job.arena.episodes.starts))
    tally.steps[lane] = 0


@helper
def _observe(job: _Job, lanes: Lanes, at: _Place, table: Array) -> None:
    call_address(job.arena.physics.observe, (lanes.states, lanes.observations, at.lanes, job.arena.fault))
    encode(job.arena.codec, lanes.observations, lanes.values, at.lanes)
    for i in range(table.shape[2]):
        for lane in range(at.lanes):
            table[at.genome, at.step, i, at.first + lane] = lanes.values[i, lane]


@helper
def _act(network: Network, job: _Job, lanes: Lanes, tally: _Tally, at: _Place) -> None:
    arena = job.arena
    run_network(network, arena.activations, lanes.values, at.lanes)
    for lane in range(at.lanes):
        for i in range(len(network.output_points)):
            point, draw = network.output_points[i], job.noise.draws[at.step, i, at.first + lane]
            lanes.values[point, lane] += job.noise.scales[at.genome, i] * draw
            job.experience.samples[at.genome, at.step, i, at.first + lane] = lanes.values[point, lane]
        for i in range(len(lanes.noise)):
            lanes.noise[i, lane] = arena.episodes.noise[lanes.episode[lane], tally.steps[lane], i]
    decode(arena.codec, network, lanes.values, at.lanes, lanes.actions)
    call_address(arena.physics.step, (lanes.states, lanes.actions, lanes.noise, lanes.results, at.lanes, arena.fault))


@helper
def _settle(network: Network, job: _Job, lanes: Lanes, tally: _Tally, at: _Place) -> None:
    """An episode's last reward brings its total to its score."""
    arena = job.arena
    for lane in range(at.lanes):
        reward, ending = lanes.results[REWARD, lane], RUNNING
        tally.steps[lane] += 1
        lanes.totals[lane] += reward
        if lanes.results[ENDED, lane] or tally.steps[lane] == arena.episodes.max_steps:
            total = lanes.totals[lane]
            finish = (lanes.states, lane, lanes.totals, tally.steps[lane], tally.behaviour, arena.fault)
            call_address(arena.physics.finish, finish)
            reward += lanes.totals[lane] - total
            ending = TERMINATED if lanes.results[ENDED, lane] else TRUNCATED
            _restart(network, job, lanes, tally, lane, lanes.episode[lane] + job.noise.draws.shape[2])
        job.experience.rewards[at.genome, at.step, 0, at.first + lane] = reward
        job.experience.endings[at.genome, at.step, 0, at.first + lane] = ending
