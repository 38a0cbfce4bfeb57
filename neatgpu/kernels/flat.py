"""A whole population of networks, ready to run on either device."""

import copy
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.errors import UsageError, quantity
from neatgpu.kernels.activations import Activation
from neatgpu.kernels.costs import Cost
from neatgpu.kernels.cpu.actor import Actor
from neatgpu.kernels.cpu.dynamics import steps_of
from neatgpu.kernels.cpu.forward import forward as cpu_forward
from neatgpu.kernels.cpu.lanes import simulation_of
from neatgpu.kernels.cpu.rollout import rollout as cpu_rollout
from neatgpu.kernels.devices import DeviceName, array_module, as_float32, choose_device, copy_across, is_gpu_array
from neatgpu.kernels.dynamics import Dynamics
from neatgpu.kernels.episodes import Codec, Episodes, Outcomes, Physics, empty_outcomes
from neatgpu.kernels.exploration import Experience, Noise, new_exploration
from neatgpu.kernels.gradients import Engine, Rows
from neatgpu.kernels.layout import CONNECTIONS, MEMORY, NEURONS, Array, Layout, layout_part, weight_mask
from neatgpu.kernels.pending import Pending, ready
from neatgpu.kernels.propagation import UNSCORED, Propagation, Sums
from neatgpu.kernels.topologies import Replicas, Topologies
from neatgpu.memory import require_memory

if TYPE_CHECKING:
    from neatgpu.kernels.cuda.networks import DeviceNetworks


def read_only(array: Array) -> Array:
    """A read-only view, since callers must not edit what kernels trust and the GPU holds a copy of."""
    view = array.view()
    view.flags.writeable = False
    return view


_Topologies = Topologies  # its name in the first release's pickles


class FlatPopulation:
    """The expressed part of every genome as flat, read-only arrays, which run all networks at once on either device.

    Get one from `Population.flatten()`, since the constructor's `layout`, `activations` and `dynamics` are not public.
    CuPy inputs always run on the GPU, and their results stay there.
    """

    def __init__(self, layout: Layout, activations: Mapping[int, Activation], dynamics: Dynamics | None = None) -> None:
        self._shape = Topologies(layout, activations, dynamics)
        self._values: dict[str, Any] = {"cpu": layout.parameters}  # by device; copied across when first needed
        self._device: DeviceName = "cpu"

    def __len__(self) -> int:
        return len(self._shape.layout.output_points)

    def __repr__(self) -> str:
        return f"<FlatPopulation of {quantity(len(self), 'network')}, {self.inputs} -> {self.outputs}>"

    @property
    def inputs(self) -> int:
        """The number of inputs of each network."""
        return self._shape.layout.inputs

    @property
    def outputs(self) -> int:
        """The number of outputs of each network."""
        return int(self._shape.layout.output_points.shape[1])

    @property
    def connection_points(self) -> Array:
        """For each connection, the value of its network that it reads."""
        return read_only(self._shape.layout.connection_points)

    @property
    def connection_neuron_i(self) -> Array:
        """For each connection, the neuron of its network that it feeds."""
        return read_only(self._shape.layout.connection_neuron_i)

    @property
    def connection_offsets(self) -> Array:
        """Where each network's connections begin in `weights` and the like, and then their total."""
        return read_only(self._shape.layout.offsets[:, CONNECTIONS])

    @property
    def neuron_offsets(self) -> Array:
        """Where each network's neurons begin in `biases`, and then the total."""
        return read_only(self._shape.layout.offsets[:, NEURONS])

    @property
    def parameters(self) -> Array:
        """For each network its weights and then its biases, in one float32 NumPy vector."""
        return read_only(self._values_on("cpu"))

    @property
    def parameter_offsets(self) -> Array:
        """Where each network's part of `parameters` begins, and then the total."""
        return read_only(self.connection_offsets + self.neuron_offsets)

    @property
    def weights(self) -> Array:
        """The weights of all networks, end to end."""
        return read_only(self.parameters[weight_mask(self._shape.layout)])

    @property
    def biases(self) -> Array:
        """The biases of all networks, end to end."""
        return read_only(self.parameters[~weight_mask(self._shape.layout)])

    def with_parameters(self, parameters: ArrayLike) -> "FlatPopulation":
        """The same networks with another vector of `parameters`. A CuPy array does not leave the GPU for that."""
        values, shape = as_float32("parameters", parameters), self._shape.layout.parameters.shape
        if values.shape != shape:
            raise UsageError(f"parameters must have shape {shape}, got {values.shape}")
        return viewing(self, values.copy())

    def to(self, device: str) -> "FlatPopulation":
        """The same networks, running NumPy inputs on `device`, such as `"cuda"`, and returning NumPy outputs."""
        name = choose_device(device).name
        if name == self._device:
            return self
        moved = copy.copy(self)
        moved._device = name
        return moved

    def forward(self, x: ArrayLike, *, time_axis: int | None = None) -> Any:
        """Run every network from a cleared state, and return the outputs as (genomes, batch, outputs).

        Args:
            x: The inputs, as (batch, inputs) for all networks or as (genomes, batch, inputs).
            time_axis: The axis of `x` that counts the steps of sequences, which the outputs then have too. `x` is then
                (steps, inputs), (steps, batch, inputs) or (batch, steps, inputs). The last two may have an axis of
                genomes in front, which is counted. Without it, recurrent connections read zero.
        """
        if time_axis is not None:
            return self._rows(x, time_axis).outputs()
        return self._run(self._checked_inputs(x), None)[0]

    def loss(self, x: ArrayLike, target: ArrayLike, cost: str | Cost = "mse", *, time_axis: int | None = None) -> Array:
        """Each network's cost, as a mean over rows, steps and outputs.

        Args:
            x, time_axis: As for `forward`.
            target: What the cost compares each row's outputs with. It is shared by all networks, or has a first axis of
                genomes. One number for each row needs no last axis.
            cost: `"mse"` takes a number for each output as its target, `"sigmoid_cross_entropy"` a probability for each
                output, and `"softmax_cross_entropy"` a class or a probability for each output. `"log_likelihood"` and
                `"ppo_clip"` are `LogLikelihood()` and `PPOClip()` of `neatgpu.learning`. All but `"mse"` take the
                outputs as logits. A function `cost(y, target)` of your own gets `y` as (genomes, steps, rows, outputs),
                for some rows at a time, and returns each row's loss and the derivative of that by `y`.
        """
        return self._rows(x, time_axis).loss(target, cost, backward=False).loss

    def loss_and_gradient(
        self, x: ArrayLike, target: ArrayLike, cost: str | Cost = "mse", *, time_axis: int | None = None
    ) -> tuple[Array, Array]:
        """Each network's loss, and a gradient that is laid out like `parameters`.

        `x`, `target`, `cost` and `time_axis` are as for `loss`.
        """
        loss, gradient = self._rows(x, time_axis).loss(target, cost, backward=True)
        return loss, gradient

    def vjp(
        self, x: ArrayLike, cotangent: ArrayLike, *, time_axis: int | None = None, inputs: bool = True
    ) -> tuple[Array, Array]:
        """The derivatives of `(forward(x) * cotangent).sum()` by `parameters`, and for each network by `x`.

        Args:
            x, time_axis: As for `forward`.
            cotangent: An array like the outputs, with or without their axis of genomes.
            inputs: With False the derivatives by `x`, which can be large, are None.
        """
        return self._rows(x, time_axis).vjp(cotangent, inputs)

    def step(self, x: ArrayLike, state: Any = None) -> tuple[Array, Array]:
        """Take one step of recurrent networks, and return the outputs and the state for the next step.

        Args:
            x: As for `forward`.
            state: What the last step returned, or None to start from zero. Its column `i` belongs to row `i` of the
                batch, so zero that column to reset the row.
        """
        inputs = self._checked_inputs(x)
        shape = (memory_slots(self), inputs.shape[1])
        if state is None:
            return self._run(inputs, np.zeros_like(inputs, shape=shape))
        state = as_float32("state", state)
        if state.shape != shape:
            raise UsageError(f"state must have shape {shape} for these networks and this batch, got {state.shape}")
        if is_gpu_array(state) != is_gpu_array(inputs):
            raise UsageError("x and state must both be NumPy arrays or both be CuPy arrays")
        return self._run(inputs, state.copy())

    def _as_inputs(self, x: ArrayLike) -> Array:
        inputs: Array = as_float32("x", x)
        return inputs

    def _checked_inputs(self, x: ArrayLike) -> Array:
        inputs = self._as_inputs(x)
        if inputs.ndim not in (2, 3) or inputs.shape[-1] != self.inputs or inputs.shape[:-2] not in ((), (len(self),)):
            expected = f"(batch, {self.inputs}) or ({len(self)}, batch, {self.inputs})"
            raise UsageError(f"x must have shape {expected}, got {inputs.shape}")
        return inputs if inputs.ndim == 3 else inputs[None]

    def _run(self, x: Array, state: Any) -> tuple[Any, Any]:
        if is_gpu_array(x):
            return self._on_gpu.forward(x, state), state
        rows = x.shape[1]
        require_memory(4 * len(self) * rows * self.outputs, f"the output of {len(self):,} networks on {rows:,} rows")
        if self._device == "cuda":
            return self._on_gpu.forward_from_host(x, state)
        return cpu_forward(self._layout, self._shape.activations, x, state), state

    def _rows(self, x: ArrayLike, time_axis: int | None) -> Rows:
        device = "cuda" if is_gpu_array(x) else self._device
        passes, fused = functools.partial(propagate, self), self._shape.dynamics is None
        engine = Engine(len(self), self.inputs, self.outputs, device, passes, fused)
        return Rows(engine, self._as_inputs(x), time_axis)

    def _values_on(self, device: str) -> Any:
        if device not in self._values:
            self._values[device] = copy_across(next(iter(self._values.values())))
        return self._values[device]

    @property
    def _layout(self) -> Layout:
        layout, dynamics = self._shape.layout, self._shape.dynamics
        extras = layout.extras._replace(steps=steps_of(dynamics)) if layout.extras and dynamics else None
        return layout._replace(parameters=self._values_on("cpu"), extras=extras)

    @property
    def _on_gpu(self) -> "DeviceNetworks":
        uploaded = self._values.get("cpu") is self._shape.layout.parameters
        return self._shape.on_gpu if uploaded else self._shape.on_gpu.with_parameters(self._values_on("cuda"))


def viewing(networks: FlatPopulation, values: Array) -> FlatPopulation:
    """The networks on a parameter vector that is not copied. If it changes, run them only on its device."""
    other = copy.copy(networks)
    other._values = {"cuda" if is_gpu_array(values) else "cpu": values}
    return other


def as_they_are_now(networks: FlatPopulation) -> FlatPopulation:
    """Networks from `viewing`, without the copy of an earlier vector that another device may hold."""
    return viewing(networks, next(iter(networks._values.values())))


def propagate(networks: FlatPopulation, job: Propagation) -> Sums:
    """Run a forward and perhaps a backward pass, on the device of the job's arrays."""
    if networks._shape.dynamics is not None:
        return _stepped_through(networks, job)
    if is_gpu_array(job.x):
        return networks._on_gpu.propagate(job)
    return networks._shape.propagator(networks._values_on("cpu"), job)


def _stepped_through(networks: FlatPopulation, job: Propagation) -> Sums:
    """The outputs of networks that the gradient kernels do not hold, one step at a time."""
    if job.backward or job.scoring != UNSCORED or job.resets is not None or job.state is not None:
        refuse_dynamics(networks, "gradients cannot pass through")
    xp, (_, steps, _, rows) = array_module(job.x), job.x.shape
    state = xp.zeros((memory_slots(networks), rows), np.float32)
    for step in range(steps):
        y, state = networks._run(xp.ascontiguousarray(job.x[:, step].swapaxes(1, 2)), state)
        job.y[:, step] = y.swapaxes(1, 2)
    return Sums(xp.zeros(len(networks), np.float32), xp.zeros(0, np.float32))


def refuse_dynamics(networks: FlatPopulation, cannot: str) -> None:
    """Raise if the networks have a user's model or aggregation. `cannot` begins the sentence that ends with it."""
    if networks._shape.dynamics is not None:
        raise UsageError(f"{cannot} {networks._shape.dynamics.description}")


def dynamics_of(networks: FlatPopulation) -> Dynamics | None:
    return networks._shape.dynamics


def rollout(networks: FlatPopulation, physics: Physics, codec: Codec, episodes: Episodes) -> Pending[Outcomes]:
    """Let every network play every episode, on the networks' device."""
    if networks._device == "cuda":
        return networks._on_gpu.rollout(physics, codec, episodes)
    outcomes = empty_outcomes((len(networks), len(episodes.starts)), physics, episodes)
    cpu_rollout(simulation_of(networks._layout, networks._shape.activations, physics, codec, episodes), outcomes, None)
    return ready(outcomes)


def explore(networks: FlatPopulation, physics: Physics, codec: Codec, episodes: Episodes, noise: Noise) -> Experience:
    """Gather experience on the device of the noise, where it stays."""
    if is_gpu_array(noise.draws):
        return networks._on_gpu.explore(physics, codec, episodes, noise)
    simulation = simulation_of(networks._layout, networks._shape.activations, physics, codec, episodes)
    outcomes = empty_outcomes((len(networks), noise.draws.shape[2]), physics, episodes)
    exploration = new_exploration(noise, outcomes, networks.inputs)
    cpu_rollout(simulation, outcomes, exploration)
    return exploration.experience


def replicas_of(networks: FlatPopulation, owners: Array) -> Replicas:
    """The topologies for networks of which number `i` is like `networks[owners[i]]`."""
    return Replicas(networks._layout, networks._shape.activations, owners, dynamics_of(networks))


def networks_on(topologies: Topologies, parameters: Array) -> FlatPopulation:
    """Networks with these topologies, on a parameter vector of either device that is not copied."""
    networks = FlatPopulation.__new__(FlatPopulation)
    networks._shape, networks._device = topologies, "cpu"
    networks._values = {"cuda" if is_gpu_array(parameters) else "cpu": parameters}
    return networks


def part_of(networks: FlatPopulation, first: int, end: int) -> FlatPopulation:
    """The networks from `first` up to `end`, in a form that is small to pickle."""
    if isinstance(networks._shape, Replicas):
        return networks_on(*networks._shape.selected(np.arange(first, end), networks._values_on("cpu"))[:2])
    return FlatPopulation(layout_part(networks._layout, first, end), networks._shape.activations, dynamics_of(networks))


def exposing_all_values(network: FlatPopulation) -> FlatPopulation:
    """A lone network whose outputs are all its neurons, in their flat order."""
    layout = network._layout
    points = layout.inputs + np.arange(len(layout.neurons), dtype=np.int32)
    return FlatPopulation(layout._replace(output_points=points[None]), network._shape.activations, dynamics_of(network))


def layout_of(networks: FlatPopulation) -> Layout:
    return networks._layout


def memory_slots(networks: FlatPopulation) -> int:
    return int(networks._shape.layout.offsets[-1, MEMORY])


def device_of(networks: FlatPopulation) -> DeviceName:
    return networks._device


def actor(networks: FlatPopulation, genome: int, codec: Codec) -> Actor:
    return Actor(networks._layout, networks._shape.activations, genome, codec)
