"""A separable natural evolution strategy, with mirrored samples and momentum. Its arrays live on either device."""

import functools
import math
from typing import NamedTuple

import numpy as np

from neatgpu.kernels.devices import array_module, to_device
from neatgpu.kernels.layout import Array

_MOMENTUM, _RATE, _STEP_RATE = 0.7, 1.0, 0.03
_WIDENING = 1.2  # of the steps, when all samples score alike
_LEAST_STEP, _MOST_STEP = 1e-6, 10.0
_OFFSETS = 2**20


class Strategy(NamedTuple):
    """A normal distribution over a network's parameters."""

    mean: Array
    steps: Array  # the standard deviations. A parameter that must not change has 0
    velocity: Array  # of the mean, in steps

    def samples(self, deviates: Array) -> Array:
        samples: Array = self.mean + self.steps * deviates
        return samples

    def updated(self, deviates: Array, fitness: Array) -> "Strategy":
        """Follow the natural gradient. The fitness is on the host, and is -inf for a sample that failed."""
        xp, weights = array_module(self.mean), utilities(fitness)
        if not weights.any():
            return self._replace(steps=xp.minimum(_WIDENING * self.steps, _MOST_STEP))
        # Sums rather than matrix products, whose bits would depend on the number of threads.
        weighted = xp.asarray(weights)[:, None] * deviates
        velocity = _MOMENTUM * self.velocity + (1 - _MOMENTUM) * weighted.sum(axis=0)
        steps = (self.steps * xp.exp(_STEP_RATE * (weighted * deviates).sum(axis=0))).clip(_LEAST_STEP, _MOST_STEP)
        return Strategy(self.mean + _RATE * self.steps * velocity, steps * (self.steps > 0), velocity)

    def on(self, device: str) -> "Strategy":
        return Strategy._make(to_device(each, device) for each in self)


def utilities(fitness: Array) -> Array:
    """Weights that add up to 0, and fall with the logarithm of the rank through the better half. Ties share theirs."""
    count = len(fitness)
    by_rank = np.maximum(math.log(count / 2 + 1) - np.log(np.arange(count, 0, -1)), 0.0)
    _, groups, sizes = np.unique(fitness, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        return np.zeros(count, np.float32)
    shared = np.add.reduceat(by_rank / by_rank.sum(), sizes.cumsum() - sizes) / sizes
    weights: Array = (shared[groups] - 1 / count).astype(np.float32)
    return weights


def mirrored_deviates(count: int, size: int, device: str, rng: np.random.Generator) -> Array:
    """`count` rows of standard normal numbers: first zeros, for the mean itself, and then opposite pairs.

    They are a window on a table that stays on the device, so drawing them costs nothing.
    """
    pairs, offset = count // 2, int(rng.integers(_OFFSETS))
    table = _normal_table(1 << max(pairs * size, _OFFSETS).bit_length(), device)
    half, xp = table[offset : offset + pairs * size].reshape(pairs, size), array_module(table)
    deviates: Array = xp.concatenate([xp.zeros((1, size), np.float32), half, -half])[:count]
    return deviates


@functools.lru_cache(4)
def _normal_table(room: int, device: str) -> Array:
    """A longer table begins as a shorter one does."""
    table: Array = to_device(np.random.default_rng(0).standard_normal(_OFFSETS + room, np.float32), device)
    return table
