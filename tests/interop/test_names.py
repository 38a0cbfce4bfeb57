"""The names of inputs and outputs, in every export and drawing."""

import json
import runpy
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import gymnasium as gym
import numpy as np
import pytest

import neatgpu as ng
from neatgpu import plots
from neatgpu.genome.drawing import svg_of
from neatgpu.policy.spaces import flat_size
from neatgpu.tasks import names
from neatgpu.tasks.registry import own_task

NAMES = ("glucose", 'a"\n#error */ ??/', r"$\input{x}%_^~&lt;", "'''\rimport x #\\", "größe ≤ \u202e")
TARGET = '"""{0}\\'


@pytest.fixture
def policy():
    x = np.random.default_rng(0).normal(size=(20, len(NAMES)))
    genome = ng.Genome(len(NAMES), 1, [], [ng.Connection(-1 - i, 0) for i in range(len(NAMES))])
    return ng.Dataset(x, x[:, 0], features=NAMES, targets=[TARGET]).make_policy(genome, None)


def run(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL).stdout


@pytest.mark.parametrize("format", ["python", "torch"])
def test_python_sources_give_the_names_back(policy, format):
    pytest.importorskip("torch" if format == "torch" else "math")
    ng.export(policy, "network.py", format=format)
    network = runpy.run_path("network.py")["Network"]
    assert (network.input_names, network.output_names) == (NAMES, (TARGET,))


def test_onnx_gives_the_names_back(policy):
    onnx = pytest.importorskip("onnx")
    ng.export(policy, "network.onnx")
    stored = {each.key: json.loads(each.value) for each in onnx.load("network.onnx").metadata_props}
    assert stored == {"input_names": list(NAMES), "output_names": [TARGET]}


def test_in_c_the_names_are_only_comments(policy):
    ng.export(policy, "network.c")
    assert "// inputs[0]: 'glucose'\n" in Path("network.c").read_text(encoding="utf-8")
    code = run("gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-E", "-P", "network.c")
    assert [word for word in (b"glucose", b"import x", b"NEAT_INPUTS = 5") if word in code] == [b"NEAT_INPUTS = 5"]


def test_graphviz_shows_the_names_as_they_are(policy):
    ng.export(policy, "network.dot")
    shown = set(ElementTree.fromstring(run("dot", "-Tsvg", "network.dot")).itertext())
    assert {"glucose", r'a"\n#error */ ??/', NAMES[2], "'''\\rimport x #\\", TARGET} <= shown


def test_latex_takes_no_command_from_a_name(policy):
    ng.export(policy, "network.tex")
    text = Path("network.tex").read_text(encoding="utf-8")
    assert r"x_{0} &: \texttt{glucose}" in text
    assert r"\input" not in text
    run("pdflatex", "-halt-on-error", "network.tex")


def test_a_drawing_shows_the_names_and_reads_no_formula_in_them(policy):
    figure = plots.network(policy)
    assert {"glucose", NAMES[2], TARGET} <= {text.get_text() for text in figure.axes[0].texts}
    assert not any(text.get_parse_math() for text in figure.axes[0].texts if "$" in text.get_text())
    assert ElementTree.fromstring(svg_of(figure)).tag.endswith("svg")


def test_a_classifiers_outputs_are_named_after_its_classes():
    x = np.arange(12.0)
    for labels, expected in (("ab", ("kind=b",)), ("abc", ("kind=a", "kind=b", "kind=c"))):
        dataset = ng.Dataset(x, {"kind": list(labels * 6)[:12]})
        assert names.names_of(dataset.make_policy(ng.Genome(1, dataset.outputs), None)).outputs == expected


@pytest.mark.parametrize("task", names._BUILT_IN)
def test_a_built_in_task_has_its_own_name_for_every_input_and_output(task):
    try:
        made = own_task(task) or gym.make(task)
    except gym.error.DependencyNotInstalled as error:
        pytest.skip(str(error))
    if isinstance(made, ng.Task):
        sizes = made.inputs, made.outputs
    else:
        sizes = flat_size(made.observation_space, ""), flat_size(made.action_space, "")
    recipe = {"name": task, "env_args": {}, "max_steps": None}
    found = names.known_names(ng.Policy(ng.Genome(*sizes), recipe=recipe))
    assert (len(set(found.inputs)), len(set(found.outputs))) == sizes
    assert names.known_names(ng.Policy(ng.Genome(*sizes), recipe=recipe | {"env_args": {"xml_file": "a"}})) is None
    assert names.known_names(ng.Policy(ng.Genome(sizes[0] + 1, sizes[1]), recipe=recipe)) is None
