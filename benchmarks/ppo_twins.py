"""Our PPO and Stable-Baselines3's, set up alike: a 64-64 actor and critic, and one table of settings."""

from collections.abc import Callable
from typing import NamedTuple

import gymnasium as gym
import numpy as np

import neatgpu as ng

WIDTHS = (64, 64)
Act = Callable[[np.ndarray], object]


class Settings(NamedTuple):
    """What is not here has Stable-Baselines3's default."""

    environments: int
    horizon: int
    epochs: int = 10
    batch: int = 64
    rate: float = 3e-4
    gamma: float = 0.99
    trace: float = 0.95
    entropy: float = 0.0

    @property
    def rollout(self) -> int:
        return self.environments * self.horizon


def mlp(task: str, seed: int) -> ng.Genome:
    from neatgpu.learning.orthogonal import orthogonal_mlp

    env = gym.make(task)
    inputs, outputs = map(gym.spaces.flatdim, (env.observation_space, env.action_space))
    return orthogonal_mlp((inputs, *WIDTHS, outputs), 0.01, np.random.default_rng(seed))


def ours(task: str, settings: Settings, seed: int, stages: int, steps: int, watch: Callable[[Act], None]) -> None:
    """Train for `steps`, `stages` times over, and show the greedy policy to `watch` after each."""
    ppo = settings._asdict() | {"steps": steps, "minibatches": settings.rollout // settings.batch}
    ppo |= {"warmup": 0, "spread": 1.0, "anneal": False, "kl_limit": None, "scale_rewards": False, "value_weight": 1.0}
    ppo |= {"calibrate": False, "hidden": 0, "critic_width": WIDTHS[0], "critic_layers": len(WIDTHS)}
    del ppo["batch"]
    limits, validation = {"generations": stages, "stop_at": None}, {"episodes": 1, "test_episodes": 1}

    def show(generation: ng.Generation) -> None:
        spaces = generation.champion.observation_space, generation.champion.action_space
        watch(ng.Policy(generation.population[0], *spaces).act)

    config = ng.Config(ppo=ppo, limits=limits, validation=validation)
    options = {"seed": seed, "device": "cpu", "workers": 0, "progress": False}
    ng.finetune(mlp(task, seed), task=task, config=config, callbacks=[show], **options)


def theirs(task: str, settings: Settings, seed: int, stages: int, steps: int, watch: Callable[[Act], None]) -> None:
    """Our outputs span an action's range from -1 to 1, so theirs are made to."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)  # which is its fastest, for networks this small
    space = gym.make(task).action_space
    continuous = isinstance(space, gym.spaces.Box)
    rescaled = {"wrapper_class": lambda env: gym.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))}
    model = PPO(
        "MlpPolicy",
        make_vec_env(task, settings.environments, seed=seed, **(rescaled if continuous else {})),
        learning_rate=settings.rate,
        n_steps=settings.horizon,
        batch_size=settings.batch,
        n_epochs=settings.epochs,
        gamma=settings.gamma,
        gae_lambda=settings.trace,
        ent_coef=settings.entropy,
        seed=seed,
        device="cpu",
    )
    for _ in range(stages):
        model.learn(steps, reset_num_timesteps=False)
        watch(lambda seen: model.predict(seen, deterministic=True)[0] * (space.high if continuous else 1))


LIBRARIES = {"neatgpu": ours, "Stable-Baselines3": theirs}
