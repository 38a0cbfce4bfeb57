import contextlib
import json
import os
import pty
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

import neatgpu as ng
from neatgpu.cli.app import app

from support import python


def test_evolve_then_evaluate(neatgpu, device):
    status, out, _ = neatgpu(f"evolve CartPole-v1 --seed 1 --device {device}")
    (folder,) = Path("runs").iterdir()
    assert (status, out.startswith("solved"), str(folder) in out) == (0, True, True)
    assert json.loads((folder / "summary.json").read_text())["device"] == device
    for target in (folder, folder / "champion.json"):
        status, out, _ = neatgpu(f"evaluate {target} --episodes 7")
        assert (status, "mean of 7 episodes" in out, float(out.split()[2].rstrip(",")) > 450) == (0, True, True)


def test_each_run_gets_a_new_folder_and_an_unsolved_run_exits_with_0(neatgpu):
    assert [neatgpu("evolve xor --generations 1")[0] for _ in range(3)] == [0, 0, 0]
    assert len(list(Path("runs").iterdir())) == 3


def test_flags_beat_set_which_beats_the_file_which_beats_the_preset(neatgpu):
    Path("mine.toml").write_text("population = 10\nseed = 4\n[mutation]\nadd_node = 0.5\ntoggle = 0.5")
    sets = "--set population=11 --set mutation.toggle=.25"
    sets += " --set mutation.activations=[relu,sin] --set genome.recurrent=True"
    neatgpu(
        f"evolve Pendulum-v1 --preset xor --config mine.toml {sets} --population 12 --stop-at none --steps 1 --out run"
    )
    mutation = {"add_node": 0.5, "toggle": 0.25, "activations": ["relu", "sin"]}
    changes = {"population": 12, "seed": 4, "genome.recurrent": True, "limits": {"stop_at": None, "steps": 1}}
    assert ng.Config.load("run/config.toml") == ng.preset("xor").updated(changes | {"mutation": mutation})


def test_environment_arguments_are_remembered_for_evaluate(neatgpu):
    line = "evolve CartPole-v1 --env-arg sutton_barto_reward=true --workers 0 --generations 1 --population 5 --out run"
    assert neatgpu(f"{line} --set validation.episodes=2 --set validation.test_episodes=2")[0] == 0
    assert float(neatgpu("evaluate run --episodes 3")[1].split()[2].rstrip(",")) <= 0


def test_a_task_in_the_current_folder(neatgpu):
    Path("my_task.py").write_text("import neatgpu as ng\nflat = ng.FitnessFunction(lambda p: 3, inputs=1, outputs=1)")
    assert neatgpu("evolve my_task:flat --generations 2 --out run")[0] == 0
    assert "pass --task 'my_task:flat'" in neatgpu("evaluate run")[2]
    assert neatgpu("evaluate run --task my_task:flat")[1] == "my_task:flat: score 3\n"


def test_the_tasks_module_can_register_the_champions_activation():
    source = "import neatgpu as ng\nng.register_activation('own', lambda z: z)\n"
    Path("act.py").write_text(source + "task = ng.FitnessFunction(lambda p: 3, inputs=1, outputs=1)")
    ng.register_activation("own", lambda z: z)
    ng.Genome(1, 1, [ng.Node(0, activation="own")]).save("own.json")
    assert python("-m", "neatgpu", "evaluate", "own.json", "--task", "act:task").stdout == "act:task: score 3\n"


def test_info(neatgpu):
    status, out, _ = neatgpu("info")
    assert (status, f"neatgpu {ng.__version__}" in out, "CartPole-v1" in out) == (0, True, True)


def test_version(neatgpu):
    assert neatgpu("--version") == (0, f"neatgpu {ng.__version__}\n", "")


@pytest.mark.parametrize("command", ["", *(each.name for each in app.registered_commands)])
def test_the_help_shows_no_python_notation(command, neatgpu):
    status, out, _ = neatgpu(f"{command} --help")
    assert (status, "Usage" in out, re.findall(r"<bool>|<list|[{}]", out)) == (0, True, [])


def test_one_of_a_thing_is_singular(neatgpu):
    out = neatgpu("evolve xor --generations 1 --set genome.hidden=1 --out run")[1]
    assert "after 1 generation and" in out
    assert "with 1 hidden node and" in out
    assert "after 2 generations and" in neatgpu("resume run --generations 2")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evolve CartPol-v1", "unknown task"),
        ("evolve xor --set populaton=5", "nearest valid key is population"),
        ("evolve xor --set seed=4x2", "seed must be a whole number"),
        pytest.param(f"evolve xor --set seed={'9' * 5000}", "over 1,000 characters", id="5,000 digits"),
        ("evolve xor --set population", "--set takes KEY=VALUE"),
        ("evolve xor --stop-at soon", "limits.stop_at must be"),
        ("evolve xor --population 1000000000000", "GiB of memory"),
        ("evolve os:getcwd", "in module os, 'getcwd' is not a registered Gymnasium id"),
        ("evolve FrozenLake-v1 --env-arg map_name=5x5", "cannot be made: KeyError: '5x5'"),
        ("evolve xor --preset best", "unknown preset 'best'"),
        ("evolve xor --config absent.toml", "cannot read absent.toml"),
        ("evolve xor --set genome.activation=tan", "the nearest is 'tanh'"),
        ("evolve xor --set evaluation.normalize=true", "has no observations"),
        ("evaluate absent", "cannot read absent"),
        ("evaluate .", "cannot read champion.json"),
    ],
)
def test_a_mistake_gives_status_2_and_one_line(line, message, neatgpu):
    status, out, err = neatgpu(line)
    assert (status, out, len(err.splitlines()), message in err) == (2, "", 1, True)
    assert not Path("runs").exists()


def test_piped_output_is_plain_lines_that_say_when_it_compiles():
    code = "import neatgpu as ng; ng.register_activation('new', lambda z: z * {});"
    code += "ng.evolve('xor', config={}, device='cpu')"
    config = {"genome.output_activation": "new", "limits.generations": 2}
    messages = python("-c", code.format(1 / time.time_ns(), config)).stderr  # an activation that no cache holds
    assert "compiling for the" in messages
    assert "\ngeneration 2: best" in messages
    assert not {"\x1b", "\r"} & set(messages)


def test_a_terminal_gets_one_live_line():
    controller, terminal = pty.openpty()
    command = [sys.executable, "-m", "neatgpu", "evolve", "xor", "--stop-at=none", "--population=999", "--device=cpu"]
    with subprocess.Popen(command, stderr=terminal, stdout=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # how a closed terminal ends on Linux
            while chunk := os.read(controller, 4096):
                shown += chunk
    os.close(controller)
    assert shown.count(b"generation ") > 1
    assert b"\x1b[2K" in shown
    assert shown.count(b"\n") < 8


def test_finetune_writes_a_run_that_the_other_commands_take(neatgpu):
    small = "--set ppo.horizon=100 --set ppo.steps=400 --set ppo.epochs=1 --set validation.episodes=3"
    neatgpu(f"evolve Pendulum-v1 --preset hybrid {small} --set ppo.every=1 --generations 1 --population 9 --out early")
    status, out, _ = neatgpu(f"finetune early {small} --generations 2 --seed 0")
    (folder,) = Path("runs").iterdir()
    assert (status, str(folder) in out) == (0, True)
    assert ng.Config.load(folder / "config.toml").ppo.horizon == 100
    assert all("explained_variance" in (run / "metrics.jsonl").read_text() for run in (folder, Path("early")))
    for command in ("resume {} --generations 3", "evaluate {} --episodes 2", "report {}"):
        assert neatgpu(command.format(folder))[0] == 0
