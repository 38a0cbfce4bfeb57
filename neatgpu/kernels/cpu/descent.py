"""One update of every network's parameters on the CPU, by the rules of update_rules.py.

A network whose gradient is not finite is left as it is, and so is a parameter that would overflow.
"""

import math
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.threads import ParallelKernel
from neatgpu.kernels.cpu.vectors import LANES, load, spread, total
from neatgpu.kernels.layout import Array
from neatgpu.kernels.update_rules import (
    adam_direction,
    bias_correction,
    first_moment,
    nesterov_direction,
    second_moment,
    velocity,
)
from neatgpu.kernels.updates import Descent, Rule

f32 = np.float32
_velocity, _nesterov_direction = helper(velocity), helper(nesterov_direction)
_first_moment, _second_moment = helper(first_moment), helper(second_moment)
_bias_correction, _adam_direction = helper(bias_correction), helper(adam_direction)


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
    momentum, beta2, epsilon = f32(rule.momentum), f32(rule.beta2), f32(rule.epsilon)
    mean_share, square_share = f32(1.0 - rule.momentum), f32(1.0 - rule.beta2)
    mean_scale, square_scale = f32(_bias_correction(rule.momentum, count)), f32(_bias_correction(rule.beta2, count))
    for i in range(len(gradient)):
        decayed = clipping * gradient[i] + f32(rule.weight_decay) * parameters[i]
        if rule.adaptive:
            mean[i] = _flushed(_first_moment(mean[i], decayed, momentum, mean_share))
            square[i] = _flushed(_second_moment(square[i], decayed, beta2, square_share))
            direction = _adam_direction(mean[i], square[i], mean_scale, square_scale, epsilon)
        else:
            mean[i] = _flushed(_velocity(mean[i], decayed, momentum))
            direction = _nesterov_direction(decayed, mean[i], momentum)
        updated = parameters[i] - f32(rule.rate) * direction
        parameters[i] = updated if abs(updated) < f32(np.inf) else parameters[i]


@helper
def _flushed(moment: np.float32) -> np.float32:
    """A moment with its tiny values set to 0.

    A moment without a gradient fades into the denormal numbers, which are a hundred times slower.
    """
    return f32(0.0) if abs(moment) < f32(1e-30) else moment
