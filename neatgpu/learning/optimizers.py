"""The optimisers that users choose from. kernels/update_rules.py holds their arithmetic."""

import abc
import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from neatgpu.errors import UsageError, describe, real_number
from neatgpu.kernels.layout import Array
from neatgpu.kernels.update_rules import (
    adam_direction,
    bias_correction,
    first_moment,
    nesterov_direction,
    second_moment,
    velocity,
)
from neatgpu.kernels.updates import Rule

Moments = tuple[Any, ...]


@dataclass(frozen=True)
class Optimizer(abc.ABC):
    """A rule for updating parameters from their gradient.

    `gradient_clip` bounds the norm of each network's gradient. `weight_decay` times the parameters is then added.
    """

    rate: float
    _: KW_ONLY
    weight_decay: float = 0.0
    gradient_clip: float | None = None

    _moment_count: ClassVar[int]

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if (name, value) != ("gradient_clip", None) and real_number(name, value) < 0:
                raise UsageError(f"{name} must not be negative, got {value}")
            if name in ("momentum", "beta1", "beta2") and value >= 1:
                raise UsageError(f"{name} must be below 1, got {value}")

    def _rule(self) -> Rule:
        clip = math.inf if self.gradient_clip is None else self.gradient_clip
        return Rule(float(self.rate), float(self.weight_decay), float(clip))

    @abc.abstractmethod
    def _direction(self, gradient: Array, moments: Moments, count: Array) -> tuple[Any, Moments]: ...


@dataclass(frozen=True)
class SGD(Optimizer):
    """Plain gradient descent.

    Attributes:
        rate: The learning rate.
        weight_decay: This multiple of the weights and biases is added to their gradient, after clipping.
        gradient_clip: The largest norm of each network's gradient. None clips nothing.
    """

    _moment_count = 0

    def _direction(self, gradient: Array, moments: Moments, count: Array) -> tuple[Any, Moments]:
        return gradient, ()


@dataclass(frozen=True)
class Nesterov(Optimizer):
    """Gradient descent with Nesterov's momentum.

    Attributes:
        rate, weight_decay, gradient_clip: As for `SGD`.
        momentum: The share of the velocity that carries over to the next step.
    """

    momentum: float = 0.9

    _moment_count = 1

    def _rule(self) -> Rule:
        return super()._rule()._replace(momentum=float(self.momentum))

    def _direction(self, gradient: Array, moments: Moments, count: Array) -> tuple[Any, Moments]:
        moment = velocity(moments[0], gradient, self.momentum)
        return nesterov_direction(gradient, moment, self.momentum), (moment,)


@dataclass(frozen=True)
class Adam(Optimizer):
    """Adam, which scales each parameter's step by running means of its gradient and of the gradient's square.

    Attributes:
        rate, weight_decay, gradient_clip: As for `SGD`.
        beta1: The share of the gradient's running mean that carries over to the next step.
        beta2: The same for the running mean of its square.
        epsilon: What is added to the divisor, so that it is never 0.
    """

    rate: float = 1e-3
    _: KW_ONLY
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    _moment_count = 2

    def _rule(self) -> Rule:
        return Rule(*super()._rule()[:3], float(self.beta1), float(self.beta2), float(self.epsilon), adaptive=True)

    def _direction(self, gradient: Array, moments: Moments, count: Array) -> tuple[Any, Moments]:
        mean = first_moment(moments[0], gradient, self.beta1, 1.0 - self.beta1)
        square = second_moment(moments[1], gradient, self.beta2, 1.0 - self.beta2)
        scales = bias_correction(self.beta1, count), bias_correction(self.beta2, count)
        return adam_direction(mean, square, *scales, self.epsilon), (mean, square)


# By the names that a saved stack stores.
OPTIMIZERS: dict[str, type[Optimizer]] = {"SGD": SGD, "Nesterov": Nesterov, "Adam": Adam}


def checked_optimizer(optimizer: Optimizer) -> Optimizer:
    """The optimiser, if it is one of ours.

    A subclass is refused, as neither the kernels nor a stored stack would know its rule.
    """
    if type(optimizer) not in OPTIMIZERS.values():
        raise UsageError(f"optimizer must be SGD(...), Nesterov(...) or Adam(...), got {describe(optimizer)}")
    return optimizer


def moment_count(kind: type[Optimizer]) -> int:
    return kind._moment_count


def clipped(optimizer: Optimizer, gradient: Array, norm: Array) -> Array:
    limit = optimizer.gradient_clip
    return gradient if limit is None else gradient * np.minimum(limit / (norm + 1e-6), 1.0)


def updated(
    optimizer: Optimizer, parameters: Array, gradient: Array, moments: Moments, count: Array
) -> tuple[Any, Moments]:
    """New parameters and moments, element by element, for a clipped gradient. `count` is 1 at the first update."""
    decayed = gradient + optimizer.weight_decay * parameters if optimizer.weight_decay else gradient
    direction, moments = optimizer._direction(decayed, moments, count)
    return parameters - optimizer.rate * direction, moments


def rule_of(optimizer: Optimizer) -> Rule:
    """An optimiser's settings as the kernels that train a population take them."""
    return optimizer._rule()
