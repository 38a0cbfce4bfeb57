"""One update of every network's parameters. The optimisers' array code is the reference.

A network whose gradient is not finite is left as it is, and so is a parameter that would overflow.
"""

import math
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.cpu.vectors import LANES, load, spread, total
from neatgpu.kernels.layout import Array
from neatgpu.kernels.updates import Descent, Rule

f32 = np.float32


class _Job(NamedTuple):
    descent: Descent
    rule: Rule
    gradient: Array
    active: Array


def descend(descent: Descent, rule: Rule, gradient: Array, active: Array) -> None:
    _descend_range(_Job(descent, rule, gradient, active), len(active), 2 * len(gradient))


@ParallelKernel
def _descend_range(job: _Job, start: int, stop: int) -> None:
    offsets = job.descent.offsets
    for genome in range(start, stop):
        squares = f32(0.0)
        for part in range(len(offsets)):
            squares += _squares(job.gradient[offsets[part, genome] : offsets[part, genome + 1]])
        if math.isfinite(squares) and job.active[genome]:
            job.descent.counts[genome] += 1
            clipping = f32(min(job.rule.clip / (math.sqrt(squares) + 1e-6), 1.0))
            for part in range(len(offsets)):
                _update(job, slice(offsets[part, genome], offsets[part, genome + 1]), clipping, genome)


@helper
def _squares(values: Array) -> np.float32:
    whole, lanes = len(values) - len(values) % LANES, spread(0.0)
    for first in range(0, whole, LANES):
        lanes = lanes + load(values[first:]) * load(values[first:])
    squares: np.float32 = total(lanes)
    for value in values[whole:]:
        squares += value * value
    return squares


@helper
def _update(job: _Job, run: slice, clipping: np.float32, genome: int) -> None:
    rule, count, gradient = job.rule, job.descent.counts[genome], job.gradient[run]
    parameters, mean, square = job.descent.parameters[run], job.descent.mean[run], job.descent.square[run]
    momentum, beta2, mean_weight = f32(rule.momentum), f32(rule.beta2), f32(1.0 - rule.momentum * rule.adaptive)
    mean_scale, square_scale = f32(1.0 / (1.0 - rule.momentum**count)), f32(1.0 / (1.0 - rule.beta2**count))
    for i in range(len(gradient)):
        pull = clipping * gradient[i] + f32(rule.weight_decay) * parameters[i]
        mean[i] = _flushed(momentum * mean[i] + mean_weight * pull)
        square[i] = _flushed(beta2 * square[i] + f32(1.0 - rule.beta2) * pull * pull)
        adapted = mean[i] * mean_scale / (np.sqrt(square[i] * square_scale) + f32(rule.epsilon))
        updated = parameters[i] - f32(rule.rate) * (adapted if rule.adaptive else pull + momentum * mean[i])
        parameters[i] = updated if abs(updated) < f32(np.inf) else parameters[i]


@helper
def _flushed(moment: np.float32) -> np.float32:
    """A moment without a gradient fades into the denormal numbers, which are a hundred times slower."""
    return f32(0.0) if abs(moment) < f32(1e-30) else moment
