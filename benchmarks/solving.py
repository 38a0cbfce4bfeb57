"""Do the default settings solve the tasks? Every seed counts, and none of them was used for tuning.

python benchmarks/solving.py cartpole xor finetune --device cpu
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


def finetune(device: str) -> bool:
    pairs, options = [], {"device": device, "progress": False}
    for seed in range(5):
        early = ng.evolve("Pendulum-v1", seed=seed, config=ng.Config(limits={"generations": 3}), **options)
        tuned = ng.finetune(early.champion, seed=seed, **options)
        pairs.append([score_in_gymnasium("Pendulum-v1", result.champion.act) for result in (early, tuned)])
        print(f"Pendulum-v1: from {pairs[-1][0]:.0f} to {pairs[-1][1]:.0f} in {tuned.env_steps:,} steps")
    return verdict("from below -600 to -200 for 4 of 5 seeds", sum(a < -600 and b >= -200 for a, b in pairs) >= 4)


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (cartpole, xor, finetune)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", choices=tasks)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    arguments = parser.parse_args()
    print(hardware(arguments.device))
    outcomes = [tasks[name](arguments.device) for name in arguments.tasks]
    sys.exit(not all(outcomes))
