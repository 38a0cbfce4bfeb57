"""The CPU's loop for games of two. A lane holds one game, with the memories of both of its networks.

The games are sorted by network, opponent and seat. At each move the lanes that wait for the same network are gathered
into a bench, so that it runs once for all of them, and not for the games in which it is not to move.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from neatgpu.kernels.activations import UNIT_RANGE_CODES
from neatgpu.kernels.cpu.coding import add_moments, choose_allowed, decode, encode, outputs_are_finite
from neatgpu.kernels.cpu.intrinsics import call_address
from neatgpu.kernels.cpu.jit import allocator, helper
from neatgpu.kernels.cpu.lanes import (
    REWARD,
    STEPS,
    Lanes,
    Simulation,
    describe,
    is_over,
    new_lanes,
    set_up,
    step_environment,
    step_nanoseconds,
)
from neatgpu.kernels.cpu.network import Network, memory_start, network_of, run_network
from neatgpu.kernels.cpu.physics import GROUP
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.episodes import CHOICE, Outcomes, Pairings, index_fault
from neatgpu.kernels.layout import Array

_SCORED, _OPPONENT = range(2)


class _Job(NamedTuple):
    scored: Simulation
    opponents: Simulation
    pairings: Pairings
    order: Array  # of the episodes
    outcomes: Outcomes


class _Side(NamedTuple):
    number: int
    simulation: Simulation


class _Games(NamedTuple):
    """What the lanes of a game hold beside those of any episode."""

    networks: Array  # of each side
    memories: Array  # of each side
    players: Array  # as the environment gives them
    movers: Array  # the side that is to move


class _Bench(NamedTuple):
    """Copies of the lanes that wait for one network, side by side."""

    lanes: Array  # where each comes from
    values: Array
    observations: Array
    masks: Array
    actions: Array


def play_matches(scored: Simulation, opponents: Simulation, pairings: Pairings, outcomes: Outcomes) -> None:
    """Fill in the outcomes, whose steps are the scored network's own moves."""
    genomes, episodes = outcomes.scores.shape
    order = np.lexsort((pairings.seats, pairings.opponents))
    cost = episodes * scored.episodes.max_steps * step_nanoseconds(scored)
    job = _Job(scored, opponents, pairings, order, outcomes)
    _play_groups(job, -(-genomes * episodes // GROUP), cost)
    if scored.fault[0]:
        raise index_fault()


@ParallelKernel
def _play_groups(job: _Job, start: int, stop: int) -> None:
    lanes, values = new_lanes(job.scored, 0, 0), max(job.scored.sizes.values, job.opponents.sizes.values)
    games, bench = _new_games(values), _new_bench(lanes, values)
    for group in range(start, stop):
        playing = _deal(job, lanes, games, group)
        while playing:
            _move_all(job, lanes, games, bench)
            step_environment(job.scored, lanes)
            playing -= _settle(job, lanes, games)


@allocator
def _new_games(values: int) -> _Games:
    memories = np.zeros((2, values, GROUP), np.float32)
    return _Games(np.zeros((2, GROUP), np.int64), memories, np.zeros((1, GROUP)), np.zeros(GROUP, np.int64))


@allocator
def _new_bench(lanes: Lanes, values: int) -> _Bench:
    return _Bench(
        np.zeros(GROUP, np.int64),
        np.zeros((values, GROUP), np.float32),
        np.zeros(lanes.observations.shape),
        np.zeros(lanes.masks.shape),
        np.zeros(lanes.actions.shape),
    )


@helper
def _deal(job: _Job, lanes: Lanes, games: _Games, group: int) -> int:
    """Begin a group's games, and return how many there are."""
    count = min(GROUP, job.outcomes.scores.size - group * GROUP)
    for lane in range(count):
        genome, place = divmod(group * GROUP + lane, len(job.order))
        episode = job.order[place]
        set_up(job.scored.episodes, lanes, lane, episode)
        games.networks[_SCORED, lane], games.networks[_OPPONENT, lane] = genome, job.pairings.opponents[episode]
        job.outcomes.scores[genome, episode], job.outcomes.steps[genome, episode] = 0.0, 0
    for side in range(len(games.memories)):
        for slot in range(games.memories.shape[1]):
            for lane in range(GROUP):
                games.memories[side, slot, lane] = 0.0
    return int(count)


@helper
def _move_all(job: _Job, lanes: Lanes, games: _Games, bench: _Bench) -> None:
    """Choose the next action in every game."""
    simulation = job.scored
    describe(simulation, simulation.physics.player, lanes, games.players)
    describe(simulation, simulation.physics.observe, lanes, lanes.observations)
    if len(lanes.masks):
        describe(simulation, simulation.physics.action_mask, lanes, lanes.masks)
    for lane in range(GROUP):
        is_scored = (games.players[0, lane] != 0.0) == job.pairings.seats[lanes.episode[lane]]
        games.movers[lane] = _SCORED if is_scored else _OPPONENT
    _move_side(job, _Side(_SCORED, job.scored), lanes, games, bench)
    _move_side(job, _Side(_OPPONENT, job.opponents), lanes, games, bench)


@helper
def _move_side(job: _Job, side: _Side, lanes: Lanes, games: _Games, bench: _Bench) -> None:
    lane, networks = 0, games.networks[side.number]
    while lane < GROUP:
        network, count = networks[lane], np.int64(0)
        while lane < GROUP and networks[lane] == network:
            bench.lanes[count] = lane
            count += (lanes.active[lane] != 0) & (games.movers[lane] == side.number)
            lane += 1
        if count:
            _move_bench(job, side, lanes, games, bench, count)


@helper
def _move_bench(job: _Job, side: _Side, lanes: Lanes, games: _Games, bench: _Bench, count: Any) -> None:
    simulation, index = side.simulation, games.networks[side.number, bench.lanes[0]]
    network, codec = network_of(simulation.layout, index), simulation.codec
    first: Any = np.int64(0)  # not a literal 0, for which Numba would compile the helpers again
    row, memory = index if len(codec.limit) > 1 else 0, bench.values[memory_start(network) :]
    _gather(lanes.observations, bench, count, bench.observations)
    _gather(games.memories[side.number], bench, count, memory[: len(network.memory_points)])
    encode(codec, row, bench.observations, first, bench.values, count)
    run_network(network, simulation.activations, bench.values, count)
    _scatter(memory[: len(network.memory_points)], bench, count, games.memories[side.number])
    if side.number == _OPPONENT:
        _blunder(job.pairings, network, lanes, bench, count)
    elif simulation.episodes.track_observations:
        for lane in bench.lanes[:count]:
            add_moments(codec.mean[row], lanes.observations, lane, job.outcomes.moments[index, lanes.episode[lane]])
    decode(codec.heads, network, bench.values, count, bench.actions, first)
    if len(lanes.masks):
        _gather(lanes.masks, bench, count, bench.masks)
        choose_allowed(codec.heads, network, bench.values, count, bench.masks, bench.actions, first)
    if side.number == _OPPONENT:  # its action is valid whatever its outputs, and the game goes on
        for i in range(count):
            bench.actions[len(codec.heads), i] = 0.0
    _scatter(bench.actions, bench, count, lanes.actions)


@helper
def _gather(table: Array, bench: _Bench, count: int, gathered: Array) -> None:
    for row in range(len(gathered)):
        for i in range(count):
            gathered[row, i] = table[row, np.uint64(bench.lanes[i])]


@helper
def _scatter(gathered: Array, bench: _Bench, count: int, table: Array) -> None:
    for row in range(len(gathered)):
        for i in range(count):
            table[row, np.uint64(bench.lanes[i])] = gathered[row, i]


@helper
def _blunder(pairings: Pairings, network: Network, lanes: Lanes, bench: _Bench, count: int) -> None:
    """Where the opponent moves at random, put draws in place of its outputs. Any allowed one may then be highest."""
    for i in range(count):
        draws = pairings.draws[lanes.episode[bench.lanes[i]], int(lanes.tally[STEPS, bench.lanes[i]])]
        if draws[0] < pairings.random_moves:
            for head in pairings.codec.heads:
                for output in range(head.first, head.first + head.count):
                    point, draw = network.output_points[output], draws[1 + output]
                    unit_range = network.neurons[point - network.inputs].activation < UNIT_RANGE_CODES
                    bench.values[point, i] = draw if unit_range or head.kind == CHOICE else 2.0 * draw - 1.0


@helper
def _settle(job: _Job, lanes: Lanes, games: _Games) -> int:
    """Book a move's rewards, and finish the games that are over. Returns how many those are."""
    outcomes, finished = job.outcomes, 0
    for lane in range(GROUP):
        if lanes.active[lane]:
            genome, episode = games.networks[_SCORED, lane], lanes.episode[lane]
            reward, has_moved = lanes.results[REWARD, lane], games.movers[lane] == _SCORED
            outcomes.scores[genome, episode] += reward if has_moved else -reward
            outcomes.steps[genome, episode] += has_moved
            if is_over(job.scored, lanes, lane):
                _finish(job, lanes, genome, lane)
                finished += 1
    return finished


@helper
def _finish(job: _Job, lanes: Lanes, genome: int, lane: int) -> None:
    simulation, episode = job.scored, lanes.episode[lane]
    if simulation.physics.behaviour:
        lanes.finishing[lane] = 1
        tables = lanes.states, lanes.constants, lanes.behaviours, lanes.finishing
        call_address(simulation.physics.behaviour, (*tables, simulation.fault))
        for i in range(len(lanes.behaviours)):
            job.outcomes.behaviours[genome, episode, i] = lanes.behaviours[i, lane]
    if not outputs_are_finite(lanes.actions, lane):
        job.outcomes.scores[genome, episode] = math.nan
    lanes.active[lane] = lanes.finishing[lane] = 0
