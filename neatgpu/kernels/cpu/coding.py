"""Observations to inputs and outputs to actions. Tables have a column for each lane, and lanes are innermost."""

import math
from typing import Any

import numpy as np

from neatgpu.kernels.activations import UNIT_RANGE_CODES
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.network import Network
from neatgpu.kernels.decoding import binary_action, continuous_action, outranks, signal_of
from neatgpu.kernels.episodes import CHOICE, SWITCH, Codec
from neatgpu.kernels.layout import Array

_outranks, _signal_of = helper(outranks), helper(signal_of)
_binary_action, _continuous_action = helper(binary_action), helper(continuous_action)


@helper
def encode(codec: Codec, row: int, observations: Array, first: int, values: Array, lanes: int) -> None:
    """Write a network's inputs from the observations of the lanes that begin at `first`."""
    limit = codec.limit[row]
    for i in range(len(observations)):
        mean, scale, seen, inputs = codec.mean[row, i], codec.scale[row, i], observations[i][first:], values[i]
        for lane in range(lanes):
            scaled = (seen[lane] - mean) * scale
            inputs[lane] = math.copysign(limit, scaled) if abs(scaled) > limit else scaled


@helper
def add_moments(mean: Array, observations: Array, lane: int, moments: Array) -> None:
    for i in range(len(observations)):
        offset = observations[i, lane] - mean[i]
        moments[0, i] += offset
        moments[1, i] += offset * offset


@helper
def decode(heads: Array, network: Network, values: Array, lanes: int, actions: Array, first: int) -> None:
    """Fill a row of `actions` for each head, from the lane `first` on.

    A spare row ends as 0 where all outputs are finite, and else as NaN.
    """
    spare = actions[len(heads)][first:]
    for i in range(len(heads)):
        if heads[i].kind == CHOICE:
            _choose(heads[i], network, values, actions[i][first:][:lanes], spare)
        else:
            _scale(heads[i], network, values, actions[i][first:][:lanes])
    for lane in range(lanes):
        spare[lane] = 0.0
    for point in network.output_points:
        output = values[point]
        for lane in range(lanes):
            spare[lane] += 0.0 * output[lane]


@helper
def choose_allowed(
    heads: Array, network: Network, values: Array, lanes: int, masks: Array, actions: Array, first: int
) -> None:
    """After `decode`, choose again among the options that `masks` allows. If it allows none, take the first."""
    for i in range(len(heads)):
        head = heads[i]
        for lane in range(lanes):
            best, highest = -1, values[0, lane]
            for option in range(head.count):
                output = values[network.output_points[head.first + option], lane]
                better = (masks[head.first + option, first + lane] != 0.0) & ((best < 0) | _outranks(output, highest))
                best, highest = option if better else best, output if better else highest
            actions[i, first + lane] = head.centre + max(best, 0)


@helper
def outputs_are_finite(actions: Array, lane: int) -> bool:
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
            better = _outranks(own, held)
            action[lane], highest[lane] = centre + option if better else chosen, own if better else held


@helper
def _scale(head: Any, network: Network, values: Array, action: Array) -> None:
    point = network.output_points[head.first]
    output, unit_range = values[point], network.neurons[point - network.inputs].activation < UNIT_RANGE_CODES
    switch, centre, radius, low, high = head.kind == SWITCH, head.centre, head.radius, head.low, head.high
    for lane in range(len(action)):
        signal = _signal_of(np.float64(output[lane]), unit_range)
        action[lane] = _binary_action(signal) if switch else _continuous_action(signal, centre, radius, low, high)
