"""A population's networks on the GPU, and the launches that run them."""

import copy
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import cupy
import numpy as np

from neatgpu.compiler.cuda import paced_loops
from neatgpu.kernels.activations import Activation
from neatgpu.kernels.cuda.grouping import GRANTED_BYTES, HUGE, SMALL, Group, grouped, most_shared_bytes, solo_bytes
from neatgpu.kernels.cuda.program import (
    PREFETCHED_QUADS,
    WARP,
    WIDE_ROWS,
    activations_to_compile,
    compiled,
    forward_source,
    propagation_source,
    rollout_source,
)
from neatgpu.kernels.cuda.transfer import Upload, device_bytes, downloading, keep_for_queued_work, record
from neatgpu.kernels.episodes import Codec, Episodes, Outcomes, Physics, empty_outcomes, index_fault
from neatgpu.kernels.exploration import Experience, Exploration, Noise, new_exploration
from neatgpu.kernels.layout import MEMORY, Array, Layout
from neatgpu.kernels.pending import Pending, T
from neatgpu.kernels.propagation import Propagation, Sums, summed, zeroed_shares
from neatgpu.kernels.routines import Routine, required

_TEAM_THREADS, _MOST_TEAMS, _MOST_SCRATCH = 128, 2048, 2**28
_MOST_BLOCKS = 2**30
_ENOUGH_WARPS = 16_000
_WARPS_IN_STEP = 4  # one for each scheduler of a multiprocessor
_QUAD_BYTES = 32
_EXPLORATION_FIELDS = 10
_MOST_WARPS, _MOST_SHARED = 4096, 12 * 1024


class _Room(NamedTuple):
    """The floats that each warp of a propagation has. Its tile is in shared memory if it fits; its tape never is."""

    shared: int
    scratch: int


def _threads_for_rows(networks: int, bundles: int) -> int:
    """The threads for each network, in whole warps.

    Where they would be more than fill the GPU, a thread takes several bundles.
    """
    turns = max(1, networks * bundles // (WARP * _ENOUGH_WARPS))
    return -(-bundles // (WARP * turns)) * WARP


@functools.lru_cache(16)
def _warps_in_a_block(step: Routine) -> int:
    return _WARPS_IN_STEP if paced_loops(required(step)) else 1


def _exploration_fields(exploration: Exploration | None) -> tuple[Array | int | None, ...]:
    """The record of experience.cuh, which is empty in a launch that only scores."""
    if exploration is None:
        return (None,) * _EXPLORATION_FIELDS
    steps, outputs, lanes = exploration.noise.draws.shape
    return *exploration.noise, *exploration.experience[:5], steps, lanes, outputs


def _when_done(result: T, fault: Array) -> Pending[T]:
    """The handle on a result that the queued work fills in."""
    faulted = downloading(fault)
    finished = keep_for_queued_work((result, faulted))  # the handle may be dropped before the copies have run

    def wait() -> T:
        finished.synchronize()
        if faulted[0]:
            raise index_fault()
        return result

    return Pending(wait)


class DeviceNetworks:
    def __init__(self, layout: Layout, activations: Mapping[int, Activation]) -> None:
        self._activations = activations_to_compile(dict(activations))
        self._count, self._outputs = layout.output_points.shape
        order, self._groups = grouped(layout)
        arrays = [layout.offsets, layout.connection_points, layout.parameters, layout.neurons]
        self._upload = Upload([order, *arrays, layout.memory_points, layout.output_points])
        self._order, *self._pointers = self._upload.pointers
        self._host = layout
        self._quads: Any = None
        self._layout = record(layout.inputs, self._outputs, *self._pointers)

    def with_parameters(self, parameters: Any) -> "DeviceNetworks":
        other, (offsets, points, _, *rest) = copy.copy(self), self._pointers
        other._pointers, other._quads = [offsets, points, parameters, *rest], None
        other._layout = record(self._host.inputs, self._outputs, *other._pointers)
        return other

    def forward(self, x: Array, state: Any) -> Any:
        """The outputs for CuPy's float32 `x` of (genomes or 1, rows, inputs). `state` is updated in place."""
        _, rows, inputs = x.shape
        y = cupy.empty((self._count, rows, self._outputs), np.float32)
        module, wide = compiled(forward_source, self._activations), rows >= WARP * WIDE_ROWS
        bundles = -(-rows // WIDE_ROWS)
        bundled = cupy.empty((inputs, bundles, WIDE_ROWS), np.float32) if wide and len(x) < self._count else None
        batch = record(x, bundled, rows * inputs * (len(x) > 1), rows, bundles, self._outputs, y, state)
        if bundled is not None:
            module.get_function("bundle_rows")((-(-inputs * bundles // WARP),), (WARP,), (self._layout, batch))
        self._launch(module, rows, batch, wide)
        return y

    def forward_from_host(self, x: Array, state: Array | None) -> tuple[Array, Array | None]:
        on_gpu = None if state is None else cupy.asarray(state)
        y = self.forward(cupy.asarray(x), on_gpu)
        return y.get(), None if on_gpu is None else on_gpu.get()

    def rollout(self, physics: Physics, codec: Codec, episodes: Episodes) -> Pending[Outcomes]:
        """Launch the episodes. The outcomes arrive on the host."""
        outcomes = empty_outcomes((self._count, len(episodes.starts)), physics, episodes, cupy)
        fault = self._launch_episodes(physics, codec, episodes, outcomes, None)
        return _when_done(Outcomes._make(map(downloading, outcomes)), fault)

    def explore(self, physics: Physics, codec: Codec, episodes: Episodes, noise: Noise) -> Experience:
        """Gather experience, which stays on the GPU."""
        outcomes = empty_outcomes((self._count, noise.draws.shape[2]), physics, episodes, cupy)
        exploration = new_exploration(noise, outcomes, self._host.inputs)
        _when_done(None, self._launch_episodes(physics, codec, episodes, outcomes, exploration)).result()
        return exploration.experience

    def _launch_episodes(
        self, physics: Physics, codec: Codec, episodes: Episodes, outcomes: Outcomes, exploration: Exploration | None
    ) -> Array:
        """Launch the episode kernel. Returns the flag that it sets for an index outside an array."""
        teams = any(group.kind == HUGE for group in self._groups)
        module = compiled(rollout_source, self._activations, physics, exploration is not None, teams)
        upload = Upload([*codec, episodes.starts, episodes.constants.astype(np.float32), episodes.noise])
        *coding, starts, constants, noise = upload.pointers
        playing = (starts, constants, noise, len(episodes.starts), episodes.max_steps, episodes.track_observations)
        flag = module.get_global("index_fault")
        fault: Array = cupy.ndarray(1, np.float32, flag)
        flag.memset_async(0, fault.nbytes)
        job = record(*coding, len(codec.limit), *playing, *outcomes, *_exploration_fields(exploration))
        self._launch(module, outcomes.scores.shape[1], job, warps=_warps_in_a_block(physics.step))
        return fault

    def propagate(self, propagation: Propagation) -> Sums:
        kernel = compiled(propagation_source, self._activations, propagation.backward).get_function("propagate_shares")
        _, steps, _, rows = propagation.x.shape
        shares = zeroed_shares(propagation, self._count, len(self._host.parameters), 2 * WARP, cupy)
        tables = [
            field for each in propagation[:3] for field in (each, 0 if each is None else each[0].size * (len(each) > 1))
        ]
        job = record(
            *tables, *propagation[3:7], float(propagation.scale), steps, rows, shares, shares.shape[1], self._count
        )
        slots = int(np.diff(self._host.offsets[:, MEMORY]).max()) if propagation.backward and steps > 1 else 0
        for group in self._groups if rows else ():
            tile, tape = WARP * group.values_each * (3 if propagation.backward else 1), WARP * slots * (steps - 1)
            shared = tile * (tile <= _MOST_SHARED)
            room = _Room(shared, tile - shared + tape)
            blocks = min(group.size * len(shares), _MOST_WARPS if room.scratch else _MOST_BLOCKS)
            blocks = max(1, min(blocks, _MOST_SCRATCH // room.scratch)) if room.scratch else blocks
            scratch = cupy.empty(blocks * room.scratch, np.float32)
            work = self._work(group, len(shares), scratch)
            kernel((blocks,), (WARP,), (self._layout, work, record(*room), job), shared_mem=4 * shared)
        return summed(shares, self._count)

    def _launch(self, module: Any, repeats: int, job: Any, wide: bool = False, warps: int = 1) -> None:
        """Launch a kernel for each group of networks.

        `wide` says that the repeats are many rows, of which a thread may take several. A block has up to `warps`.
        """
        for group in self._groups if repeats else ():
            if group.kind == HUGE:
                blocks = max(1, min(group.size * repeats, _MOST_TEAMS, _MOST_SCRATCH // group.values_each))
                work = self._work(group, repeats, cupy.empty(blocks * group.values_each, np.float32))
                module.get_function("team")((blocks,), (_TEAM_THREADS,), (self._layout, work, job))
                continue
            name, rows = ("wide", WIDE_ROWS) if wide and group.kind == SMALL else ("solo", 1)
            threads_each = _threads_for_rows(group.size, -(-repeats // rows)) if wide else repeats
            own_bytes = solo_bytes(group.values_each) * rows
            together = min(warps, most_shared_bytes() // own_bytes)
            blocks, shared = min(-(-group.size * threads_each // (together * WARP)), _MOST_BLOCKS), together * own_bytes
            kernel, work = module.get_function(name), self._work(group, threads_each, self._written_quads(module))
            if shared > GRANTED_BYTES:
                kernel.max_dynamic_shared_size_bytes = most_shared_bytes()
            kernel((blocks,), (together * WARP,), (self._layout, work, job), shared_mem=shared)

    def _work(self, group: Group, repeats: int, scratch: Array) -> Any:
        return record(self._order + 8 * group.first, group.size, repeats, group.values_each, scratch)

    def _written_quads(self, module: Any) -> Any:
        if self._quads is None:
            room = len(self._host.neurons) + len(self._host.connection_points) // 4 + 2 * PREFETCHED_QUADS
            self._quads = device_bytes(room * _QUAD_BYTES)
            work = record(None, self._count, 0, 0, self._quads.ptr)
            module.get_function("write_quads")((-(-self._count // WARP),), (WARP,), (self._layout, work))
        return self._quads.ptr
