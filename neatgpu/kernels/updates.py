"""What the kernels that update a population's parameters take. cuda/descent.cu mirrors the records."""

from typing import NamedTuple

import numpy as np

from neatgpu.kernels.devices import to_device
from neatgpu.kernels.layout import Array


class Rule(NamedTuple):
    """An optimiser's settings: Adam if `adaptive`, and else Nesterov's momentum, which at 0 is plain descent."""

    rate: float
    weight_decay: float
    clip: float
    momentum: float = 0.0
    beta2: float = 0.0
    epsilon: float = 0.0
    adaptive: bool = False


class Descent(NamedTuple):
    """A population's parameters and optimiser state, on one device. An update changes them in place."""

    parameters: Array  # float32, like the next two
    mean: Array
    square: Array
    counts: Array  # int64: each network's updates so far
    offsets: Array  # int64 (parts, genomes + 1): a network owns a run in each part, and they are clipped as one


def fresh_descent(parameters: Array, offsets: Array, device: str) -> Descent:
    own, offsets = to_device(parameters.astype(np.float32), device), np.array(offsets, np.int64, ndmin=2)
    counts = np.zeros_like(own, np.int64, shape=offsets.shape[1] - 1)
    return Descent(own, np.zeros_like(own), np.zeros_like(own), counts, to_device(offsets, device))
