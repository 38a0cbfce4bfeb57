"""PPO and REINFORCE for many actors at once, each with its own critic, spreads and optimiser state."""

from typing import Any, NamedTuple

import numpy as np

from neatgpu.config.ppo import PPOSettings
from neatgpu.genome.population import Population
from neatgpu.kernels.costs import LogLikelihood, PPOClip
from neatgpu.kernels.devices import to_device
from neatgpu.kernels.exploration import Experience, Noise
from neatgpu.kernels.flat import FlatPopulation, layout_of, memory_slots, propagate, viewing
from neatgpu.kernels.layout import Array
from neatgpu.kernels.propagation import GIVEN, MSE, Propagation
from neatgpu.kernels.updates import Descent
from neatgpu.learning.distributions import Bonuses, Distribution, row_mean
from neatgpu.learning.optimizers import Adam, rule_of
from neatgpu.learning.returns import advantages_of, beginnings, scaled, with_returns
from neatgpu.learning.sequences import TrainingData, chopped, first_states, minibatches, outputs_of, rejoined
from neatgpu.learning.trainer import descend

_ADAM_EPSILON = 1e-5


class Learners(NamedTuple):
    """All that training carries from one rollout to the next, on the host."""

    actors: Population
    critics: Population
    log_spreads: Array  # float32 (genomes, heads)
    moments: Array  # float32 (2, parameters): Adam's, for the actors, then the critics, then the spreads
    updates: Array  # int64 (genomes,)
    return_sums: Array  # float64 (genomes, 3), which scale the rewards
    rollouts: int


class Diagnostics(NamedTuple):
    """The diagnostics of one rollout's updates, for each genome. Where the actors rested, the first two are NaN."""

    kl: Array
    clip_fraction: Array
    explained_variance: Array


def new_learners(actors: Population, critics: Population, log_spreads: Array) -> Learners:
    count = len(actors.flatten().parameters) + len(critics.flatten().parameters) + log_spreads.size
    moments, updates = np.zeros((2, count), np.float32), np.zeros(len(actors), np.int64)
    return Learners(actors, critics, log_spreads, moments, updates, np.zeros((len(actors), 3)), 0)


class PolicyGradient:
    """PPO's updates for many learners on a device.

    One vector holds all their parameters, so that a genome's are clipped as one.
    """

    def __init__(self, learners: Learners, heads: Array, settings: PPOSettings, device: str) -> None:
        self._start, self._settings, self._device, self.rollouts = learners, settings, device, learners.rollouts
        actors, critics, spreads = learners.actors.flatten(), learners.critics.flatten(), learners.log_spreads
        own = actors.parameter_offsets, critics.parameter_offsets, np.arange(len(actors) + 1) * len(heads)
        self._edges = np.cumsum([own[0][-1], own[1][-1]]).tolist()
        offsets = np.stack(own) + np.array([0, *self._edges])[:, None]
        vector = np.concatenate([actors.parameters, critics.parameters, spreads.ravel()])
        arrays = vector, *learners.moments.copy(), learners.updates.copy(), offsets
        self._descent = Descent._make(to_device(each, device) for each in arrays)
        self._return_sums = to_device(learners.return_sums, device)

        actor_part, critic_part, spread_part = np.split(self._descent.parameters, self._edges)
        self.actors, self._critics = viewing(actors, actor_part), viewing(critics, critic_part)
        self._log_spreads = spread_part.reshape(spreads.shape)
        self._distribution = Distribution(heads, layout_of(actors), device)
        self._bonuses, self._clipping = Bonuses(settings.entropy, settings.gaussian_entropy), PPOClip(settings.clip)
        self._length = sequence_length(actors, settings)

    def learners(self) -> Learners:
        """A copy of the learners as they are now, on the host."""
        vector, *moments, updates = (np.array(to_device(each, "cpu")) for each in self._descent[:4])
        actors, critics, spreads = np.split(vector, self._edges)
        return Learners(
            self._start.actors.with_parameters(actors),
            self._start.critics.with_parameters(critics),
            spreads.reshape(self._log_spreads.shape),
            np.stack(moments),
            updates,
            to_device(self._return_sums, "cpu"),
            self.rollouts,
        )

    def noise(self, rng: np.random.Generator) -> Noise:
        steps = horizon_of(self.actors, self._settings)
        return self._distribution.noise(self._log_spreads, steps, self._settings.environments, rng)

    def learn(self, experience: Experience, rate: float, rng: np.random.Generator) -> Diagnostics:
        """Update from a rollout of the actors as they are now.

        An actor that has moved too far stops, with its critic.
        """
        settings, warming_up = self._settings, self.rollouts < self._settings.warmup
        data, explained = self._training_data(experience)
        rule = rule_of(Adam(rate, epsilon=_ADAM_EPSILON, gradient_clip=settings.gradient_clip))
        active, tally = np.ones_like(self._descent.counts, bool), np.zeros_like(explained, shape=(3, len(explained)))
        rows = data.inputs.shape[3]
        count = min(settings.minibatches, rows)
        for _ in range(settings.epochs if settings.algorithm == "ppo" or warming_up else 1):
            order = to_device(rng.permutation(rows)[: rows - rows % count].reshape(count, -1), self._device)
            for batch in minibatches(data, order):
                by_actors, by_spreads = self._resting() if warming_up else self._policy_gradient(batch, active, tally)
                gradient = np.concatenate([by_actors, self._value_gradient(batch), by_spreads])
                descend(self._descent, rule, gradient, active)
            if not active.any():
                break
        self.rollouts += 1
        if self.rollouts == settings.warmup:  # or Adam would take the actors' first gradients for sudden large ones
            for array in self._descent[1:4]:
                array.fill(0)
        return Diagnostics(tally[0] / tally[2], tally[1] / tally[2], explained)

    def _training_data(self, experience: Experience) -> tuple[TrainingData, Any]:
        """The training data in a rollout, and the share of the returns' variance that the critics explain."""
        settings, rewards, endings = self._settings, experience.rewards, experience.endings
        if settings.scale_rewards:
            self._return_sums = with_returns(self._return_sums, rewards, endings, settings.gamma)
            rewards = scaled(rewards, self._return_sums)
        values = self._values(experience.inputs), self._values(experience.following)
        gae_lambda = settings.gae_lambda if settings.algorithm == "ppo" else 1.0
        advantages = advantages_of(rewards, endings, values, settings.gamma, gae_lambda)
        returns = advantages + values[0]
        explained = 1.0 - advantages.var(axis=(1, 2, 3)) / returns.var(axis=(1, 2, 3))

        tables = experience.inputs, self._distribution.taken(experience.samples), advantages, returns
        inputs, taken, advantages, returns = (chopped(table, self._length) for table in tables)
        resets = state = None
        if memory_slots(self.actors):
            resets = chopped(beginnings(endings), self._length)
            state = first_states(self.actors, inputs, resets, endings.shape[3])
        y = outputs_of(self.actors, inputs, resets, state)
        old, _ = self._distribution.log_probability(y, taken, self._log_spreads, self._bonuses)
        return TrainingData(inputs, taken, old, advantages, returns, resets, state), explained

    def _values(self, inputs: Array) -> Array:
        return rejoined(outputs_of(self._critics, chopped(inputs, 1)), inputs.shape[3])

    def _resting(self) -> tuple[Array, Array]:
        vector = self._descent.parameters
        return np.zeros_like(vector[: self._edges[0]]), np.zeros_like(vector[self._edges[1] :])

    def _policy_gradient(self, batch: TrainingData, active: Array, tally: Array) -> tuple[Array, Array]:
        """The policy gradient by the actors and by their spreads.

        Adds the KL, the clipped share and 1 to `tally`, and updates `active`.
        """
        settings, y = self._settings, outputs_of(self.actors, batch.inputs, batch.resets, batch.state)
        log_probability, vjp = self._distribution.log_probability(y, batch.taken, self._log_spreads, self._bonuses)
        log_ratio = log_probability - batch.log_probabilities
        ratio = np.exp(log_ratio)
        if settings.algorithm == "ppo":
            _, slope = self._clipping.of_ratio(ratio, batch.advantages)
        else:
            _, slope = LogLikelihood().of_log_probability(log_probability, batch.advantages)
        change = ratio - 1.0
        seen = row_mean(np.concatenate([change - log_ratio, abs(change) > settings.clip], axis=2)).T
        tally[:2] += np.where(active, seen, 0.0)
        tally[2] += active
        if settings.kl_limit is not None:
            active &= seen[0] <= settings.kl_limit
        by_y, by_spreads = vjp(slope)
        job = Propagation(
            batch.inputs, by_y, batch.resets, batch.state, scoring=GIVEN, scale=_share(batch), backward=True
        )
        return propagate(self.actors, job).gradient, by_spreads.ravel()

    def _value_gradient(self, batch: TrainingData) -> Array:
        scale = 0.5 * self._settings.value_weight * _share(batch)
        return propagate(
            self._critics, Propagation(batch.inputs, batch.returns, scoring=MSE, scale=scale, backward=True)
        ).gradient


def sequence_length(actors: FlatPopulation, settings: PPOSettings) -> int:
    return min(settings.sequence, settings.horizon) if memory_slots(actors) else 1


def horizon_of(actors: FlatPopulation, settings: PPOSettings) -> int:
    """The steps of a rollout, rounded up to whole sequences."""
    return settings.horizon + -settings.horizon % sequence_length(actors, settings)


def _share(batch: TrainingData) -> float:
    return 1.0 / int(batch.inputs.shape[1] * batch.inputs.shape[3])
