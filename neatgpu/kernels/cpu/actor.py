"""From one observation to one action on the CPU, for worker processes and saved policies."""

from collections.abc import Mapping

import numpy as np

from neatgpu.kernels.activations import Activation
from neatgpu.kernels.cpu.activating import addresses_of
from neatgpu.kernels.cpu.coding import add_moments, decode, encode, is_healthy
from neatgpu.kernels.cpu.jit import kernel, specialised
from neatgpu.kernels.cpu.network import Network, network_of, run_network
from neatgpu.kernels.cpu.vectors import FEW
from neatgpu.kernels.episodes import Codec
from neatgpu.kernels.layout import MEMORY, NEURONS, Array, Layout


class Actor:
    """One network of a layout, stepped one observation at a time.

    Write `observation`, call `step`, then read `action` or `outputs`. What `noise` holds is added to the outputs.
    """

    def __init__(self, layout: Layout, activations: Mapping[int, Activation], genome: int, codec: Codec) -> None:
        sizes = layout.offsets[genome + 1] - layout.offsets[genome]
        observations, actions = np.zeros((layout.inputs, 1)), np.zeros((len(codec.heads) + 1, 1))
        self.observation, self.action = observations[:, 0], actions[:-1, 0]
        self.moments = np.zeros((2, layout.inputs))
        self._values = np.zeros((layout.inputs + sizes[NEURONS] + sizes[MEMORY], FEW), np.float32)
        self._network = network_of.py_func(layout, genome)  # type: ignore[attr-defined]
        self.noise = np.zeros(layout.output_points.shape[1], np.float32)
        buffers = (observations, self.noise, actions, self.moments, self._values)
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
    observations, noise, actions, moments, values = buffers
    lanes = observations.shape[1]  # not a literal 1, for which Numba would compile the helpers again
    encode(codec, observations, values, lanes)
    add_moments(codec, observations, lanes - 1, moments)
    run_network(network, activations, values, lanes)
    for i in range(len(noise)):
        values[network.output_points[i], 0] += noise[i]
    decode(codec, network, values, lanes, actions)
    return is_healthy(actions, lanes - 1)
