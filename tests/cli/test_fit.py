import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import neatgpu as ng

from support import python

X = np.random.default_rng(0).normal([50, 0], [10, 1], (90, 2)).round(2)
PRICE = (300 * X[:, 0] - 2000 * X[:, 1]).round(1)
SHORT = "--seed 0 --population 60 --device cpu --generations"


def write(name, columns, **dialect):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([columns, *zip(*columns.values(), strict=True)])


def table(text, **dialect):
    return list(csv.reader(io.StringIO(text), **dialect))


@pytest.fixture(autouse=True)
def _houses():
    write("houses.csv", {"area": X[:, 0], "price": PRICE, "age": X[:, 1]})


def fit_labels(neatgpu, first, second):
    labels = np.where(X[:, 1] > 0, first, second)
    write("labels.csv", {"id": [f"r{i}" for i in range(90)], "age": X[:, 1], "kind": labels})
    assert neatgpu(f"fit labels.csv --target kind --ignore id {SHORT} 10 --out run")[0] == 0
    return labels


def test_fit_then_predict_on_columns_in_another_order(neatgpu):
    status, out, err = neatgpu(f"fit houses.csv --target price --scaling minmax {SHORT} 40")
    (run,) = Path("runs").iterdir()
    assert (status, "held-out R-squared (18 rows)" in out, "regression of 'price'" in err) == (0, True, True)
    write("new.csv", {"note": ["x"] * 90, "AGE": X[:, 1], "area": X[:, 0]}, delimiter=";")
    status, out, err = neatgpu(f"predict {run}/champion.json new.csv")
    header, *rows = table(out)
    predictions = np.array(rows, float)[:, 0]
    assert (status, err, header) == (0, "", ["prediction"])
    assert_allclose(predictions, ng.load(run).predict(X))
    assert ((predictions - PRICE) ** 2).mean() < 0.2 * PRICE.var()


def test_the_other_commands_find_the_data_again_from_any_folder(neatgpu, monkeypatch):
    options = f"houses.csv --target price --test 0.3 --split-seed 4 {SHORT}"
    neatgpu(f"fit {options} 3 --out elsewhere/run")
    neatgpu(f"fit {options} 6 --out elsewhere/whole")
    monkeypatch.chdir("elsewhere")
    assert neatgpu("resume run --generations 6")[0] == 0
    assert Path("run/champion.json").read_text() == Path("whole/champion.json").read_text()
    score = json.loads(Path("run/summary.json").read_text())["test_score"]
    assert f"held-out R-squared (27 rows) {score:.5g}" in neatgpu("evaluate run")[1]
    assert neatgpu("report run")[0] == 0
    assert "held-out R-squared" in Path("run/report.html").read_text(encoding="utf-8")
    assert "is a dataset, so there is nothing to draw" in neatgpu("play run")[2]


def test_data_that_moved_can_be_named_and_data_that_changed_is_refused(neatgpu):
    neatgpu(f"fit houses.csv --target price {SHORT} 2 --out run")
    score = neatgpu("evaluate run")[1].split()[-1]
    moved = Path("houses.csv").rename("moved.csv")
    assert re.search(r"cannot read .*houses.csv", neatgpu("evaluate run")[2])
    assert neatgpu("evaluate run --task moved.csv")[1].split()[-1] == score
    assert ng.resume("run", task=moved, config={"limits.generations": 3}, progress=False).generations == 3
    moved.write_text(moved.read_text() + "1,2,3\n")
    for command in ("evaluate", "resume"):
        status, _, err = neatgpu(f"{command} run")
        assert (status, "differs from the data" in err) == (2, True)


def test_a_table_with_categories_gaps_and_groups_is_fitted_resumed_and_predicted(neatgpu):
    town, age = np.array(["Lyon", "Metz", "Nice"])[np.arange(90) % 3], np.where(np.arange(90) % 7, X[:, 1], "")
    price = 3 * (town == "Metz") + np.where(age == "", -2, X[:, 1])
    write("towns.csv", {"town": ["LYON", *town[1:]], "age": age, "street": np.arange(90) // 5, "price": price})
    status, _, err = neatgpu(f"fit towns.csv --target price --groups street --merge-spellings {SHORT} 5 --out run")
    assert (status, "with categories in ['town'], with gaps in ['age']" in err, "warning" in err) == (0, True, False)
    assert neatgpu("resume run --generations 6")[0] == 0
    Path("new.csv").write_text("age;town\n0,5;metz\nNA;Nice\n0;Caen\n")
    status, out, err = neatgpu("predict run new.csv")
    assert_allclose(np.array(table(out)[1:3], float)[:, 0], [3.5, -2], atol=0.3)
    assert (status, len(table(out)), err.count("['Caen'] in 1 row, which training never saw")) == (0, 4, 1)


@pytest.mark.parametrize(
    ("options", "search"),
    [
        ("", "sparse"),
        ("--preset dataset", "neat"),
        ("--set genome.hidden=2", "neat"),
        ("--set sparse.node=1", "sparse"),
    ],
)
def test_the_search_is_sparse_unless_classic_neat_is_asked_for(neatgpu, options, search):
    neatgpu(f"fit houses.csv --target price {options} {SHORT} 1 --out run")
    assert ng.Config.load("run/config.toml").search == search
    assert len(ng.Evolution.load("run/checkpoint.npz").top(60)) == 60


def test_several_targets_get_a_column_each(neatgpu):
    neatgpu(f"fit houses.csv --target price --target age {SHORT} 2 --out run")
    header, *rows = table(neatgpu("predict run houses.csv")[1])
    assert header == ["prediction_price", "prediction_age"]
    assert_allclose(np.array(rows, float), ng.load("run").predict(X[:, 0]))


def test_text_labels_and_probabilities_come_out_as_utf_8_in_any_locale(neatgpu):
    labels = fit_labels(neatgpu, "grün", 'old, "very"')
    run = python("-m", "neatgpu", "predict", "run", "labels.csv", "--probabilities", PYTHONIOENCODING="ascii")
    header, *rows = table(run.stdout)
    assert header == ["prediction", "probability_grün", 'probability_old, "very"']
    assert np.mean([row[0] for row in rows] == labels) > 0.8
    assert all((float(first) > 0.5) == (label == "grün") for label, first, _ in rows)


@pytest.mark.parametrize(
    ("labels", "written"),
    [
        (("=1+1", "@home"), {"'=1+1", "'@home"}),
        (("+ve", "a;-b"), {"'+ve", "a;'-b"}),
        (("+", "-"), {"+", "-"}),
        (("-1", "1"), {"-1", "1"}),
    ],
)
def test_labels_stay_text_in_a_spreadsheet(neatgpu, labels, written):
    fit_labels(neatgpu, *labels)
    _, out, err = neatgpu("predict run labels.csv --probabilities")
    assert ({row[0] for row in table(out)[1:]}, "--raw-labels" in err) == (written, written != set(labels))
    assert not re.search(";[-+=@]", out)
    assert {row[0] for row in table(neatgpu("predict run labels.csv --raw-labels")[1])[1:]} == set(labels)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv --target price", "cannot read absent.csv"),
        ("fit houses.csv --target prize", "no column 'prize'; the nearest is 'price'"),
        ("fit houses.csv --target price --ignore id", "no column 'id'"),
        ("fit houses.csv --target price --kind ranking", "kind must be one of"),
        ("fit houses.csv --target price --encoding runes", "unknown text encoding 'runes'"),
        ("fit houses.csv --target price --decimal ;", "the decimal mark must be"),
        ("fit houses.csv --target price --delimiter ;;", "the delimiter must be one character"),
        ("fit gap.csv --target age", "gap.csv, row 3, column 'age': the cell is empty"),
        ("evolve houses.csv", "missing a required argument: 'target'"),
        ("predict run gap.csv", "gap.csv, row 3, column 'age': the cell is empty"),
        ("predict run narrow.csv", "narrow.csv has no column 'age'"),
        ("predict run houses.csv --probabilities", "only a classifier"),
        ("predict genome.json houses.csv", "not fitted to a dataset"),
    ],
)
def test_mistakes_end_with_status_2_and_leave_nothing(neatgpu, line, message):
    Path("gap.csv").write_text("area,age\n1,2\n3,\n")
    Path("narrow.csv").write_text("area,rooms\n1,2\n")
    ng.Genome(2, 1).save("genome.json")
    ng.Dataset.from_csv("houses.csv", "price").make_policy(ng.Genome(2, 1), None).save("run")
    status, out, err = neatgpu(line)
    assert (status, out, Path("runs").exists()) == (2, "", False)
    assert message in err
