"""Drawing and mutating one number of a gene."""

from neatgpu.genome.rules import UNIFORM_REACH, ValueRule
from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.cpu.random import normal, uniform
from neatgpu.kernels.layout import Array


@helper
def bounded(value: float, rule: ValueRule) -> float:
    return min(max(value, rule.low), rule.high)


@helper
def _deviate(rule: ValueRule, stream: Array) -> float:
    """A random number with mean 0 and standard deviation 1."""
    return UNIFORM_REACH * (2.0 * uniform(stream) - 1.0) if rule.uniform else normal(stream)


@helper
def fresh(rule: ValueRule, stream: Array) -> float:
    return bounded(rule.mean + rule.std * _deviate(rule, stream), rule)


@helper
def mutated(value: float, rule: ValueRule, stream: Array) -> float:
    """A value after its chance of mutation.

    Draws the step even where it is not taken, which is faster than a branch that cannot be predicted.
    """
    if not rule.rate:
        return value
    draw, step = uniform(stream), _deviate(rule, stream)
    anew = draw < rule.rate * rule.replace
    moved = bounded((rule.mean if anew else value) + (rule.std if anew else rule.power) * step, rule)
    return moved if draw < rule.rate else value
