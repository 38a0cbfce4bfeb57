"""Stable-Baselines3's PPO, set up from our settings."""

import gymnasium as gym
import numpy as np

import neatgpu as ng

# Its defaults, in our terms.
THEIR_DEFAULTS = ng.Config(
    ppo={"hidden": 0, "calibrate": False, "warmup": 0, "spread": 1.0, "critic_width": 64, "critic_layers": 2}
    | {"gamma": 0.99, "gae_lambda": 0.95, "scale_rewards": False, "epochs": 10, "clip": 0.2, "kl_limit": None}
    | {"entropy": 0.0, "value_weight": 1.0, "rate": 3e-4, "anneal": False, "gradient_clip": 0.5}
)


class Twin:
    """Our outputs span an action's range from -1 to 1, so theirs are made to."""

    def __init__(self, task: str, config: ng.Config, actor: list[int], seed: int) -> None:
        import torch
        from stable_baselines3 import PPO
        from stable_baselines3.common import env_util, vec_env

        torch.set_num_threads(1)  # which is its fastest, for networks this small
        ppo, space = config.ppo, gym.make(task).action_space
        continuous = isinstance(space, gym.spaces.Box)
        self._reach = space.high if continuous else 1
        rescaled = {"wrapper_class": lambda env: gym.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))}
        envs = env_util.make_vec_env(task, ppo.environments, seed=seed, **(rescaled if continuous else {}))
        layers = {"pi": actor, "vf": [ppo.critic_width] * ppo.critic_layers}
        self._model = PPO(
            "MlpPolicy",
            vec_env.VecNormalize(envs, norm_obs=False, gamma=ppo.gamma) if ppo.scale_rewards else envs,
            learning_rate=ppo.rate,
            n_steps=ppo.horizon,
            batch_size=ppo.environments * ppo.horizon // ppo.minibatches,
            n_epochs=ppo.epochs,
            gamma=ppo.gamma,
            gae_lambda=ppo.gae_lambda,
            ent_coef=ppo.gaussian_entropy if continuous else ppo.entropy,
            vf_coef=ppo.value_weight / 2,
            policy_kwargs={"net_arch": layers, "log_std_init": np.log(ppo.spread)},
            seed=seed,
            device="cpu",
        )

    def learn(self, steps: int) -> None:
        self._model.learn(steps, reset_num_timesteps=False)

    def act(self, observation: np.ndarray) -> np.ndarray:
        return self._model.predict(observation, deterministic=True)[0] * self._reach
