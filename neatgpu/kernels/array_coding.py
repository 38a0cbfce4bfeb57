"""What cpu/coding.py does for a lane at a time, done to whole arrays of either device."""

from typing import Any

import numpy as np

from neatgpu.kernels.activations import UNIT_RANGE_CODES
from neatgpu.kernels.devices import array_module, to_device
from neatgpu.kernels.episodes import CHOICE, SWITCH, Codec
from neatgpu.kernels.layout import NEURONS, Array, Layout


def unit_range_outputs(layout: Layout) -> Array:
    """(genomes, outputs): those that lie between 0 and 1, which decoding maps to between -1 and 1."""
    neurons = layout.neurons[layout.offsets[:-1, NEURONS, None] + layout.output_points - layout.inputs]
    return np.asarray(neurons["activation"] < UNIT_RANGE_CODES)


def codec_on(codec: Codec, device: str) -> Codec:
    return codec._replace(mean=to_device(codec.mean, device), scale=to_device(codec.scale, device))


@np.errstate(all="ignore")
def encoded(codec: Codec, observations: Any) -> Any:
    """The float32 inputs. An observation's numbers lie along the last axis."""
    return ((observations - codec.mean) * codec.scale).clip(-codec.limit, codec.limit).astype(np.float32)


class Decoder:
    """From outputs of (genomes, lanes, outputs) to a number for each head."""

    def __init__(self, heads: Array, layout: Layout, device: str) -> None:
        stretched = unit_range_outputs(layout)[:, None, heads["first"]].astype(np.float64)
        self._gain, self._shift = to_device(1.0 + stretched, device), to_device(stretched, device)
        self._heads = {name: to_device(heads[name].copy(), device) for name in heads.dtype.names or ()}
        self._kinds = set(heads["kind"].tolist())
        # A shorter choice repeats its last option, which then never comes first.
        options = np.minimum(np.arange(heads["count"].max()), heads["count"][:, None] - 1)
        self._options = to_device(heads["first"][:, None] + options, device)

    def __call__(self, outputs: Any) -> Any:
        if CHOICE not in self._kinds:
            return self._scaled(outputs)
        chosen = self._heads["centre"] + outputs[..., self._options].argmax(axis=-1)
        if self._kinds == {CHOICE}:
            return chosen
        scaled = self._scaled(outputs[..., self._heads["first"]])
        return array_module(outputs).where(self._heads["kind"] == CHOICE, chosen, scaled)

    def _scaled(self, outputs: Any) -> Any:
        xp, heads = array_module(outputs), self._heads
        signal = xp.where(xp.isfinite(outputs), outputs * self._gain - self._shift, 0.0)
        ranged = (heads["centre"] + heads["radius"] * signal).clip(heads["low"], heads["high"])
        return xp.where(heads["kind"] == SWITCH, signal > 0.0, ranged) if SWITCH in self._kinds else ranged
