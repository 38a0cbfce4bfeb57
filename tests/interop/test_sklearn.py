import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

import neatgpu as ng
from neatgpu.interop.sklearn import NeatClassifier, NeatRegressor

from support import python

QUICK = {"population": 4, "genome.hidden": 2, "learning": {"steps": 30, "rate": 0.2}, "limits.generations": 2}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 2))


def quick(kind, **arguments):
    return kind(**{"config": QUICK, "random_state": 0, "device": "cpu", **arguments})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [NeatClassifier, NeatRegressor])
def test_scikit_learns_own_checks(kind):
    results = check_estimator(quick(kind, config=QUICK | {"limits.generations": 1}))
    passed = {each["check_name"] for each in results if each["status"] == "passed"}
    assert "check_sample_weight_equivalence_on_dense_data" in passed


def test_a_pipeline_in_a_grid_search():
    pipeline = make_pipeline(PolynomialFeatures(include_bias=False), quick(NeatRegressor))
    grid = {"neatregressor__config": [QUICK | {"sparse.connection": cost} for cost in (1e6, 1.0)]}
    grid["neatregressor__config"][0]["learning"] = {"steps": 1}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X, X[:, 0] * X[:, 1])
    assert (search.best_index_, search.best_score_ > 0.95) == (1, True)


def test_a_data_frame_with_categories_and_a_gap_in_one_fold(device):
    frame = pd.DataFrame({"size": X[:, 0], "town": RNG.choice(["a", "b"], 150), "zip": pd.Categorical([7, 9] * 75)})
    labels = pd.Series(np.where(X[:, 0] + 2 * (frame.town == "a") > 1, "dear", "cheap"))
    frame.loc[0, "size"] = np.nan
    model = quick(NeatClassifier, device=device)
    assert cross_val_score(model, frame, labels, cv=3, error_score="raise").min() > 0.85
    model.fit(frame, labels).policy_.save("policy.json")
    assert model.policy_.features == ("size", "size is missing", "town=a", "town=b", "zip=7", "zip=9")
    assert_array_equal(ng.load("policy.json").predict(frame), pickle.loads(pickle.dumps(model)).predict(frame))
    with pytest.raises(ValueError, match="missing:\n- town"):
        model.predict(frame.drop(columns="town"))


@pytest.mark.parametrize("preset", ["sparse", "dataset"])
def test_balanced_classes_find_the_rare_one(preset):
    rare = X[:, 0] + RNG.normal(0, 1.5, 150) > 2.3
    recalls = [
        quick(NeatClassifier, preset=preset, class_weight=weight).fit(X, rare).predict(X[rare]).mean()
        for weight in (None, "balanced")
    ]
    assert recalls[0] < 0.4 < 0.6 < recalls[1]


def test_repeated_rows_keep_their_odds():
    x, y = np.repeat([[0], [0], [1], [1]], [900, 100, 300, 700], axis=0), np.repeat([0, 1, 0, 1], [900, 100, 300, 700])
    model = quick(NeatClassifier, config=QUICK | {"limits.generations": 4}).fit(x, y)
    assert_allclose(model.predict_proba([[0], [1]])[:, 1], [0.1, 0.7], atol=0.03)


def test_merging_rows_neither_makes_ids_of_categories_nor_renumbers_a_fault():
    codes = np.arange(60) % 12
    model = quick(NeatRegressor).fit(pd.DataFrame({"town": [f"t{code}" for code in codes]}), codes)
    assert len(model.policy_.features) == 12
    with pytest.raises(ng.UsageError, match=r"row 3 \(from 0\), column 'x0': inf"):
        model.fit(np.where(np.arange(150)[:, None] == 3, np.inf, X), X[:, 0])


@pytest.mark.parametrize("kind", [NeatClassifier, NeatRegressor])
def test_the_policy_knows_the_targets_name(kind):
    assert quick(kind).fit(X, pd.Series(np.sign(X[:, 0]), name="side")).policy_.targets == ("side",)


def test_a_class_without_weight_keeps_its_column():
    model = quick(NeatClassifier, class_weight={0: 0}).fit(X, np.digitize(X[:, 0], [-0.5, 0.5]))
    assert model.predict_proba(X).any(axis=0).tolist() == [False, True, True]


def test_without_scikit_learn_the_import_names_the_extra():
    run = python("-c", "import sys; sys.modules['sklearn'] = None; import neatgpu.interop.sklearn")
    assert 'pip install "neatgpu[sklearn]"' in run.stderr
