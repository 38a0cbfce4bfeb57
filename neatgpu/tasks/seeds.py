"""Episode seeds. Each purpose has a range of its own, so no champion is scored on an episode it was chosen on."""

import functools
from collections.abc import Callable

from neatgpu.kernels.cpu.random import Purpose, derive_key
from neatgpu.kernels.pending import T
from neatgpu.tasks.task import Trial

MAX_EPISODES = 10**6
# All ranges stay below 2**31, which some simulators need, and above the small seeds that people try by hand.
_SPAN = 2**28
_RANGES = {Purpose.TRAINING: 1, Purpose.VALIDATION: 2, Purpose.TEST: 3, Purpose.EVALUATION: 4}


def episode_seeds(seed: int, purpose: Purpose, count: int, generation: int = 0) -> tuple[int, ...]:
    first = derive_key(seed, purpose, generation)
    return tuple(_RANGES[purpose] * _SPAN + (first + episode) % _SPAN for episode in range(count))


def by_seeds(make: Callable[[tuple[int, ...]], T]) -> Callable[[Trial], T]:
    """Keep what `make` gives for a trial's seeds. Validation's come back, however many trainings lie between."""
    training, held_out = functools.lru_cache(2)(make), functools.lru_cache(2)(make)
    return lambda trial: (training if trial.stage == "training" else held_out)(trial.seeds)
