"""A stack of dense layers, as users see it."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from neatgpu.errors import UsageError, describe, whole_number
from neatgpu.genome.genome import Genome
from neatgpu.kernels.costs import Cost, checked_target, chosen_cost
from neatgpu.kernels.devices import DeviceName, array_module, choose_device, is_gpu_array, to_device
from neatgpu.kernels.layout import Array
from neatgpu.learning import dense_passes
from neatgpu.learning.descent import Part, descend, new_descent
from neatgpu.learning.dropout import kept_units, shrunk
from neatgpu.learning.layers import Layer, dense_stages, stages_of
from neatgpu.learning.optimizers import Optimizer, checked_optimizer, moment_count
from neatgpu.learning.stack_genome import genome_of
from neatgpu.learning.stack_state import StackState, checked_dtype, first_state, stack_section, state_from_section
from neatgpu.memory import require_memory
from neatgpu.storage.archive import opened_archive, write_archive
from neatgpu.storage.files import StrPath

_TEMPORARIES = 4  # arrays of one size that an activation, a cost or an update holds at once


class Stack:
    """A network of fixed shape, whose layers run one after another through BLAS on the CPU or cuBLAS on the GPU.

    NumPy inputs give NumPy outputs on either device. CuPy inputs run on the GPU, and their results stay there.

    Args:
        inputs: The number of inputs.
        layers: Its `Dense`, `Dropout` and `MinMax` layers, in order.
        seed: Picks the first parameters and the units to drop, which are the same on both devices.
        dtype: NumPy's float32 or float64.
        device: `"cpu"`, `"cuda"` or `"auto"`.
    """

    def __init__(
        self, inputs: int, layers: Iterable[Layer], *, seed: int, dtype: DTypeLike = np.float32, device: str = "cpu"
    ) -> None:
        chosen = choose_device(device).name
        self._adopt(first_state(stages_of(inputs, layers), whole_number("seed", seed), checked_dtype(dtype)), chosen)

    def _adopt(self, state: StackState, device: DeviceName) -> None:
        with _memory_for("the stack"):
            self._state = state if device == _device_of(state.parameters) else state.copied_to(device)

    @classmethod
    def _of(cls, state: StackState, device: DeviceName) -> "Stack":
        stack = cls.__new__(cls)
        stack._adopt(state, device)
        return stack

    def __repr__(self) -> str:
        widths = [self.inputs, *(stage.outputs for stage in dense_stages(self._state.stages))]
        return f"<Stack {' -> '.join(map(str, widths))}, {self.parameters.dtype} on {self.device}>"

    @property
    def inputs(self) -> int:
        """The number of inputs."""
        return self._state.stages[0].inputs

    @property
    def outputs(self) -> int:
        """The number of outputs."""
        return self._state.stages[-1].outputs

    @property
    def layers(self) -> tuple[Layer, ...]:
        """The layers that it was built with."""
        return tuple(stage.layer for stage in self._state.stages)

    @property
    def device(self) -> DeviceName:
        """Whether its parameters are on the `"cpu"` or on `"cuda"`."""
        return _device_of(self.parameters)

    @property
    def parameters(self) -> Array:
        """For each dense layer its weights and then its biases, in one vector. Editing it edits the stack."""
        return self._state.parameters

    @property
    def weights(self) -> tuple[Any, ...]:
        """For each dense layer a view of `parameters`, as (units, inputs)."""
        return tuple(stage.weights(self.parameters) for stage in dense_stages(self._state.stages))

    @property
    def biases(self) -> tuple[Any, ...]:
        """For each dense layer a view of `parameters`, with a number for each unit."""
        return tuple(stage.biases(self.parameters) for stage in dense_stages(self._state.stages))

    @property
    def steps(self) -> int:
        """How many training steps it has been through, skipped ones included."""
        return self._state.steps

    @property
    def skipped_steps(self) -> int:
        """How many steps changed nothing, because their gradient or their result was not finite."""
        return int(self._state.skipped_steps[0])

    def forward(self, x: ArrayLike) -> Any:
        """The outputs for `x` of (batch, inputs), as (batch, outputs), with no unit dropped."""
        rows, device = self._checked_inputs(x), self._device_for(x)
        with self._computing(len(rows), device, _TEMPORARIES * self._widest() * len(rows)):
            y = dense_passes.forward(self._state.stages, to_device(self.parameters, device), to_device(rows, device))
        return to_device(y, _device_of(x))

    def loss_and_gradient(self, x: ArrayLike, target: ArrayLike, cost: str | Cost = "mse") -> tuple[Any, Any]:
        """The mean loss of `forward(x)`, and a gradient that is laid out like `parameters`.

        `x` is as for `forward`, and `target` and `cost` are as for `FlatPopulation.loss`.
        """
        rows, function, device = self._checked_inputs(x), chosen_cost(cost), self._device_for(x)
        with self._computing(len(rows), device, self._tape_size(len(rows)) + len(self.parameters)):
            arrays = (self.parameters, rows, self._checked_target(target, function, len(rows)))
            parameters, rows, wanted = (to_device(each, device) for each in arrays)
            loss, gradient = dense_passes.loss_and_gradient(self._state.stages, parameters, rows, wanted, function)
        return loss if is_gpu_array(x) else float(loss), to_device(gradient, _device_of(x))

    def train_step(self, x: ArrayLike, target: ArrayLike, optimizer: Optimizer, cost: str | Cost = "mse") -> Any:
        """Update the stack in place, and return the loss from before, with this step's units dropped.

        Args:
            x, target, cost: As for `loss_and_gradient`.
            optimizer: An `SGD`, `Nesterov` or `Adam`. The stack holds the moments, so the rate may change from step to
                step. An optimiser of another kind than the last starts from zero moments.
        """
        checked_optimizer(optimizer)
        state, rows, function, device = self._state, self._checked_inputs(x), chosen_cost(cost), self.device
        if self._device_for(x) != device:
            raise UsageError('x is on the GPU but the stack is on the CPU; train the copy that .to("cuda") returns')
        update_size = (_TEMPORARIES + 2 * moment_count(type(optimizer))) * len(self.parameters)
        with self._computing(len(rows), device, self._tape_size(len(rows)) + update_size):
            rows, wanted = to_device(rows, device), to_device(self._checked_target(target, function, len(rows)), device)
            kept = kept_units(state.stages, state.seed, state.steps)
            stages, places = shrunk(state.stages, kept, array_module(rows)) if kept else (state.stages, None)
            part = Part(state.parameters, places)
            loss, gradient = dense_passes.loss_and_gradient(stages, part.values, rows, wanted, function)
            if state.descent is None or state.descent.optimizer != type(optimizer).__name__:
                state.descent = new_descent(optimizer, state.stages, state.parameters)
            state.skipped_steps += ~descend(part, gradient, optimizer, state.descent)
        state.steps += 1
        return loss if is_gpu_array(x) else float(loss)

    def to(self, device: str) -> "Stack":
        """A copy on `device`, which trains on from the same state."""
        chosen = choose_device(device).name
        with _memory_for("a copy of the stack"):
            return self._of(self._state.copied_to(chosen), chosen)

    def to_genome(self) -> Genome:
        """A genome that computes `forward`, in float32."""
        return genome_of(self._state.stages, to_device(self.parameters, "cpu"))

    def save(self, path: StrPath) -> None:
        """Write the stack, with the state of its training, to the `.npz` file at `path`."""
        write_archive(path, {"stack": stack_section(self._state)})

    @classmethod
    def load(cls, path: StrPath, *, device: str = "cpu") -> "Stack":
        """Read the stack that `save` wrote to `path`, onto `device`."""
        chosen = choose_device(device).name
        with opened_archive(path, "stack") as sections:
            return cls._of(state_from_section(sections["stack"]), chosen)

    def _device_for(self, x: object) -> DeviceName:
        return "cuda" if is_gpu_array(x) else self.device

    def _checked_inputs(self, x: ArrayLike) -> Array:
        rows = _as_floats("x", x, self.parameters.dtype)
        if rows.ndim != 2 or rows.shape[1] != self.inputs or not len(rows):
            raise UsageError(f"x must have shape (batch, {self.inputs}) with at least one row, got {rows.shape}")
        return rows

    def _checked_target(self, target: ArrayLike, cost: Cost, rows: int) -> Any:
        return checked_target(cost, _as_floats("target", target, self.parameters.dtype), self.outputs, ((rows,),))

    def _widest(self) -> int:
        return max(stage.outputs for stage in self._state.stages)

    def _tape_size(self, rows: int) -> int:
        return rows * (2 * sum(stage.outputs for stage in self._state.stages) + _TEMPORARIES * self._widest())

    @contextlib.contextmanager
    def _computing(self, rows: int, device: DeviceName, numbers: int) -> Iterator[None]:
        """Check the memory for a block that holds about so many `numbers`.

        Overflow inside it is no error: it shows in the result.
        """
        purpose = f"running this stack on {rows:,} rows"
        if device == "cpu":
            require_memory(numbers * self.parameters.itemsize, purpose)
        with _memory_for(purpose), np.errstate(all="ignore"):
            yield


@contextlib.contextmanager
def _memory_for(purpose: str) -> Iterator[None]:
    """Turn a lack of memory inside the block into a message.

    The GPU refuses an allocation at once, so it needs no estimate.
    """
    try:
        yield
    except MemoryError as error:
        raise UsageError(f"{purpose} needs more memory than is free ({error})") from None


def _device_of(value: object) -> DeviceName:
    return "cuda" if is_gpu_array(value) else "cpu"


def _as_floats(name: str, value: Any, dtype: np.dtype[Any]) -> Array:
    """A contiguous array on the device where `value` lives."""
    try:
        array = value if is_gpu_array(value) else np.asarray(value)
    except (ValueError, TypeError):
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise UsageError(f"{name} must be a rectangular array of numbers, got {describe(value)}")
    if not is_gpu_array(array) and (array.dtype != dtype or not array.flags.c_contiguous):
        require_memory(array.size * dtype.itemsize, f"a copy of {name}")
    with _memory_for(name):
        return array.astype(dtype, order="C", copy=False)
