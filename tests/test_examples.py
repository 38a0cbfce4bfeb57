"""The examples run as printed."""

import re

import pytest

from support import ROOT, python

EXPECTED = {
    "cma_search.py": r"solved: True",
    "fit_dataset.py": r"R-squared: (0\.9|1\.0).*accuracy: (0\.[89]|1\.0).*segments: budget, luxury",
    "gymnasium_task.py": r"solved: True.*episode: 500.*lake: True",
    "genome_api.py": r"has depth 2.*explained variance: (0\.9|1\.0)",
    "dense_xor.py": r"loss of 0\.00\d+: \[0 1 1 0\].*from 12 to \d connections: \[0 1 1 0\]",
    "own_environment.py": r"solved: True",
    "own_genes.py": r"solved: True.*adaptation",
    "izhikevich.py": r"solved: True",
    "own_planar_task.py": r"solved: True",
    "own_robot.py": r"solved: True",
}
SLOW = {"gymnasium_task.py", "own_planar_task.py", "own_robot.py"}

# Without a GPU the runner takes hours. tests/environments/test_mjx.py covers its simulator.
EXAMPLES = [
    pytest.param(path, id=path.name, marks=[pytest.mark.slow] * (path.name in SLOW))
    for path in sorted(ROOT.glob("examples/*.py"))
    if path.name != "mjx_runner.py"
]


@pytest.mark.parametrize("example", EXAMPLES)
def test_example(example):
    if example.name == "own_robot.py":
        pytest.importorskip("mujoco")
    run = python(example)
    assert re.search(EXPECTED[example.name], run.stdout, re.DOTALL), run.stdout + run.stderr
