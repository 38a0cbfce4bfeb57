"""The CPU's episode loop: networks play their episodes side by side, in lanes.

To score a network, each lane plays one episode. To gather experience, each plays for a fixed number of steps. Numba
compiles the two apart, and drops the branches of the other, because `exploration` is None or not by its type.
The same goes for `action_mask`.
"""

import math
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.cpu.coding import add_moments, choose_allowed, decode, encode, outputs_are_finite
from neatgpu.kernels.cpu.intrinsics import atomic_add, call_address
from neatgpu.kernels.cpu.jit import helper, slicer
from neatgpu.kernels.cpu.lanes import (
    ENDED,
    REWARD,
    STEPS,
    TOTAL,
    Lanes,
    Seat,
    Simulation,
    begin,
    describe,
    has_ended,
    is_over,
    move,
    new_lanes,
    step_environment,
    step_nanoseconds,
)
from neatgpu.kernels.cpu.network import network_of, run_network
from neatgpu.kernels.cpu.physics import GROUP
from neatgpu.kernels.cpu.threads import ParallelKernel, threads_for
from neatgpu.kernels.episodes import Outcomes, index_fault
from neatgpu.kernels.exploration import RUNNING, TERMINATED, TRUNCATED, Exploration
from neatgpu.kernels.layout import Array

_MOST_PER_CALL = 2e9  # nanoseconds if every episode ran to its limit. Only between calls does Python see a Ctrl-C
_TICKETS_PER_THREAD = 64


class _Queue(NamedTuple):
    """Groups that wait for a slot. A group is one network with up to `width` of its episodes."""

    first: int
    end: int
    run: int  # the groups that a ticket stands for
    tickets: Array
    slots: int  # of each thread
    width: int


class _Job(NamedTuple):
    simulation: Simulation
    outcomes: Outcomes
    exploration: Exploration | None
    action_mask: int | None  # the function's address
    queue: _Queue


def rollout(simulation: Simulation, outcomes: Outcomes, exploration: Exploration | None) -> None:
    """Fill in the outcomes, which have a column for each lane, and the experience if it is wanted."""
    genomes, columns = outcomes.scores.shape
    steps = simulation.episodes.max_steps if exploration is None else len(exploration.noise.draws)
    cost, groups = columns * steps * step_nanoseconds(simulation), genomes * -(-columns // GROUP)
    threads, width = threads_for(groups, cost), max(1, min(columns, GROUP))
    slots = max(1, min(GROUP // width, groups // threads))
    calls = max(1, min(groups // (4 * slots * threads), int(cost / threads / _MOST_PER_CALL)))
    for call in range(calls):
        first, end = groups * call // calls, groups * (call + 1) // calls
        run = 1 + (end - first) // (threads * _TICKETS_PER_THREAD)
        queue = _Queue(first, end, run, np.zeros(1, np.int64), slots, width)
        job = _Job(simulation, outcomes, exploration, simulation.physics.action_mask or None, queue)
        _play_queue(job, threads, cost)
    if simulation.fault[0]:
        raise index_fault()


@ParallelKernel
def _play_queue(job: _Job, start: int, stop: int) -> None:
    """Step all slots, and refill each as its episodes end, until the queue is empty."""
    queue, lanes = job.queue, new_lanes(job.simulation, job.queue.slots, job.queue.width)
    group = end = queue.first
    while True:
        playing = False
        for slot in range(queue.slots):
            if not lanes.slots[slot].running and group == end < queue.end:
                group = min(queue.first + queue.run * atomic_add(queue.tickets, 1), queue.end)
                end = min(group + queue.run, queue.end)
            if not lanes.slots[slot].running and group < end:
                _fill(job, lanes, slot, group)
                group += 1
            playing |= lanes.slots[slot].running > 0
        if not playing:
            return
        _step_all(job, job.exploration, job.action_mask, lanes)


@slicer
def _seat(job: _Job, lanes: Lanes, slot: int) -> Seat:
    genome = lanes.slots[slot].genome
    return Seat(genome, network_of(job.simulation.layout, genome), lanes.values[slot], slot * job.queue.width)


@helper
def _fill(job: _Job, lanes: Lanes, slot: int, group: int) -> None:
    episodes, columns, own = job.simulation.episodes, job.outcomes.scores.shape[1], lanes.slots[slot]
    groups = (columns + GROUP - 1) // GROUP
    first = group % groups * GROUP
    own.genome, own.running, own.step = group // groups, min(GROUP, columns - first), 0
    seat = _seat(job, lanes, slot)
    for i in range(own.running):
        lanes.column[seat.first + i] = first + i
        begin(seat, episodes, lanes, seat.first + i, (first + i) % len(episodes.starts))


@helper
def _step_all(job: _Job, exploration: Exploration | None, action_mask: int | None, lanes: Lanes) -> None:
    describe(job.simulation, job.simulation.physics.observe, lanes, lanes.observations)
    if action_mask is not None:
        describe(job.simulation, action_mask, lanes, lanes.masks)
    for slot in range(len(lanes.slots)):
        if lanes.slots[slot].running:
            _act(job, exploration, lanes, slot)
            if action_mask is not None:
                _obey_masks(job, exploration, lanes, slot)
    any_ended = step_environment(job.simulation, lanes)
    if exploration is not None:
        describe(job.simulation, job.simulation.physics.observe, lanes, lanes.observations)
        for slot in range(len(lanes.slots)):
            if lanes.slots[slot].running:
                _store_step(job, exploration, lanes, slot)
    elif any_ended:
        for slot in range(len(lanes.slots)):
            _retire_ended(job, lanes, slot)


@helper
def _act(job: _Job, exploration: Exploration | None, lanes: Lanes, slot: int) -> None:
    """Let one slot's network turn its observations into actions."""
    simulation, seat, running = job.simulation, _seat(job, lanes, slot), lanes.slots[slot].running
    row = seat.genome if len(simulation.codec.limit) > 1 else 0
    encode(simulation.codec, row, lanes.observations, seat.first, seat.values, running)
    for lane in range(seat.first, seat.first + running * simulation.episodes.track_observations):
        moments = job.outcomes.moments[seat.genome, lanes.column[lane]]
        add_moments(simulation.codec.mean[row], lanes.observations, lane, moments)
    run_network(seat.network, simulation.activations, seat.values, running)
    if exploration is not None:
        _store_inputs(seat, lanes, slot, exploration.experience.inputs)
        _add_noise(seat, exploration, lanes, slot)
    decode(simulation.codec.heads, seat.network, seat.values, running, lanes.actions, seat.first)


@helper
def _obey_masks(job: _Job, exploration: Exploration | None, lanes: Lanes, slot: int) -> None:
    seat, own, heads = _seat(job, lanes, slot), lanes.slots[slot], job.simulation.codec.heads
    choose_allowed(heads, seat.network, seat.values, own.running, lanes.masks, lanes.actions, seat.first)
    if exploration is not None:
        for lane in range(seat.first, seat.first + own.running):
            for i in range(len(lanes.masks)):
                if not lanes.masks[i, lane]:
                    exploration.experience.samples[seat.genome, own.step, i, lanes.column[lane]] = -math.inf


@helper
def _finish(job: _Job, lanes: Lanes, genome: int, lane: int) -> None:
    """Work out the score of a lane's episode, and write its outcome."""
    physics, fault, outcomes, column = job.simulation.physics, job.simulation.fault, job.outcomes, lanes.column[lane]
    lanes.scores[lane], lanes.finishing[lane] = lanes.tally[TOTAL, lane], 1
    if physics.score:
        call_address(physics.score, (lanes.states, lanes.constants, lanes.tally, lanes.scores, lanes.finishing, fault))
    if physics.behaviour:
        call_address(physics.behaviour, (lanes.states, lanes.constants, lanes.behaviours, lanes.finishing, fault))
    lanes.finishing[lane] = 0
    for i in range(len(lanes.behaviours)):
        outcomes.behaviours[genome, column, i] = lanes.behaviours[i, lane]
    outcomes.scores[genome, column] = lanes.scores[lane] if outputs_are_finite(lanes.actions, lane) else math.nan
    outcomes.steps[genome, column] = lanes.tally[STEPS, lane]


@helper
def _retire_ended(job: _Job, lanes: Lanes, slot: int) -> None:
    """Finish a slot's episodes that are over, and close up their lanes."""
    own, first = lanes.slots[slot], slot * job.queue.width
    for lane in range(first + own.running - 1, first - 1, -1):
        if is_over(job.simulation, lanes, lane):
            _finish(job, lanes, own.genome, lane)
            own.running -= 1
            move(_seat(job, lanes, slot), lanes, first + own.running, lane)


@helper
def _store_inputs(seat: Seat, lanes: Lanes, slot: int, table: Array) -> None:
    own = lanes.slots[slot]
    for i in range(table.shape[2]):
        for lane in range(own.running):
            table[seat.genome, own.step, i, lanes.column[seat.first + lane]] = seat.values[i, lane]


@helper
def _add_noise(seat: Seat, exploration: Exploration, lanes: Lanes, slot: int) -> None:
    noise, samples, step = exploration.noise, exploration.experience.samples, lanes.slots[slot].step
    for lane in range(lanes.slots[slot].running):
        for i in range(len(seat.network.output_points)):
            point, column = seat.network.output_points[i], lanes.column[seat.first + lane]
            seat.values[point, lane] += noise.scales[seat.genome, i] * noise.draws[step, i, column]
            samples[seat.genome, step, i, column] = seat.values[point, lane]


@helper
def _store_step(job: _Job, exploration: Exploration, lanes: Lanes, slot: int) -> None:
    """Store what followed a slot's actions, and begin new episodes where they have ended."""
    simulation, experience, seat, own = (
        job.simulation,
        exploration.experience,
        _seat(job, lanes, slot),
        lanes.slots[slot],
    )
    row = seat.genome if len(simulation.codec.limit) > 1 else 0
    encode(simulation.codec, row, lanes.observations, seat.first, seat.values, own.running)
    _store_inputs(seat, lanes, slot, experience.following)
    goes_on = own.step + 1 < len(exploration.noise.draws)
    for lane in range(seat.first, seat.first + own.running):
        reward, ending, column = lanes.results[REWARD, lane], RUNNING, lanes.column[lane]
        if has_ended(simulation, lanes, lane):
            ending = TERMINATED if lanes.results[ENDED, lane] else TRUNCATED
            _finish(job, lanes, seat.genome, lane)
            reward += lanes.scores[lane] - lanes.tally[TOTAL, lane]  # the last reward brings the total to the score
            following = (lanes.episode[lane] + experience.rewards.shape[3]) % len(simulation.episodes.starts)
            begin(seat, simulation.episodes, lanes, lane, following)
        experience.rewards[seat.genome, own.step, 0, column] = reward
        experience.endings[seat.genome, own.step, 0, column] = ending
        lanes.active[lane] = goes_on
    own.step += 1
    own.running *= goes_on
