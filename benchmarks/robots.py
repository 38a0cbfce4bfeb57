"""The robots' twins beside Gymnasium: how well they agree, how fast they run, and how long they take to compile.

NUMBA_NUM_THREADS=1 python benchmarks/robots.py --gaits gaits
python benchmarks/robots.py --gaits gaits --device cuda

It takes its steps with the helpers in tests/.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import neatgpu as ng
from neatgpu.tasks.marshalling import physics_of
from neatgpu.tasks.robots.finding import twin_for
from neatgpu.tasks.scoring import submit

from gaits import ROBOTS, gait, task_of
from machine import hardware, verdict

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from random_robots import random_robot
from robot_steps import errors, real_steps, twin_steps

STATES, EPISODES, MODELS, ROUNDS = 2000, 200, 20, 3
WORLDS = {"cpu": 256, "cuda": 16_384}
TIMES_GYMNASIUM = {"Hopper": 15, "Walker2d": 15, "HalfCheetah": 8, "Ant": 5}
MILLION_STEPS = {"Hopper": 200, "Walker2d": 100, "HalfCheetah": 250, "Ant": 20}
_FIRST_STEP = """
import sys, time, neatgpu as ng, gaits
ng.evaluate("CartPole-v1", ng.Genome(4, 2), device=sys.argv[2])
import gymnasium.envs.mujoco, neatgpu.kernels.cpu.physics as physics, pathlib
physics.machine_code_folder = lambda: pathlib.Path(sys.argv[3])
began, task = time.perf_counter(), gaits.task_of(sys.argv[1])
task.evaluate(ng.Population([ng.Genome(task.inputs, task.outputs)]), ng.Trial(seeds=(0,), device=sys.argv[2]))
print(time.perf_counter() - began)
"""


def step_errors(factory, policies: list, device: str) -> np.ndarray:
    twin, found = twin_for(factory, "robot", None), []
    physics = physics_of(twin, device)
    for policy in policies:
        states, actions, expected = real_steps(factory(), twin, STATES, policy)
        found.append(errors(twin_steps(twin, physics, states, actions, device), expected))
    return np.concatenate(found)


def agrees(name: str, found: np.ndarray) -> bool:
    median, high, worst = np.quantile(found, [0.5, 0.99, 1])
    print(f"{name}: {len(found):,} steps; median {median:.0e}, 99% {high:.0e}, worst {worst:.0e}", end="; ")
    print(f"{(found > 1e-2).sum()} over 1e-2")
    return verdict("a median under 1e-4, and 99% under 1e-2", median < 1e-4 and high < 1e-2)


def steps(robot: str, policy: ng.Policy, device: str) -> bool:
    return agrees(robot, step_errors(functools.partial(gym.make, f"{robot}-v5"), [None, policy], device))


def random_models(device: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        robots = [random_robot(seed, Path(folder)) for seed in range(1000, 1000 + MODELS)]
        return agrees(
            "random models", np.concatenate([step_errors(each.to_gymnasium, [None], device) for each in robots])
        )


def scores(robot: str, policy: ng.Policy, device: str) -> bool:
    twin = ng.evaluate(f"{robot}-v5", policy, episodes=EPISODES, device=device).scores
    real = ng.evaluate(f"{robot}-v5", policy, episodes=EPISODES, config={"evaluation.compiled": False}).scores
    print(f"{robot}: twin {twin.mean():.5g}, Gymnasium {real.mean():.5g} ± {real.std() / EPISODES**0.5:.2g}")
    return verdict("within 3%", abs(twin.mean() / real.mean() - 1) < 0.03)


def _gymnasium_rate(name: str, policy: ng.Policy) -> float:
    """Steps a second without wrappers or a network, on the recorded actions of the gait."""
    env, played = gym.make(name).unwrapped, []
    for seed in range(5):
        observation, ended, actions = env.reset(seed=seed)[0], False, []
        while not ended and len(actions) < 1000:
            actions.append(policy.act(observation))
            observation, _, ended, _, _ = env.step(actions[-1])
        env.reset(seed=seed)
        began = time.perf_counter()
        for action in actions:
            env.step(action)
        played.append((len(actions), time.perf_counter() - began))
    return np.divide(*np.sum(played, axis=0))


def rates_of(task: ng.Task, policy: ng.Policy, device: str) -> tuple[float, float]:
    """Our steps a second, and Gymnasium's. Each world has the policy with a little noise, so that they soon differ."""
    weights = ng.Population([policy.genome]).flatten().parameters
    batch = ng.Batch(policy.genome, np.random.default_rng(0).normal(weights, 0.002, (WORLDS[device], len(weights))))
    trial = ng.Trial(seeds=(0,), device=device, normalization=policy.normalization)
    count, rates = submit(task, batch, trial).result().steps, []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        submit(task, batch, trial).result()
        rates.append((count / (time.perf_counter() - began), _gymnasium_rate(task.name, policy)))
    ours, theirs = np.median(rates, axis=0)
    print(f"{task.name}: {ours:,.0f} steps a second, Gymnasium {theirs:,.0f}: {ours / theirs:.1f} times")
    return ours, theirs


def speed(robot: str, policy: ng.Policy, device: str) -> bool:
    ours, theirs = rates_of(task_of(robot), policy, device)
    if robot not in TIMES_GYMNASIUM:
        return True
    if device == "cuda":
        return verdict(f"{MILLION_STEPS[robot]} million", ours >= 1e6 * MILLION_STEPS[robot])
    return verdict(f"{TIMES_GYMNASIUM[robot]} times on one core", ours >= TIMES_GYMNASIUM[robot] * theirs)


def compiling(robot: str, policy: ng.Policy, device: str) -> bool:
    """From the robot's name to its first score, in a process that has the rest of the product ready."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", _FIRST_STEP, robot, device, cache]
        options = {"cwd": Path(__file__).parent, "env": os.environ | {"CUPY_CACHE_DIR": cache}, "text": True}
        first, later = (float(subprocess.check_output(command, **options).split()[-1]) for _ in range(2))
    print(f"{robot}: {first:.1f} s the first time, then {later:.1f} s")
    return verdict(f"{15 if robot == 'Ant' else 5} s", first <= (15 if robot == "Ant" else 5))


PARTS = {part.__name__: part for part in (steps, scores, speed, compiling)}


def main(gaits: Path, device: str, robots: list[str], parts: list[str]) -> bool:
    print(hardware(device))
    met = [PARTS[part](each, gait(each, gaits, device), device) for part in parts if part in PARTS for each in robots]
    return all([*met, "models" not in parts or random_models(device)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gaits", type=Path, required=True, help="where the trained policies are kept")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--robots", nargs="*", choices=ROBOTS, default=list(ROBOTS))
    parser.add_argument("--parts", nargs="*", choices=[*PARTS, "models"], default=[*PARTS, "models"])
    sys.exit(not main(**vars(parser.parse_args())))
