"""From one observation to one action on the CPU, for worker processes and saved policies."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.activations import Activation
from neatgpu.kernels.cpu.activating import addresses_of
from neatgpu.kernels.cpu.coding import add_moments, decode, encode
from neatgpu.kernels.cpu.intrinsics import call_address
from neatgpu.kernels.cpu.jit import kernel
from neatgpu.kernels.cpu.network import Network, network_of, run_network
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.cpu.vectors import FEW
from neatgpu.kernels.episodes import Codec
from neatgpu.kernels.layout import MEMORY, NEURONS, Array, Layout

_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


class _Job(NamedTuple):
    network: Network
    activations: Array
    codec: Codec
    observations: Array
    moments: Array
    values: Array
    noise: Array
    actions: Array


class Actor:
    """One network of a layout, stepped one observation at a time.

    Call `step`, then read `action`, `outputs` or the `observation` it took. What `noise` holds is added to the outputs.
    """

    def __init__(self, layout: Layout, activations: Mapping[int, Activation], genome: int, codec: Codec) -> None:
        sizes = layout.offsets[genome + 1] - layout.offsets[genome]
        self._job = job = _Job(
            network=network_of.py_func(layout, genome),  # type: ignore[attr-defined]
            activations=addresses_of(activations),
            codec=codec.part(genome, genome + 1),
            observations=np.zeros((layout.inputs, 1)),
            moments=np.zeros((2, layout.inputs)),
            values=np.zeros((layout.inputs + sizes[NEURONS] + sizes[MEMORY], FEW), np.float32),
            noise=np.zeros(layout.output_points.shape[1], np.float32),
            actions=np.zeros((len(codec.heads) + 1, 1)),
        )
        self.inputs, self.action = layout.inputs, job.actions[:-1, 0]
        self.moments, self.noise = job.moments, job.noise
        self.observation, self._non_finite = job.observations[:, 0], job.actions[-1].data
        step = _step.step(job, 1, 0)
        self._address, self._memory = step.entry.address, step.memory

    def reset(self) -> None:
        self._job.values.fill(0.0)
        self.moments.fill(0.0)

    def step(self, observation: Array) -> bool:
        """Take a step on one number for each input.

        False if an output was not finite; the action is valid even then.
        """
        flat = observation if observation.dtype in _FLOATS else observation.astype(np.float64)
        _show_and_step(self._address, self._memory, flat, self.observation)
        return bool(self._non_finite[0] == 0.0)

    @property
    def outputs(self) -> Array:
        outputs: Array = self._job.values[self._job.network.output_points, 0]
        return outputs


@ParallelKernel
def _step(job: _Job, lane: int, lanes: int) -> None:
    """One step of the only lane, whose number is 0, like that of the codec's only row."""
    encode(job.codec, lane, job.observations, lane, job.values, lanes)
    add_moments(job.codec.mean[lane], job.observations, lane, job.moments)
    run_network(job.network, job.activations, job.values, lanes)
    for i in range(len(job.noise)):
        job.values[job.network.output_points[i], lane] += job.noise[i]
    decode(job.codec.heads, job.network, job.values, lanes, job.actions, lane)


@kernel
def _show_and_step(address: int, memory: Array, observation: Array, inputs: Array) -> None:
    """Copy an observation in and take a step, in one call.

    A simulator's step leaves the caches cold, so each further call from Python would cost microseconds.
    """
    for i in range(min(len(observation), len(inputs))):
        inputs[i] = observation[i]
    call_address(address, (memory, np.int64(0), np.int64(1)))
