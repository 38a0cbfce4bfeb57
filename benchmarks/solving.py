"""Do the default settings solve the tasks? Every seed counts, and none of them was used for tuning.

python benchmarks/solving.py cartpole xor lunar --device cpu
"""

import argparse
import statistics
import sys

import neatgpu as ng

from machine import hardware, verdict
from scoring import score_in_gymnasium


def cartpole(device: str) -> bool:
    results = [ng.evolve("CartPole-v1", seed=seed, device=device, progress=False) for seed in range(10)]
    scores = [score_in_gymnasium("CartPole-v1", result.champion.act) for result in results]
    print("CartPole-v1 scores:", *(f"{score:.1f}" for score in scores))
    print("generations:", *(result.generations for result in results))
    print(f"median steps: {statistics.median(result.env_steps for result in results):,.0f}")
    return verdict("at least 475 for 10 of 10 seeds", min(scores) >= 475)


def xor(device: str) -> bool:
    results = [ng.evolve("xor", seed=seed, device=device, progress=False) for seed in range(20)]
    cases = {(0, 0): False, (0, 1): True, (1, 0): True, (1, 1): False}
    solved = sum(all((result.champion.forward(x)[0] > 0.5) == y for x, y in cases.items()) for result in results)
    evaluations = [result.evaluations for result in results]
    print(
        f"XOR: {solved} of 20 solved; evaluations: mean {statistics.mean(evaluations):,.0f}, most {max(evaluations):,}"
    )
    return verdict("20 of 20 seeds from no hidden nodes", solved == 20)


def lunar(device: str) -> bool:
    improved = []
    for seed in range(3):
        champions = []
        watch = [lambda generation, champions=champions: champions.append(generation.champion)]
        config = {"limits.steps": 4_000_000}
        result = ng.evolve("LunarLander-v3", seed=seed, config=config, callbacks=watch, progress=False)
        first, last = (score_in_gymnasium("LunarLander-v3", policy.act) for policy in (champions[0], result.champion))
        effort = f"{result.generations} generations, {result.env_steps:,} steps, {result.seconds:.0f} s"
        print(f"LunarLander-v3 seed {seed}: champion from {first:.0f} to {last:.0f} in {effort}")
        improved.append(last > first + 50)
    return verdict("every seed improves by more than 50", all(improved))


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (cartpole, xor, lunar)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", choices=tasks)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    arguments = parser.parse_args()
    print(hardware(arguments.device))
    outcomes = [tasks[name](arguments.device) for name in arguments.tasks]
    sys.exit(not all(outcomes))
