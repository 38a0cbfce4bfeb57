"""Sweeps on the CPU. The unit of work is one network on one share of the rows, a tile at a time.

Going back through time, a step is computed again from the memory that it began with, so only that is kept.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.activations import Activation, slopes_of
from neatgpu.kernels.cpu.activating import addresses_of, slope_address
from neatgpu.kernels.cpu.backward import Tile, carry_back, run_and_record, run_back
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.network import Network, memory_start, network_of
from neatgpu.kernels.cpu.scoring import Scores, score
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.cpu.vectors import LANES, load, spread, store
from neatgpu.kernels.layout import CONNECTIONS, MEMORY, NEURONS, Array, Layout, most_values
from neatgpu.kernels.sweeps import UNSCORED, Sums, Sweep, summed, zeroed_shares
from neatgpu.memory import require_memory

_LEAST_SHARE_ROWS = 4 * LANES
# Numba needs arrays in place of None.
_NO_TABLE = np.empty((0, 0, 0, 0), np.float32)
_ABSENT = Sweep(_NO_TABLE, _NO_TABLE, _NO_TABLE, np.empty((0, 0), np.float32), _NO_TABLE, _NO_TABLE)


class _Job(NamedTuple):
    layout: Layout
    most_values: int
    most_memory: int
    activations: Array
    slopes: Array
    sweep: Sweep
    shares: Array


class _Bench(NamedTuple):
    """A thread's working memory."""

    tile: Tile
    scores: Scores
    tape: Array  # (steps, memory slots, LANES)


class _Place(NamedTuple):
    genome: int
    share: int
    first: int  # row
    rows: int  # the other lanes repeat the last row, and count for nothing


class Sweeper:
    """What all sweeps of the same topologies have in common."""

    def __init__(self, layout: Layout, activations: Mapping[int, Activation]) -> None:
        self._layout, self._functions = layout, activations
        self._sizes = most_values(layout), int(np.diff(layout.offsets[:, MEMORY]).max())
        self._activations, self._slopes = addresses_of(activations), np.empty(0, np.int64)

    def __call__(self, parameters: Array, sweep: Sweep) -> Sums:
        layout, (_, steps, _, rows) = self._layout._replace(parameters=parameters), sweep.x.shape
        if sweep.backward and not len(self._slopes):
            self._slopes = addresses_of(slopes_of(self._functions), slope_address)
        require_memory(4 * LANES * self._sizes[1] * steps * sweep.backward, f"going back through {steps:,} steps")
        genomes = len(layout.output_points)
        shares = zeroed_shares(sweep, genomes, len(parameters), _LEAST_SHARE_ROWS, np)
        sweep = Sweep._make([absent if given is None else given for given, absent in zip(sweep, _ABSENT, strict=True)])
        tile_cost = (4 * len(layout.connection_points) + 60 * len(layout.neurons)) * (1 + sweep.backward)
        job = _Job(layout, *self._sizes, self._activations, self._slopes, sweep, shares)
        _sweep_shares(job, genomes * len(shares), steps * -(-rows // LANES) * tile_cost)
        return summed(shares, genomes)


@ParallelKernel
def _sweep_shares(job: _Job, start: int, stop: int) -> None:
    _, steps, _, rows = job.sweep.x.shape
    points = np.empty((3, job.most_values, LANES), np.float32)
    outputs = np.empty((2, job.layout.output_points.shape[1], LANES), np.float32)
    spare = np.empty((4, LANES), np.float32)
    tape = np.empty((steps * job.sweep.backward, job.most_memory, LANES), np.float32)
    bench = _Bench(Tile(points[0], points[1], points[2]), Scores(outputs[0], outputs[1], spare[0], spare[1:]), tape)
    for item in range(start, stop):
        genome, share = divmod(item, len(job.shares))
        for first in range(share * LANES, rows, len(job.shares) * LANES):
            _sweep_tile(job, bench, _Place(genome, share, first, min(LANES, rows - first)))


@helper
def _sweep_tile(job: _Job, bench: _Bench, at: _Place) -> None:
    network, sweep, steps = network_of(job.layout, at.genome), job.sweep, job.sweep.x.shape[1]
    slots = slice(memory_start(network), memory_start(network) + len(network.memory_points))
    memory, pull = bench.tile.values[slots], bench.tile.adjoints[slots]
    state = sweep.state[job.layout.offsets[at.genome, MEMORY] : job.layout.offsets[at.genome + 1, MEMORY]]
    _clear(memory)
    _clear(pull)
    _read(state, memory, at)
    # Both directions share a loop, which halves the code to compile. The last step is its own turning point.
    ahead = steps if not sweep.backward else steps - 1 if len(memory) else 0
    for turn in range(ahead + steps * sweep.backward):
        returning = turn >= ahead
        step = steps - 1 - (turn - ahead) if returning else turn
        if turn > ahead:
            _copy(bench.tape[step], memory, len(memory))
        _forget(sweep, step, memory, at)
        _read(sweep.x[at.genome % len(sweep.x), step], bench.tile.values, at)
        run_and_record(network, job.activations, bench.tile)
        if returning or not sweep.backward:
            _collect(job, network, bench, step, at)
        elif len(memory):
            _copy(memory, bench.tape[step], len(memory))
        if returning:
            _step_back(job, network, bench, step, at)
            _forget(sweep, step, pull, at)
        else:
            for slot in range(len(memory)):
                store(memory[slot], load(bench.tile.values[network.memory_points[slot]]))
    if not sweep.backward:
        _write(memory, state, at)


@helper
def _collect(job: _Job, network: Network, bench: _Bench, step: int, at: _Place) -> None:
    """Hand out the outputs, and score them."""
    sweep, scores = job.sweep, bench.scores
    for i in range(len(network.output_points)):
        store(scores.y[i], load(bench.tile.values[network.output_points[i]]))
    if len(sweep.y):
        _write(scores.y, sweep.y[at.genome, step], at)
    if sweep.scoring != UNSCORED:
        _read(sweep.target[at.genome % len(sweep.target), step], scores.pulls, at)
        score(sweep.scoring, scores)
        loss = 0.0
        for lane in range(at.rows):
            loss += scores.losses[lane]
        job.shares[at.share, at.genome] += sweep.scale * loss


@helper
def _step_back(job: _Job, network: Network, bench: _Bench, step: int, at: _Place) -> None:
    adjoints, offsets = bench.tile.adjoints, job.layout.offsets
    carry_back(network, adjoints)
    for i in range(len(network.output_points)):
        pulls, adjoint = bench.scores.pulls[i], adjoints[network.output_points[i]]
        for lane in range(at.rows, LANES):
            pulls[lane] = 0.0
        store(adjoint, load(adjoint) + load(pulls) * spread(job.sweep.scale))
    first = len(job.layout.output_points) + offsets[at.genome, CONNECTIONS] + offsets[at.genome, NEURONS]
    run_back(network, job.slopes, bench.tile, job.shares[at.share][first:])
    if len(job.sweep.x_gradient):
        _write(adjoints, job.sweep.x_gradient[at.genome, step], at)


@helper
def _forget(sweep: Sweep, step: int, memory: Array, at: _Place) -> None:
    for lane in range(LANES if len(sweep.resets) and len(memory) else 0):
        if sweep.resets[at.genome % len(sweep.resets), step, 0, at.first + min(lane, at.rows - 1)]:
            for slot in range(len(memory)):
                memory[slot, lane] = 0.0


@helper
def _clear(tile: Array) -> None:
    for i in range(len(tile)):
        store(tile[i], spread(0.0))


@helper
def _copy(source: Array, target: Array, count: int) -> None:
    for i in range(count):
        store(target[i], load(source[i]))


@helper
def _read(table: Array, tile: Array, at: _Place) -> None:
    for i in range(len(table)):
        if at.rows == LANES:
            store(tile[i], load(table[i][at.first :]))
            continue
        store(tile[i], spread(table[i, at.first + at.rows - 1]))
        for lane in range(at.rows):
            tile[i, lane] = table[i][at.first :][lane]


@helper
def _write(tile: Array, table: Array, at: _Place) -> None:
    for i in range(len(table)):
        row = table[i][at.first :]
        for lane in range(at.rows):
            row[lane] = tile[i, lane]
