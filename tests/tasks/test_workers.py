import threading
import time
from pathlib import Path

import psutil
import pytest

import neatgpu as ng
from neatgpu.tasks.resolve import resolve_task

from support import python, without_timings
from toy_envs import Echo

GENOME = ng.Genome(2, 3)
SHORT = {
    "population": 10,
    "limits.generations": 3,
    "evaluation.episodes": 2,
    "validation": {"episodes": 4, "test_episodes": 4},
}


@pytest.fixture(autouse=True)
def _no_child_is_left():
    before = psutil.Process().children()
    yield
    assert psutil.Process().children() == before


@pytest.mark.parametrize("task", ["CartPole-v1", "LunarLander-v3", "BipedalWalker-v3"])
def test_any_worker_count_gives_the_same_run(task):
    if task != "CartPole-v1":
        pytest.importorskip("Box2D")
    config = SHORT | {"evaluation": {"compiled": False, "normalize": True, "max_steps": 150}, "genome.recurrent": True}
    config["ppo"] = {"steps": 1, "horizon": 150}  # the Box2D presets are hybrids
    here, spread = (ng.evolve(task, config=config, seed=3, workers=workers, progress=False) for workers in (0, 3))
    assert without_timings(here) == without_timings(spread)
    assert (here.champion.genome, here.test_score) == (spread.champion.genome, spread.test_score)


SCRIPT = """
import gymnasium as gym, neatgpu as ng
from gymnasium.envs.classic_control import CartPoleEnv
class Generous(CartPoleEnv):
    def step(self, action):
        return super().step(action)[0], 7.0, True, False, {}
gym.register("Generous-v0", Generous)
ng.register_activation("mine", lambda z: 2 * z)
print(ng.evaluate("Generous-v0", ng.Genome(4, 2, [ng.Node(0, activation="mine")]), workers=2).fitness)
"""


def test_a_script_without_a_main_guard_and_python_dash_c():
    Path("script.py").write_text(SCRIPT)
    for arguments in (["script.py"], ["-c", SCRIPT]):
        assert python(*arguments).stdout == "[7.]\n"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", r"(?s)toy_envs\.py.*ZeroDivisionError"),
        ("die", "died with exit code 7"),
        ("hang", "no progress for 2 s"),
    ],
)
def test_a_failing_worker_gives_the_reason(fault, message):
    with pytest.raises(ng.WorkerError, match=message):
        ng.evaluate(
            Echo,
            GENOME,
            env_args={"fault": fault},
            workers=2,
            config={"evaluation.worker_timeout": 2 if fault == "hang" else 60},
        )


def test_an_episode_longer_than_the_timeout_is_no_hang():
    slow = {"env_args": {"fault": "dawdle", "length": 45}, "config": {"evaluation.worker_timeout": 3}}
    assert ng.evaluate(Echo, GENOME, episodes=1, workers=1, **slow).steps == 45


def test_compiling_for_longer_than_the_timeout_is_no_hang():
    slow = {"env_args": {"fault": "compile", "length": 1}, "config": {"evaluation.worker_timeout": 2}}
    assert ng.evaluate(Echo, GENOME, episodes=1, workers=1, **slow).steps == 1


def test_an_environment_may_print():
    assert ng.evaluate(Echo, GENOME, env_args={"fault": "print"}, workers=1).steps == 50


def test_a_task_that_cannot_be_pickled_is_named():
    lock = threading.Lock()
    with pytest.raises(ng.UsageError, match=r"cannot be sent to worker processes .*workers=0"):
        ng.evaluate(lambda: lock and Echo(), GENOME, workers=1)


@pytest.mark.slow
def test_opening_and_closing_20_evaluators_leaves_no_process_or_thread():
    threads = threading.active_count()
    for _ in range(20):
        with resolve_task(Echo, ng.Config().evaluation, {}, 1) as task:
            assert task.evaluate(ng.Population([GENOME]), ng.Trial(seeds=(0,))).steps == 5
    assert threading.active_count() == threads


def test_workers_end_when_their_parent_is_killed():
    code = """
import os, psutil, neatgpu as ng
def vanish(generation):
    print(*(child.pid for child in psutil.Process().children()), flush=True)
    os._exit(0)
ng.evolve("FrozenLake-v1", workers=2, callbacks=[vanish], progress=False)
"""
    workers, deadline = list(map(int, python("-c", code).stdout.split())), time.monotonic() + 20

    def running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    while any(map(running, workers)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert list(map(running, workers)) == [False, False]


def test_a_fitness_function_with_its_own_activation_runs_in_workers():
    ng.register_activation("twice", lambda z: 2 * z)
    task = ng.FitnessFunction(lambda policy: -abs(policy.forward([1.0])[0] - 5), inputs=1, outputs=1)
    config = SHORT | {"genome.output_activation": "twice"}
    here, spread = (ng.evolve(task, config=config, seed=0, workers=workers, progress=False) for workers in (None, 2))
    assert without_timings(here) == without_timings(spread)
