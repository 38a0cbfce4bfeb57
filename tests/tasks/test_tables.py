"""Categories, gaps, spellings, weights and the user's own split."""

import json
import re
import unicodedata
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu.kernels.devices import to_host

from support import linear

WHOLE = {"scaling": "none", "validation": 0, "test": 0}
TRIAL = ng.Trial(seeds=(0,))
CARS = {"age": [1.0, None, 3.0, 8.0], "colour": ["red", "blue", None, "red"], "doors": [3, 5, 5, 3]}
INPUTS = ("age", "age is missing", "colour=blue", "colour=red", "colour is missing", "doors")
ENCODED = [[1, 0, 0, 1, 0, 3], [3, 1, 1, 0, 0, 5], [3, 0, 0, 0, 1, 5], [8, 0, 0, 1, 0, 3]]
PRICES = [1.5, 2, 3, 4]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 2))


def from_text(text, **options):
    Path("data.csv").write_text(text, "utf-8")
    return ng.Dataset.from_csv("data.csv", "y", **options)


def summing(dataset):
    """A policy whose output tells every input apart."""
    connections = [ng.Connection(-1 - i, 0, 2.0**-i) for i in range(dataset.inputs)]
    return dataset.make_policy(ng.Genome(dataset.inputs, 1, [ng.Node(0, activation="identity")], connections), None)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ng.Dataset(CARS, PRICES, **WHOLE),
        lambda: ng.Dataset(pd.DataFrame(CARS), PRICES, **WHOLE),
        lambda: ng.Dataset(pd.DataFrame(CARS).convert_dtypes(), PRICES, **WHOLE),
        lambda: ng.Dataset(list(zip(*CARS.values(), strict=True)), PRICES, features=CARS, **WHOLE),
        lambda: from_text("age,colour,doors,y\n1,red,3,1.5\n,blue,5,2\n3,,5,3\n8, red ,3,4\n", **WHOLE),
        lambda: from_text("age;colour;doors;y\n1,0;red;3;1,5\n#N/A;blue;5;2\n3; ;5;3\n8;red;3;4\n", **WHOLE),
    ],
    ids=["mapping", "DataFrame", "nullable", "rows", "CSV", "German CSV"],
)
def test_every_form_of_a_table_gives_the_same_inputs_and_the_saved_policy_remembers_how(make):
    dataset = make()
    assert dataset.examples(TRIAL).x.tolist() == ENCODED
    summing(dataset).save("policy.json")
    policy = ng.load("policy.json")
    assert policy.features == INPUTS
    assert_allclose(policy.predict(CARS), [policy.forward(row)[0] for row in ENCODED], rtol=1e-6)


def test_an_unseen_category_is_none_of_the_known_ones_and_a_warning_says_so():
    policy = summing(ng.Dataset(CARS, PRICES, **WHOLE))
    with pytest.warns(UserWarning, match=r"'colour' has \['green'\] in 1 row, which training never saw"):
        predicted = policy.predict([[1, "green", 3], [1, " RED", 3]])
    assert_allclose(predicted, [policy.forward(row)[0] for row in ([1, 0, 0, 0, 0, 3], ENCODED[0])], rtol=1e-6)


def test_a_gap_where_the_fit_had_none_is_refused_unless_it_was_allowed():
    row = [[1, "red", None]]
    with pytest.raises(ng.UsageError, match=r"row 0 \(from 0\), column 'doors': None is not a finite number"):
        summing(ng.Dataset(CARS, PRICES, **WHOLE)).predict(row)
    policy = summing(ng.Dataset(CARS, PRICES, missing="anywhere", **WHOLE))
    assert_array_equal(policy.predict(row), policy.predict([[1, "red", 4]]))


def test_only_training_rows_say_what_the_categories_and_the_fill_are():
    table = {"a": [1, 3, np.nan, 100], "b": ["u", "v", "u", "w"], "part": ["train", "Training", "test", "TEST"]}
    policy = summing(ng.Dataset(table, PRICES, split="part", scaling="none"))
    assert policy.features == ("a", "b=u", "b=v")
    assert_array_equal(policy.predict([[None, "u"]]), policy.predict([[2, "u"]]))


def test_numbers_can_be_categories():
    table = pd.DataFrame({"zip": [10, 7, 10, 7]})
    text = "zip,y\n10,1.5\n7,2\n10,3\n7,4\n"
    declared = ng.Dataset(table, PRICES, categorical="zip"), from_text(text, categorical=["ZIP"])
    for policy in map(summing, [*declared, ng.Dataset(table.astype("category"), PRICES)]):
        assert policy.features == ("zip=10", "zip=7")
        assert_array_equal(policy.predict([7.0, 10.0]), policy.predict(["7", "10"]))
        assert_array_equal(policy.predict(["7.0", "10,0"]), policy.predict(["7", "10"]))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "4+", "1"], "row 4, column 'a': '4+' is not a number; if the column holds categories"),
        (["ask", "ask", "ask", "1", "2"], "row 2, column 'a': 'ask' is not a number"),
        (["$5", "$6", "$5", "$6"], "row 2, column 'a': '$5' is not a number"),
        (["2024-01-05", "2024-01-06"] * 2, "row 2, column 'a': '2024-01-05' is not a number"),
        (["5 kg", "12 kg", "7 kg", "5 kg"], "row 2, column 'a': '5 kg' is not a number"),
        (["(5.0)", "3", "(2.5)", "(4.0)"], "row 2, column 'a': '(5.0)' is not a number"),
        *(
            ([time, "soon"] * 2, f"row 2, column 'a': '{time}' is not a number")
            for time in ("2024-01-05T10:30:00", "2024-01", "Jan-24", "5 January 2024", "5-Jan", "10:30")
        ),
        ([f"r{i}" for i in range(12)], "12 different values in 12 rows, like an ID"),
    ],
)
def test_a_column_that_only_may_be_categories_needs_the_users_word(cells, message):
    text, y = "a,y\n" + "".join(f"{cell},{i}.5\n" for i, cell in enumerate(cells)), np.arange(len(cells)) + 0.5
    with pytest.raises(ng.UsageError, match=re.escape(message)):
        from_text(text)
    with pytest.raises(ng.UsageError, match="categorical="):
        ng.Dataset({"a": cells}, y)
    assert from_text(text, categorical="a", **WHOLE).inputs == len(set(cells))


@pytest.mark.parametrize(
    "cells", [["2WD", "4WD"], ["1st", "2nd", "3rd"], ["18-24", "25-34"], ["May", "June"], ["Decile 1", "Mark 2"]]
)
def test_labels_that_resemble_quantities_are_categories(cells):
    assert ng.Dataset({"a": cells * 2}, np.arange(2 * len(cells)) + 0.5, **WHOLE).inputs == len(cells)


def test_a_number_among_labels_is_a_label_and_a_slip_among_numbers_is_named():
    assert summing(ng.Dataset({"a": ["u", 7, "v", "u"]}, PRICES, **WHOLE)).features == ("a=7", "a=u", "a=v")
    for cells in (["1.5", "2", "12..5", "3"], [1.5, 2, "12..5", 3]):
        with pytest.raises(ng.UsageError, match=re.escape("column 'a': '12..5' is")):
            ng.Dataset({"a": cells}, PRICES)


def test_a_row_of_totals_is_found_beside_gaps():
    with pytest.raises(ng.UsageError, match="totals of the rows above"):
        from_text("a,b,c,y\n1,2,u,1\n,3,v,2\n4,5,u,3\n2,1,v,5\n7,,,11\n")


@pytest.mark.parametrize(
    "odd", ["CHÊNE VERT", "chêne  vert", "\uff43hêne vert", unicodedata.normalize("NFD", "chêne vert")]
)
def test_spellings_get_a_warning_or_are_merged(odd):
    labels = [odd] + ["chêne vert", "bouleau"] * 5
    with pytest.warns(UserWarning, match="differ only in case, spacing or Unicode form") as caught:
        kept = ng.Dataset({"tree": labels}, labels, **WHOLE)
    assert (kept.inputs, kept.outputs, len(caught)) == (3, 3, 2)
    assert len(set(re.search("('.*?') beside ('.*?')", str(caught[0].message).partition(" has ")[2]).groups())) == 2
    with warnings.catch_warnings(action="error"):
        merged = ng.Dataset({"tree": labels}, labels, merge_spellings=True, **WHOLE)
    assert summing(merged).classes == ("bouleau", "chêne vert")
    assert merged.examples(TRIAL).x[:3].tolist() == [[0, 1], [0, 1], [1, 0]]


def test_an_own_split_is_kept_and_gets_validation_rows_only_if_it_has_none():
    parts = np.repeat(["training", "validation", "test"], [100, 40, 60])
    dataset = ng.Dataset(X, X[:, 0], split=parts)
    found = dataset.training_rows, dataset.validation_rows, dataset.test_rows
    assert [part.tolist() for part in found] == [[*range(100)], [*range(100, 140)], [*range(140, 200)]]
    dataset = ng.Dataset(X, X[:, 0] > 0, split=np.where(parts == "test", "test", "train"), validation=0.1)
    assert (dataset.test_rows.tolist(), len(dataset.validation_rows)) == ([*range(140, 200)], 14)


@pytest.mark.parametrize("sizes", [[4] * 50, [140, 30, 30], [70, 65, 65], [120] + [8] * 10])
def test_a_group_lies_in_one_part(sizes):
    groups = RNG.permutation(np.repeat(np.arange(len(sizes)), sizes))
    dataset = ng.Dataset(X, X[:, 0], groups=groups)
    parts = dataset.training_rows, dataset.validation_rows, dataset.test_rows
    assert sorted(group for part in parts for group in set(groups[part])) == [*range(len(sizes))]
    assert_allclose([len(part) for part in parts[1:]], [30, 40], atol=max(2, min(sizes) / 2 + 3))


def test_the_columns_of_a_split_groups_and_weights_are_no_features():
    rows = "".join(f"{i},{'Pp'[i % 2]}{i // 4},{'test' if i < 8 else 'train'},{i % 3},{i}.5\n" for i in range(48))
    dataset = from_text("a,patient,part,w,y\n" + rows, split="part", groups="patient", weights="w", validation=0.2)
    assert (summing(dataset).features, dataset.test_rows.tolist()) == (("a",), [*range(8)])
    assert np.unique(dataset.validation_rows // 4, return_counts=True)[1].tolist() == [4, 4]


@pytest.mark.parametrize("y", [X[:, 0] ** 2, X[:, 0] > 0.3, np.digitize(X[:, 1], [-1, 0])], ids=range(3))
def test_a_weight_counts_as_that_many_rows(y, device):
    counts = np.arange(200) % 4
    weighted = ng.Dataset(X, y, weights=counts, **WHOLE)
    repeated = ng.Dataset(X.repeat(counts, axis=0), y.repeat(counts), **WHOLE)
    population = ng.Population([linear(2, weighted.outputs, [], [(-1, 0, 0.7), (-2, 0, -0.4)])])
    trial, test = ng.Trial(seeds=(0,), device=device), ng.Trial(seeds=(0,), device=device, stage="test")
    if weighted.kind == "regression":  # the two standardise the target differently
        predicted = weighted.make_policy(population[0], None).predict(X).repeat(counts)
        expected = 1 - ((predicted - y.repeat(counts)) ** 2).mean() / y.repeat(counts).var()
        assert weighted.evaluate(population, test).fitness == pytest.approx([expected], rel=1e-4)
        return
    assert_allclose(weighted.evaluate(population, test).fitness, repeated.evaluate(population, test).fitness)
    ours, theirs = (
        population.flatten().loss_and_gradient(each.x, each.target, each.cost)
        for each in (weighted.examples(trial), repeated.examples(trial))
    )
    for found, expected in zip(ours, theirs, strict=True):
        assert_allclose(to_host(found), to_host(expected), rtol=1e-4, atol=1e-6)


def test_other_weights_are_other_data():
    policy = summing(ng.Dataset(X, X[:, 0], weights=np.arange(200)))
    with pytest.raises(ng.UsageError, match="differs from the data"):
        ng.evaluate(ng.Dataset(X, X[:, 0]), policy)


def test_a_class_that_training_lacks_gets_a_warning():
    with pytest.warns(UserWarning, match="no training row has the class 'c'"):
        ng.Dataset(X[:6], list("ababcc"), split=["train"] * 4 + ["test"] * 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"split": ["train"] * 199 + ["spare"]}, "row 199 (from 0): 'spare' is none of 'training'"),
        ({"split": ["test"] * 200}, "at least 2 rows for 'training'"),
        ({"split": ["train", "test"] * 100, "groups": np.arange(200) // 2}, "the group '0' into different parts"),
        ({"split": "part"}, "those of x have no names"),
        ({"groups": [1, 2]}, "one value for each of the 200 rows"),
        ({"groups": [1] * 199 + [None]}, "row 199 (from 0): the group is missing"),
        ({"weights": -np.arange(200)}, "row 199 (from 0): -199 is negative"),
        ({"weights": np.zeros(200)}, "all training rows are zero"),
        ({"categorical": ["zip"]}, "'zip', which is none of the features"),
        ({"missing": "drop"}, "missing must be one of seen, anywhere"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ng.UsageError, match=re.escape(message)):
        ng.Dataset(X, X[:, 0], **arguments)


def test_stored_columns_that_do_not_give_the_inputs_are_refused():
    summing(ng.Dataset(CARS, PRICES, **WHOLE)).save("policy.json")
    document = json.loads(Path("policy.json").read_text())
    document["dataset"]["columns"][1]["categories"].reverse()
    Path("policy.json").write_text(json.dumps(document))
    with pytest.raises(ng.UsageError, match="features must be the inputs of the columns"):
        ng.load("policy.json")
