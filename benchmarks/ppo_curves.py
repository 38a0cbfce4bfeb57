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

from machine import hardware, verdict
from ppo_twins import LIBRARIES, Act, Settings
from records import kept

STAGES, EPISODES = 8, 10
# The settings, and the rollouts between two points.
TASKS = {
    "CartPole-v1": (Settings(2, 1024), 2),
    "Pendulum-v1": (Settings(4, 1024, rate=1e-3, gamma=0.9), 3),
    "LunarLander-v3": (Settings(2, 4096, epochs=4, rate=1e-3, gamma=0.999, trace=0.98, entropy=0.01), 4),
}


def score(env: gym.Env, act: Act) -> float:
    total = 0.0
    for episode in range(EPISODES):
        observation, ended = env.reset(seed=10**6 + episode)[0], False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            total, ended = total + float(reward), terminated or truncated
    return total / EPISODES


def curve(library: str, task: str, seed: int) -> list[float]:
    (settings, rollouts), env, scores = TASKS[task], gym.make(task), []
    LIBRARIES[library](
        task, settings, seed, STAGES, rollouts * settings.rollout, lambda act: scores.append(score(env, act))
    )
    return scores


def compare(task: str, seeds: range, folder: Path, axes) -> bool:
    settings, rollouts = TASKS[task]
    steps, areas = rollouts * settings.rollout * np.arange(1, STAGES + 1) / 1000, []
    for library in LIBRARIES:
        runs = {f"{task} {library} {seed}": functools.partial(curve, library, task, seed) for seed in seeds}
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
