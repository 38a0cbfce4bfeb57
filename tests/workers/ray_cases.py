"""Cases on a real Ray cluster. test_ray.py runs them where only loopback can be reached."""

import functools
import importlib.util
import os
import re
import socket
import threading
import time
from pathlib import Path

import gymnasium as gym
import pytest
import ray
from ray.cluster_utils import Cluster

import neatgpu as ng
from neatgpu.workers import actors

from isolated import is_isolated
from support import python, without_timings
from toy_batches import Pucks
from toy_envs import Echo

assert is_isolated(), "run these through tests/isolated.py"

SLOW_TASK = "LunarLander-v3" if importlib.util.find_spec("Box2D") else "Acrobot-v1"
SHORT = {
    "population": 16,
    "limits": {"generations": 3, "stop_at": None},
    "evaluation": {"episodes": 2, "max_steps": 100, "normalize": True},
    "validation": {"episodes": 4, "test_episodes": 4},
    "ppo": {"every": 2, "steps": 1, "horizon": 50},
}


def assert_same_run(found, expected):
    assert without_timings(found) == without_timings(expected)
    assert (found.champion.genome, found.test_score) == (expected.champion.genome, expected.test_score)


def test_the_command_starts_an_instance_of_its_own_and_stops_it():
    options = ["--generations", 2, "--population", 10, "--set", "evaluation.compiled=false", "--out", "run"]
    run = python("-m", "neatgpu", "evolve", "CartPole-v1", "--ray", "local", "--workers", 1, *options)
    assert "starting 1 Ray workers" in run.stderr, run.stderr
    assert Path("run/summary.json").exists()
    assert not [file for file in Path("/proc").glob("[0-9]*/comm") if file.read_text().strip() == "raylet"]


@pytest.mark.parametrize(("listens", "reason"), [(False, "refused"), (True, "no answer in 2 s")])
def test_an_address_without_ray_is_a_short_message(listens, reason):
    program = "import neatgpu.workers.cluster as c, neatgpu.cli as i; c._JOIN_SECONDS = 2; i.main()"
    with socket.socket() as stranger:
        stranger.bind(("127.0.0.1", 0))
        if listens:
            stranger.listen()
        address = f"127.0.0.1:{stranger.getsockname()[1]}"
        run = python("-c", program, "evolve", "CartPole-v1", "--ray", address)
    assert run.returncode == 2
    assert re.search(f"cannot join the Ray cluster at {address} .*{reason}", run.stderr)
    assert "Traceback" not in run.stderr


class TestCluster:
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls):
        small = {"object_store_memory": 10**8}
        nodes = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small})
        nodes.add = functools.partial(nodes.add_node, num_cpus=1, num_gpus=1, **small)  # the same GPU, or none
        try:
            nodes.add()
            nodes.add()
            yield nodes
        finally:
            nodes.shutdown()

    def test_losing_a_node_in_a_generation_changes_nothing(self, cluster, tmp_path, caplog):
        doomed, trap, caught = cluster.add(), tmp_path / "trap", tmp_path / "caught"

        class Trapped(gym.Wrapper):
            """In the middle of an episode all wait for the worker on the doomed node, which waits for its end."""

            def step(self, action):
                while trap.exists() and not caught.exists():
                    here = ray.get_runtime_context().get_node_id() == trap.read_text()
                    if here:
                        caught.touch()
                    time.sleep(60 if here else 0.01)
                return super().step(action)

        def kill():
            while not caught.exists():
                time.sleep(0.01)
            cluster.remove_node(doomed, allow_graceful=False)

        def set_the_trap(generation):
            if generation.generation == 2:
                trap.write_text(doomed.node_id)

        arguments = {"config": SHORT, "seed": 1, "progress": False}
        expected = ng.evolve(lambda: gym.make(SLOW_TASK), workers=0, **arguments)
        killer = threading.Thread(target=kill, daemon=True)
        killer.start()
        with caplog.at_level("INFO", "neatgpu"):
            found = ng.evolve(
                lambda: Trapped(gym.make(SLOW_TASK)), ray=cluster.address, callbacks=[set_the_trap], **arguments
            )
        assert "a Ray worker was lost" in caplog.text
        assert_same_run(found, expected)
        assert not ray.is_initialized()
        killer.join()
        with ray.init(cluster.address):  # or the next cases would count the node's CPU
            while any(node["Alive"] for node in ray.nodes() if node["NodeID"] == doomed.node_id):
                time.sleep(0.2)

    @pytest.mark.parametrize("failures", [2, 3])
    def test_the_only_worker_gets_three_tries_to_start(self, cluster, failures, tmp_path, monkeypatch):
        class Unlucky(actors.Worker):
            def __init__(self, *arguments):
                if (so_far := len(list(tmp_path.glob("failure*")))) < failures:
                    (tmp_path / f"failure{so_far}").touch()
                    os._exit(1)
                super().__init__(*arguments)

        monkeypatch.setattr(actors, "Worker", Unlucky)
        evaluate = functools.partial(ng.evaluate, Echo, ng.Genome(2, 3), episodes=1, seed=0)
        if failures == 3:
            with pytest.raises(ng.WorkerError, match="no Ray worker could start"):
                evaluate(ray=cluster.address, workers=1)
        else:
            assert evaluate(ray=cluster.address, workers=1).fitness == evaluate(workers=0).fitness

    @pytest.mark.parametrize("compiled", [True, False], ids=["compiled", "vector"])
    def test_batches_and_their_ppo_rollouts_are_shared_out(self, cluster, compiled, device, caplog):
        task = "Pendulum-v1" if compiled else functools.partial(Pucks, device=device)
        arguments = {"config": SHORT | {"ppo.environments": 2}, "seed": 2, "progress": False, "device": device}
        with caplog.at_level("INFO", "neatgpu"):
            found = ng.evolve(task, ray=cluster.address, **arguments)
        assert (found.device, "Ray workers" in caplog.text) == (device, True)
        assert_same_run(found, ng.evolve(task, **arguments))

    def test_the_species_of_a_robot_race_as_they_do_here(self, cluster, device):
        pytest.importorskip("mujoco")
        config = {"population": 32, "es.every": 1, "limits.generations": 4, "evaluation.max_steps": 30}
        arguments = {"config": config, "seed": 2, "progress": False, "device": device}
        found = ng.evolve("InvertedPendulum-v5", ray=cluster.address, **arguments)
        assert_same_run(found, ng.evolve("InvertedPendulum-v5", workers=0, **arguments))

    def test_workers_hold_a_gpu_only_if_they_use_one(self, cluster, device):
        class Counting(Pucks):
            def step(self, actions):
                observations, rewards, *rest = super().step(actions)
                return observations, 0 * rewards + len(ray.get_gpu_ids()), *rest

        task, config = functools.partial(Counting, device=device), {"evaluation.max_steps": 1}
        found = ng.evaluate(task, [ng.Genome(2, 2)] * 2, config=config, device=device, ray=cluster.address)
        assert found.fitness.tolist() == [device == "cuda"] * 2

    def test_a_study_spreads_its_seeds_over_a_connection_that_stays_open(self, cluster, device):
        arguments = {"seeds": 3, "config": {"limits.generations": 3}, "progress": False, "device": device}
        with ray.init(cluster.address):
            ng.study("xor", ray="auto", out="there", **arguments)
            assert ray.is_initialized()
        ng.study("xor", workers=0, out="here", **arguments)
        there, here = (
            [file.read_text() for file in sorted(Path(name).glob("*/**/*.json"))] for name in ("there", "here")
        )
        assert (len(there), there) == (3, here)

    def test_an_exception_comes_back_with_its_traceback_and_a_checkpoint(self, cluster, tmp_path):
        fuse = tmp_path / "fuse"
        config = SHORT | {"ppo.every": None}

        def fragile():
            return gym.wrappers.TransformReward(Echo(), lambda reward: 1 / 0 if fuse.exists() else reward)

        with pytest.raises(ng.WorkerError, match=r"(?s)ray_cases\.py.*ZeroDivisionError"):
            ng.evolve(
                fragile,
                config=config,
                seed=0,
                ray=cluster.address,
                workers=1,
                out="run",
                callbacks=[lambda _: fuse.touch()],
            )
        fuse.unlink()
        assert_same_run(ng.resume("run", task=fragile, workers=0), ng.evolve(Echo, config=config, seed=0, workers=0))

    def test_work_that_hangs_every_worker_ends_the_run(self, cluster):
        def hangs_in_its_second_step():
            env = Echo()
            return gym.wrappers.TransformReward(
                env, lambda reward: time.sleep(0.3 if env.steps == 1 else 600) or reward
            )

        config = {"evaluation.worker_timeout": 0.5}
        with pytest.raises(ng.WorkerError, match="the same work ended 3 Ray workers"):
            ng.evaluate(hangs_in_its_second_step, ng.Genome(2, 3), episodes=1, config=config, ray=cluster.address)

    def test_a_fitness_function_spreads_unless_it_is_batched(self, cluster):
        where = ng.FitnessFunction(lambda policy: os.getpid(), inputs=1, outputs=1)
        with ray.init(cluster.address):
            assert os.getpid() not in ng.evaluate(where, [ng.Genome(1, 1)] * 4, ray="auto", workers=1).fitness
            with pytest.raises(ng.UsageError, match="only a study's runs"):
                ng.evolve("xor", ray="auto")
            with pytest.raises(ng.UsageError, match="cannot go with ray"):
                ng.evolve("CartPole-v1", ray="auto", workers=0)
