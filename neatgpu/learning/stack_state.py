"""Everything that a stack is, and its section in an archive."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from neatgpu.errors import UsageError, describe, whole_number
from neatgpu.kernels.cpu.random import Purpose, generator
from neatgpu.kernels.devices import to_device
from neatgpu.kernels.layout import Array
from neatgpu.learning.descent import Descent, counts_length
from neatgpu.learning.layers import Dense, Dropout, Layer, MinMax, Stage, dense_stages, stages_of
from neatgpu.learning.optimizers import OPTIMIZERS, moment_count
from neatgpu.memory import require_memory
from neatgpu.storage.archive import column

_Kind = TypeVar("_Kind")
_LAYERS: dict[str, Callable[..., Layer]] = {"Dense": Dense, "Dropout": Dropout, "MinMax": MinMax}


@dataclass
class StackState:
    stages: tuple[Stage, ...]
    seed: int
    parameters: Array
    skipped_steps: Array  # an array of one, so that counting does not make the host wait for the GPU
    steps: int = 0
    descent: Descent | None = None

    def copied_to(self, device: str) -> "StackState":
        def copied(array: Array) -> Any:
            moved = to_device(array, device)
            return array.copy() if moved is array else moved

        descent = self.descent
        if descent is not None:
            descent = Descent(descent.optimizer, copied(descent.counts), tuple(map(copied, descent.moments)))
        return dataclasses.replace(
            self, parameters=copied(self.parameters), skipped_steps=copied(self.skipped_steps), descent=descent
        )


def checked_dtype(dtype: Any) -> np.dtype[Any]:
    for known in (np.float32, np.float64):
        if isinstance(dtype, str | type | np.dtype) and dtype in (known, known.__name__):
            return np.dtype(known)
    raise UsageError(f"dtype must be float32 or float64, got {describe(dtype)}")


def first_state(stages: tuple[Stage, ...], seed: int, dtype: np.dtype[Any]) -> StackState:
    """A new stack's state.

    It is drawn on the host in float64, so that a seed means the same on both devices and in both precisions.
    """
    size = stages[-1].stop
    require_memory(size * (8 + dtype.itemsize), f"a stack of {size:,} parameters")
    parameters = np.empty(size, dtype)
    for i, stage in enumerate(dense_stages(stages)):
        assert isinstance(stage.layer, Dense)
        bound, rng = stage.layer.init_scale * stage.inputs**-0.5, generator(seed, Purpose.DENSE, i)
        parameters[stage.start : stage.stop] = rng.uniform(-bound, bound, stage.stop - stage.start)
    return StackState(stages, seed, parameters, np.zeros(1, np.int64))


def stack_section(state: StackState) -> dict[str, Any]:
    state = state.copied_to("cpu")
    if not np.isfinite(state.parameters).all():
        raise UsageError("the stack cannot be saved, because its parameters are not all finite")
    return {
        "inputs": state.stages[0].inputs,
        "layers": [{"type": type(stage.layer).__name__, **vars(stage.layer)} for stage in state.stages],
        "dtype": state.parameters.dtype.name,
        "seed": state.seed,
        "steps": state.steps,
        "skipped_steps": int(state.skipped_steps[0]),
        "parameters": state.parameters,
        "descent": None if state.descent is None else state.descent._asdict(),
    }


def state_from_section(section: dict[str, Any]) -> StackState:
    layers = [_known("layer", fields.pop("type"), _LAYERS)(**fields) for fields in section["layers"]]
    stages, dtype = stages_of(section["inputs"], layers), checked_dtype(section["dtype"])
    steps = whole_number("steps", section["steps"])
    return StackState(
        stages,
        whole_number("seed", section["seed"]),
        _vector("parameters", section["parameters"], dtype, stages[-1].stop),
        np.array([whole_number("skipped_steps", section["skipped_steps"], high=steps)], np.int64),
        steps,
        None if section["descent"] is None else _descent(section["descent"], stages, dtype),
    )


def _descent(section: dict[str, Any], stages: tuple[Stage, ...], dtype: np.dtype[Any]) -> Descent:
    kind = _known("optimizer", section["optimizer"], OPTIMIZERS)
    counts = _vector("counts", section["counts"], dtype, counts_length(kind, stages))
    moments = tuple(_vector("moments", each, dtype, stages[-1].stop) for each in section["moments"])
    if len(moments) != moment_count(kind) or counts.min() < 0:
        raise UsageError(f"it is damaged: the counts and moments are not those of {kind.__name__}")
    return Descent(kind.__name__, counts, moments)


def _known(meaning: str, name: str, kinds: dict[str, _Kind]) -> _Kind:
    if name not in kinds:
        raise UsageError(f"it has the unknown {meaning} {describe(name)}")
    return kinds[name]


def _vector(name: str, value: object, dtype: np.dtype[Any], length: int) -> Array:
    vector = column(name, value, dtype, (length,))
    if not np.isfinite(vector).all():
        raise UsageError(f"it is damaged: the {name} are not all finite")
    return vector
