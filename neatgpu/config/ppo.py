"""The settings of fine-tuning by policy gradients."""

from dataclasses import dataclass
from typing import Literal

from neatgpu.config.schema import Section, bounded, probability

_LARGEST = 10**6


@dataclass(frozen=True, kw_only=True)
class PPOSettings(Section):
    """Training weights by PPO: in `ng.finetune`, and in the hybrid, where rounds of it come between generations."""

    every: int | None = bounded(None, 1)
    """The generations between the hybrid's rounds of PPO. With `"none"` evolution has no such rounds."""
    champions: int = bounded(2, 1)
    """A round of the hybrid trains the best genome of each of this many best species, up to half the population."""
    steps: int = bounded(100_000, 1)
    """The environment steps of each genome in a round. They are rounded up to whole rollouts, with at least one after
    the warm-up.
    """

    hidden: int = bounded(16, 0, 10_000)
    """Before training, a network is widened to at least this many hidden nodes that feed linear outputs, without
    changing what it computes. With 0 its topology stays as it evolved.
    """
    critic_width: int = bounded(32, 1, 1024)
    """The number of units in each of the critic's tanh layers."""
    critic_layers: int = bounded(2, 0, 8)
    """The number of the critic's tanh layers."""
    spread: float = bounded(0.5, 1e-6, _LARGEST)
    """How much the actions vary at first, before calibration. For a `Box` it is the standard deviation, where -1 to 1
    spans the action's range, and for choices and bits it is the temperature.
    """
    calibrate: bool = True
    """Whether a first rollout measures the inputs, to scale the new nodes and the critic, and the outputs, to give
    large ones more noise.
    """
    warmup: int = bounded(1, 0)
    """The number of first rollouts that train only the critic."""

    environments: int = bounded(2, 1, _LARGEST)
    """The environments that each genome plays side by side in a rollout."""
    horizon: int = bounded(2048, 1, 10**7)
    """The steps of a rollout in each environment. Every rollout begins new episodes."""
    sequence: int = bounded(16, 1, 10**4)
    """The steps that a recurrent actor's gradient goes back, from the memory that it acted with."""
    gamma: float = probability(0.99)
    """The discount for each step. A time limit bootstraps from the critic, and a real ending does not."""
    gae_lambda: float = probability(0.95)
    """The λ of generalised advantage estimation."""
    scale_rewards: bool = True
    """Whether rewards are divided by the running deviation of the discounted return."""

    algorithm: Literal["ppo", "reinforce"] = "ppo"
    """`"reinforce"` replaces PPO by one epoch of the log-likelihood cost, on whole returns less the critic's value."""
    epochs: int = bounded(10, 1, 10**4)
    """The passes over each rollout."""
    minibatches: int = bounded(32, 1)
    """The updates in each pass. Advantages are standardised within each minibatch."""
    clip: float = bounded(0.2, 1e-6, _LARGEST)
    """How far from 1 the ratio of an action's new probability to its old one may go before it is clipped."""
    kl_limit: float | None = bounded(0.1, 0, _LARGEST)
    """A genome whose minibatch passes this KL divergence has no more updates from that rollout."""
    entropy: float = bounded(0.01, 0, _LARGEST)
    """The weight of the entropy bonus for discrete actions."""
    gaussian_entropy: float = bounded(0.0, 0, _LARGEST)
    """The weight of the entropy bonus for continuous actions."""
    value_weight: float = bounded(0.5, 0, _LARGEST)
    """The weight of half the critic's squared error in the loss."""
    rate: float = bounded(3e-3, 0, _LARGEST)
    """Adam's learning rate."""
    anneal: bool = True
    """Whether that rate falls linearly within each round."""
    gradient_clip: float | None = bounded(0.5, 1e-30, _LARGEST)
    """The largest norm of one genome's gradient, over its actor, critic and spreads together."""
