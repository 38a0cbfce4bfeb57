"""Training episodes that start short and grow, since the first steps of a gait say most of what there is to learn."""

import math
from typing import NamedTuple

from neatgpu.config.settings import Config
from neatgpu.errors import UsageError
from neatgpu.tasks.encoded_task import EncodedTask
from neatgpu.tasks.episodic_task import EpisodicTask
from neatgpu.tasks.task import Task

_FIRST_SHARE = 1 / 8


class Ramp(NamedTuple):
    generations: int = 0
    time_limit: int = 0

    def limit_in(self, generation: int) -> int | None:
        """The steps of that generation's episodes, or None once they are whole."""
        if generation >= self.generations:
            return None
        return math.ceil(self.time_limit * math.pow(_FIRST_SHARE, 1 - generation / self.generations))


def ramp_for(config: Config, task: Task) -> Ramp:
    if not config.es.ramp:
        return Ramp()
    if (time_limit := limit_to_shorten(config, task)) is None:
        wanted = "an environment for one player with a time limit, its own or evaluation.max_steps"
        raise UsageError(f"es.ramp needs {wanted}, and {task.name} is not one")
    return Ramp(config.es.ramp, time_limit)


def limit_to_shorten(config: Config, task: Task) -> int | None:
    played = task.inner if isinstance(task, EncodedTask) else task
    if not isinstance(played, EpisodicTask) or played.self_play:
        return None
    return config.evaluation.max_steps or played.time_limit
