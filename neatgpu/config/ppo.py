"""The settings of fine-tuning by policy gradients. docs/finetuning.md says what each one means."""

from dataclasses import dataclass
from typing import Literal

from neatgpu.config.schema import Section, bounded, probability

_LARGEST = 10**6


@dataclass(frozen=True, kw_only=True)
class PPOSettings(Section):
    every: int | None = bounded(None, 1)
    champions: int = bounded(2, 1)
    steps: int = bounded(100_000, 1)

    hidden: int = bounded(16, 0, 10_000)
    critic_width: int = bounded(32, 1, 1024)
    critic_layers: int = bounded(2, 0, 8)
    spread: float = bounded(0.5, 1e-6, _LARGEST)
    calibrate: bool = True
    warmup: int = bounded(1, 0)

    environments: int = bounded(2, 1, _LARGEST)
    horizon: int = bounded(2048, 1, 10**7)
    sequence: int = bounded(16, 1, 10**4)
    gamma: float = probability(0.99)
    gae_lambda: float = probability(0.95)
    scale_rewards: bool = True

    algorithm: Literal["ppo", "reinforce"] = "ppo"
    epochs: int = bounded(10, 1, 10**4)
    minibatches: int = bounded(32, 1)
    clip: float = bounded(0.2, 1e-6, _LARGEST)
    kl_limit: float | None = bounded(0.1, 0, _LARGEST)
    entropy: float = bounded(0.01, 0, _LARGEST)
    gaussian_entropy: float = bounded(0.0, 0, _LARGEST)
    value_weight: float = bounded(0.5, 0, _LARGEST)
    rate: float = bounded(3e-3, 0, _LARGEST)
    anneal: bool = True
    gradient_clip: float | None = bounded(0.5, 1e-30, _LARGEST)
