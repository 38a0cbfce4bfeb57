"""A whole population of networks, ready to run on either device."""

import copy
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.activations import Activation
from neatgpu.kernels.cpu.actor import Actor
from neatgpu.kernels.cpu.forward import forward as cpu_forward
from neatgpu.kernels.cpu.rollout import rollout as cpu_rollout
from neatgpu.kernels.devices import DeviceName, choose_device, is_gpu_array, require_memory, to_host
from neatgpu.kernels.episodes import Codec, Episodes, Outcomes, Physics
from neatgpu.kernels.layout import CONNECTIONS, MEMORY, NEURONS, Array, Layout, weight_mask

if TYPE_CHECKING:
    from neatgpu.kernels.cuda.networks import DeviceNetworks


def read_only(array: Array) -> Array:
    """A view for callers, who must not edit what kernels trust and the GPU holds a copy of."""
    view = array.view()
    view.flags.writeable = False
    return view


def as_float32(name: str, value: Any) -> Any:
    """A contiguous float32 array on the device where `value` lives."""
    if is_gpu_array(value):
        return value.astype(np.float32, order="C", copy=False)
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise UsageError(f"{name} must be a rectangular array of numbers, got {describe(value)}")
    return np.require(array, np.float32, ["C", "A", "W"])


class FlatPopulation:
    """The expressed part of every genome as flat arrays. Get one from `Population.flatten()`."""

    def __init__(self, layout: Layout, activations: Mapping[int, Activation]) -> None:
        self._layout = layout
        self._activations = activations
        self._device: DeviceName = "cpu"

    def __len__(self) -> int:
        return len(self._layout.output_points)

    def __repr__(self) -> str:
        return f"<FlatPopulation of {len(self)} networks, {self.inputs} -> {self.outputs}>"

    @property
    def inputs(self) -> int:
        return self._layout.inputs

    @property
    def outputs(self) -> int:
        return int(self._layout.output_points.shape[1])

    @property
    def connection_points(self) -> Array:
        """For each connection, the value of its network that it reads."""
        return read_only(self._layout.connection_points)

    @property
    def connection_neuron_i(self) -> Array:
        """For each connection, the neuron of its network that it feeds."""
        return read_only(self._layout.connection_neuron_i)

    @property
    def connection_offsets(self) -> Array:
        return read_only(self._layout.offsets[:, CONNECTIONS])

    @property
    def neuron_offsets(self) -> Array:
        return read_only(self._layout.offsets[:, NEURONS])

    @property
    def parameters(self) -> Array:
        """For each network its weights and then its biases, in one float32 vector."""
        return read_only(self._layout.parameters)

    @property
    def parameter_offsets(self) -> Array:
        return read_only(self.connection_offsets + self.neuron_offsets)

    @property
    def weights(self) -> Array:
        return read_only(self.parameters[weight_mask(self._layout)])

    @property
    def biases(self) -> Array:
        return read_only(self.parameters[~weight_mask(self._layout)])

    def with_parameters(self, parameters: ArrayLike) -> "FlatPopulation":
        """The same networks with other weights and biases."""
        values = as_float32("parameters", to_host(parameters))
        if values.shape != self.parameters.shape:
            raise UsageError(f"parameters must have shape {self.parameters.shape}, got {values.shape}")
        return FlatPopulation(self._layout._replace(parameters=values.copy()), self._activations).to(self._device)

    def to(self, device: str) -> "FlatPopulation":
        """The same networks, running NumPy inputs on `device` and returning NumPy outputs."""
        moved = copy.copy(self)
        moved._device = choose_device(device).name
        return moved

    def forward(self, x: ArrayLike) -> Any:
        """(batch, inputs) or (genomes, batch, inputs) to (genomes, batch, outputs), from a cleared state.

        CuPy in runs on the GPU and stays there.
        """
        return self._run(self._checked_inputs(x), None)[0]

    def step(self, x: ArrayLike, state: Any = None) -> tuple[Any, Any]:
        """Like `forward`, and also returns the state to pass to the next step. `None` starts from zero.

        Column `i` of the state belongs to row `i` of the batch; zero it to reset that row.
        """
        inputs = self._checked_inputs(x)
        shape = (int(self._layout.offsets[-1, MEMORY]), inputs.shape[1])
        if state is None:
            return self._run(inputs, np.zeros_like(inputs, shape=shape))
        state = as_float32("state", state)
        if state.shape != shape:
            raise UsageError(f"state must have shape {shape} for these networks and this batch, got {state.shape}")
        if is_gpu_array(state) != is_gpu_array(inputs):
            raise UsageError("x and state must both be NumPy arrays or both be CuPy arrays")
        return self._run(inputs, state.copy())

    def _checked_inputs(self, x: ArrayLike) -> Any:
        inputs = as_float32("x", x)
        if inputs.ndim not in (2, 3) or inputs.shape[-1] != self.inputs or inputs.shape[:-2] not in ((), (len(self),)):
            expected = f"(batch, {self.inputs}) or ({len(self)}, batch, {self.inputs})"
            raise UsageError(f"x must have shape {expected}, got {inputs.shape}")
        return inputs if inputs.ndim == 3 else inputs[None]

    def _run(self, x: Any, state: Any) -> tuple[Any, Any]:
        if is_gpu_array(x):
            return self._on_gpu.forward(x, state), state
        rows = x.shape[1]
        require_memory(4 * len(self) * rows * self.outputs, f"the output of {len(self):,} networks on {rows:,} rows")
        if self._device == "cuda":
            return self._on_gpu.forward_from_host(x, state)
        return cpu_forward(self._layout, self._activations, x, state), state

    @functools.cached_property
    def _on_gpu(self) -> "DeviceNetworks":
        from neatgpu.kernels.cuda.networks import DeviceNetworks

        return DeviceNetworks(self._layout, self._activations)


def rollout(networks: FlatPopulation, physics: Physics, codec: Codec, episodes: Episodes) -> Outcomes:
    """Let every network play every episode, on the networks' device."""
    if networks._device == "cuda":
        return networks._on_gpu.rollout(physics, codec, episodes)
    return cpu_rollout(networks._layout, networks._activations, physics, codec, episodes)


def layout_of(networks: FlatPopulation) -> Layout:
    return networks._layout


def actor(networks: FlatPopulation, genome: int, codec: Codec) -> Actor:
    return Actor(networks._layout, networks._activations, genome, codec)
