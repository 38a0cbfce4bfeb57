"""Innovation numbers as hashes of a gene's origin, so that breeding needs no shared counter.

Stored genomes align by these numbers, so the hashes can never change. They fit a JSON reader's 53 bits.
"""

import numpy as np

from neatgpu.kernels.cpu.jit import helper, kernel
from neatgpu.kernels.cpu.random import combine
from neatgpu.kernels.layout import Array

MAX_ID = 2**53 - 1
_LEAST_SPLIT_ID = 2**32  # smaller ids are left to outputs and to nodes that people number
_FORWARD, _RECURRENT, _SPLIT = 1, 2, 3


@helper
def connection_innovation(source: int, target: int, recurrent: bool) -> int:
    kind = np.uint64(_RECURRENT if recurrent else _FORWARD)
    return int(np.int64(combine(combine(kind, source), target) >> np.uint64(11)))


@helper
def split_id(innovation: int, earlier_splits: int) -> int:
    bits = combine(combine(np.uint64(_SPLIT), innovation), earlier_splits)
    return int(np.int64(bits >> np.uint64(11))) | _LEAST_SPLIT_ID


@kernel
def assign_innovations(connections: Array, ids: Array) -> None:
    """Write the innovation numbers of connections whose ends are places in `ids`."""
    for i in range(len(connections)):
        connections[i].innovation = connection_innovation(
            ids[connections[i].source], ids[connections[i].target], connections[i].recurrent
        )
