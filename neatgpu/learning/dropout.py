"""Batch-wise dropout: a training step runs a smaller stack, made of the rows and columns of the units kept."""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from neatgpu.kernels.cpu.random import Purpose, generator
from neatgpu.kernels.layout import Array
from neatgpu.learning.layers import Dense, Dropout, Stage, kept_count


def drops_units(stage: Stage) -> bool:
    return isinstance(stage.layer, Dropout) and stage.factor < 1


def kept_units(stages: Sequence[Stage], seed: int, step: int) -> dict[int, Array]:
    """The units that a step keeps, by the position of the dropout layer.

    They are drawn on the host, so that both devices keep the same ones.
    """
    kept = {}
    for i, stage in enumerate(stages):
        if isinstance(stage.layer, Dropout) and drops_units(stage):
            order = generator(seed, Purpose.DROPOUT, step, i).permutation(stage.inputs)
            kept[i] = np.sort(order[: kept_count(stage.inputs, stage.layer.rate)])  # sorted, to read memory in order
    return kept


def shrunk(stages: Sequence[Stage], kept: Mapping[int, Array], xp: ModuleType) -> tuple[list[Stage], Any]:
    """The smaller stack, and the places of its parameters among those of the whole one."""
    units = {i: xp.asarray(each) for i, each in kept.items()}
    small: list[Stage] = []
    width, start = stages[0].inputs, 0
    for i, stage in enumerate(stages):
        own = units.get(i + 1 if isinstance(stage.layer, Dense) else i)
        outputs = stage.outputs if own is None else len(own)
        picks = isinstance(stage.layer, Dropout) and outputs < width
        small.append(Stage(stage.layer, width, outputs, start, columns=own if picks else None))
        width, start = outputs, small[-1].stop

    # One index for all layers makes a step one gather and one scatter for each vector.
    places = xp.empty(start, np.int64)
    for i, (whole, part) in enumerate(zip(stages, small, strict=True)):
        if isinstance(whole.layer, Dense):
            rows = units[i + 1] if i + 1 in units else xp.arange(whole.outputs)
            columns = units[i - 1] if i - 1 in units else xp.arange(whole.inputs)
            xp.add((whole.start + rows * whole.inputs)[:, None], columns, out=part.weights(places))
            xp.add(rows, whole.stop - whole.outputs, out=part.biases(places))
    return small, places
