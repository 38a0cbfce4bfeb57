"""Scoring a policy in a plain loop that shares no code with a run's own test. No run uses seeds this small."""

from collections.abc import Callable

import gymnasium as gym

EPISODES = 100


def score_in_gymnasium(task: str, act: Callable, forget: Callable = lambda: None) -> float:
    """The mean of 100 episodes. `forget` is called before each."""
    env, total = gym.make(task), 0.0
    for seed in range(EPISODES):
        forget()
        observation, ended = env.reset(seed=seed)[0], False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            total, ended = total + float(reward), terminated or truncated
    return total / EPISODES
