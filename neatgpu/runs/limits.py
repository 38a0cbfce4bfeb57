"""When a run ends."""

import math
from collections.abc import Callable

from neatgpu.config.run import LimitSettings
from neatgpu.errors import UsageError
from neatgpu.learning.improver import Allowance
from neatgpu.runs.records import Metrics

GENERATIONS_WITHOUT_A_LIMIT = 500


def limit_reached(limits: LimitSettings, metrics: Metrics, seconds: float, task_name: str) -> str | None:
    """The name of the first limit that the run has reached with this generation, or None."""
    unlimited = limits.generations is limits.steps is limits.seconds is None
    generations = GENERATIONS_WITHOUT_A_LIMIT if unlimited else limits.generations
    if limits.steps is not None and not metrics.env_steps and generations is limits.seconds is None:
        raise UsageError(f"{task_name} takes no environment steps, so limit its generations or seconds")
    if generations is not None and metrics.generation >= generations:
        return "generations"
    if limits.steps is not None and metrics.env_steps >= limits.steps:
        return "steps"
    return "seconds" if limits.seconds is not None and seconds >= limits.seconds else None


def allowance_under(limits: LimitSettings, steps: int, started: float, show: Callable[[str], None]) -> Allowance:
    """What is left to a run that has taken `steps` since the time `started`."""
    seconds = math.inf if limits.seconds is None else limits.seconds
    return Allowance((limits.steps or math.inf) - steps, started + seconds, show)
