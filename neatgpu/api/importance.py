"""`importance`: which inputs a policy depends on."""

from collections.abc import Mapping
from typing import Any

from neatgpu.api.setup import device_for
from neatgpu.errors import whole_number
from neatgpu.kernels.cpu.random import Purpose
from neatgpu.learning.importance import scores_lost
from neatgpu.tasks.names import names_of
from neatgpu.tasks.recipe import Recipe
from neatgpu.tasks.resolve import TaskLike
from neatgpu.tasks.revisiting import Source, revisited
from neatgpu.tasks.seeds import MAX_EPISODES, episode_seeds


def importance(
    policy: Source,
    task: TaskLike | None = None,
    *,
    episodes: int = 100,
    seed: int = 0,
    device: str = "auto",
    workers: int | None = None,
    env_args: Mapping[str, Any] | None = None,
) -> dict[str, float]:
    """Measure the score that a policy loses when each of its inputs is held at its mean.

    Args:
        policy, task: As for `prune`.
        episodes: How many episodes are played for each input. The scores are those of `evaluate`.
        seed: Picks the episodes.
        device, workers, env_args: As for `evolve`.

    Returns:
        A dict from each input's name to the score lost, in the order of the inputs.
    """
    count = whole_number("episodes", episodes, low=1, high=MAX_EPISODES)
    seeds = episode_seeds(whole_number("seed", seed), Purpose.EVALUATION, count)
    with revisited(policy, task, env_args, workers) as visit:
        lost = scores_lost(visit._replace(device=device_for(visit.task, device).name), seeds)
    names = names_of(visit.policy, Recipe(visit.task.name, dict(env_args or {}), None))
    return dict(zip(names.inputs, lost.tolist(), strict=True))
