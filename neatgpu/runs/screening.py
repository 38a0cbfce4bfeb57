"""Choosing which of a generation's networks are screened for champion."""

import numpy as np

from neatgpu.kernels.layout import Array


def unseen_leaders(
    ids: Array, fitness: Array, count: int, screened: frozenset[int]
) -> tuple[list[int], frozenset[int]]:
    """The indices of the `count` fittest, and the ids to remember as screened.

    Those that were `screened` before come last: elites come back every generation, and would repeat their scores.
    """
    considered = min(count + len(screened), len(fitness))
    fittest = np.argpartition(-fitness, considered - 1)[:considered]
    leaders = dict(zip(ids[fittest].tolist(), fittest.tolist(), strict=True))
    chosen = sorted(leaders, key=lambda leader: (leader in screened, -fitness[leaders[leader]], leader))[:count]
    return [leaders[leader] for leader in chosen], screened.intersection(leaders).union(chosen)
