"""Noticing a task that scores genomes against each other without saying so, whose champion would only play itself."""

import warnings

import numpy as np

from neatgpu.genome.scores import comparable
from neatgpu.policy.normalization import Normalization
from neatgpu.runs.held_out import HeldOutEpisodes
from neatgpu.tasks.batch import Batch, selected
from neatgpu.tasks.task import Evaluation

_SHARE_OF_LEAD = 0.1  # that is left of it, at most, in a suspect


def looks_relative(together: Evaluation, alone: Evaluation) -> bool:
    """Whether the best of some candidates lost its lead when it was scored alone."""
    fitness = together.fitness
    if not np.isfinite(fitness).all() or fitness.max() == fitness.min():
        return False
    if together.scores is not None and alone.scores is not None:
        earlier = together.scores[fitness.argmax()]
        return not np.array_equal(earlier, alone.scores[0, : len(earlier)])
    return bool(abs(alone.fitness[0] - fitness.mean()) <= _SHARE_OF_LEAD * (fitness.max() - fitness.mean()))


def warn_if_relative(
    episodes: HeldOutEpisodes, candidates: Batch, together: Evaluation, count: int, normalization: Normalization | None
) -> None:
    """Score the best beside the worst and beside itself. Noise would also tell two equal calls apart."""
    best, worst = int(together.fitness.argmax()), int(together.fitness.argmin())
    first, again, mirrored = (
        comparable(episodes.submit(selected(candidates, [best, other]), count, normalization).result().fitness)[0]
        for other in (worst, worst, best)
    )
    if first == again and not np.isclose(first, mirrored, rtol=1e-3):
        warnings.warn(
            f"{episodes.task.name} scores a genome by the others in its population, but a champion is validated alone, "
            "so it is chosen at random; give the task self_play = True, and score against trial.opponents",
            stacklevel=2,
        )
