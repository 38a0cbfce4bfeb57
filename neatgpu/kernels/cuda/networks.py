"""A population's networks on the GPU, and the launches that run them."""

import copy
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import cupy
import numpy as np

from neatgpu.compiler.cuda import has_paced_steps, paced_loops
from neatgpu.kernels.activations import Activation
from neatgpu.kernels.cuda import card, launching
from neatgpu.kernels.cuda.grouping import HUGE, LARGE, SMALL, Group, grouped
from neatgpu.kernels.cuda.program import (
    PREFETCHED_QUADS,
    SPARE_BEATS,
    SQUAD,
    WARP,
    WIDE_ROWS,
    WithDynamics,
    activations_to_compile,
    compiled,
    forward_source,
    propagation_source,
    rollout_source,
)
from neatgpu.kernels.cuda.transfer import Upload, device_bytes, downloading, keep_for_queued_work, record
from neatgpu.kernels.dynamics import Dynamics
from neatgpu.kernels.episodes import Codec, Episodes, Outcomes, Physics, empty_outcomes, index_fault
from neatgpu.kernels.exploration import Experience, Exploration, Noise, new_exploration
from neatgpu.kernels.layout import MEMORY, Array, Layout
from neatgpu.kernels.pending import Pending, T
from neatgpu.kernels.propagation import Propagation, Sums, summed, zeroed_shares
from neatgpu.kernels.routines import Routine, required

_BRIEF = 10**9  # products of a weight and a value, which no card takes long over
_SAVED_COUNTS = 4  # that a paused episode keeps, beside its state and its memory
_QUAD_BYTES = 32
_LONGEST_STEP_IN_SQUADS = 500  # instructions, which each of its threads runs with few registers
_EXPLORATION_FIELDS = 10
_MOST_SHARED = 12 * 1024


class _Room(NamedTuple):
    """The floats that each warp of a propagation has. Its tile is in shared memory if it fits; its tape never is."""

    shared: int
    scratch: int


@functools.lru_cache(16)
def _keeps_pace(step: Routine) -> bool:
    return bool(paced_loops(required(step))) or has_paced_steps(required(step))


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
    def __init__(self, layout: Layout, activations: Mapping[int, Activation], dynamics: Dynamics | None = None) -> None:
        compiled_with = activations_to_compile(dict(activations))
        self._activations = compiled_with if dynamics is None else WithDynamics(compiled_with, dynamics)
        self._count, self._outputs = layout.output_points.shape
        order, self._groups = grouped(layout)
        arrays = [layout.offsets, layout.connection_points, layout.parameters, layout.neurons]
        extras = [layout.extras.connection_attributes, layout.extras.neuron_attributes] if layout.extras else []
        self._upload = Upload([order, *arrays, layout.memory_points, layout.output_points, *extras])
        self._order, *self._pointers = self._upload.pointers
        self._host = layout
        self._quads: Any = None
        self._beats: Any = None
        self._layout = record(layout.inputs, self._outputs, *self._pointers)

    def with_parameters(self, parameters: Any) -> "DeviceNetworks":
        other, (offsets, points, _, *rest) = copy.copy(self), self._pointers
        other._pointers, other._quads, other._beats = [offsets, points, parameters, *rest], None, None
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
        for group in self._groups if rows else ():
            if group.kind == HUGE:
                launch = launching.in_teams(module.get_function("team"), group, rows)
            elif wide:
                kernel = module.get_function("wide" if group.kind == SMALL else "solo")
                launch = launching.over_rows(kernel, group, rows, group.kind == SMALL, self._written_quads(module))
            else:
                launch = launching.alone(module.get_function("solo"), group, rows, self._written_quads(module))
            launch.run(self._layout, self._order, batch, brief=self._is_brief(rows))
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
        kinds = {group.kind for group in self._groups}
        squads = LARGE in kinds and self._suits_squads(physics)
        module = compiled(rollout_source, self._activations, physics, exploration is not None, HUGE in kinds, squads)
        upload = Upload([*codec, episodes.starts, episodes.constants.astype(np.float32), episodes.noise])
        *coding, starts, constants, noise = upload.pointers
        playing = (starts, constants, noise, len(episodes.starts), episodes.max_steps, episodes.track_observations)
        flag = module.get_global("index_fault")
        fault: Array = cupy.ndarray(1, np.float32, flag)
        flag.memset_async(0, fault.nbytes)
        job = record(*coding, len(codec.limit), *playing, *outcomes, *_exploration_fields(exploration))
        lanes = outcomes.scores.shape[1]
        saved = _SAVED_COUNTS + physics.state_size + self._most_memory if card.has_watchdog() else 0
        for group in self._groups if lanes else ():
            if group.kind == HUGE:
                launch = launching.in_teams(module.get_function("team"), group, lanes)
            elif group.kind == LARGE and squads:
                beats = self._written_beats(module, group)
                launch = launching.in_squads(module.get_function("squad"), group, lanes, beats)
            else:
                launch = launching.alone(module.get_function("solo"), group, lanes, self._written_quads(module))
                launch = launching.in_step(launch) if _keeps_pace(physics.step) else launch
            launch.run(self._layout, self._order, job, saved_each=saved)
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
        slots = self._most_memory if propagation.backward and steps > 1 else 0
        for group in self._groups if rows else ():
            tile, tape = WARP * group.values_each * (3 if propagation.backward else 1), WARP * slots * (steps - 1)
            shared = tile * (tile <= _MOST_SHARED)
            room = _Room(shared, tile - shared + tape)
            launch = launching.in_warps(kernel, group, len(shares), *room)
            launch.run(self._layout, self._order, record(*room), job, brief=self._is_brief(steps * rows))
        return summed(shares, self._count)

    def _is_brief(self, passes: int) -> bool:
        return len(self._host.parameters) * passes < _BRIEF

    @functools.cached_property
    def _most_memory(self) -> int:
        return int(np.diff(self._host.offsets[:, MEMORY]).max())

    @property
    def _room_for_quads(self) -> int:
        return len(self._host.neurons) + len(self._host.connection_points) // 4 + 2 * PREFETCHED_QUADS

    @property
    def _beat_bytes(self) -> int:
        return SQUAD * (self._room_for_quads + SPARE_BEATS * int(self._count)) * _QUAD_BYTES

    def _suits_squads(self, physics: Physics) -> bool:
        has_quads = not isinstance(self._activations, WithDynamics)
        is_light = required(physics.step).size <= _LONGEST_STEP_IN_SQUADS
        return has_quads and is_light and self._beat_bytes <= card.spare_bytes() and card.has_independent_threads()

    def _written_quads(self, module: Any) -> Any:
        if self._quads is None:
            self._quads = device_bytes(self._room_for_quads * _QUAD_BYTES)
            work = record(None, self._count, 0, 0, self._quads.ptr, *card.NO_SHIFT)
            module.get_function("write_quads")((-(-self._count // WARP),), (WARP,), (self._layout, work))
        return self._quads.ptr

    def _written_beats(self, module: Any, large: Group) -> Any:
        if self._beats is None:
            self._beats = device_bytes(self._beat_bytes)
            work = record(self._order + 8 * large.first, large.size, 0, 0, self._beats.ptr, *card.NO_SHIFT)
            module.get_function("write_beats")((-(-large.size // WARP),), (WARP,), (self._layout, work))
        return self._beats.ptr
