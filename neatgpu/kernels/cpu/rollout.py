"""Whole episodes on the CPU: one network plays a group of episodes side by side, from reset to the end."""

import math
from typing import NamedTuple

from neatgpu.kernels.cpu.actor import decode, encode
from neatgpu.kernels.cpu.intrinsics import call_address
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.lanes import ENDED, GROUP, REWARD, Arena, Lanes, begin, new_lanes, step_nanoseconds
from neatgpu.kernels.cpu.network import Network, memory_start, network_of, run_network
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
    lanes = new_lanes(job.arena, min(len(job.arena.episodes.starts), GROUP))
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
        job.outcomes.scores[genome, first + lane] = 0.0
    steps = 0
    while running:
        _advance(network, job, lanes, genome, running, steps)
        steps += 1
        running = _settle(network, job, lanes, genome, running, steps)


@helper
def _advance(network: Network, job: _Job, lanes: Lanes, genome: int, running: int, step: int) -> None:
    arena = job.arena
    call_address(arena.physics.observe, (lanes.states, lanes.observations, running, arena.fault))
    for lane in range(running):
        moments = job.outcomes.moments[genome, lanes.episode[lane]]
        encode(arena.codec, lanes.observations[lane], lanes.values, lane, moments)
    run_network(network, arena.activations, lanes.values, running)
    for lane in range(running):
        lanes.healthy[lane] = decode(arena.codec, network, lanes.values, lane, lanes.actions[lane])
        for i in range(lanes.noise.shape[1]):
            lanes.noise[lane, i] = arena.episodes.noise[lanes.episode[lane], step, i]
    call_address(arena.physics.step, (lanes.states, lanes.actions, lanes.noise, lanes.results, running, arena.fault))


@helper
def _settle(network: Network, job: _Job, lanes: Lanes, genome: int, running: int, steps: int) -> int:
    """Collect the rewards and close the episodes that ended. Returns how many still run."""
    arena, outcomes = job
    for lane in range(running - 1, -1, -1):
        episode = lanes.episode[lane]
        outcomes.scores[genome, episode] += lanes.results[lane, REWARD]
        if lanes.healthy[lane] and not lanes.results[lane, ENDED] and steps < arena.episodes.max_steps:
            continue
        score = outcomes.scores[genome][episode:]
        behaviour = outcomes.behaviours[genome, episode]
        call_address(arena.physics.finish, (lanes.states[lane], score, steps, behaviour, arena.fault))
        if not lanes.healthy[lane]:
            score[0] = math.nan
        outcomes.steps[genome, episode] = steps
        running -= 1
        _move(network, lanes, running, lane)
    return running


@helper
def _move(network: Network, lanes: Lanes, source: int, target: int) -> None:
    lanes.episode[target] = lanes.episode[source]
    for i in range(lanes.states.shape[1]):
        lanes.states[target, i] = lanes.states[source, i]
    for point in range(memory_start(network), memory_start(network) + len(network.memory_points)):
        lanes.values[point, target] = lanes.values[point, source]
