"""Update rules, each written once for the arrays of either device."""

import abc
import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from neatgpu.errors import UsageError, describe, real_number
from neatgpu.kernels.updates import Rule

Moments = tuple[Any, ...]


@dataclass(frozen=True)
class Optimizer(abc.ABC):
    """`clip` bounds the norm of each network's gradient. `weight_decay` times the parameters is added after that."""

    rate: float
    _: KW_ONLY
    weight_decay: float = 0.0
    clip: float | None = None

    moment_count: ClassVar[int]

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if (name, value) != ("clip", None) and real_number(name, value) < 0:
                raise UsageError(f"{name} must not be negative, got {value}")
            if name in ("momentum", "beta1", "beta2") and value >= 1:
                raise UsageError(f"{name} must be below 1, got {value}")

    def clipping(self, norm: Any) -> Any:
        """The factor for a gradient with this norm."""
        return 1.0 if self.clip is None else np.minimum(self.clip / (norm + 1e-6), 1.0)

    def updated(self, parameters: Any, gradient: Any, moments: Moments, count: Any) -> tuple[Any, Moments]:
        """New parameters and moments, element by element, for a clipped gradient. `count` is 1 at the first update."""
        decayed = gradient + self.weight_decay * parameters if self.weight_decay else gradient
        direction, moments = self._direction(decayed, moments, count)
        return parameters - self.rate * direction, moments

    def rule(self) -> Rule:
        """The same update for the kernels that train a population."""
        return Rule(float(self.rate), float(self.weight_decay), float(math.inf if self.clip is None else self.clip))

    @abc.abstractmethod
    def _direction(self, gradient: Any, moments: Moments, count: Any) -> tuple[Any, Moments]: ...


@dataclass(frozen=True)
class SGD(Optimizer):
    """Plain gradient descent."""

    moment_count = 0

    def _direction(self, gradient: Any, moments: Moments, count: Any) -> tuple[Any, Moments]:
        return gradient, ()


@dataclass(frozen=True)
class Nesterov(Optimizer):
    """Gradient descent with Nesterov's momentum."""

    momentum: float = 0.9

    moment_count = 1

    def rule(self) -> Rule:
        return super().rule()._replace(momentum=float(self.momentum))

    def _direction(self, gradient: Any, moments: Moments, count: Any) -> tuple[Any, Moments]:
        velocity = self.momentum * moments[0] + gradient
        return gradient + self.momentum * velocity, (velocity,)


@dataclass(frozen=True)
class Adam(Optimizer):
    rate: float = 1e-3
    _: KW_ONLY
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    moment_count = 2

    def rule(self) -> Rule:
        return Rule(*super().rule()[:3], float(self.beta1), float(self.beta2), float(self.epsilon), adaptive=True)

    def _direction(self, gradient: Any, moments: Moments, count: Any) -> tuple[Any, Moments]:
        mean = self.beta1 * moments[0] + (1.0 - self.beta1) * gradient
        square = self.beta2 * moments[1] + (1.0 - self.beta2) * (gradient * gradient)
        spread = np.sqrt(square / (1.0 - self.beta2**count)) + self.epsilon
        return mean / (1.0 - self.beta1**count) / spread, (mean, square)


# By the names that a saved stack stores.
OPTIMIZERS: dict[str, type[Optimizer]] = {"SGD": SGD, "Nesterov": Nesterov, "Adam": Adam}


def checked_optimizer(optimizer: Optimizer) -> Optimizer:
    """Not a subclass, whose rule neither the kernels nor a stored stack would know."""
    if type(optimizer) not in OPTIMIZERS.values():
        raise UsageError(f"optimizer must be SGD(...), Nesterov(...) or Adam(...), got {describe(optimizer)}")
    return optimizer
