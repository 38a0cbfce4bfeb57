"""A seed gives the run that is on record, bit for bit, also when an earlier release ran its first half."""

import json
import shutil

import pytest

import neatgpu as ng

from seeded_runs import CASES, arithmetic, record_of, version_of
from support import ROOT

FIXTURES = ROOT / "tests/fixtures"
RECORD = json.loads((FIXTURES / "histories.json").read_text())
# By folder: runs that Ctrl-C stopped, in each version of the checkpoint's format.
HALFWAY = {
    "halfway-v1/hybrid": "Pendulum-v1, hybrid",
    "halfway-v1/novelty": "maze, novelty",
    "halfway-v1/pareto": "xor, pareto",
    "halfway-v1/rare-validation": "Pendulum-v1, rare validation",
    "halfway-v1/fine-tuning": "fine-tuning, on target",
    "halfway-v2/hybrid": "Pendulum-v1, hybrid",
    "halfway-v2/fine-tuning": "fine-tuning, on target",
}


def assert_as_recorded(result, name):
    """Most runs come out the same everywhere. A difference counts where the arithmetic is that of the record."""
    found, expected = record_of(result), dict(RECORD["runs"][name])
    assert len(found["history"][0].split()) == len(expected["history"][0].split()), "rounding adds no figure to a row"
    same_simulator = expected.pop("simulator") == version_of(CASES[name].simulator)
    if found != expected and not (same_simulator and RECORD["arithmetic"] == arithmetic()):
        pytest.skip("it was recorded with another simulator, or with a NumPy or C library that rounds otherwise")
    assert found == expected


@pytest.mark.parametrize("name", CASES)
def test_a_seed_gives_the_recorded_run(name):
    if version_of(CASES[name].simulator) == "not installed":
        pytest.skip(f"{CASES[name].simulator} is not installed")
    assert_as_recorded(CASES[name].run("cpu"), name)


@pytest.mark.parametrize(
    "name", ["CartPole-v1", "Pendulum-v1, hybrid", "maze, novelty", "xor, Baldwinian", "xor, hooks", "xor, hyperneat"]
)
def test_it_does_so_too_when_other_threads_breed_ahead(name, use_threads):
    use_threads(3)
    assert_as_recorded(CASES[name].run("cpu"), name)


@pytest.mark.parametrize("folder", HALFWAY)
def test_a_run_that_a_release_stopped_halfway_resumes(folder):
    shutil.copytree(FIXTURES / folder, "run")
    result = ng.resume("run", progress=False)
    assert (result.stopped_by, result.generations) == ("generations", result.config.limits.generations)
    assert_as_recorded(result, HALFWAY[folder])
