import dataclasses
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import neatgpu as ng
from neatgpu.environments.pendulum import pendulum

from support import XOR_X, linear

BRIEF = {"population": 60, "limits.generations": 60}


def test_a_fitness_function_of_a_policy():
    task = ng.FitnessFunction(lambda policy: -abs(policy.forward([1, 2]) - 0.3), inputs=2, outputs=1, threshold=-0.001)
    result = ng.evolve(task, config=BRIEF, seed=0, progress=False)
    assert result.solved
    assert result.champion.forward([1, 2])[0] == pytest.approx(0.3, abs=0.001)


def test_a_batched_fitness_function(device):
    def like_or(networks):
        return -np.abs(networks.forward(XOR_X)[:, :, 0] - [0, 1, 1, 1]).sum(axis=1)

    task = ng.FitnessFunction(like_or, inputs=2, outputs=1, batched=True, threshold=-0.1)
    result = ng.evolve(task, config=BRIEF, seed=0, device=device, progress=False)
    assert (result.solved, result.device) == (True, device)


def test_a_noisy_fitness_function_gets_seeds_and_a_cleared_policy():
    counter = linear(1, 1, [], [(-1, 0, 1.0), (0, 0, 1.0, True)])
    task = ng.FitnessFunction(
        lambda policy, seed: seed + float(policy.forward([1])[0]), inputs=1, outputs=1, noisy=True
    )
    scores = ng.evaluate(task, [counter, ng.Genome(1, 1)], episodes=3).scores
    assert (len(set(scores[1])), (scores[0] - scores[1]).tolist()) == (3, [1, 1, 1])


@pytest.mark.parametrize(
    ("function", "batched", "message"),
    [
        (lambda policy: None, False, "must return a number, got None"),
        (lambda networks: [1.0], True, "must be 150 numbers"),
    ],
)
def test_a_fitness_function_that_returns_the_wrong_thing(function, batched, message):
    with pytest.raises(ng.UsageError, match=message):
        ng.evolve(ng.FitnessFunction(function, inputs=1, outputs=1, batched=batched))


class Sparse(ng.Task):
    inputs, outputs, threshold = 2, 1, 0

    def evaluate(self, population, trial):
        sizes = [len(genome.connections) for genome in population]
        return ng.Evaluation([-size for size in sizes], steps=2, objectives=np.c_[sizes, sizes])


def test_a_task_of_the_users_own():
    result = ng.evolve(Sparse(), seed=0, progress=False)
    assert (result.solved, result.champion.genome.connections) == (True, ())
    assert (result.env_steps, result.population.objectives.shape) == (2 * result.generations, (150, 2))


def test_xor_is_scored_as_in_the_paper(device):
    nodes = [ng.Node(0, activation="identity"), ng.Node(1, bias=-1, activation="relu")]
    links = [ng.Connection(*each) for each in [(-1, 0, 1), (-2, 0, 1), (-1, 1, 1), (-2, 1, 1), (1, 0, -2)]]
    perfect = ng.Genome(2, 1, nodes, links)
    found = ng.evaluate("xor", [perfect, perfect.replace_node(0, response=0.75), ng.Genome(2, 1)], device=device)
    assert (found.fitness.tolist(), found.solved.tolist()) == ([16, 3.5**2, 4], [True, True, False])


def test_a_package_can_register_a_task_and_its_preset(monkeypatch):
    Path("extra_task.py").write_text(
        "import neatgpu as ng\ntask = ng.FitnessFunction(lambda p: 1, inputs=1, outputs=1)"
    )
    Path("extra_task.toml").write_text("population = 7\n[limits]\ngenerations = 2")
    Path("extra-1.dist-info").mkdir()
    Path("extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1")
    Path("extra-1.dist-info/entry_points.txt").write_text("[neatgpu.tasks]\nflat = extra_task:task")
    monkeypatch.syspath_prepend(Path.cwd())
    assert ng.evolve("flat", progress=False).evaluations == 14


@pytest.mark.filterwarnings("ignore:.*(symmetric|render)")
def test_a_compiled_environment_passes_gymnasiums_checker():
    check_env(pendulum.to_gymnasium().unwrapped)
    assert pendulum.to_gymnasium().reset(seed=1)[0] in pendulum.observation_space


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observation_space": spaces.Discrete(2)}, "observation_space must be a Box of one dimension"),
        ({"observation_space": spaces.Box(-9, 9, (4,))}, r"observe left out\[3\] unwritten"),
        ({"action_space": spaces.Box(-1, 1, (2, 2))}, "action_space must be Discrete, or"),
        ({"step": lambda state: (0, False)}, r"step must be a plain function of \(state, action\)"),
        ({"step": lambda state, action: 0.0}, r"step must return \(reward, terminated\)"),
        ({"reset": lambda rng: np.random.random(2)}, "from the rng that it is given"),
        ({"reset": lambda rng: None}, "reset must return the state as a vector"),
        ({"behaviour_size": 2}, "given together"),
        ({"max_steps": 0}, "max_steps must be at least 1"),
    ],
)
def test_a_faulty_compiled_environment_is_named(changes, message):
    with pytest.raises(ng.UsageError, match=message):
        ng.check_environment(dataclasses.replace(pendulum, **changes))
