import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

import neatgpu as ng
from neatgpu.cli.compare import compare_command

from support import ROOT


def evolved(out, seed=0, population=10, task="xor", **arguments):
    config = {"population": population, "limits.generations": 2}
    return ng.evolve(task, config=config, seed=seed, out=out, device="cpu", progress=False, **arguments)


def test_runs_that_differ_only_in_their_seed_form_a_variant(neatgpu):
    def unchanged(genome, rng):
        return genome

    scores = [evolved(f"a{seed}", seed).test_score for seed in range(2)]
    evolved("large", population=20)
    evolved("hooked", mutation=unchanged)
    status, table, notes = neatgpu("compare a0 large a1 hooked ./a0 --out t.csv")
    rows = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert (status, notes) == (0, "")
    assert [(row["variant"], row["runs"], row["mean_evaluations"]) for row in rows] == [
        ("population=10 mutation=None", "2", "20.0"),
        ("population=20 mutation=None", "1", "40.0"),
        ("population=10 mutation=unchanged", "1", "20.0"),
    ]
    assert float(rows[0]["test_score"]) == np.mean(scores)
    assert "against population=10 mutation=None" in table


def test_a_released_folder_is_drawn_and_a_copy_is_warned_of():
    for name in ("old", "copy"):
        shutil.copytree(ROOT / "tests/fixtures/run-v1", name)
    with pytest.warns(UserWarning, match="copy repeats the settings and the seed"):
        compare_command([Path("old"), Path("copy")], Path("plot.svg"))
    assert "validation score" in Path("plot.svg").read_text()


def test_a_mistake_gets_one_line(neatgpu):
    evolved("xor")
    evolved("other", task=ng.FitnessFunction(lambda policy: 1.0, inputs=1, outputs=1))
    shutil.copytree("xor", "going", ignore=shutil.ignore_patterns("summary.json"))
    mistakes = {
        "xor other": "only runs of one task",
        "xor going": "its run has not ended",
        "xor nowhere": "nowhere is not a run folder",
        "xor --out xor/summary.json": "--out must end in one of",
        "xor --out nowhere/t.csv": "cannot write nowhere/t.csv",
    }
    for arguments, message in mistakes.items():
        status, _, errors = neatgpu(f"compare {arguments}")
        assert (status, errors.count("\n"), message in errors) == (2, 1, True), errors
