"""What every format's reader and writer must do about versions, and that the docs give every stored field."""

import json
import re
import shutil
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import neatgpu as ng
from neatgpu.storage.archive import read_archive, write_archive

from seeded_runs import CASES
from support import ROOT
from toy_searches import HillClimber

FIXTURES = ROOT / "tests/fixtures"
# Sections that other tests or another part of the docs cover, or whose keys are the user's.
OPAQUE = {"config", "state", "archives", "hooks", "env_args", "observation_space", "action_space"}


def from_the_future(file):
    if file.suffix == ".npz":
        write_archive(file, read_archive(file, "run", "population", "stack") | {"version": 99})
    else:
        file.write_text(re.sub(r'(version"?(?::| =) )1\b', r"\g<1>99", file.read_text(), count=1))


@pytest.mark.parametrize(
    ("file", "read"),
    [
        ("run-v1/config.toml", ng.Config.load),
        ("run-v1/config.toml", lambda file: ng.resume(file.parent)),
        ("run-v1/champion.json", ng.load),
        ("run-v1/checkpoint.npz", lambda file: ng.resume(file.parent)),
        ("run-v1/summary.json", lambda file: ng.resume(file.parent)),
        ("run-v1/summary.json", lambda file: ng.report(file.parent)),
        ("study-v1/study.json", lambda file: ng.study("xor", seeds=1, out=file.parent, workers=0)),
    ],
)
def test_a_newer_version_is_refused_by_saying_so_and_left_alone(file, read):
    file = Path(file)
    shutil.copytree(FIXTURES / file.parent, file.parent)
    from_the_future(file)
    before = {path: path.read_bytes() for path in file.parent.rglob("[!.]*.*")}
    with pytest.raises(ng.UsageError, match=f"{file.name}: it has format version 99.*a newer neatgpu wrote it"):
        read(file)
    assert {path: path.read_bytes() for path in file.parent.rglob("[!.]*.*")} == before


def test_a_version_1_config_means_neat_over_any_base_and_a_file_of_changes_does_not():
    base = ng.Config(search="finetune")
    Path("changes.toml").write_text("population = 7")
    assert ng.Config.load(FIXTURES / "run-v1/config.toml", base=base).search == "neat"
    assert ng.Config.load("changes.toml", base=base).search == "finetune"


def keys_in(contents):
    if isinstance(contents, list):
        return set().union(*map(keys_in, contents))
    if not isinstance(contents, dict):
        return set()
    return set(contents).union(*(keys_in(value) for key, value in contents.items() if key not in OPAQUE))


def test_a_checkpoint_holds_only_documented_fields():
    CASES["own physics"].run("cpu", out="hybrid")
    CASES["fine-tuning"].run("cpu", out="ppo")
    ng.evolve("xor", search=HillClimber(), config={"limits.generations": 1}, seed=0, progress=False, out="own")
    ng.evolve("xor", config={"search": "es", "limits.generations": 1}, seed=0, progress=False, out="es")
    table = ng.Dataset({"a": [1, None, 3], "b": ["u", "v", "u"]}, [1, 2, 4.5], weights=[1, 2, 3])
    ng.evolve(table, config=ng.preset("sparse", table).updated({"limits.generations": 1}), progress=False, out="sparse")
    ng.evolve("maze", config={"search": "map-elites", "limits.generations": 1}, progress=False, out="elites")
    runs = "hybrid", "ppo", "own", "es", "sparse", "elites"
    stored = [json.loads(np.load(f"{run}/checkpoint.npz")["contents"].tobytes()) for run in runs]
    species_ids = {key for key in keys_in(stored) if key.isdigit()}
    page = (ROOT / "docs/reference/formats.md").read_text("utf-8")
    documented = set(re.findall(r"[$\w]+", " ".join(re.findall(r"`([^`\n]+)`", page))))
    documented |= {field.name for record in (ng.Metrics, ng.Node, ng.Connection) for field in fields(record)}
    assert len(keys_in(stored)) > 100
    assert keys_in(stored) - species_ids - documented == set()
