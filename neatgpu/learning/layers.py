"""The descriptions of a stack's layers, and where each lies in the stack."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from neatgpu.errors import UsageError, describe, nearest, real_number, whole_number
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.layout import Array

MAX_WIDTH = 2**31 - 1  # BLAS counts in 32 bits


@dataclass(frozen=True)
class Dense:
    """A fully connected layer, `activation(x @ weights.T + biases)`.

    Attributes:
        units: The number of its outputs.
        activation: The name of a built-in activation. Softmax is part of the cost, so a classifier ends in
            `"identity"`.
        init_scale: Weights and biases start uniformly within `init_scale / sqrt(inputs)` of 0.
    """

    units: int
    activation: str = "identity"
    _: KW_ONLY
    init_scale: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "units", whole_number("units", self.units, low=1, high=MAX_WIDTH))
        object.__setattr__(self, "init_scale", real_number("init_scale", self.init_scale))
        if self.init_scale < 0:
            raise UsageError(f"init_scale must not be negative, got {self.init_scale}")
        if self.activation == "softmax":
            raise UsageError('softmax is part of the cost: use "identity" with cost="softmax_cross_entropy"')
        if not isinstance(self.activation, str) or self.activation not in BUILT_IN:
            raise UsageError(
                f"a dense layer takes a built-in activation, got {describe(self.activation)}; "
                f"the nearest is {nearest(self.activation, BUILT_IN)!r}"
            )


@dataclass(frozen=True)
class Dropout:
    """Leaves the share `rate` of the units out of a training step, the same ones for the whole batch.

    The number that it keeps is rounded, and is at least 1. A `Dense` layer must follow it.
    """

    rate: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "rate", real_number("rate", self.rate))
        if not 0 <= self.rate < 1:
            raise UsageError(f"a dropout rate must be at least 0 and below 1, got {self.rate}")


@dataclass(frozen=True)
class MinMax:
    """Rescales each row to run from 0 at its own minimum to 1 at its maximum. A constant row becomes 0."""


Layer = Dense | Dropout | MinMax


class Stage(NamedTuple):
    """A layer with its widths, and its span in the vector of all parameters."""

    layer: Layer
    inputs: int
    outputs: int
    start: int
    factor: Any = None  # what a dropout multiplies by, outside training
    columns: Any = None  # what a dropout picks from its input, unless the layer before computes no others

    @property
    def stop(self) -> int:
        return self.start + (self.outputs * (self.inputs + 1) if isinstance(self.layer, Dense) else 0)

    def weights(self, vector: Array) -> Array:
        return vector[self.start : self.stop - self.outputs].reshape(self.outputs, self.inputs)

    def biases(self, vector: Array) -> Array:
        return vector[self.stop - self.outputs : self.stop]


def kept_count(units: int, rate: float) -> int:
    return max(1, math.floor(units * (1.0 - rate) + 0.5))


def stages_of(inputs: int, layers: Iterable[Layer]) -> tuple[Stage, ...]:
    """The stages of a whole network, as it runs outside training."""
    width, start = whole_number("inputs", inputs, low=1, high=MAX_WIDTH), 0
    stages = []
    for layer in _checked(layers):
        factor = kept_count(width, layer.rate) / width if isinstance(layer, Dropout) else None
        stages.append(Stage(layer, width, layer.units if isinstance(layer, Dense) else width, start, factor))
        width, start = stages[-1].outputs, stages[-1].stop
    return tuple(stages)


def dense_stages(stages: Sequence[Stage]) -> list[Stage]:
    return [stage for stage in stages if isinstance(stage.layer, Dense)]


def _checked(layers: Iterable[Layer]) -> list[Layer]:
    if not isinstance(layers, Iterable):
        raise UsageError(f"layers must be a list of layers, got {describe(layers)}")
    layers = list(layers)
    for i, layer in enumerate(layers):
        if type(layer) not in (Dense, Dropout, MinMax):
            raise UsageError(f"layers[{i}] must be Dense(units), Dropout(rate) or MinMax(), got {describe(layer)}")
    for i, (layer, following) in enumerate(zip(layers, [*layers[1:], None], strict=False)):
        if isinstance(layer, Dropout) and not isinstance(following, Dense):
            raise UsageError(f"layers[{i}] is a Dropout, so a Dense layer must come directly after it")
    if not any(isinstance(layer, Dense) for layer in layers):
        raise UsageError("layers must hold at least one Dense layer")
    return layers
