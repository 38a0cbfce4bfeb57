"""Running networks on more rows than their outputs would leave room for."""

from collections.abc import Iterator
from typing import Any

from neatgpu.kernels.flat import FlatPopulation
from neatgpu.kernels.layout import Array

_OUTPUTS_IN_A_CHUNK = 2**22


def outputs_in_chunks(networks: FlatPopulation, x: Array) -> Iterator[tuple[slice, Any]]:
    """Some rows of `x` at a time, with their outputs of (genomes, rows, outputs) on the device of `x`."""
    size = max(_OUTPUTS_IN_A_CHUNK // (len(networks) * networks.outputs), 1)
    for first in range(0, len(x), size):
        chunk = slice(first, first + size)
        yield chunk, networks.forward(x[chunk])
