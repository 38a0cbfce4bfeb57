"""The settings of gradient descent inside evolution."""

from dataclasses import dataclass
from typing import Literal

from neatgpu.config.schema import LARGEST_VALUE, Section, bounded


@dataclass(frozen=True, kw_only=True)
class LearningSettings(Section):
    """Gradient descent on the task's examples, for every genome before it is scored."""

    steps: int = bounded(0, 0, 10**7)
    inheritance: Literal["lamarckian", "baldwinian"] = "lamarckian"
    optimizer: Literal["adam", "nesterov", "sgd"] = "adam"
    rate: float = bounded(0.03, 0, LARGEST_VALUE)
    momentum: float = bounded(0.9, 0, 0.9999)
    weight_decay: float = bounded(0.0, 0, LARGEST_VALUE)
    gradient_clip: float | None = bounded(None, 1e-30, LARGEST_VALUE)
    batch: int | None = bounded(128, 1)
