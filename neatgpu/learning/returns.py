"""Sums of rewards along time, on tables (genomes, steps, 1, lanes) of either device."""

from typing import Any

import numpy as np

from neatgpu.kernels.exploration import RUNNING, TERMINATED
from neatgpu.kernels.layout import Array

_REWARD_LIMIT = 10.0


def discounted(terms: Array, factors: Array) -> Array:
    """Discounted sums, `sums[t] = terms[t] + factors[t] * sums[t + 1]`.

    The reach doubles in each pass, so that a GPU needs few.
    """
    sums, factors, reach = terms.copy(), factors.copy(), 1
    while reach < sums.shape[1]:
        sums[:, :-reach] += factors[:, :-reach] * sums[:, reach:]
        factors[:, :-reach] = factors[:, :-reach] * factors[:, reach:]
        reach *= 2
    return sums


def beginnings(endings: Array) -> Array:
    """A table with 1 at the first step of each episode, and else 0."""
    first = np.ones_like(endings)
    first[:, 1:] = endings[:, :-1] != RUNNING
    return first


def returns_so_far(rewards: Array, endings: Array, gamma: float) -> Array:
    """The discounted return up to each step, within each episode."""
    return discounted(rewards[:, ::-1], gamma * (1.0 - beginnings(endings))[:, ::-1])[:, ::-1]


def advantages_of(
    rewards: Array, endings: Array, values: tuple[Array, Array], gamma: float, gae_lambda: float
) -> Array:
    """The advantages by GAE, from the values before and after each step.

    Only a termination makes what follows worth nothing.
    """
    errors = rewards + gamma * (values[1] * (endings != TERMINATED)) - values[0]
    return discounted(errors, np.float32(gamma * gae_lambda) * (endings == RUNNING))


def episode_sums(rewards: Array, endings: Array) -> Array:
    """For each genome: the sum and count of the finished episodes' scores, and the mean of the lanes' last totals."""
    totals, ended = returns_so_far(rewards, endings, 1.0), endings != RUNNING
    sums = [(totals * ended).sum(axis=(1, 2, 3)), ended.sum(axis=(1, 2, 3)), totals[:, -1].mean(axis=(1, 2))]
    return np.stack(sums, axis=1)


def with_returns(sums: Array, rewards: Array, endings: Array, gamma: float) -> Array:
    """Add to each genome's count, sum and sum of squares of discounted returns, (genomes, 3), unless they are NaN."""
    returns = returns_so_far(rewards, endings, gamma).astype(np.float64)
    more = np.stack([each.sum(axis=(1, 2, 3)) for each in (np.ones_like(returns), returns, returns * returns)], axis=1)
    return np.where(np.isfinite(more[:, 2:]), sums + more, sums)


def scaled(rewards: Array, sums: Array) -> Any:
    """The rewards divided by the deviation of the discounted return, and clipped."""
    mean, square = (sums[:, 1:] / sums[:, :1]).T
    deviation = np.sqrt(np.maximum(square - mean * mean, 0.0) + 1e-8).astype(np.float32)
    return (rewards / deviation[:, None, None, None]).clip(-_REWARD_LIMIT, _REWARD_LIMIT)
