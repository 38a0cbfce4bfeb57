import pickle
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu.kernels.devices import is_gpu_array, to_host
from neatgpu.policy import chunks

RNG = np.random.default_rng(0)
X = RNG.normal([1000.0, 0.0, 0.0], [50.0, 1e-6, 2.0], (200, 3))
PRICE = 5e4 + 20 * X[:, 0] - 1e9 * X[:, 1]
BAND = np.array(["low", "middle", "high"])[np.digitize(X[:, 2], [-1, 1])]
TARGETS = {
    "one quantity": PRICE,
    "two quantities": np.stack([PRICE, X[:, 2] / 1000], axis=1),
    "text": BAND,
    "truth values": X[:, 0] > 1000,
    "numbers as labels": np.where(X[:, 2] > 0, 7, -3),
}


def fit(dataset, generations=3, changes=None, **arguments):
    config = {"population": 60, "limits.generations": generations, **(changes or {})}
    return ng.evolve(dataset, seed=0, config=config, progress=False, **{"device": "cpu", **arguments})


def score(dataset, policy, y, rows):
    predicted, truth = policy.predict(X[rows]), y[rows]
    if dataset.kind == "classification":
        return (predicted == truth).mean()
    return np.mean(1 - ((predicted - truth) ** 2).mean(axis=0) / truth.var(axis=0))


@pytest.mark.parametrize("name", TARGETS)
def test_it_learns_and_its_scores_are_those_of_the_saved_models_predictions(name, device):
    y = TARGETS[name]
    dataset = ng.Dataset(X, y)
    result = fit(dataset, 40, out="run", device=device)
    policy = ng.load("run")
    assert result.test_score > 0.65  # guessing gets at most about 0.5
    assert result.test_score == pytest.approx(score(dataset, policy, y, dataset.test_rows), abs=1e-4)
    assert result.validation_score == pytest.approx(score(dataset, policy, y, dataset.validation_rows), abs=1e-4)
    assert ng.evaluate(dataset, policy, device=device).fitness[0] == pytest.approx(result.test_score)
    assert (policy.predict(X).shape, policy.predict(X).dtype.kind) == (y.shape, y.dtype.kind)


@pytest.mark.parametrize("name", ["one quantity", "text", "truth values"])
def test_training_fitness_follows_from_the_loss_on_the_training_rows(name, device, monkeypatch):
    monkeypatch.setattr(chunks, "_OUTPUTS_IN_A_CHUNK", 1000)
    dataset = ng.Dataset(X, TARGETS[name])
    population = fit(dataset).population
    policy, x, y = dataset.make_policy(population[5], None), X[dataset.training_rows], TARGETS[name]
    y = y[dataset.training_rows]
    if dataset.kind == "regression":
        expected = 1 - ((policy.predict(x) - y) ** 2).mean() / y.var()
    else:
        expected = np.exp(np.log(policy.probabilities(x)[np.array(policy.classes) == y[:, None]]).mean())
    fitness = dataset.evaluate(population, ng.Trial(seeds=(0,), device=device)).fitness
    assert fitness[5] == pytest.approx(expected, rel=1e-4, abs=1e-5)


def test_the_split_is_a_stratified_partition_that_its_seed_fixes():
    y = np.repeat(["common", "rare", "unique"], [179, 20, 1])
    dataset = ng.Dataset(X, y, validation=0.1, test=0.3)
    parts = dataset.training_rows, dataset.validation_rows, dataset.test_rows
    assert [len(part) for part in parts] == [120, 20, 60]
    assert sorted(np.concatenate(parts)) == list(range(200))
    assert ([(y[part] == "rare").sum() for part in parts], 199 in parts[0]) == ([12, 2, 6], True)
    assert_array_equal(ng.Dataset(X, y, validation=0.1, test=0.3).test_rows, parts[2])
    assert set(ng.Dataset(X, y, validation=0.1, test=0.3, seed=1).test_rows) != set(parts[2])


def test_the_split_is_unrelated_to_data_drawn_from_the_same_seed():
    x = np.random.default_rng(0).uniform(size=1000)
    assert x[ng.Dataset(x, x, seed=0).test_rows].mean() == pytest.approx(0.5, abs=0.1)


def test_test_rows_have_no_say_in_the_champion():
    dataset, x, y = ng.Dataset(X, PRICE), X.copy(), PRICE.copy()
    x[dataset.test_rows] *= 3
    y[dataset.test_rows] *= -1
    plain, spoilt = fit(dataset).champion, fit(ng.Dataset(x, y)).champion
    assert_array_equal(plain.predict(X), spoilt.predict(X))


def test_without_held_out_rows_the_score_is_that_of_the_training_rows():
    dataset = ng.Dataset(X, PRICE, validation=0, test=0)
    result = fit(dataset)
    assert result.test_score == pytest.approx(score(dataset, result.champion, PRICE, slice(None)), abs=1e-4)


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        ("standard", lambda x: (x - x.mean(axis=0)) / x.std(axis=0)),
        ("minmax", lambda x: (x - x.min(axis=0)) / np.ptp(x, axis=0)),
        ("none", lambda x: x),
    ],
)
def test_examples_are_the_scaled_training_rows(scaling, expected, device):
    dataset = ng.Dataset(np.c_[X, np.full(200, 0.1)], BAND, scaling=scaling)
    examples, rows = dataset.examples(ng.Trial(seeds=(0,), device=device)), dataset.training_rows
    assert is_gpu_array(examples.x) == is_gpu_array(examples.target) == (device == "cuda")
    assert_allclose(to_host(examples.x)[:, :3], expected(X[rows]), rtol=1e-5, atol=1e-9)
    assert_allclose(to_host(examples.x)[:, 3], 0.1 if scaling == "none" else 0)
    assert_array_equal(to_host(examples.target), BAND[rows, None] == np.array(["high", "low", "middle"]))
    assert examples.cost == "softmax_cross_entropy"


@pytest.mark.parametrize(
    ("y", "kind", "expected"),
    [
        (np.arange(200) % 10, "auto", "classification"),
        (np.arange(200) % 11, "auto", "regression"),
        (np.arange(200) % 2 + 0.5, "auto", "regression"),
        (np.arange(200) % 3, "regression", "regression"),
        (np.arange(200) % 30, "classification", "classification"),
    ],
)
def test_the_kind(y, kind, expected):
    assert ng.Dataset(X, y, kind=kind).kind == expected


def test_columns_are_matched_by_name():
    columns = dict(zip("abc", X.T, strict=True))
    policy = fit(ng.Dataset(columns, {"price": PRICE}, features=["c", "a"])).champion
    assert (policy.features, policy.targets, policy.classes) == (("c", "a"), ("price",), None)
    assert_array_equal(policy.predict(columns | {"note": BAND}), policy.predict(X[:, [2, 0]]))
    assert_array_equal(pickle.loads(pickle.dumps(policy)).predict(columns), policy.predict(columns))
    with pytest.raises(ng.UsageError, match="x has no column 'c'"):
        policy.predict({"a": X[:, 0]})
    with pytest.raises(ng.UsageError, match="must have 2 columns"):
        policy.predict(X)
    with pytest.raises(ng.UsageError, match="only a classifier"):
        policy.probabilities(columns)


@pytest.mark.parametrize("name", ["text", "truth values"])
def test_probabilities_add_up_and_favour_the_prediction(name):
    policy = fit(ng.Dataset(X, TARGETS[name])).champion
    probabilities = policy.probabilities(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(np.array(policy.classes)[probabilities.argmax(axis=1)], policy.predict(X))


def with_cell(array, place, value):
    changed = array.astype(object if isinstance(value, str | None) else float)
    changed[place] = value
    return changed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": with_cell(X, (4, 1), np.inf)}, "x, row 4 (from 0), column 'x1': inf is not a finite number"),
        ({"x": with_cell(X, (5, 2), "ten"), "features": list("abc")}, "row 5 (from 0), column 'c': 'ten'"),
        ({"y": with_cell(PRICE, 3, np.nan)}, "y, row 3 (from 0), column 'y0': nan is not a finite number"),
        ({"y": with_cell(PRICE, 6, np.inf)}, "y, row 6 (from 0), column 'y0': inf"),
        ({"y": with_cell(BAND, 7, None)}, "row 7 (from 0), column 'y0': None is not a text label"),
        ({"y": PRICE[1:]}, "same number of rows"),
        ({"x": X[:, :, None]}, "x must have shape (rows,) or (rows, columns)"),
        ({"y": ["same"] * 200}, "nothing to learn"),
        ({"kind": "classification"}, "200 different values in 200 rows"),
        ({"y": X, "kind": "classification"}, "classification takes one target"),
        ({"features": ["a", "b"]}, "a name for each"),
        ({"features": ["a", "b", "a"]}, "has the column 'a' 2 times"),
        ({"scaling": "max"}, "scaling must be one of standard, minmax, none"),
        ({"test": 0.9}, "add up to less than 1"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ng.UsageError, match=re.escape(message)):
        ng.Dataset(**{"x": X, "y": PRICE, **arguments})


def test_a_run_resumes_exactly_but_not_on_other_data():
    fit(ng.Dataset(X, BAND), 3, out="run")
    with pytest.raises(ng.UsageError, match="differs from the data"):
        ng.resume("run", task=ng.Dataset(X, BAND, seed=1), progress=False)
    resumed = ng.resume("run", task=ng.Dataset(X, BAND), config={"limits.generations": 6}, progress=False)
    assert_array_equal(resumed.population.fitness, fit(ng.Dataset(X, BAND), 6).population.fitness)
    assert resumed.champion.classes == ("high", "low", "middle")


def test_bounded_outputs_get_a_warning():
    with pytest.warns(UserWarning, match="output_activation is 'tanh'"):
        fit(ng.Dataset(X, PRICE), 1, {"genome.output_activation": "tanh"})


@pytest.fixture
def regression():
    """With memory, whose points the exports have to move."""
    dataset = ng.Dataset(X, TARGETS["two quantities"], scaling="minmax")
    genome = ng.Genome(
        3,
        2,
        [ng.Node(0, activation="identity"), ng.Node(1, activation="identity")],
        [ng.Connection(-1, 0, 0.5), ng.Connection(-2, 1, -1.5), ng.Connection(1, 0, 0.3, recurrent=True)],
    )
    return dataset.make_policy(genome, None)


def test_the_python_export_answers_in_target_units(regression):
    ng.export(regression, "model.py")
    network, far = runpy.run_path("model.py")["Network"](), X[:4] * 50
    outputs = [network.forward(row) for row in far]
    assert_allclose(outputs[0], regression.predict(far)[0], rtol=1e-4)
    assert_allclose(outputs, [regression.forward(row) for row in far], rtol=1e-4)


def test_the_onnx_export_answers_in_target_units(regression):
    onnxruntime = pytest.importorskip("onnxruntime")
    ng.export(regression, "model.onnx")
    feed = {"inputs": X.astype(np.float32), "state": np.zeros((200, 1), np.float32)}
    outputs, _ = onnxruntime.InferenceSession("model.onnx").run(None, feed)
    assert_allclose(outputs, regression.predict(X), rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize(("file", "number"), [("model.tex", r"\,y_{{0}}(t) + {:.6g}"), ("model.dot", "mean {:.4g}")])
def test_the_readable_exports_show_the_target_units(regression, file, number):
    ng.export(regression, file)
    assert number.format(PRICE[ng.Dataset(X, PRICE).training_rows].mean()) in Path(file).read_text()


def test_a_target_that_is_still_in_the_table_is_no_feature():
    table = {"a": [1, 2, 3, 4], "y": [0.5, 1, 2.5, 4]}
    dataset = ng.Dataset(table, table, targets=["y"], validation=0, test=0)
    assert dataset.make_policy(ng.Genome(dataset.inputs, 1), None).features == ("a",)
