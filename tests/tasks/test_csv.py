import re
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import neatgpu as ng
from neatgpu.tasks.csv_table import MAX_BYTES

CLEAN = "size,depth,price\n1200.5,-2,10.25\n3,0.125,20\n4.75,6,35.5\n8,1e-3,41\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SIZES, PRICES = [1200.5, 3, 4.75, 8], [10.25, 20, 35.5, 41]


def read(contents, target="price", **options):
    Path("data.csv").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return ng.Dataset.from_csv("data.csv", target, scaling="none", validation=0, test=0, **options)


def contents_of(dataset):
    examples = dataset.examples(ng.Trial(seeds=(0,)))
    return examples.x.tolist(), examples.target.tolist()


def policy_of(dataset):
    return dataset.make_policy(ng.Genome(dataset.inputs, dataset.outputs), None)


@pytest.mark.parametrize(
    ("contents", "options"),
    [
        (CLEAN, {}),
        (GERMAN, {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", ", "), {}),
        (CLEAN.replace(",", "|"), {"delimiter": "|"}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r").rstrip(), {}),
        (CLEAN.replace("\n", "\n\n,,\n"), {}),
        (CLEAN.replace("\n", ",,\n"), {}),
        (re.sub(r"(?m)^(?=.)", ",", CLEAN), {}),
        ("Houses, by size and price\n\n" + CLEAN, {}),
        ("price;;\nExported on;1.2.2024;\n;;\n" + GERMAN, {}),
        ("sep=;\n" + GERMAN, {}),
        (re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","), {}),
        (GERMAN.replace("1200,5", "1.200,5"), {}),
        (GERMAN.replace("1200,5", "1\u00a0200,5").replace("-2", "\u22122"), {}),
        (CLEAN.replace("1200.5", '"1,200.5"'), {}),
        (CLEAN.replace("price", " Price "), {}),
        (CLEAN.replace("\n", ",note\n"), {"ignore": ["note"]}),
        (CLEAN.replace("\n", ",note\n"), {"features": ["size", "depth"]}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_files_as_spreadsheets_save_them_give_the_same_rows(contents, options):
    expected = ng.Dataset({"size": SIZES, "depth": [-2, 0.125, 6, 1e-3]}, PRICES, scaling="none", validation=0, test=0)
    dataset = read(contents, **options)
    assert (contents_of(dataset), policy_of(dataset).features) == (contents_of(expected), ("size", "depth"))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("Title\n\n" + CLEAN.replace("0.125", "deep"), "row 5, column 'depth': 'deep' is not a number"),
        (CLEAN.replace("0.125", "inf"), "data.csv, row 3, column 'depth': 'inf' is not a number"),
        (CLEAN.replace("35.5", "nan"), "row 4, column 'price': 'nan' is not a number"),
        (CLEAN.replace("0.125", "1_0"), "row 3, column 'depth': '1_0' is not a number"),
        (CLEAN.replace("0.125", "1e99"), "row 3, column 'depth': '1e99' is beyond the limit"),
        (CLEAN.replace("35.5", ""), "row 4, column 'price': the cell is empty"),
        (CLEAN.replace("35.5", "ask"), "row 4, column 'price': 'ask' is not a number"),
        (CLEAN.replace(",35.5", ""), "row 4, column 'price': the cell is missing"),
        (CLEAN.replace("35.5", "35,5"), "row 4, column 4: '5' lies beyond the header"),
        (CLEAN.replace("35.5", '"35.5'), "row 4: a quote opens and never closes"),
        (CLEAN.replace("depth", "size"), "columns 1 and 2 are both named 'size'"),
        (CLEAN.replace("size", ""), "row 1, column 1: the column has no name"),
        (CLEAN.replace("price", "prize"), "no column 'price'; the nearest is 'prize'"),
        (CLEAN.replace(",", "|"), "give --delimiter"),
        (CLEAN + "1216.25,4.126,106.75\n", "row 6, column 'size': this and the row's other numbers are totals"),
        (GERMAN.replace("4,75", "4.75"), "row 4, column 'size': '4.75' has another decimal mark than '1200,5'"),
        (GERMAN.replace("4,75", "4.750"), "row 4, column 'size': '4.750' may mean 4750"),
        ("a,price\n1,$5\n2,$5\n3,$6\n", "row 2, column 'price': '$5' is not a number, because of its unit"),
        ("a;price\n1;5,5 kg\n2;6,5 kg\n", "row 2, column 'price': '5,5 kg' is not a number, because of its unit"),
        ("a,price\n1,low\n2,N/A\n3,high\n", "row 3, column 'price': 'N/A' stands for a missing value"),
        ("price\n1\n2\n", "no column left to predict 'price' from"),
        ("size,price\n", "no rows of data"),
        ("\n\n", "is empty"),
        (CLEAN.replace("size", "Größe").encode("cp1252"), "it is not UTF-8 text; save it as CSV UTF-8"),
    ],
)
def test_faults_are_named(contents, message):
    with pytest.raises(ng.UsageError, match=re.escape(message)):
        read(contents)


@pytest.mark.parametrize("mark", ".,")
def test_an_ambiguous_mark_needs_the_users_word(mark):
    contents = f"size;price\n1{mark}250;1\n2{mark}500;2\n"
    with pytest.raises(ng.UsageError, match=re.escape(f"row 2, column 'size': '1{mark}250' may mean 1250")):
        read(contents)
    assert contents_of(read(contents, decimal=mark))[0] == [[1.25], [2.5]]
    assert contents_of(read(contents, decimal=".,".replace(mark, "")))[0] == [[1250], [2500]]


@pytest.mark.parametrize(
    ("cells", "kind", "classes"),
    [
        (["grün", ' "red, dark"', "grün ", "grün"], "auto", ("grün", "red, dark")),
        (["3", "10", "3.0", "10"], "auto", (3, 10)),
        (["007", "010", "007", "010"], "auto", ("007", "010")),
        (["1st", "2nd", "1st", "None"], "auto", ("1st", "2nd", "None")),
        (["1", "2", "2", "many"], "classification", ("1", "2", "many")),
        (["3", "10", "3", "10"], "regression", None),
    ],
)
def test_labels(cells, kind, classes):
    dataset = read("a,y\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells)), "y", kind=kind)
    assert repr(policy_of(dataset).classes) == repr(classes)


def test_several_targets():
    dataset = read(CLEAN, ["price", "depth"])
    assert policy_of(dataset).targets == ("price", "depth")
    assert_array_equal(contents_of(dataset)[0], [[size] for size in SIZES])


def test_a_file_past_the_limit_is_refused_unread():
    with Path("huge.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ng.UsageError, match="larger than the limit of 512 MiB"):
        ng.Dataset.from_csv("huge.csv", "price")


def test_true_and_false_are_one_and_zero():
    assert contents_of(read("new,price\nTRUE,1\nFALSE,2.5\nTrue,3\n"))[0] == [[1], [0], [1]]


def test_a_name_that_begins_like_a_summary_is_data():
    films = "film,minutes,price\nUp,96,1.5\nJaws,124,2\nBig,104,7\n{},108,4\n"
    assert len(read(films.format("Mean Girls"), ignore=["film"]).training_rows) == 4
    with pytest.raises(ng.UsageError, match="'Mean:' marks a summary"):
        read(films.format("Mean:"), ignore=["film"])
