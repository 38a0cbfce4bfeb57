"""Laying a group of networks out on blocks of threads, and launching a kernel for it."""

from typing import Any, NamedTuple

import cupy
import numpy as np

from neatgpu.kernels.cuda import card
from neatgpu.kernels.cuda.grouping import GRANTED_BYTES, Group, solo_bytes
from neatgpu.kernels.cuda.program import SQUAD, WARP, WIDE_ROWS
from neatgpu.kernels.cuda.transfer import record

_TEAM_THREADS, _MOST_TEAMS = 128, 2048
_MOST_BLOCKS, _MOST_WARPS_WITH_SCRATCH = 2**30, 4096
_ENOUGH_WARPS = 16_000
_MOST_WARPS_IN_STEP = 8  # that a multiprocessor's registers hold


class Launch(NamedTuple):
    """A kernel and its grid. It has `repeats` jobs for each network of the group."""

    kernel: Any
    group: Group
    repeats: int
    blocks: int
    threads: int
    shared_bytes: int
    scratch: Any

    def run(self, layout: Any, order: int, *records: Any, brief: bool = False, saved_each: int = 0) -> None:
        """`order` is the address of the sorted networks' indices. A `brief` launch need not look at the clock."""
        group = self.group
        if self.shared_bytes > GRANTED_BYTES:
            self.kernel.max_dynamic_shared_size_bytes = card.most_shared_bytes()
        for shift in [card.NO_SHIFT] if brief else card.shifts(group.size * self.repeats, saved_each):
            work = record(order + 8 * group.first, group.size, self.repeats, group.values_each, self.scratch, *shift)
            self.kernel((self.blocks,), (self.threads,), (layout, work, *records), shared_mem=self.shared_bytes)


def in_teams(kernel: Any, group: Group, repeats: int) -> Launch:
    """A block for each job, with its values in global memory."""
    blocks = card.blocks_with_scratch(min(group.size * repeats, _MOST_TEAMS), group.values_each)
    return Launch(kernel, group, repeats, blocks, _TEAM_THREADS, 0, cupy.empty(blocks * group.values_each, np.float32))


def in_warps(kernel: Any, group: Group, repeats: int, shared_floats: int, scratch_floats: int) -> Launch:
    """A warp for each job."""
    most = _MOST_WARPS_WITH_SCRATCH if scratch_floats else _MOST_BLOCKS
    blocks = card.blocks_with_scratch(min(group.size * repeats, most), scratch_floats)
    scratch = cupy.empty(blocks * scratch_floats, np.float32)
    return Launch(kernel, group, repeats, blocks, WARP, 4 * shared_floats, scratch)


def alone(kernel: Any, group: Group, repeats: int, quads: int) -> Launch:
    """A thread for each job."""
    blocks = min(-(-group.size * repeats // WARP), _MOST_BLOCKS)
    return Launch(kernel, group, repeats, blocks, WARP, solo_bytes(group.values_each), quads)


def in_squads(kernel: Any, group: Group, repeats: int, beats: int) -> Launch:
    """A few threads for each job, so that a warp needs that much less shared memory."""
    blocks = min(-(-group.size * repeats * SQUAD // WARP), _MOST_BLOCKS)
    return Launch(kernel, group, repeats, blocks, WARP, solo_bytes(group.values_each) // SQUAD, beats)


def over_rows(kernel: Any, group: Group, rows: int, bundled: bool, quads: int) -> Launch:
    """Whole warps for each network. Where they would more than fill the GPU, a thread takes several turns."""
    at_once = WIDE_ROWS if bundled else 1
    bundles = -(-rows // at_once)
    turns = max(1, group.size * bundles // (WARP * _ENOUGH_WARPS))
    launch = alone(kernel, group, -(-bundles // (WARP * turns)) * WARP, quads)
    return launch._replace(shared_bytes=at_once * launch.shared_bytes)


def in_step(launch: Launch) -> Launch:
    """A launch of single warps, as one block for each multiprocessor, in which the warps can wait for each other."""
    room = min(_MOST_WARPS_IN_STEP, card.most_shared_bytes() // launch.shared_bytes)
    warps = min(-(-launch.blocks // card.multiprocessors()), room)
    shared_bytes = warps * launch.shared_bytes
    launch.kernel.preferred_shared_memory_carveout = card.shared_percent(shared_bytes)  # spills want the cache
    return launch._replace(blocks=-(-launch.blocks // warps), threads=warps * WARP, shared_bytes=shared_bytes)
