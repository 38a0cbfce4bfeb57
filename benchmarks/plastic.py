"""What plastic, recurrent and fixed networks achieve in the T-maze, and what a model costs a generation.

python benchmarks/plastic.py t-maze cost [--device cuda]
"""

import argparse
import statistics
import sys
import time

import gymnasium as gym

import neatgpu as ng

from machine import hardware, verdict

SEEDS, GENERATIONS, LIVES = range(100, 120), 500, 200
VARIANTS = {
    "plastic": ng.preset("plastic", "t-maze"),
    "recurrent": ng.preset("t-maze"),
    "feed-forward": ng.preset("t-maze").updated({"genome.recurrent": False}),
}


def share_of_high_rewards(policy: ng.Policy) -> float:
    """Over unseen lives, in the uncompiled environment."""
    env, total = gym.make("neatgpu/TMaze-v0"), 0.0
    for life in range(LIVES):
        observation, over = env.reset(seed=10**6 + life)[0], False
        policy.reset()
        while not over:
            observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
            total, over = total + float(reward), terminated or truncated
    return total / LIVES


def spread(values, form: str) -> str:
    values = list(values)
    return f"median {statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def t_maze(device: str) -> bool:
    solved = {}
    for name, config in VARIANTS.items():
        ng.evolve("t-maze", config=config.updated({"limits.generations": 2}), seed=0, device=device, progress=False)
        limited = config.updated({"limits.generations": GENERATIONS})
        results = [ng.evolve("t-maze", config=limited, seed=seed, device=device, progress=False) for seed in SEEDS]
        shares = [share_of_high_rewards(result.champion) for result in results]
        solved[name] = [each for each, share in zip(results, shares, strict=True) if each.solved and share >= 0.85]
        print(
            f"{name}: {len(solved[name])} of {len(SEEDS)} solved; high rewards {spread(shares, '.1%')}; "
            f"generations {spread((each.generations for each in results), 'g')}; "
            f"seconds {spread((each.seconds for each in results), '.1f')}",
            flush=True,
        )
    quick = sum(result.seconds <= 60 for result in solved["plastic"]) >= 0.9 * len(SEEDS)
    return verdict("9 of 10 plastic runs within a minute, and no fixed one", quick and not solved["feed-forward"])


def adapting(weight, pre, connection, node):
    """The rule of examples/own_genes.py."""
    fresh = pre - connection.habit
    connection.habit += connection.adaptation * fresh
    return weight * fresh


def cost(device: str) -> bool:
    """Pendulum's episodes all have 200 steps, and without selection the genomes of every variant grow alike."""
    ng.register_attribute("adaptation", "connection", mean=0.3, std=0.4, power=0.2, low=0.0, high=1.0, distance=1.0)
    ng.register_model("adapting", attributes=["adaptation"], connection_state=["habit"], transmit=adapting)
    medians = {}
    for model in (None, "adapting", "hebbian"):
        config = ng.Config(population=10_000 if device == "cuda" else 1000, genome={"model": model, "hidden": 4})
        evolution, seconds = ng.Evolution(config, inputs=3, outputs=1, seed=0), []
        for _ in range(22):
            began = time.perf_counter()
            ng.evaluate("Pendulum-v1", evolution.ask(), episodes=3, device=device, config={"evaluation.compiled": True})
            evolution.tell([0.0] * len(evolution.ask()))
            seconds.append(time.perf_counter() - began)
        medians[model] = statistics.median(seconds[2:])
        print(f"model {model}: {1000 * medians[model]:.1f} ms a generation, {medians[model] / medians[None]:.2f} times")
    return device != "cuda" or verdict("at most twice the usual time", medians["adapting"] <= 2 * medians[None])


if __name__ == "__main__":
    parts = {"t-maze": t_maze, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    print(hardware(arguments.device))
    met = [parts[name](arguments.device) for name in arguments.parts]
    sys.exit(not all(met))
