"""The costs that a propagation computes on its way, for a tile of rows. costs.py is their reference."""

from typing import NamedTuple

import numpy as np

from neatgpu.kernels.cpu.elementary import exp, log, log1p
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.vectors import LANES, load, spread, store
from neatgpu.kernels.layout import Array
from neatgpu.kernels.propagation import MSE, SIGMOID_CROSS_ENTROPY, SOFTMAX_CROSS_ENTROPY

_ZERO, _ONE = np.float32(0.0), np.float32(1.0)


class Scores(NamedTuple):
    y: Array  # (outputs, LANES)
    y_gradient: Array  # (outputs, LANES): first the targets, then the derivative of the loss by y
    losses: Array  # (LANES,)
    spare: Array  # (3, LANES)


@helper
def score(scoring: int, scores: Scores) -> None:
    store(scores.losses, spread(0.0))
    share = _ONE / np.float32(len(scores.y))
    for i in range(len(scores.y)):
        if scoring == MSE:
            _add_squared_error(scores.y[i], scores.y_gradient[i], scores.losses, share)
        elif scoring == SIGMOID_CROSS_ENTROPY:
            _add_sigmoid_cross_entropy(scores.y[i], scores.y_gradient[i], scores.losses, share)
    if scoring == SOFTMAX_CROSS_ENTROPY:
        _softmax_cross_entropy(scores)


@helper
def _add_squared_error(y: Array, y_gradient: Array, losses: Array, share: np.float32) -> None:
    error = load(y) + load(y_gradient) * spread(-1.0)
    store(losses, load(losses) + error * error * spread(share))
    store(y_gradient, error * spread(2.0 * share))


@helper
def _add_sigmoid_cross_entropy(y: Array, y_gradient: Array, losses: Array, share: np.float32) -> None:
    for lane in range(LANES):
        z, target = y[lane], y_gradient[lane]
        small = exp(-abs(z))
        losses[lane] += share * ((_ZERO if z < _ZERO else z) - z * target + log1p(small))
        y_gradient[lane] = share * ((small if z < _ZERO else _ONE) / (_ONE + small) - target)


@helper
def _softmax_cross_entropy(scores: Scores) -> None:
    highest, partition, mass = scores.spare[0], scores.spare[1], scores.spare[2]
    store(highest, load(scores.y[0]))
    store(partition, spread(0.0))
    store(mass, spread(0.0))
    for i in range(len(scores.y)):
        for lane in range(LANES):
            highest[lane] = max(highest[lane], scores.y[i, lane])
    for i in range(len(scores.y)):
        y, target = scores.y[i], load(scores.y_gradient[i])
        store(scores.losses, load(scores.losses) + target * (load(highest) + load(y) * spread(-1.0)))
        store(mass, load(mass) + target)
        for lane in range(LANES):
            y[lane] = exp(y[lane] - highest[lane])
        store(partition, load(partition) + load(y))
    for lane in range(LANES):
        scores.losses[lane] += mass[lane] * log(partition[lane])
        mass[lane] /= partition[lane]
    for i in range(len(scores.y)):
        store(scores.y_gradient[i], load(scores.y[i]) * load(mass) + load(scores.y_gradient[i]) * spread(-1.0))
