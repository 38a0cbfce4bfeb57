"""The global generators of `random` and `np.random`, which many environments draw from in place of their own."""

import contextlib
import random
from collections.abc import Iterator

import numpy as np


def seed_generators(seed: int) -> None:
    """Seed both. This belongs inside `seeded_generators`, which gives the program its own streams back."""
    random.seed(int(seed))
    np.random.seed(seed % 2**32)


@contextlib.contextmanager
def seeded_generators(seed: int = 0) -> Iterator[None]:
    states = random.getstate(), np.random.get_state(legacy=False)
    seed_generators(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
