"""The CPU's episode loop: one network plays a group of episodes side by side, in lanes.

To score the network, each lane plays one episode. To gather experience, each plays for a fixed number of steps. Numba
compiles the two apart, and drops the branches of the other, because `exploration` is None or not by its type.
"""

import math
from typing import NamedTuple

from neatgpu.kernels.cpu.coding import add_moments, decode, encode, outputs_are_finite
from neatgpu.kernels.cpu.intrinsics import call_address
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.lanes import ENDED, REWARD, Lanes, Simulation, begin, move, new_lanes, step_nanoseconds
from neatgpu.kernels.cpu.network import Network, network_of, run_network
from neatgpu.kernels.cpu.physics import GROUP
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.episodes import Outcomes, index_fault
from neatgpu.kernels.exploration import RUNNING, TERMINATED, TRUNCATED, Exploration
from neatgpu.kernels.layout import Array


class _Job(NamedTuple):
    simulation: Simulation
    outcomes: Outcomes
    exploration: Exploration | None


class _Place(NamedTuple):
    """Where a step's results go."""

    genome: int
    step: int
    lanes: int  # those that still play, which are the first


def rollout(simulation: Simulation, outcomes: Outcomes, exploration: Exploration | None) -> None:
    """Fill in the outcomes, which have a column for each lane, and the experience if it is wanted."""
    genomes, columns = outcomes.scores.shape
    steps = simulation.episodes.max_steps if exploration is None else len(exploration.noise.draws)
    cost = columns * steps * step_nanoseconds(simulation.layout)
    _play_groups(_Job(simulation, outcomes, exploration), genomes * -(-columns // GROUP), cost)
    if simulation.fault[0]:
        raise index_fault()


@ParallelKernel
def _play_groups(job: _Job, start: int, stop: int) -> None:
    lanes = new_lanes(job.simulation)
    for group in range(start, stop):
        _play_group(job, job.exploration, lanes, group)


@helper
def _play_group(job: _Job, exploration: Exploration | None, lanes: Lanes, group: int) -> None:
    simulation, columns = job.simulation, job.outcomes.scores.shape[1]
    groups = (columns + GROUP - 1) // GROUP
    genome, first = group // groups, group % groups * GROUP
    network, row = network_of(simulation.layout, genome), genome % len(simulation.codec.limit)
    running, step = min(GROUP, columns - first), 0
    for lane in range(running):
        lanes.column[lane] = first + lane
        begin(network, simulation, lanes, lane, (first + lane) % len(simulation.episodes.starts))
    while running:
        call_address(simulation.physics.observe, (lanes.states, lanes.observations, running, simulation.fault))
        encode(simulation.codec, row, lanes.observations, lanes.values, running)
        for lane in range(running if simulation.episodes.track_observations else 0):
            moments = job.outcomes.moments[genome, lanes.column[lane]]
            add_moments(simulation.codec.mean[row], lanes.observations, lane, moments)
        run_network(network, simulation.activations, lanes.values, running)
        if exploration is not None:
            _store_inputs(lanes, _Place(genome, step, running), exploration.experience.inputs)
            _add_noise(network, exploration, lanes, _Place(genome, step, running))
        decode(simulation.codec.heads, network, lanes.values, running, lanes.actions)
        any_ended = _step_environment(simulation, lanes, running)
        if exploration is not None:
            call_address(simulation.physics.observe, (lanes.states, lanes.observations, running, simulation.fault))
            encode(simulation.codec, row, lanes.observations, lanes.values, running)
            _store_inputs(lanes, _Place(genome, step, running), exploration.experience.following)
            _store_rewards_and_restart(network, job, exploration, lanes, _Place(genome, step, running))
            step += 1
            running *= step < len(exploration.noise.draws)
        elif any_ended:
            running = _retire_ended(network, job, lanes, genome, running)


@helper
def _step_environment(simulation: Simulation, lanes: Lanes, running: int) -> bool:
    """Apply the actions and add up the rewards. True if an episode is over, or an output was not finite."""
    for i in range(len(lanes.noise)):
        for lane in range(running):
            lanes.noise[i, lane] = simulation.episodes.noise[lanes.episode[lane], lanes.steps[lane], i]
    call_address(
        simulation.physics.step, (lanes.states, lanes.actions, lanes.noise, lanes.results, running, simulation.fault)
    )
    rewards, ended, over = lanes.results[REWARD], lanes.results[ENDED], False
    for lane in range(running):
        lanes.totals[lane] += rewards[lane]
        lanes.steps[lane] += 1
        over |= (ended[lane] != 0.0) | (lanes.steps[lane] == simulation.episodes.max_steps)
        over |= not outputs_are_finite(lanes.actions, lane)
    return over


@helper
def _finish(job: _Job, lanes: Lanes, genome: int, lane: int) -> None:
    """Turn a lane's total reward into its episode's score, and write its outcome."""
    simulation, outcomes, column, steps = job.simulation, job.outcomes, lanes.column[lane], lanes.steps[lane]
    behaviour = outcomes.behaviours[genome, column]
    call_address(simulation.physics.finish, (lanes.states, lane, lanes.totals, steps, behaviour, simulation.fault))
    outcomes.scores[genome, column] = lanes.totals[lane] if outputs_are_finite(lanes.actions, lane) else math.nan
    outcomes.steps[genome, column] = steps


@helper
def _retire_ended(network: Network, job: _Job, lanes: Lanes, genome: int, running: int) -> int:
    """Finish the episodes that are over, and close up their lanes. Returns how many still run."""
    for lane in range(running - 1, -1, -1):
        ended = lanes.results[ENDED, lane] or lanes.steps[lane] == job.simulation.episodes.max_steps
        if ended or not outputs_are_finite(lanes.actions, lane):
            _finish(job, lanes, genome, lane)
            running -= 1
            move(network, lanes, running, lane)
    return running


@helper
def _store_inputs(lanes: Lanes, at: _Place, table: Array) -> None:
    for i in range(table.shape[2]):
        for lane in range(at.lanes):
            table[at.genome, at.step, i, lanes.column[lane]] = lanes.values[i, lane]


@helper
def _add_noise(network: Network, exploration: Exploration, lanes: Lanes, at: _Place) -> None:
    noise, samples = exploration.noise, exploration.experience.samples
    for lane in range(at.lanes):
        for i in range(len(network.output_points)):
            point, column = network.output_points[i], lanes.column[lane]
            lanes.values[point, lane] += noise.scales[at.genome, i] * noise.draws[at.step, i, column]
            samples[at.genome, at.step, i, column] = lanes.values[point, lane]


@helper
def _store_rewards_and_restart(network: Network, job: _Job, exploration: Exploration, lanes: Lanes, at: _Place) -> None:
    """Store each lane's reward and ending. An episode's last reward brings its total to its score."""
    episodes, experience = job.simulation.episodes, exploration.experience
    for lane in range(at.lanes):
        reward, ending, column = lanes.results[REWARD, lane], RUNNING, lanes.column[lane]
        if lanes.results[ENDED, lane] or lanes.steps[lane] == episodes.max_steps:
            total, ending = lanes.totals[lane], TERMINATED if lanes.results[ENDED, lane] else TRUNCATED
            _finish(job, lanes, at.genome, lane)
            reward += lanes.totals[lane] - total
            following = (lanes.episode[lane] + experience.rewards.shape[3]) % len(episodes.starts)
            begin(network, job.simulation, lanes, lane, following)
        experience.rewards[at.genome, at.step, 0, column] = reward
        experience.endings[at.genome, at.step, 0, column] = ending
