"""What runs add up to, by SciPy's statistics. Importing this module loads `scipy.stats`, which takes a second."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from scipy import stats

from neatgpu.kernels.layout import Array
from neatgpu.runs.records import Metrics
from neatgpu.studies.records import Comparison, Curve, Estimate, StudyRun, Summary, work_of

_RESAMPLES, _NUMBERS_AT_ONCE = 2000, 2**22
_TAILS = (0.025, 0.975)
_CURVE_POINTS = 100
_COSTS = ("evaluations", "env_steps", "seconds", "cpu_seconds")


def summary_of(runs: Sequence[StudyRun]) -> Summary:
    solved, scores = _column(runs, "solved"), _column(runs, "test_score")
    count = int(solved.sum())
    # Wilson's interval, because a bootstrap would call ten successes out of ten a certainty.
    low, high = stats.binomtest(count, len(runs)).proportion_ci(method="wilson")
    return Summary(
        runs=len(runs),
        solved=count,
        success_rate=Estimate(count / len(runs), float(low), float(high)),
        test_score=_estimate(np.mean, scores),
        test_score_iqm=_estimate(_interquartile_mean, _ranked(scores)),
        **{name: _estimate(_cost_of_a_solution, _column(runs, name), solved, paired=True) for name in _COSTS},
        **{f"mean_{name}": _estimate(np.mean, _column(runs, name)) for name in _COSTS},
    )


def comparisons_of(variants: Mapping[str, Sequence[StudyRun]]) -> tuple[Comparison, ...]:
    """Compare each variant with the first, by its test scores and, if any run was solved, by the cost of that."""
    baseline, *others = variants
    every = [run for runs in variants.values() for run in runs]
    measures = ["test_score", work_of(every)] if any(run.solved for run in every) else ["test_score"]
    samples = {
        (name, measure): (_merits(variants[name], measure), _merits(variants[baseline], measure))
        for name in others
        for measure in measures
    }
    # Where all runs tie, some releases of SciPy give no p-value.
    p_values = np.nan_to_num([stats.mannwhitneyu(*pair).pvalue for pair in samples.values()], nan=1.0)
    # Benjamini and Yekutieli's correction holds for tests that share runs, as these do.
    corrected = stats.false_discovery_control(p_values, method="by") if others else []
    return tuple(
        Comparison(
            variant=name,
            baseline=baseline,
            measure=measure,
            improvement=_estimate(_probability_of_improvement, *pair),
            p_value=float(p_value),
        )
        for ((name, measure), pair), p_value in zip(samples.items(), np.atleast_1d(corrected), strict=True)
    )


def curve_of(tracks: Sequence[tuple[Array, Array]]) -> Curve:
    """The interquartile mean of runs' scores, from where all have one. A run that has ended keeps its last."""
    first, last = max(own[0] for own, _ in tracks), max(own[-1] for own, _ in tracks)
    costs = np.unique(np.linspace(first, last, _CURVE_POINTS))
    scores = np.stack([scores[np.searchsorted(own, costs, side="right") - 1] for own, scores in tracks], axis=-1)
    return Curve(costs, *_bootstrap(_interquartile_mean, _ranked(scores)))


def track_of(history: Sequence[Metrics], cost: str) -> tuple[Array, Array]:
    """What a run had spent after each generation, and its champion's validation score then."""
    return _column(history, cost), _column(history, "champion_score")


def _column(records: Iterable[object], name: str) -> Array:
    return np.array([getattr(record, name) for record in records], np.float64)


def _ranked(scores: Array) -> Array:
    """Scores in which one that is not finite ranks last, as it does in a run."""
    return np.where(np.isfinite(scores), scores, -math.inf)


def _merits(runs: Sequence[StudyRun], measure: str) -> Array:
    """A number for each run, which is higher for a better one. By a cost, the failed runs tie for last."""
    values = _column(runs, measure)
    return _ranked(values) if measure == "test_score" else np.where(_column(runs, "solved"), -values, -math.inf)


def _interquartile_mean(scores: Array, axis: int) -> Array:
    return np.asarray(stats.trim_mean(scores, 0.25, axis=axis))


def _cost_of_a_solution(costs: Array, solved: Array, axis: int) -> Array:
    solutions = solved.sum(axis)
    return np.where(solutions, costs.sum(axis) / solutions, math.inf)


def _probability_of_improvement(own: Array, baseline: Array, axis: int) -> Array:
    wins = stats.mannwhitneyu(own, baseline, axis=axis, method="asymptotic").statistic  # a tie counts half
    return np.asarray(wins / (own.shape[axis] * baseline.shape[axis]))


def _estimate(statistic: Callable[..., Array], *samples: Array, paired: bool = False) -> Estimate:
    return Estimate(*map(float, _bootstrap(statistic, *samples, paired=paired)))


def _bootstrap(statistic: Callable[..., Array], *samples: Array, paired: bool = False) -> tuple[Array, Array, Array]:
    """A statistic of the runs, which lie along the last axis, and the ends of its percentile interval."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # infinite figures are expected
        value = statistic(*samples, axis=-1)
        if min(sample.shape[-1] for sample in samples) == 1:  # one run says nothing of the spread
            return value, np.full_like(value, math.nan), np.full_like(value, math.nan)
        resampled = stats.bootstrap(
            samples,
            statistic,
            n_resamples=_RESAMPLES,
            batch=max(1, _NUMBERS_AT_ONCE // samples[0].size),
            paired=paired,
            axis=-1,
            method="percentile",
            rng=np.random.default_rng(0),  # the same runs always give the same table
        ).bootstrap_distribution
        # SciPy's own ends are interpolated, which turns an infinite one into NaN.
        low, high = np.quantile(resampled, _TAILS, axis=-1, method="inverted_cdf")
    return value, low, high
