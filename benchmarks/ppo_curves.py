"""Learning curves of our PPO and Stable-Baselines3's, with equal settings.

python benchmarks/ppo_curves.py --out curves

Each point is the greedy policy's mean score on 10 episodes of Gymnasium's environment. The curves agree if Welch's test
on each seed's mean over its curve gives p above 0.05. Finished runs are kept in the folder, with the plot.
"""

import argparse
import functools
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import neatgpu as ng
from neatgpu.learning.orthogonal import orthogonal_mlp

from machine import hardware, verdict
from ppo_twins import THEIR_DEFAULTS, Twin
from records import kept
from scoring import score_in_gymnasium

STAGES, ACTOR = 8, [64, 64]
# Minibatches have 64 steps, and `steps` lie between two points.
TASKS = {
    "CartPole-v1": {"environments": 2, "horizon": 1024, "minibatches": 32, "steps": 4096},
    "Pendulum-v1": {"environments": 4, "horizon": 1024, "minibatches": 64, "steps": 12_288, "rate": 1e-3, "gamma": 0.9},
    "LunarLander-v3": {"environments": 2, "horizon": 4096, "minibatches": 128, "steps": 32_768, "rate": 1e-3}
    | {"epochs": 4, "gamma": 0.999, "gae_lambda": 0.98, "entropy": 0.01},
}
score = functools.partial(score_in_gymnasium, episodes=10, first_seed=10**6)


def ours(task: str, seed: int) -> list[float]:
    env, scores = gym.make(task), []
    spaces = env.observation_space, env.action_space
    inputs, outputs = map(gym.spaces.flatdim, spaces)
    genome = orthogonal_mlp((inputs, *ACTOR, outputs), 0.01, np.random.default_rng(seed))
    run = {"limits": {"generations": STAGES, "stop_at": None}, "validation": {"episodes": 1, "test_episodes": 1}}
    watch = [lambda generation: scores.append(score(task, ng.Policy(generation.population[0], *spaces).act))]
    config = THEIR_DEFAULTS.updated({"ppo": TASKS[task], **run})
    ng.finetune(genome, task, config=config, seed=seed, device="cpu", workers=0, callbacks=watch, progress=False)
    return scores


def theirs(task: str, seed: int) -> list[float]:
    twin, scores = Twin(task, THEIR_DEFAULTS.updated({"ppo": TASKS[task]}), ACTOR, seed), []
    for _ in range(STAGES):
        twin.learn(TASKS[task]["steps"])
        scores.append(score(task, twin.act))
    return scores


def compare(task: str, seeds: range, folder: Path, axes) -> bool:
    steps, areas = TASKS[task]["steps"] * np.arange(1, STAGES + 1) / 1000, []
    for library, curve in {"neatgpu": ours, "Stable-Baselines3": theirs}.items():
        runs = {f"{task} {library} {seed}": functools.partial(curve, task, seed) for seed in seeds}
        curves = np.array([kept(folder, name, run) for name, run in runs.items()])
        (line,) = axes.plot(steps, curves.mean(axis=0), label=library)
        axes.fill_between(steps, curves.min(axis=0), curves.max(axis=0), color=line.get_color(), alpha=0.2, lw=0)
        areas.append(curves.mean(axis=1))
        last = f"last point {curves[:, -1].mean():.0f} (sd {curves[:, -1].std(ddof=1):.0f})"
        print(f"{task}, {library}: mean of the curve {areas[-1].mean():.0f} (sd {areas[-1].std(ddof=1):.0f}), {last}")
    axes.set(title=task, xlabel="thousand steps")
    p = stats.ttest_ind(*areas, equal_var=False).pvalue
    return verdict(f"{task}: within seed noise (p = {p:.2f})", p > 0.05)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    print(hardware())
    figure = Figure(figsize=(10, 3), layout="constrained")
    panels = figure.subplots(1, len(arguments.tasks), squeeze=False)[0]
    pairs = zip(arguments.tasks, panels, strict=True)
    outcomes = [compare(task, range(arguments.seeds), arguments.out, axes) for task, axes in pairs]
    panels[0].set_ylabel("score: mean and range of the seeds")
    panels[0].legend(frameon=False)
    figure.savefig(arguments.out / "ppo-curves.png")
    sys.exit(not all(outcomes))
