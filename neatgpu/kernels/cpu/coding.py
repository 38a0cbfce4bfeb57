"""Observations to inputs and outputs to actions. Tables have a column for each lane, and lanes are innermost."""

import math
from typing import Any

import numpy as np

from neatgpu.kernels.activations import UNIT_RANGE_CODES
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.network import Network
from neatgpu.kernels.episodes import CHOICE, SWITCH, Codec
from neatgpu.kernels.layout import Array


@helper
def encode(codec: Codec, observations: Array, values: Array, lanes: int) -> None:
    for i in range(len(observations)):
        mean, scale, seen, inputs = codec.mean[i], codec.scale[i], observations[i], values[i]
        for lane in range(lanes):
            scaled = (seen[lane] - mean) * scale
            inputs[lane] = math.copysign(codec.limit, scaled) if abs(scaled) > codec.limit else scaled


@helper
def add_moments(codec: Codec, observations: Array, lane: int, moments: Array) -> None:
    for i in range(len(observations)):
        offset = observations[i, lane] - codec.mean[i]
        moments[0, i] += offset
        moments[1, i] += offset * offset


@helper
def decode(codec: Codec, network: Network, values: Array, lanes: int, actions: Array) -> None:
    """`actions` has a row for each head, and a spare one that ends as 0 where all outputs are finite, and else NaN."""
    spare = actions[len(codec.heads)]
    for i in range(len(codec.heads)):
        if codec.heads[i].kind == CHOICE:
            _choose(codec.heads[i], network, values, actions[i][:lanes], spare)
        else:
            _scale(codec.heads[i], network, values, actions[i][:lanes])
    for lane in range(lanes):
        spare[lane] = 0.0
    for point in network.output_points:
        output = values[point]
        for lane in range(lanes):
            spare[lane] += 0.0 * output[lane]


@helper
def is_healthy(actions: Array, lane: int) -> bool:
    return bool(actions[len(actions) - 1, lane] == 0.0)


@helper
def _choose(head: Any, network: Network, values: Array, action: Array, highest: Array) -> None:
    first, centre = values[network.output_points[head.first]], head.centre
    for lane in range(len(action)):
        action[lane], highest[lane] = centre, first[lane]
    for option in range(1, head.count):
        output = values[network.output_points[head.first + option]]
        for lane in range(len(action)):
            own, held, chosen = output[lane], highest[lane], action[lane]
            action[lane], highest[lane] = centre + option if own > held else chosen, own if own > held else held


@helper
def _scale(head: Any, network: Network, values: Array, action: Array) -> None:
    point = network.output_points[head.first]
    output, unit_range = values[point], network.neurons[point - network.inputs].activation < UNIT_RANGE_CODES
    switch, centre, radius, low, high = head.kind == SWITCH, head.centre, head.radius, head.low, head.high
    for lane in range(len(action)):
        value = np.float64(output[lane])
        signal = 0.0 if not math.isfinite(value) else 2.0 * value - 1.0 if unit_range else value  # from -1 to 1
        action[lane] = 1.0 * (signal > 0.0) if switch else min(max(centre + radius * signal, low), high)
