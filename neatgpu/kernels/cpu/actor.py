"""From observation to action on the CPU: shared by compiled rollouts, worker processes and saved policies."""

import math
from collections.abc import Mapping

import numpy as np

from neatgpu.kernels.activations import UNIT_RANGE_CODES, Activation
from neatgpu.kernels.cpu.activating import addresses_of
from neatgpu.kernels.cpu.jit import helper, kernel, specialised
from neatgpu.kernels.cpu.network import Network, network_of, run_network
from neatgpu.kernels.episodes import CHOICE, SWITCH, Codec
from neatgpu.kernels.layout import MEMORY, NEURONS, Array, Layout


class Actor:
    """One network of a layout, stepped one observation at a time.

    Write `observation`, call `step`, then read `action` or `outputs`. What `noise` holds is added to the outputs.
    """

    def __init__(self, layout: Layout, activations: Mapping[int, Activation], genome: int, codec: Codec) -> None:
        sizes = layout.offsets[genome + 1] - layout.offsets[genome]
        self.observation = np.zeros(layout.inputs)
        self.action = np.zeros(len(codec.heads))
        self.moments = np.zeros((2, layout.inputs))
        self._values = np.zeros((layout.inputs + sizes[NEURONS] + sizes[MEMORY], 1), np.float32)
        self._network = network_of.py_func(layout, genome)  # type: ignore[attr-defined]
        self.noise = np.zeros(layout.output_points.shape[1], np.float32)
        buffers = (self.observation, self.noise, self.action, self.moments, self._values)
        self._arguments = (self._network, addresses_of(activations), codec, buffers)
        self._step = specialised(_step, self._arguments)

    def reset(self) -> None:
        self._values.fill(0.0)
        self.moments.fill(0.0)

    def step(self) -> bool:
        """False if an output was not finite. The action is valid even then."""
        return bool(self._step(*self._arguments))

    @property
    def outputs(self) -> Array:
        outputs: Array = self._values[self._network.output_points, 0]
        return outputs


@kernel
def _step(network: Network, activations: Array, codec: Codec, buffers: tuple[Array, ...]) -> bool:
    observation, noise, action, moments, values = buffers
    lane = values.shape[1] - 1  # not a literal 0, for which Numba would compile the helpers again
    encode(codec, observation, values, lane, moments)
    run_network(network, activations, values, lane + 1)
    for i in range(len(noise)):
        values[network.output_points[i], lane] += noise[i]
    return decode(codec, network, values, lane, action)


@helper
def encode(codec: Codec, observation: Array, values: Array, lane: int, moments: Array) -> None:
    """Write a lane's inputs, and add the observation to `moments` unless that is empty."""
    for i in range(len(observation)):
        offset = observation[i] - codec.mean[i]
        scaled = offset * codec.scale[i]
        values[i, lane] = -codec.limit if scaled < -codec.limit else codec.limit if scaled > codec.limit else scaled
        if moments.shape[1]:
            moments[0, i] += offset
            moments[1, i] += offset * offset


@helper
def decode(codec: Codec, network: Network, values: Array, lane: int, action: Array) -> bool:
    """Write a lane's action. False if one of its outputs is not finite."""
    for i in range(len(codec.heads)):
        head = codec.heads[i]
        if head.kind == CHOICE:
            action[i] = head.centre + _argmax(network, values, lane, head.first, head.count)
            continue
        signal = _signal(network, values, lane, head.first)
        if head.kind == SWITCH:
            action[i] = signal > 0.0
        else:
            action[i] = min(max(head.centre + head.radius * signal, head.low), head.high)
    finite = True
    for point in network.output_points:
        finite &= math.isfinite(values[point, lane])
    return finite


@helper
def _argmax(network: Network, values: Array, lane: int, first: int, count: int) -> int:
    best, highest = 0, values[network.output_points[first], lane]
    for option in range(1, count):
        output = values[network.output_points[first + option], lane]
        if output > highest:
            best, highest = option, output
    return best


@helper
def _signal(network: Network, values: Array, lane: int, output: int) -> float:
    """An output on the scale of -1 to 1."""
    point = network.output_points[output]
    value = np.float64(values[point, lane])
    if not math.isfinite(value):
        return 0.0
    return float(2.0 * value - 1.0 if network.neurons[point - network.inputs].activation < UNIT_RANGE_CODES else value)
