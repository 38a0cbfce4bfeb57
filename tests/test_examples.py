"""The examples, and the code in the README and the docs, run as printed."""

import re
import shutil

import pytest

from support import ROOT, neat_python_ini, python

PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text("utf-8")
]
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


# Without a GPU the runner takes hours. tests/environments/test_mjx.py covers its simulator.
EXAMPLES = sorted(path for path in ROOT.glob("examples/*.py") if path.name != "mjx_runner.py")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_example(example):
    if example.name == "own_robot.py":
        pytest.importorskip("mujoco")
    run = python(example)
    assert re.search(EXPECTED[example.name], run.stdout, re.DOTALL), run.stdout + run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_the_code_on_a_page_runs_from_top_to_bottom(page, tmp_path):
    if page.name == "robots.md":
        pytest.importorskip("mujoco")
        shutil.copy(ROOT / "examples/crawler.xml", tmp_path)
    if page.name == "neat-python.md":
        (tmp_path / "config-feedforward").write_text(neat_python_ini())
    (tmp_path / "page.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)))
    run = python("page.py")
    assert run.returncode == 0, run.stderr
