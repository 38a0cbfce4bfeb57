import numpy as np
import pytest

from neatgpu.runs.screening import unseen_leaders


@pytest.mark.parametrize("ties", [5, 3000])
def test_the_fittest_are_screened_however_many_tie(ties):
    rng, ids = np.random.default_rng(0), np.arange(5000) + 100
    fitness = rng.permutation(np.r_[9.0, 8.0, np.full(ties, 7.0), rng.random(4998 - ties)])
    chosen, screened = unseen_leaders(ids, fitness, 3, frozenset())
    assert fitness[chosen].tolist() == [9, 8, 7]
    again, _ = unseen_leaders(ids, fitness, 3, screened)
    assert fitness[again].tolist() == [7, 7, 7]
    assert not set(again) & set(chosen)
