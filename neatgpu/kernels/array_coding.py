"""Encoding observations, and masking outputs, that lie in whole arrays of either device."""

from typing import Any

import numpy as np

from neatgpu.kernels.activations import UNIT_RANGE_CODES
from neatgpu.kernels.devices import array_module, to_device
from neatgpu.kernels.episodes import Codec
from neatgpu.kernels.layout import NEURONS, Array, Layout

_LOWEST = np.finfo(np.float32).min


def masked(outputs: Array, allowed: Array) -> Any:
    """Outputs of which a forbidden one loses to any allowed one, even to NaN."""
    xp = array_module(outputs)
    return xp.where(allowed, xp.fmax(outputs, _LOWEST), np.float32(-np.inf))


def unit_range_outputs(layout: Layout) -> Array:
    """Which outputs range from 0 to 1, as (genomes, outputs). Decoding stretches those to run from -1 to 1."""
    neurons = layout.neurons[layout.offsets[:-1, NEURONS, None] + layout.output_points - layout.inputs]
    return np.asarray(neurons["activation"] < UNIT_RANGE_CODES)


class Encoder:
    """Turns observations of (networks, lanes, inputs) into float32 inputs. A shared codec takes more axes too."""

    def __init__(self, codec: Codec, device: str) -> None:
        self._mean, self._scale = to_device(codec.mean[:, None], device), to_device(codec.scale[:, None], device)
        self._limit = float(codec.limit[0]) if len(codec.limit) == 1 else to_device(codec.limit[:, None, None], device)

    def centred(self, observations: Array) -> Any:
        return observations - self._mean

    @np.errstate(all="ignore")
    def __call__(self, observations: Array) -> Any:
        return (self.centred(observations) * self._scale).clip(-self._limit, self._limit).astype(np.float32)
