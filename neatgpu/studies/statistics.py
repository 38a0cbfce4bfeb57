"""From a variant's runs to its figures and their intervals."""

import math
from collections.abc import Sequence

import numpy as np

from neatgpu.kernels.layout import Array
from neatgpu.studies.records import Estimate, StudyRun, Summary

_RESAMPLES = 2000
_TAILS, _Z = (0.025, 0.975), 1.959964


def summary_of(runs: Sequence[StudyRun]) -> Summary:
    def column(name: str) -> Array:
        return np.array([getattr(run, name) for run in runs], np.float64)

    solved = column("solved")
    costs = ("evaluations", "env_steps", "seconds", "cpu_seconds")
    return Summary(
        runs=len(runs),
        solved=int(solved.sum()),
        success_rate=_share(int(solved.sum()), len(runs)),
        test_score=_ratio(column("test_score"), np.ones(len(runs))),
        **{name: _ratio(column(name), solved) for name in costs},
    )


def _share(hits: int, count: int) -> Estimate:
    """A success rate with Wilson's interval, because a bootstrap would call ten successes out of ten a certainty."""
    centre = (hits + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4) / (count + _Z**2)
    return Estimate(hits / count, centre - reach if hits else 0.0, centre + reach if hits < count else 1.0)


def _ratio(amounts: Array, units: Array) -> Estimate:
    """The amount for each unit, with a percentile bootstrap over the runs. It is infinite where there is no unit."""

    def of(chosen: Array) -> float:
        return float(amounts[chosen].sum() / total) if (total := units[chosen].sum()) else math.inf

    if len(units) == 1:  # one run says nothing of the spread
        return Estimate(of(np.arange(1)), math.nan, math.nan)
    rng = np.random.default_rng(0)  # the same runs always give the same table
    resampled = [of(rng.integers(len(units), size=len(units))) for _ in range(_RESAMPLES)]
    low, high = np.quantile(resampled, _TAILS, method="inverted_cdf").tolist()
    return Estimate(of(np.arange(len(units))), low, high)
