"""Whole episodes on the CPU: one network plays a group of episodes side by side, from reset to the end."""

import math
from typing import NamedTuple

from neatgpu.kernels.cpu.coding import add_moments, decode, encode, is_healthy
from neatgpu.kernels.cpu.intrinsics import call_address
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.lanes import ENDED, REWARD, Arena, Lanes, begin, new_lanes, step_nanoseconds
from neatgpu.kernels.cpu.network import Network, memory_start, network_of, run_network
from neatgpu.kernels.cpu.physics import GROUP
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.episodes import Outcomes, Physics, empty_outcomes, index_fault


class _Job(NamedTuple):
    arena: Arena
    outcomes: Outcomes


def rollout(arena: Arena, physics: Physics) -> Outcomes:
    genomes, count = len(arena.layout.output_points), len(arena.episodes.starts)
    job = _Job(arena, empty_outcomes(genomes, physics, arena.episodes))
    _play_groups(job, genomes * -(-count // GROUP), count * arena.episodes.max_steps * step_nanoseconds(arena.layout))
    if arena.fault[0]:
        raise index_fault()
    return job.outcomes


@ParallelKernel
def _play_groups(job: _Job, start: int, stop: int) -> None:
    lanes = new_lanes(job.arena)
    for group in range(start, stop):
        _play_group(job, lanes, group)


@helper
def _play_group(job: _Job, lanes: Lanes, group: int) -> None:
    """The episodes still running fill the first lanes."""
    count = len(job.arena.episodes.starts)
    groups = (count + GROUP - 1) // GROUP
    genome, first = group // groups, group % groups * GROUP
    network, running = network_of(job.arena.layout, genome), min(GROUP, count - first)
    for lane in range(running):
        begin(network, job.arena, lanes, lane, first + lane)
    steps = 0
    while running:
        _advance(network, job, lanes, genome, running, steps)
        steps += 1
        if _collect(lanes, running) or steps == job.arena.episodes.max_steps:
            running = _settle(network, job, lanes, genome, running, steps)


@helper
def _advance(network: Network, job: _Job, lanes: Lanes, genome: int, running: int, step: int) -> None:
    arena = job.arena
    call_address(arena.physics.observe, (lanes.states, lanes.observations, running, arena.fault))
    encode(arena.codec, lanes.observations, lanes.values, running)
    for lane in range(running if arena.episodes.track_observations else 0):
        add_moments(arena.codec, lanes.observations, lane, job.outcomes.moments[genome, lanes.episode[lane]])
    run_network(network, arena.activations, lanes.values, running)
    decode(arena.codec, network, lanes.values, running, lanes.actions)
    for i in range(len(lanes.noise)):
        for lane in range(running):
            lanes.noise[i, lane] = arena.episodes.noise[lanes.episode[lane], step, i]
    call_address(arena.physics.step, (lanes.states, lanes.actions, lanes.noise, lanes.results, running, arena.fault))


@helper
def _collect(lanes: Lanes, running: int) -> bool:
    """Add up the rewards. True if an episode is over."""
    rewards, ended, over = lanes.results[REWARD], lanes.results[ENDED], False
    for lane in range(running):
        lanes.totals[lane] += rewards[lane]
        over |= (ended[lane] != 0.0) | (not is_healthy(lanes.actions, lane))
    return over


@helper
def _settle(network: Network, job: _Job, lanes: Lanes, genome: int, running: int, steps: int) -> int:
    """Close the episodes that are over. Returns how many still run."""
    arena, outcomes = job
    for lane in range(running - 1, -1, -1):
        episode, healthy = lanes.episode[lane], is_healthy(lanes.actions, lane)
        if healthy and not lanes.results[ENDED, lane] and steps < arena.episodes.max_steps:
            continue
        behaviour = outcomes.behaviours[genome, episode]
        call_address(arena.physics.finish, (lanes.states, lane, lanes.totals, steps, behaviour, arena.fault))
        outcomes.scores[genome, episode] = lanes.totals[lane] if healthy else math.nan
        outcomes.steps[genome, episode] = steps
        running -= 1
        _move(network, lanes, running, lane)
    return running


@helper
def _move(network: Network, lanes: Lanes, source: int, target: int) -> None:
    lanes.episode[target], lanes.totals[target] = lanes.episode[source], lanes.totals[source]
    for i in range(len(lanes.states)):
        lanes.states[i, target] = lanes.states[i, source]
    for point in range(memory_start(network), memory_start(network) + len(network.memory_points)):
        lanes.values[point, target] = lanes.values[point, source]
