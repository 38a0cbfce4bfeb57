"""Decoding whole tables of outputs on the GPU, for environments that step outside the kernels."""

import cupy
import numpy as np

from neatgpu.kernels.array_coding import unit_range_outputs
from neatgpu.kernels.cuda.program import actions_source, compiled
from neatgpu.kernels.cuda.transfer import Upload, record
from neatgpu.kernels.layout import Array, Layout

_THREADS = 128


class GpuDecoder:
    """Turns float32 outputs of (networks, lanes, outputs) into float64 actions of (networks, lanes, heads)."""

    def __init__(self, heads: Array, layout: Layout) -> None:
        self._heads, self._upload = len(heads), Upload([heads, unit_range_outputs(layout)])
        self._kernel = compiled(actions_source).get_function("decode_table")

    def __call__(self, outputs: Array) -> Array:
        (networks, lanes, width), table = outputs.shape, cupy.ascontiguousarray(outputs)
        actions: Array = cupy.empty((networks, lanes, self._heads), np.float64)
        job = record(*self._upload.pointers, table, actions, networks * lanes, lanes, width, self._heads)
        self._kernel((-(-actions.size // _THREADS),), (_THREADS,), (job,))
        return actions
