"""Counter-based random numbers: every stream is a pure function of its key, whichever thread draws it."""

import enum
import hashlib
import math

import numpy as np

from neatgpu.kernels.cpu.jit import helper
from neatgpu.kernels.layout import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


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


def derive_key(seed: int, purpose: Purpose, *counters: int) -> int:
    """A 63-bit key for one purpose of one run, at the given generation, genome or episode."""
    text = ",".join(str(int(part)) for part in (seed, purpose, *counters))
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
    """From 0 up to, but not including, 1."""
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
    """Marsaglia's polar method."""
    while True:
        u, v = 2.0 * uniform(stream) - 1.0, 2.0 * uniform(stream) - 1.0
        radius = u * u + v * v
        if 0.0 < radius < 1.0:
            return u * math.sqrt(-2.0 * math.log(radius) / radius)
