"""Propagations on the CPU. The unit of work is one network on one share of the rows, a tile at a time.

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
from neatgpu.kernels.propagation import UNSCORED, Propagation, Sums, summed, zeroed_shares
from neatgpu.memory import require_memory

_LEAST_SHARE_ROWS = 4 * LANES
# Numba needs arrays in place of None.
_NO_TABLE = np.empty((0, 0, 0, 0), np.float32)
_ABSENT = Propagation(_NO_TABLE, _NO_TABLE, _NO_TABLE, np.empty((0, 0), np.float32), _NO_TABLE, _NO_TABLE)


class _Job(NamedTuple):
    layout: Layout
    most_values: int
    most_memory: int
    activations: Array
    slopes: Array
    propagation: Propagation
    shares: Array


class _Workspace(NamedTuple):
    """A thread's working memory."""

    tile: Tile
    scores: Scores
    tape: Array  # (steps, memory slots, LANES)


class _Place(NamedTuple):
    genome: int
    share: int
    first: int  # row
    rows: int  # the other lanes repeat the last row, and count for nothing


class Propagator:
    """Runs the forward and backward passes of one set of topologies, for any parameters."""

    def __init__(self, layout: Layout, activations: Mapping[int, Activation]) -> None:
        self._layout, self._functions = layout, activations
        self._sizes = most_values(layout), int(np.diff(layout.offsets[:, MEMORY]).max())
        self._activations, self._slopes = addresses_of(activations), np.empty(0, np.int64)

    def __call__(self, parameters: Array, propagation: Propagation) -> Sums:
        layout, (_, steps, _, rows) = self._layout._replace(parameters=parameters), propagation.x.shape
        if propagation.backward and not len(self._slopes):
            self._slopes = addresses_of(slopes_of(self._functions), slope_address)
        require_memory(4 * LANES * self._sizes[1] * steps * propagation.backward, f"going back through {steps:,} steps")
        genomes = len(layout.output_points)
        shares = zeroed_shares(propagation, genomes, len(parameters), _LEAST_SHARE_ROWS, np)
        propagation = Propagation._make(
            [absent if given is None else given for given, absent in zip(propagation, _ABSENT, strict=True)]
        )
        tile_cost = (4 * len(layout.connection_points) + 60 * len(layout.neurons)) * (1 + propagation.backward)
        job = _Job(layout, *self._sizes, self._activations, self._slopes, propagation, shares)
        _propagate_shares(job, genomes * len(shares), steps * -(-rows // LANES) * tile_cost)
        return summed(shares, genomes)


@ParallelKernel
def _propagate_shares(job: _Job, start: int, stop: int) -> None:
    _, steps, _, rows = job.propagation.x.shape
    points = np.empty((3, job.most_values, LANES), np.float32)
    outputs = np.empty((2, job.layout.output_points.shape[1], LANES), np.float32)
    spare = np.empty((4, LANES), np.float32)
    tape = np.empty((steps * job.propagation.backward, job.most_memory, LANES), np.float32)
    workspace = _Workspace(
        Tile(points[0], points[1], points[2]), Scores(outputs[0], outputs[1], spare[0], spare[1:]), tape
    )
    for item in range(start, stop):
        genome, share = divmod(item, len(job.shares))
        for first in range(share * LANES, rows, len(job.shares) * LANES):
            _propagate_tile(job, workspace, _Place(genome, share, first, min(LANES, rows - first)))


@helper
def _propagate_tile(job: _Job, workspace: _Workspace, at: _Place) -> None:
    network, propagation, steps = network_of(job.layout, at.genome), job.propagation, job.propagation.x.shape[1]
    slots = slice(memory_start(network), memory_start(network) + len(network.memory_points))
    memory, memory_adjoints = workspace.tile.values[slots], workspace.tile.adjoints[slots]
    state = propagation.state[job.layout.offsets[at.genome, MEMORY] : job.layout.offsets[at.genome + 1, MEMORY]]
    _clear(memory)
    _clear(memory_adjoints)
    _read(state, memory, at)
    # Both directions share a loop, which halves the code to compile. The last step is its own turning point.
    ahead = steps if not propagation.backward else steps - 1 if len(memory) else 0
    for turn in range(ahead + steps * propagation.backward):
        returning = turn >= ahead
        step = steps - 1 - (turn - ahead) if returning else turn
        if turn > ahead:
            _copy(workspace.tape[step], memory, len(memory))
        _forget(propagation, step, memory, at)
        _read(propagation.x[at.genome % len(propagation.x), step], workspace.tile.values, at)
        run_and_record(network, job.activations, workspace.tile)
        if returning or not propagation.backward:
            _collect(job, network, workspace, step, at)
        elif len(memory):
            _copy(memory, workspace.tape[step], len(memory))
        if returning:
            _step_back(job, network, workspace, step, at)
            _forget(propagation, step, memory_adjoints, at)
        else:
            for slot in range(len(memory)):
                store(memory[slot], load(workspace.tile.values[network.memory_points[slot]]))
    if not propagation.backward:
        _write(memory, state, at)


@helper
def _collect(job: _Job, network: Network, workspace: _Workspace, step: int, at: _Place) -> None:
    """Hand out the outputs, and score them."""
    propagation, scores = job.propagation, workspace.scores
    for i in range(len(network.output_points)):
        store(scores.y[i], load(workspace.tile.values[network.output_points[i]]))
    if len(propagation.y):
        _write(scores.y, propagation.y[at.genome, step], at)
    if propagation.scoring != UNSCORED:
        _read(propagation.target[at.genome % len(propagation.target), step], scores.y_gradient, at)
        score(propagation.scoring, scores)
        loss = 0.0
        for lane in range(at.rows):
            loss += scores.losses[lane]
        job.shares[at.share, at.genome] += propagation.scale * loss


@helper
def _step_back(job: _Job, network: Network, workspace: _Workspace, step: int, at: _Place) -> None:
    adjoints, offsets = workspace.tile.adjoints, job.layout.offsets
    carry_back(network, adjoints)
    for i in range(len(network.output_points)):
        y_gradient, adjoint = workspace.scores.y_gradient[i], adjoints[network.output_points[i]]
        for lane in range(at.rows, LANES):
            y_gradient[lane] = 0.0
        store(adjoint, load(adjoint) + load(y_gradient) * spread(job.propagation.scale))
    first = len(job.layout.output_points) + offsets[at.genome, CONNECTIONS] + offsets[at.genome, NEURONS]
    run_back(network, job.slopes, workspace.tile, job.shares[at.share][first:])
    if len(job.propagation.x_gradient):
        _write(adjoints, job.propagation.x_gradient[at.genome, step], at)


@helper
def _forget(propagation: Propagation, step: int, memory: Array, at: _Place) -> None:
    for lane in range(LANES if len(propagation.resets) and len(memory) else 0):
        if propagation.resets[at.genome % len(propagation.resets), step, 0, at.first + min(lane, at.rows - 1)]:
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
