import json
from pathlib import Path

import pytest


def test_every_combination_is_studied_and_a_repeat_does_nothing_again(neatgpu):
    line = "study xor --seeds 2 --seed 5 --generations 2 --population 9 --workers 0 --out s"
    line += " --vary preset=default,xor --vary mutation.activations=[relu,sin],[]"
    status, table, _ = neatgpu(line)
    variants = json.loads(Path("s/study.json").read_text())["variants"]
    found = [(each["genome"]["activation"], each["mutation"]["activations"]) for each in variants.values()]
    assert found == [(own, drawn) for own in ("tanh", "sigmoid_steep") for drawn in (["relu", "sin"], [])]
    runs = [json.loads(run) for run in Path("s/runs.jsonl").read_text().splitlines()]
    assert [(run["seed"], run["evaluations"]) for run in runs] == [(5, 18)] * 4 + [(6, 18)] * 4
    assert (status, table.count("0 of 2")) == (0, 4)
    _, again, notes = neatgpu(line)
    assert again == table
    assert "8 of them are already in s" in notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--seeds 0", "--seeds must be at least 1"),
        ("--seeds 2 --vary population", "--vary takes KEY=VALUE"),
        ("--seeds 2 --vary population=", "needs values for population"),
        ("--seeds 2 --vary population=9,1", "population must be at least 2"),
        ("--seeds 2 --vary preset=xor,7", "unknown preset 7"),
        ("--seeds 2 --vary seed=1,2", "--seed gives the first"),
    ],
)
def test_a_mistake_gets_one_line(neatgpu, options, message):
    status, _, errors = neatgpu(f"study xor {options}")
    assert (status, errors.count("\n")) == (2, 1)
    assert message in errors
