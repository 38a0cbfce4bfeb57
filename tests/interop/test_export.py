import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import neatgpu as ng
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.layout import AGGREGATIONS

from support import grown, python, wide

NORMALIZATION = ng.Normalization([0.5, -1, 0], [4, 0.5, 1])


def every_function():
    """Each activation with each aggregation, over 0 to 3 inputs, as outputs of their own."""
    kinds = [(activation, aggregation) for activation in BUILT_IN for aggregation in AGGREGATIONS]
    rng = np.random.default_rng(0)
    nodes = [ng.Node(i, bias=rng.normal(), response=0.7, activation=a, aggregation=b) for i, (a, b) in enumerate(kinds)]
    links = [ng.Connection(-1 - j, i, rng.normal()) for i in range(len(kinds)) for j in range(i % 4)]
    return ng.Policy(ng.Genome(3, len(kinds), nodes, links))


POLICIES = {
    "every function": every_function,
    "no connections": lambda: ng.Policy(ng.Genome(3, 2, [ng.Node(1, activation="inv")])),
    "clipped inputs": lambda: ng.Policy(wide(3), normalization=ng.Normalization([0, 0, 0], [1e-4, 1, 0])),
    "wide": lambda: ng.Policy(wide(60)),
    **{f"forward {seed}": lambda seed=seed: ng.Policy(grown(seed, 80)) for seed in range(4)},
    **{
        f"recurrent {seed}": lambda seed=seed: ng.Policy(grown(seed, 80, True), normalization=NORMALIZATION)
        for seed in range(4)
    },
}


def through_onnx(policy, steps):
    onnxruntime = pytest.importorskip("onnxruntime")
    ng.export(policy, "network.onnx")
    pytest.importorskip("onnx").checker.check_model("network.onnx", full_check=True)
    session = onnxruntime.InferenceSession("network.onnx")
    first, *others = session.get_inputs()
    assert (first.type, first.shape) == ("tensor(float)", ["batch", 3])
    state = [np.zeros((steps.shape[1], other.shape[1]), np.float32) for other in others]
    for x in steps:
        y, *state = session.run(None, dict(zip(["inputs", "state"], [x, *state], strict=False)))
        yield y


def through_python(policy, steps):
    ng.export(policy, "network.py")
    networks = [runpy.run_path("network.py")["Network"]() for _ in steps[0]]
    return ([network.forward(row) for network, row in zip(networks, x, strict=True)] for x in steps)


def through_torch(policy, steps):
    torch = pytest.importorskip("torch")
    ng.export(policy, "module.py", format="torch")
    module, state = runpy.run_path("module.py")["Network"](), []
    for x in steps:
        returned = module(torch.from_numpy(x), *state)
        y, *state = returned if isinstance(returned, tuple) else [returned]
        yield y.detach().numpy()


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize("through", [through_onnx, through_python, through_torch])
def test_the_export_computes_what_the_network_computes(through, name):
    policy, steps = POLICIES[name](), np.random.default_rng(1).normal(size=(4, 6, 3)).astype(np.float32)
    expected = []
    for episode in steps.swapaxes(0, 1):
        policy.reset()
        expected.append([policy.forward(x) for x in episode])
    assert_allclose(list(through(policy, steps)), np.swapaxes(expected, 0, 1), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("space", [spaces.Discrete(2, start=3), spaces.Box(-2, 5, (2,)), spaces.MultiBinary(2)])
def test_the_python_file_acts_alike_with_only_the_standard_library(space):
    policy = ng.Policy(grown(2).replace_node(0, activation="sigmoid"), None, space)
    ng.export(policy, "network.py")
    x = np.random.default_rng(0).normal(0, 3, (20, 3))
    printed = python(
        "-S", "-E", "-c", f"import json, network; print(json.dumps([*map(network.Network().act, {x.tolist()})]))"
    )
    assert_allclose(json.loads(printed.stdout), [policy.act(row) for row in x], atol=1e-5)


@pytest.mark.parametrize(
    ("activation", "first", "second", "action"),
    [("tanh", 10, 15, 0), ("sigmoid", 18, 30, 0), ("sigmoid", 17, 30, 1), ("gauss", 10, 9.6, 0), ("tanh", 2, 3, 1)],
)
def test_every_export_gives_a_tie_of_saturated_outputs_to_the_first(activation, first, second, action):
    nodes = [ng.Node(0, bias=first, activation=activation), ng.Node(1, bias=second, activation=activation)]
    policy, steps = ng.Policy(ng.Genome(3, 2, nodes), None, spaces.Discrete(2)), np.zeros((1, 1, 3), np.float32)
    ng.export(policy, "network.py")
    chosen = [each.act(steps[0, 0]) for each in (policy, runpy.run_path("network.py")["Network"]())]
    assert chosen == [action, action]
    assert [next(through(policy, steps)).argmax() for through in (through_onnx, through_torch)] == chosen


def test_the_python_file_sets_a_bit_by_the_float32_output():
    policy = ng.Policy(ng.Genome(1, 1, [ng.Node(0, bias=1e-9, activation="sigmoid")]), None, spaces.MultiBinary(1))
    ng.export(policy, "network.py")
    assert runpy.run_path("network.py")["Network"]().act([0.0]) == policy.act([0.0]).tolist() == [0]


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_the_torch_module_trains_and_loads_from_a_pt_file():
    torch = pytest.importorskip("torch")
    genome = wide(8).pruned()
    ng.export(genome, "network.pt")
    x, memory = (
        torch.randn(32, 3, generator=torch.Generator().manual_seed(0)),
        ng.to_torch(genome)(torch.zeros(1, 3))[1].shape[1],
    )
    for module in (ng.to_torch(genome), torch.jit.load("network.pt")):
        assert sum(each.numel() for each in module.parameters()) == len(genome.connections) + 10
        with pytest.raises(RuntimeError, match="invalid for input"):
            module(torch.zeros(32, 4), torch.zeros(32, memory))
        optimiser, losses = torch.optim.Adam(module.parameters(), 0.05), []
        for _ in range(150):
            optimiser.zero_grad()
            losses.append(((module(x, torch.zeros(32, memory))[0] - 0.5) ** 2).mean())
            losses[-1].backward()
            optimiser.step()
        assert losses[-1] < 0.05 * losses[0]


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_pt2_file_takes_batches_of_any_size(recurrent):
    torch = pytest.importorskip("torch")
    policy = ng.Policy(wide(8 if recurrent else 3), normalization=NORMALIZATION)
    ng.export(policy, "network.pt2")
    module, x = torch.export.load("network.pt2").module(), torch.tensor([[0.5, -2.0, 1.0]])
    if recurrent:
        state = module(x, torch.zeros_like(ng.to_torch(policy)(x)[1]))[1]
        policy.forward(x[0])
    outputs = module(x.repeat(5, 1), state.repeat(5, 1))[0] if recurrent else module(x.repeat(5, 1))
    assert_allclose(outputs.detach(), [policy.forward(x[0])] * 5, rtol=1e-4, atol=1e-5)


def test_the_python_file_has_a_line_for_each_node():
    ng.export(small(), "network.py")
    text = Path("network.py").read_text()
    assert "    x0 = clip((inputs[0] - 3.0) * 0.49999999937" in text
    assert "    y0 = sigmoid_steep(-2e-07 * h0 - 0.5)\n    state[0] = y0\n" in text
    assert "def selu" not in text


def small():
    nodes = [ng.Node(0, bias=-0.5, activation="sigmoid_steep"), ng.Node(7, response=2, aggregation="max")]
    links = [ng.Connection(-1, 7, 1.5), ng.Connection(7, 0, -2e-7), ng.Connection(0, 7, 0.25, recurrent=True)]
    return ng.Policy(ng.Genome(1, 1, nodes, links), normalization=ng.Normalization([3], [4]))


def test_latex_worked_by_hand():
    ng.export(small(), "network.tex")
    text = Path("network.tex").read_text()
    assert r"x_{0}(t) &= \operatorname{clip}(0.5\,(o_{0}(t) - 3), \pm 10)" in text
    assert r"y_{0}(t) &= \operatorname{sigmoid\_steep}(-2 \cdot 10^{-7}\,h_{0}(t) - 0.5)" in text
    assert all(
        part in text for part in (r"\operatorname{tanh}(2\,(\operatorname{max}(", r"0.25\,y_{0}(t-1)", r"1.5\,x_{0}(t)")
    )


def test_dot_worked_by_hand():
    ng.export(small(), "network.dot")
    text = Path("network.dot").read_text()
    assert 'x0 -> h0 [label="1.5", color=blue];' in text
    assert 'y0 -> h0 [label="0.25", color=blue, style=dashed' in text
    assert r'x0 [label="x0\nmean 3\nscale 0.5"' in text


@pytest.mark.parametrize(("file", "program"), [("n.dot", ["dot", "-Tsvg"]), ("n.tex", ["pdflatex", "-halt-on-error"])])
def test_the_real_programs_accept_the_files(file, program):
    if not shutil.which(program[0]):
        pytest.skip(f"{program[0]} is not installed")
    for policy in (small(), ng.Policy(wide(30)), every_function()):
        ng.export(policy, file)
        subprocess.run([*program, file], check=True, capture_output=True, stdin=subprocess.DEVNULL)


def test_your_own_activation_is_refused_by_name_or_written_as_text():
    ng.Genome(1, 1).save("genome.json")
    Path("genome.json").write_text(Path("genome.json").read_text().replace("tanh", "my_own"))
    with pytest.raises(ng.UsageError, match="python export cannot hold your own activation 'my_own'"):
        ng.export("genome.json", "network.py")
    ng.export("genome.json", "network.tex")
    assert r"\operatorname{my\_own}" in Path("network.tex").read_text()
    Path("genome.json").write_text(Path("genome.json").read_text().replace("my_own", r"}\\input{x"))
    with pytest.raises(ng.UsageError, match="must be an identifier"):
        ng.export("genome.json", "other.tex")
    assert not Path("network.py").exists()


def test_a_runs_own_files_and_other_formats_are_not_overwritten():
    ng.evolve("xor", config={"limits.generations": 1}, out="run", progress=False)
    for write in (
        lambda: ng.export("run", "run/champion.json", format="dot"),
        lambda: ng.report("run", "run/checkpoint.npz"),
    ):
        with pytest.raises(ng.UsageError, match="one of a run's own files"):
            write()
    with pytest.raises(ng.UsageError, match="suffix of the python format, not of onnx"):
        ng.export("run", "script.py", format="onnx")


def test_an_unknown_format_and_a_missing_extra_are_named(monkeypatch):
    with pytest.raises(ng.UsageError, match="one of onnx, python, torch, dot, latex, c, got 'keras'"):
        ng.export(small(), "network.py", format="keras")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ng.UsageError, match=r'pip install "neatgpu\[onnx\]"'):
        ng.export(small(), "network.onnx")
