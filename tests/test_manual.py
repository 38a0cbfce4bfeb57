"""The code in the README and the manual runs as printed, and the pages name only files that exist."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from support import ROOT, neat_python_ini, python

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIALS = {
    "first-run.md": r"solved.*wrote small.json.*score: \d{3}.*solved: True",
    "own-environment.md": r"solved: True.*'x0': \d.*after 40 steps the car is at -?0\.[0-2]",
    "own-idea.md": r"species +\d+ of 30.*tournament +\d+ of 30.*against species",
}


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def output_of(*arguments):
    run = python(*arguments)
    assert run.returncode == 0, run.stderr
    return run.stdout + run.stderr


def output_of_code(page):
    Path("page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    return output_of("page.py")


@pytest.mark.parametrize("name", TUTORIALS)
def test_a_tutorial_works_from_top_to_bottom(name):
    page = ROOT / "docs/tutorials" / name
    commands = [shlex.split(line) for line in "".join(blocks(page, "sh")).splitlines() if line.startswith("neatgpu ")]
    if any("--video" in command for command in commands):
        pytest.importorskip("imageio"), pytest.importorskip("pygame")
    printed = "".join(output_of("-m", *command) for command in commands) + output_of_code(page)
    assert re.search(TUTORIALS[name], printed, re.DOTALL), printed


def test_the_code_of_the_readme_runs():
    assert "True" in output_of_code(ROOT / "README.md")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.parent.name == "guides" and blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_the_code_of_a_guide_runs_from_top_to_bottom(page):
    if page.name == "robots.md":
        pytest.importorskip("mujoco")
        shutil.copy(ROOT / "examples/crawler.xml", ".")
    if page.name == "neat-python.md":
        Path("config-feedforward").write_text(neat_python_ini())
    output_of_code(page)


def test_links_and_named_pages_lead_to_files():
    links = [(page.parent, link) for page in PAGES for link in re.findall(r"]\(([^)#]+)", page.read_text("utf-8"))]
    sources = [file for folder in ("neatgpu", "benchmarks", "tests") for file in (ROOT / folder).rglob("*.py")]
    links += [(ROOT, name) for file in sources for name in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))]
    assert len(links) > 200
    assert [link for folder, link in links if not (folder / link).exists()] == []


def test_the_architecture_page_matches_the_tree():
    text, package = (ROOT / "docs/explanation/architecture.md").read_text("utf-8"), ROOT / "neatgpu"
    files = {str(file) for folder in (package, ROOT / "environments", ROOT / "docs") for file in folder.rglob("*")}
    named = re.findall(r"`([\w/]+\.(?:py|cuh?))`", text)
    assert len(named) > 20
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
    assert [file.parent.name for file in package.glob("*/__init__.py") if f"`{file.parent.name}`" not in text] == []
