"""Counter-based random numbers: every stream is a pure function of its key, whichever thread draws it."""

import enum
import hashlib
import math
import statistics

import numpy as np

from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.layout import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_INTERVALS, _TAIL = 1024, 8
_QUANTILES = np.array([statistics.NormalDist().inv_cdf(i / _INTERVALS) for i in range(_TAIL, _INTERVALS - _TAIL + 1)])


class Purpose(enum.IntEnum):
    """What a stream is for. The values are part of what a seed means, so only append."""

    START = 0
    BREED = 1
    SELECT = 2
    REPRESENT = 3
    MUTATION_HOOK = 4
    TRAINING = 5
    VALIDATION = 6
    TEST = 7
    EVALUATION = 8
    DENSE = 9
    DROPOUT = 10
    MINIBATCH = 11
    PPO_START = 12
    PPO_ROLLOUT = 13
    RANKING = 14
    SEARCH = 15
    PRUNING = 16
    OPPONENTS = 20
    HALL_OF_FAME = 21


def derive_key(seed: int, purpose: Purpose, *counters: int) -> int:
    """A 63-bit key for one purpose of one run, at the given generation, genome or episode."""
    text = ",".join(map(str, map(int, (seed, purpose, *counters))))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1


def generator(seed: int, purpose: Purpose, *counters: int) -> np.random.Generator:
    return np.random.default_rng(derive_key(seed, purpose, *counters))


@helper
def scramble(bits: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def combine(bits: np.uint64, number: int) -> np.uint64:
    return scramble(scramble(bits + _GOLDEN) ^ np.uint64(number))


@helper
def restart(stream: Array, key: int, genome: int) -> None:
    """Key a stream, which is an array of one uint64."""
    stream[0] = combine(np.uint64(key), genome)


@helper
def uniform(stream: Array) -> float:
    """A random number from 0 up to, but not including, 1."""
    stream[0] += _GOLDEN
    return float(np.int64(scramble(stream[0]) >> np.uint64(11))) * 2.0**-53


@helper
def chance(stream: Array, probability: float) -> bool:
    return probability > 0.0 and uniform(stream) < probability


@helper
def below(stream: Array, count: int) -> int:
    return int(uniform(stream) * count)


@helper
def normal(stream: Array) -> float:
    """A standard normal number, by interpolating the quantile function.

    The outer intervals, where that is too coarse, are drawn exactly.
    """
    place = uniform(stream) * _INTERVALS
    i = int(place)
    if _TAIL <= i < _INTERVALS - _TAIL:
        low, high = _QUANTILES[i - _TAIL], _QUANTILES[i - _TAIL + 1]
        return float(low + (high - low) * (place - i))
    return math.copysign(_beyond(stream, _QUANTILES[-1]), place - _INTERVALS / 2)


@helper
def _beyond(stream: Array, edge: float) -> float:
    """Marsaglia's method for the tail of the normal distribution."""
    while True:
        excess = -math.log1p(-uniform(stream)) / edge
        if -2.0 * math.log1p(-uniform(stream)) > excess * excess:
            return edge + excess
