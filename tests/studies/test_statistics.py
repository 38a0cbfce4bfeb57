import dataclasses
import math

import numpy as np
import pytest
from scipy import stats

from neatgpu.studies.records import StudyRun
from neatgpu.studies.statistics import comparisons_of, curve_of, summary_of


def runs_with(scores, steps=None, solved=None):
    others = dict.fromkeys(["generations", "evaluations", "seconds", "cpu_seconds", "hidden_nodes", "connections"], 1)
    blank = StudyRun(variant="a", seed=0, solved=False, stopped_by="", test_score=0, env_steps=0, **others)
    columns = zip(scores, steps or [0] * len(scores), solved or [False] * len(scores), strict=True)
    return [dataclasses.replace(blank, test_score=score, env_steps=cost, solved=won) for score, cost, won in columns]


def test_the_interquartile_mean_leaves_out_a_quarter_at_each_end_and_ranks_nan_last():
    summary = summary_of(runs_with([1e9, 4, math.nan, 2, 3, 1, 7, 50]))
    assert summary.test_score_iqm.value == 4
    assert math.isnan(summary.test_score.value)


def test_improvement_counts_pairs_of_runs_and_a_tie_as_half():
    [found] = comparisons_of({"old": runs_with([1, 2, 3]), "new": runs_with([3, 4, 0, 5])})
    assert (found.variant, found.baseline, found.measure) == ("new", "old", "test_score")
    assert found.improvement.value == pytest.approx(8.5 / 12)
    assert 0 <= found.improvement.low < found.improvement.value < found.improvement.high <= 1


def test_a_cheaper_solution_is_better_and_a_failure_is_worst_however_cheap():
    old, new = runs_with([5, 5], [100, 300], [True, True]), runs_with([5, 5, 5], [50, 200, 1], [True, True, False])
    by_score, by_cost = comparisons_of({"old": old, "new": new})
    assert (by_score.improvement.value, by_score.p_value) == (0.5, 1)
    assert (by_cost.measure, by_cost.improvement.value) == ("env_steps", 3 / 6)


def test_p_values_rise_with_the_number_of_tests():
    old, new = runs_with(range(5)), runs_with(range(10, 15))
    [alone] = comparisons_of({"old": old, "new": new})
    assert alone.p_value == pytest.approx(2 / math.comb(10, 5))
    among_three = comparisons_of({"old": old, "new": new, "same": old, "too": old})
    assert [each.p_value for each in among_three] == pytest.approx([alone.p_value * 3 * (1 + 1 / 2 + 1 / 3), 1, 1])


def test_a_curve_starts_when_all_have_a_score_never_looks_ahead_and_keeps_runs_that_ended():
    short, long = (np.array([1, 30.0]), np.array([0, 10.0])), (np.array([2, 60, 101.0]), np.array([2, 4, 20.0]))
    curve = curve_of([short, long])
    assert (curve.costs[0], curve.costs[-1]) == (2, 101)
    assert np.interp([2, 29, 30, 59, 60, 100, 101], curve.costs, curve.value).tolist() == [1, 1, 6, 6, 7, 7, 15]
    assert (curve.low[-1], curve.high[-1]) == (10, 20)


def test_the_band_is_as_wide_as_theory_says():
    scores = stats.norm.ppf((np.arange(80) + 0.5) / 80)
    curve = curve_of([(np.ones(1), np.array([score])) for score in scores])
    error = math.sqrt(1.195 / 80)  # of the interquartile mean of normal samples
    assert (curve.low[0], curve.high[0]) == pytest.approx((-1.96 * error, 1.96 * error), rel=0.1)
