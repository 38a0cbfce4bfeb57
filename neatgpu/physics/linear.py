"""Solving with a mass matrix, or with another that is symmetric and positive definite."""

import numpy as np

from neatgpu.physics.model import Array


def solve(matrix: Array, vector: Array) -> Array:
    """Gaussian elimination, which reads the lower triangle alone.

    It goes from the leaves to the root, so that the zeros between a tree's branches stay zeros.
    """
    rest, x, multipliers = matrix.copy(), vector.copy(), np.zeros(matrix.shape)
    for k in reversed(range(len(x))):
        inverse = 1.0 / rest[k, k]
        multipliers[k, :k] = rest[k, :k] * inverse
        for i in range(k):
            rest[i, : i + 1] -= multipliers[k, i] * rest[k, : i + 1]
        x[:k] -= multipliers[k, :k] * x[k]
        x[k] *= inverse
    for k in range(1, len(x)):
        x[k] -= multipliers[k, :k] @ x[:k]
    return x
