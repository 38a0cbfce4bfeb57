"""The end that is put to episodes which have none of their own."""

import warnings

from neatgpu.kernels.layout import Array
from neatgpu.tasks.episodic_task import STEPS_WITHOUT_A_TIME_LIMIT


def warn_if_cut(name: str, steps: Array) -> None:
    """For the episodes of an environment without a time limit."""
    if (steps >= STEPS_WITHOUT_A_TIME_LIMIT).any():
        warnings.warn(
            f"{name} states no time limit, so its episodes are cut after {STEPS_WITHOUT_A_TIME_LIMIT:,} steps; "
            "evaluation.max_steps sets another",
            stacklevel=2,
        )
