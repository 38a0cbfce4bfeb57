"""Choosing which of a generation's networks are screened for champion."""

import numpy as np

from neatgpu.kernels.layout import Array

_MANY_TIES = 1000


def unseen_leaders(
    ids: Array, fitness: Array, count: int, screened: frozenset[int]
) -> tuple[list[int], frozenset[int]]:
    """The indices of the `count` fittest, and the ids to remember as screened.

    Those that were `screened` before come last: elites come back every generation, and would repeat their scores.
    """
    fittest = _fittest(fitness, min(count + len(screened), len(fitness)))
    leaders = dict(zip(ids[fittest].tolist(), fittest.tolist(), strict=True))
    chosen = sorted(leaders, key=lambda leader: (leader in screened, -fitness[leaders[leader]], leader))[:count]
    return [leaders[leader] for leader in chosen], screened.intersection(leaders).union(chosen)


def _fittest(fitness: Array, count: int) -> Array:
    """`argpartition` is slow where many tie for the last place, as at a time limit. Then they are sampled evenly."""
    if len(fitness) > _MANY_TIES:
        bar = np.partition(fitness, -count)[-count]
        if len(tied := np.flatnonzero(fitness == bar)) > _MANY_TIES:
            return np.concatenate([np.flatnonzero(fitness > bar), tied[:: max(len(tied) // count, 1)]])[:count]
    return np.argpartition(-fitness, count - 1)[:count]
