"""Dense networks as PPO starts them."""

import math
from collections.abc import Sequence

import numpy as np

from neatgpu.genome.genome import Genome
from neatgpu.kernels.layout import Array
from neatgpu.learning.layers import Dense, stages_of
from neatgpu.learning.stack_genome import genome_of


def orthogonal(rows: int, columns: int, rng: np.random.Generator) -> Array:
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    matrix: Array = q * np.sign(np.diag(r))
    return matrix if rows >= columns else matrix.T


def orthogonal_mlp(
    widths: Sequence[int], last_gain: float, rng: np.random.Generator, inputs: tuple[Array, Array] | None = None
) -> Genome:
    """A network with orthogonal weights: tanh layers with a gain of the root of 2, and a linear one.

    The first undoes the `inputs`' mean and scale.
    """
    stages = stages_of(widths[0], [*(Dense(width, "tanh") for width in widths[1:-1]), Dense(widths[-1])])
    parameters = np.zeros(stages[-1].stop, np.float32)
    for stage in stages:
        gain = last_gain if stage is stages[-1] else math.sqrt(2)
        stage.weights(parameters)[:] = gain * orthogonal(stage.outputs, stage.inputs, rng)
    if inputs is not None:
        stages[0].weights(parameters)[:] /= inputs[1]
        stages[0].biases(parameters)[:] = -stages[0].weights(parameters) @ inputs[0]
    return genome_of(stages, parameters)
