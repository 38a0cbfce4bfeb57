"""What novelty search, several objectives, HyperNEAT and CTRNNs achieve, on 20 seeds that nothing was tuned on.

python benchmarks/family.py maze front cartpole squares memory
"""

import argparse
import math
import statistics
import sys

import gymnasium as gym

import neatgpu as ng

from blinkered import BLINKERED, score_without_velocities
from machine import hardware, verdict
from scoring import score_in_gymnasium

SEEDS = range(20, 40)


def runs(task, config: ng.Config, device: str) -> list[ng.Result]:
    return [ng.evolve(task, config=config, seed=seed, device=device, progress=False) for seed in SEEDS]


def spread(values) -> str:
    values = list(values)
    return f"median {statistics.median(values):,.8g} ({min(values):,.8g} to {max(values):,.8g})"


def reaches_the_goal(policy: ng.Policy) -> bool:
    env = gym.make("neatgpu/Maze-v0")
    observation, terminated, truncated = env.reset(seed=0)[0], False, False
    while not (terminated or truncated):
        observation, _, terminated, truncated, _ = env.step(policy.act(observation))
    return terminated


def maze(device: str) -> bool:
    reached = {}
    for name in ("novelty", "maze"):
        results = runs("maze", ng.preset(name, "maze").updated({"limits.generations": 200}), device)
        reached[name] = sum(reaches_the_goal(result.champion) for result in results) / len(SEEDS)
        print(
            f"preset {name}: {reached[name]:.0%} reach the goal; evaluations {spread(r.evaluations for r in results)}"
        )
    return verdict("80% with novelty, and at most 30% without", reached["novelty"] >= 0.8 and reached["maze"] <= 0.3)


def connections(policy: ng.Policy) -> int:
    return len(policy.genome.pruned().connections)


def smallest_solver(result: ng.Result) -> float:
    """Chosen by its validation score. It counts only if it also solves Gymnasium's environment."""
    solvers = [member.policy for member in result.front if member.objectives["fitness"] >= -95]
    smallest = min(solvers, key=connections, default=None)
    return connections(smallest) if smallest and score_in_gymnasium("Acrobot-v1", smallest.act) >= -100 else math.inf


def front(device: str) -> bool:
    plain = [connections(result.champion) for result in runs("Acrobot-v1", ng.preset("Acrobot-v1"), device)]
    results = runs("Acrobot-v1", ng.preset("pareto", "Acrobot-v1"), device)
    smallest = list(map(smallest_solver, results))
    print(f"connections of the plain champion: {spread(plain)}; of the front's smallest solver: {spread(smallest)}")
    print(f"fronts without a solver: {smallest.count(math.inf)}; steps {spread(r.env_steps for r in results)}")
    return verdict("half the connections", statistics.median(smallest) <= statistics.median(plain) / 2)


def balancing(results: list[ng.Result], scores: list[float]) -> bool:
    solved = sum(score >= 475 for score in scores)
    print(f"{solved} of {len(SEEDS)} reach 475; score {spread(scores)}; steps {spread(r.env_steps for r in results)}")
    return verdict("CartPole is solved", solved >= 0.9 * len(SEEDS))


def cartpole(device: str) -> bool:
    results = runs("CartPole-v1", ng.preset("hyperneat", "CartPole-v1"), device)
    return balancing(results, [score_in_gymnasium("CartPole-v1", result.champion.act) for result in results])


def memory(device: str) -> bool:
    results = runs(BLINKERED, ng.preset("ctrnn", "CartPole-v1"), device)
    return balancing(results, [score_without_velocities(result.champion) for result in results])


def squares(device: str) -> bool:
    configs = {
        "HyperNEAT": ng.preset("hyperneat", "squares"),
        "direct": ng.preset("squares"),
        "direct, sparse start": ng.preset("squares").updated({"genome": {"start": "partial", "density": 0.05}}),
    }
    misses = {}
    for name, config in configs.items():
        results = runs("squares", config.updated({"limits": {"generations": 30, "stop_at": None}}), device)
        misses[name] = [abs(result.test_score) for result in results]
        print(f"{name}: cells from the centre {spread(misses[name])}; {sum(r.solved for r in results)} within 0.1")
    own, *others = map(statistics.median, misses.values())
    return verdict("a quarter of direct encoding's distance", own <= min(others) / 4)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (maze, front, cartpole, squares, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    arguments = parser.parse_args()
    print(hardware(arguments.device))
    outcomes = [parts[name](arguments.device) for name in arguments.parts]
    sys.exit(not all(outcomes))
