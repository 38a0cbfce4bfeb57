"""NEAT alone, PPO alone and the hybrid, at equal environment steps.

python benchmarks/hybrid.py --out hybrid

The two NEAT arms share the task's hybrid preset, but for `ppo.every`. PPO alone trains a 64-64 MLP. Steps include
validation. A run has reached the threshold when it ends within the cap with a champion that scores as much on 100
unseen episodes of Gymnasium's environment; any other counts as the cap. The folder keeps finished runs, and the plot.
"""

import argparse
import functools
import sys
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import neatgpu as ng
from neatgpu.learning.orthogonal import orthogonal_mlp

from machine import hardware, verdict
from records import kept


class Terms(NamedTuple):
    threshold: float
    cap: int
    ppo_alone: dict  # its changes to the preset's PPO settings
    ppo_normalizes: bool = False  # even though the preset may not


MLP = {"hidden": 0, "calibrate": False, "warmup": 0, "critic_width": 64, "rate": 1e-3, "steps": 100_000}
TASKS = {
    "Pendulum-v1": Terms(-200, 20_000_000, MLP),
    "MountainCarContinuous-v0": Terms(90, 5_000_000, MLP | {"steps": 30_000, "rate": 3e-4, "spread": 1.0}, True),
    "LunarLander-v3": Terms(200, 5_000_000, MLP),
    "BipedalWalker-v3": Terms(300, 1_000_000, MLP | {"steps": 50_000, "rate": 5e-4, "anneal": False}),
}
ARMS = ("NEAT", "PPO", "hybrid")


def run(task: str, arm: str, seed: int, changes: dict | None = None) -> dict:
    terms, env, curve = TASKS[task], gym.make(task), []
    config = ng.preset("hybrid", task).updated({"limits": {"steps": terms.cap, "stop_at": float(terms.threshold)}})
    alone = {"ppo": terms.ppo_alone, "evaluation.normalize": config.evaluation.normalize or terms.ppo_normalizes}
    config = config.updated({"NEAT": {"ppo.every": None}, "PPO": alone}.get(arm, {}))
    watch = [lambda generation: curve.append((generation.env_steps, generation.champion_score))]
    options = {"config": config.updated(changes or {}), "seed": seed, "callbacks": watch, "progress": False}
    if arm == "PPO":
        inputs, outputs = map(gym.spaces.flatdim, (env.observation_space, env.action_space))
        genome = orthogonal_mlp((inputs, 64, 64, outputs), 0.01, np.random.default_rng(seed))
        result = ng.finetune(genome, task, device="cpu", **options)
    else:
        result = ng.evolve(task, device="cpu", **options)
    reached = result.solved and result.env_steps <= terms.cap
    return {
        "steps": result.env_steps if reached else terms.cap,
        "reached": reached,
        "score": result.test_score,
        "connections": len(ng.Population([result.champion.genome]).flatten().weights),
        "curve": curve,
    }


def scores_at(steps: np.ndarray, curve: list) -> np.ndarray:
    """A champion holds until the next one, and after the run's end."""
    times, scores = np.array(curve).T
    return np.append(np.nan, scores)[np.searchsorted(times, steps, side="right")]


def draw(axes, runs: list[dict], cap: int, label: str) -> None:
    steps = np.geomspace(cap / 200, cap, 300)
    scores = np.array([scores_at(steps, each["curve"]) for each in runs])
    mean, reach = scores.mean(axis=0), stats.sem(scores) * stats.t.ppf(0.975, len(runs) - 1)
    (line,) = axes.plot(steps, mean, label=label)
    axes.fill_between(steps, mean - reach, mean + reach, color=line.get_color(), alpha=0.2, lw=0)


def compare(task: str, seeds: range, folder: Path, axes) -> bool:
    """Does the hybrid need at most half of NEAT's steps?"""
    steps, terms = {}, TASKS[task]
    for arm in ARMS:
        runs = [kept(folder, f"{task} {arm} {seed}", functools.partial(run, task, arm, seed)) for seed in seeds]
        mean = {name: np.mean([each[name] for each in runs]) for name in ("steps", "reached", "score", "connections")}
        steps[arm], size = mean["steps"], f"{mean['connections']:,.0f} connections"
        reached = f"{mean['reached'] * len(runs):.0f} of {len(runs)} reach {terms.threshold}"
        print(f"{task}, {arm}: {reached}; mean {mean['steps']:,.0f} steps, test score {mean['score']:.0f}, {size}")
        draw(axes, runs, terms.cap, f"{arm}, {size}")
    axes.axhline(terms.threshold, color="grey", lw=0.8, ls=":")
    axes.set(title=task, xscale="log", xlabel="environment steps", ylabel="champion's validation score")
    axes.set_xlim(terms.cap / 200, terms.cap)
    axes.legend(frameon=False, fontsize="small")
    return steps["hybrid"] <= steps["NEAT"] / 2


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    print(hardware())
    figure = Figure(figsize=(10, 7), layout="constrained")
    panels = zip(TASKS, figure.subplots(2, 2).flat, strict=True)
    wins = sum(compare(task, range(arguments.seeds), arguments.out, axes) for task, axes in panels)
    figure.suptitle(f"Means of {arguments.seeds} seeds, with 95% intervals")
    figure.savefig(arguments.out / "hybrid.png")
    sys.exit(not verdict(f"at most half of NEAT's steps on two tasks (on {wins})", wins >= 2))
