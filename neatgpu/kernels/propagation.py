"""What the gradient kernels take and give. cuda/propagation.cu mirrors the records.

A propagation takes every network through sequences of steps, scores its outputs, and if asked goes back through them.
Rows are the last axis of every array, because they run side by side.
"""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from neatgpu.kernels.layout import Array

# How outputs are scored. With GIVEN the target is the derivative by the outputs, and there is no loss.
SCORINGS = ("UNSCORED", "GIVEN", "MSE", "SIGMOID_CROSS_ENTROPY", "SOFTMAX_CROSS_ENTROPY")
UNSCORED, GIVEN, MSE, SIGMOID_CROSS_ENTROPY, SOFTMAX_CROSS_ENTROPY = range(len(SCORINGS))

_MOST_SHARES = 32


class Propagation(NamedTuple):
    """The arrays and options of one forward and backward pass.

    Arrays are contiguous float32 on one device, and None where they do not apply.
    """

    x: Array  # (genomes or 1, steps, inputs, rows)
    target: Any = None  # (genomes or 1, steps, outputs, rows)
    resets: Any = None  # (genomes or 1, steps, 1, rows): not 0 where the memory is cleared before the step
    state: Any = (
        None  # (memory slots, rows) to start from; a propagation that does not go back leaves the last one here
    )
    y: Any = None  # to fill: (genomes, steps, outputs, rows)
    x_gradient: Any = None  # to fill: (genomes, steps, inputs, rows)
    scoring: int = UNSCORED
    scale: float = 1.0  # of each row's loss at each step
    backward: bool = False


class Sums(NamedTuple):
    loss: Array  # (genomes,)
    gradient: Array  # like the parameters, or empty


def zeroed_shares(propagation: Propagation, genomes: int, parameters: int, least_rows: int, xp: ModuleType) -> Any:
    """Room for the losses and then the gradient of each share of the rows.

    A share is one worker's to add to, and their number depends on the rows alone. So no bit depends on who ran when.
    """
    shares = max(1, min(_MOST_SHARES, propagation.x.shape[-1] // least_rows))
    return xp.zeros((shares, genomes + parameters * propagation.backward), np.float32)


def summed(shares: Array, genomes: int) -> Sums:
    with np.errstate(invalid="ignore", over="ignore"):
        sums = shares.sum(axis=0) if len(shares) > 1 else shares[0]
    return Sums(sums[:genomes], sums[genomes:])
