import ctypes
import math
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import neatgpu as ng
from neatgpu.cli.app import main
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.layout import AGGREGATIONS

from support import ROOT, grown, wide

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wdouble-promotion"]
TOLERANCE = {"rtol": 2e-4, "atol": 2e-5}
HOPPER = ROOT / "tests/fixtures/gaits/Hopper.json"


class Compiled:
    """A policy's C file, built and loaded."""

    def __init__(self, policy, name="network"):
        ng.export(policy, f"{name}.c")
        subprocess.run(["gcc", *STRICT, "-O1", "-shared", "-fPIC", f"{name}.c", "-lm", "-o", f"{name}.so"], check=True)
        self.library = ctypes.CDLL(str(Path(f"{name}.so").resolve()))
        self.sizes = {key: int(size) for key, size in re.findall(r"NEAT_(\w+) = (\d+)", Path(f"{name}.c").read_text())}
        self.state = (ctypes.c_float * self.sizes["STATE"])() if self.sizes["STATE"] else None

    def _call(self, function, inputs, size):
        outputs = (ctypes.c_float * size)()
        function((ctypes.c_float * self.sizes["INPUTS"])(*inputs), outputs, self.state)
        return np.array(outputs)

    def forward(self, inputs):
        return self._call(self.library.neat_forward, inputs, self.sizes["OUTPUTS"])

    def act(self, inputs):
        return self._call(self.library.neat_act, inputs, self.sizes["ACTIONS"])


def assert_agrees(policy, steps, name="network"):
    compiled = Compiled(policy, name)
    assert_allclose([compiled.forward(x) for x in steps], [policy.forward(x) for x in steps], **TOLERANCE)


def rows(count, width=3):
    return np.random.default_rng(1).normal(size=(count, width)).astype(np.float32)


def test_every_activation_and_aggregation_with_nan_passed_on():
    kinds = [(activation, aggregation) for activation in BUILT_IN for aggregation in AGGREGATIONS]
    rng = np.random.default_rng(0)
    nodes = [ng.Node(i, bias=rng.normal(), response=0.7, activation=a, aggregation=b) for i, (a, b) in enumerate(kinds)]
    links = [ng.Connection(-1 - j, i, rng.normal()) for i in range(len(kinds)) for j in range(i % 5)]
    steps = [*rows(5, 4), *np.where(np.eye(4), np.nan, 0.5)]
    assert_agrees(ng.Policy(ng.Genome(4, len(kinds), nodes, links)), steps)


def test_random_networks_keep_their_state_and_normalization():
    normalization = ng.Normalization([0.5, -1, 0], [4, 1e-4, 1])
    genomes = [*(grown(seed, 60, recurrent=seed > 0) for seed in range(4)), wide(120), ng.Genome(3, 1)]
    for i, genome in enumerate(genomes):
        assert_agrees(ng.Policy(genome, normalization=normalization), rows(8), f"network{i}")


def test_a_regression_on_timestamps_comes_in_its_targets_units():
    x = (1.7e9 + 128 * np.arange(40.0)).astype(np.float32)[:, None]
    genome = ng.Genome(1, 1, [ng.Node(0, activation="identity")], [ng.Connection(-1, 0, 0.9)])
    assert_agrees(ng.Dataset(x, 1000.5 * np.arange(40)).make_policy(genome, None), x)


def test_c_and_python_decode_every_kind_of_action():
    parts = [spaces.Discrete(3, start=-1), spaces.Box(-2, 5, (2,)), spaces.MultiBinary(1), spaces.MultiDiscrete([2, 2])]
    space = spaces.Tuple([*parts, spaces.Box(0, 9, (1,), np.int64), spaces.Box(-np.inf, np.inf, (1,))])
    policy = ng.Policy(wide(60, outputs=12).replace_node(3, activation="sigmoid"), None, space)
    policy = policy.with_genome(
        ng.Population([policy.genome]).with_parameters(3 * ng.Population([policy.genome]).flatten().parameters)[0]
    )
    ng.export(policy, "network.py")
    expected = [np.hstack(policy.act(x)) for x in rows(30)]
    assert (np.ptp(expected, axis=0) > 0).sum() >= 7
    for network in (Compiled(policy), runpy.run_path("network.py")["Network"]()):
        assert_allclose([network.act(x) for x in rows(30)], expected, **TOLERANCE)


def test_saturated_and_vanishing_outputs_tie_for_the_first():
    pairs = [("tanh", 10), ("tanh", 15), ("gauss", 10), ("gauss", 9.6), ("tanh", 2), ("tanh", 3)]
    nodes = [ng.Node(i, bias=bias, activation=activation) for i, (activation, bias) in enumerate(pairs)]
    policy = ng.Policy(ng.Genome(1, 6, nodes), None, spaces.MultiDiscrete([2, 2, 2]))
    assert Compiled(policy).act([0]).tolist() == policy.act([0]).tolist() == [0, 0, 1]


LEVELS = np.linspace(-1, 1, 20) ** 3


def stairs(z):
    turns = 0
    while abs(z) > 1:
        z, turns = z / 2, turns + 1
    return LEVELS[int(9.5 * (z + 1))] + (math.atan(turns) if turns % 2 else -(z - 1))


def test_your_own_activations_are_compiled_in():
    ng.register_activation("stairs", stairs)
    ng.register_activation("float", lambda z: z / (1 + math.exp(-z)))
    ng.register_activation("outside", lambda z: LEVELS[int(z)])
    genome = grown(1).replace_node(0, activation="stairs", response=9).replace_node(1, activation="float")
    assert_agrees(ng.Policy(genome), rows(20))
    faulty = Compiled(ng.Genome(1, 1, [ng.Node(0, activation="outside")], [ng.Connection(-1, 0)]), "faulty")
    assert_allclose([faulty.forward([19]), faulty.forward([20])], [[1], [np.nan]])


def test_the_command_imports_a_task_for_its_activations(monkeypatch):
    Path("shrinking.py").write_text("import neatgpu\nneatgpu.register_activation('shrunk', lambda z: 0.4375 * z)\n")
    monkeypatch.syspath_prepend(".")
    ng.Genome(1, 1, connections=[ng.Connection(-1, 0)]).save("genome.json")
    Path("genome.json").write_text(Path("genome.json").read_text().replace("tanh", "shrunk"))
    with pytest.raises(SystemExit, match="0"):
        main(["export", "genome.json", "--out", "network.c", "--task", "shrinking:CartPole-v1"])
    assert "0.4375f" in Path("network.c").read_text()


def test_what_does_not_compile_is_refused_with_its_cause():
    ng.register_activation("own", lambda z: float(str(z)))
    with pytest.raises(ng.UsageError, match=r"test_c_export.py, line \d+.*`str`"):
        ng.export(ng.Genome(1, 1, [ng.Node(0, activation="own")], [ng.Connection(-1, 0)]), "network.c")
    ng.Genome(1, 1).save("genome.json")
    Path("genome.json").write_text(Path("genome.json").read_text().replace("tanh", "unknown"))
    with pytest.raises(ng.UsageError, match="register_activation"):
        ng.export("genome.json", "network.c")
    assert not Path("network.c").exists()


def test_a_median_too_wide_to_write_out_is_refused():
    genome = ng.Genome(300, 1, [ng.Node(0, aggregation="median")], [ng.Connection(-1 - i, 0) for i in range(300)])
    with pytest.raises(ng.UsageError, match=r"at most 50,000 connections.*got 90,000"):
        ng.export(genome, "network.c")


def test_the_hopper_acts_alike_in_gymnasium():
    pytest.importorskip("mujoco")
    policy, compiled, env = ng.load(HOPPER), Compiled(HOPPER), gym.make("Hopper-v5")
    observation, _ = env.reset(seed=0)
    for _ in range(300):
        action = compiled.act(observation)
        assert_allclose(action, policy.act(observation), **TOLERANCE)
        observation, _, fallen, *_ = env.step(action)
        assert not fallen


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="there is no compiler for ARM")
def test_the_hopper_fits_a_cortex_m4():
    ng.export(HOPPER, "hopper.c")
    chip = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
    subprocess.run(["arm-none-eabi-gcc", *STRICT, *chip, "-Os", "-c", "hopper.c"], check=True)
    code, data, zeroed = map(int, subprocess.check_output(["arm-none-eabi-size", "hopper.o"]).split()[6:9])
    assert (code < 4000, data, zeroed) == (True, 0, 0)
