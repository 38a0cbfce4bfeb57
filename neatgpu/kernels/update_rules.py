"""The arithmetic of Adam and of Nesterov's momentum.

Both devices compile these functions for single numbers, and dense stacks call them on whole arrays.
"""

from typing import Any

import numpy as np

Numbers = Any  # one number, or an array of either device


def velocity(previous: Numbers, gradient: Numbers, momentum: Numbers) -> Numbers:
    return momentum * previous + gradient


def nesterov_direction(gradient: Numbers, velocity: Numbers, momentum: Numbers) -> Numbers:
    return gradient + momentum * velocity


def first_moment(previous: Numbers, gradient: Numbers, beta: Numbers, share: Numbers) -> Numbers:
    """Adam's running mean of the gradient. `share` is `1 - beta`, subtracted before rounding to float32."""
    return beta * previous + share * gradient


def second_moment(previous: Numbers, gradient: Numbers, beta: Numbers, share: Numbers) -> Numbers:
    """Adam's running mean of the gradient's square."""
    return beta * previous + share * gradient * gradient


def bias_correction(beta: Numbers, count: Numbers) -> Numbers:
    """The factor that makes up for a moment having started at zero, `count` updates ago."""
    return 1.0 / (1.0 - beta**count)


def adam_direction(mean: Numbers, square: Numbers, mean_scale: Numbers, square_scale: Numbers, eps: Numbers) -> Numbers:
    """The step for a rate of 1, from both moments and their bias corrections."""
    return mean * mean_scale / (np.sqrt(square * square_scale) + eps)
