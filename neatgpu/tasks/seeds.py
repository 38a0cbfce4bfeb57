"""Episode seeds. Each purpose has a range of its own, so no champion is scored on an episode it was chosen on."""

from neatgpu.kernels.cpu.random import Purpose, derive_key

MAX_EPISODES = 10**6
# All ranges stay below 2**31, which some simulators need, and above the small seeds that people try by hand.
_SPAN = 2**28
_RANGES = {Purpose.TRAINING: 1, Purpose.VALIDATION: 2, Purpose.TEST: 3, Purpose.EVALUATION: 4}


def episode_seeds(seed: int, purpose: Purpose, count: int, generation: int = 0) -> tuple[int, ...]:
    first = derive_key(seed, purpose, generation)
    return tuple(_RANGES[purpose] * _SPAN + (first + episode) % _SPAN for episode in range(count))
