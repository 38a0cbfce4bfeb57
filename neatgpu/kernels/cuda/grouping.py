"""Sorting networks into launches. Every block of a launch takes the shared memory that its largest network needs."""

import itertools
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.cpu.jit import kernel
from neatgpu.kernels.cuda.card import most_shared_bytes
from neatgpu.kernels.cuda.program import WARP
from neatgpu.kernels.layout import CONNECTIONS, MEMORY, NEURONS, Array, Layout

GRANTED_BYTES = 48 * 1024  # of shared memory, to a block that does not ask for more
# The classes of networks. The last two part where a warp's values no longer fit in shared memory.
SMALL, _MIDDLING, LARGE, HUGE = _KINDS = range(4)
_MOST_VALUES = 95, 383
_PLACES_IN_A_QUAD = 2**16
_SIZES = 256  # that are told apart within a class


class Group(NamedTuple):
    """Networks that share a launch."""

    first: int  # in the uploaded order
    size: int
    values_each: int
    kind: int


class _Sorting(NamedTuple):
    bins: Array  # of each network
    ends: Array  # of each bin, in the order
    longest: Array  # row of values in each class
    order: Array


def solo_bytes(values: int) -> int:
    """The shared memory of a warp whose threads each keep `values`, and a zero."""
    return 4 * WARP * (values + 1)


def grouped(layout: Layout) -> tuple[Array, list[Group]]:
    """The networks by class and then by size, the largest first, so that the threads of a warp finish together."""
    most_solo = min(most_shared_bytes() // solo_bytes(0), _PLACES_IN_A_QUAD // WARP) - 1
    limits, order = (*_MOST_VALUES, most_solo), np.empty(len(layout.output_points), np.int64)
    ends, longest = np.zeros((len(_KINDS), _SIZES), np.int64), np.zeros(len(_KINDS), np.int64)
    _sort(
        layout.offsets, layout.inputs, limits, _Sorting(np.empty(len(order), np.uint16), ends.ravel(), longest, order)
    )
    bounds = itertools.pairwise([0, *ends[:, -1].tolist()])
    classes = zip(bounds, longest.tolist(), _KINDS, strict=True)
    return order, [Group(first, end - first, values, kind) for (first, end), values, kind in classes if values]


@kernel
def _sort(offsets: Array, inputs: int, limits: tuple[int, ...], sorting: _Sorting) -> None:
    """Order the networks by class and size, with a counting sort."""
    bins, ends, longest, order = sorting
    for genome in range(len(order)):
        first, end = offsets[genome], offsets[genome + 1]
        values, kind = inputs + end[NEURONS] - first[NEURONS] + end[MEMORY] - first[MEMORY], 0
        for limit in limits:
            kind += values > limit
        size = (end[CONNECTIONS] - first[CONNECTIONS]) >> 2 * kind
        bins[genome] = kind * _SIZES + max(_SIZES - 1 - size, 0)
        longest[kind] = max(longest[kind], values)
        ends[bins[genome]] += 1
    start = 0
    for i in range(len(ends)):
        start, ends[i] = start + ends[i], start
    for genome in range(len(order)):
        order[ends[bins[genome]]] = genome
        ends[bins[genome]] += 1
