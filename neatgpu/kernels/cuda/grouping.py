"""Sorting networks into launches. Every block of a launch takes the shared memory that its largest network needs."""

import functools
from typing import NamedTuple

import cupy
import numpy as np

from neatgpu.kernels.cuda.program import POINT_BITS, WARP
from neatgpu.kernels.layout import CONNECTIONS, Array, Layout, value_counts

GRANTED_BYTES = 48 * 1024  # of shared memory, to a block that does not ask for more
MOST_WIDE_VALUES = 95
_MOST_MIDDLING_VALUES = 383


class Group(NamedTuple):
    """Networks that share a launch."""

    first: int  # in the uploaded order
    size: int
    values_each: int
    solo: bool  # a warp's values fit in shared memory


def solo_bytes(values: int) -> int:
    """The shared memory of a warp whose threads each keep `values`, and a zero."""
    return 4 * WARP * (values + 1)


@functools.cache
def most_shared_bytes() -> int:
    return int(cupy.cuda.Device().attributes["MaxSharedMemoryPerBlockOptin"])


def grouped(layout: Layout) -> tuple[Array, list[Group]]:
    """The networks by class and then by size, the largest first, so that the threads of a warp finish together."""
    values, connections = value_counts(layout), np.diff(layout.offsets[:, CONNECTIONS])
    order = np.argsort(np.minimum(connections, 2**16 - 1).astype(np.uint16), kind="stable")[::-1]
    if (longest := int(values.max())) <= MOST_WIDE_VALUES:
        return order, [Group(0, len(order), longest, solo=True)]
    most_solo = min(most_shared_bytes() // solo_bytes(0), 2**POINT_BITS) - 1
    classes = np.searchsorted([MOST_WIDE_VALUES, _MOST_MIDDLING_VALUES, most_solo], values[order])
    members = [order[classes == each] for each in np.unique(classes)]
    firsts, longests = np.cumsum([0, *map(len, members)]), [int(values[own].max()) for own in members]
    groups = [Group(int(firsts[i]), len(own), longests[i], longests[i] <= most_solo) for i, own in enumerate(members)]
    return np.concatenate(members), groups
