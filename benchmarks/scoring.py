"""Scoring a policy in a plain loop that shares no code with a run's own test. No run uses seeds this small."""

from collections.abc import Callable

import gymnasium as gym


def score_in_gymnasium(task: str, act: Callable, episodes: int = 100, first_seed: int = 0) -> float:
    """For a policy without memory."""
    env, total = gym.make(task), 0.0
    for seed in range(first_seed, first_seed + episodes):
        observation, ended = env.reset(seed=seed)[0], False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            total, ended = total + float(reward), terminated or truncated
    return total / episodes
