"""The settings of gradient descent inside evolution."""

from dataclasses import dataclass
from typing import Literal

from neatgpu.config.schema import LARGEST_VALUE, Section, bounded


@dataclass(frozen=True, kw_only=True)
class LearningSettings(Section):
    """Gradient descent on the task's examples, for every genome before it is scored."""

    steps: int = bounded(0, 0, 10**7)
    """The gradient steps that each genome takes in each generation. With 0 nothing is learned."""
    inheritance: Literal["lamarckian", "baldwinian"] = "lamarckian"
    """Children inherit the learned weights with `"lamarckian"`, and those from before with `"baldwinian"`."""
    optimizer: Literal["adam", "nesterov", "sgd"] = "adam"
    """The optimiser, which starts afresh in each generation."""
    rate: float = bounded(0.03, 0, LARGEST_VALUE)
    """The learning rate at a generation's first step. It falls linearly to zero."""
    momentum: float = bounded(0.9, 0, 0.9999)
    """Nesterov's momentum, or Adam's `beta1`."""
    weight_decay: float = bounded(0.0, 0, LARGEST_VALUE)
    """This multiple of the weights and biases is added to their gradient, after clipping."""
    gradient_clip: float | None = bounded(None, 1e-30, LARGEST_VALUE)
    """The largest norm of one network's gradient. `"none"` clips nothing."""
    batch: int | None = bounded(128, 1)
    """The rows or sequences in one step. `"none"` takes all of them."""
