import dataclasses

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu.kernels.devices import to_device
from neatgpu.kernels.exploration import RUNNING, TERMINATED
from neatgpu.kernels.flat import layout_of
from neatgpu.learning import ppo, returns
from neatgpu.learning.distributions import Bonuses, Distribution
from neatgpu.learning.orthogonal import orthogonal
from neatgpu.learning.ppo_improver import PPOImprover
from neatgpu.learning.widening import Inputs, widened
from neatgpu.policy.spaces import codec_of
from neatgpu.tasks.compiled_task import CompiledTask

from support import grown, linear, wide
from toy_envs import DRIFT

MIXED = spaces.Tuple([spaces.MultiDiscrete([3, 2]), spaces.Box(-1, 3, (2,)), spaces.MultiBinary(2)])
HEADS = codec_of(3, MIXED, None).heads
SMALL = {"steps": 1, "environments": 3, "horizon": 40, "sequence": 8, "critic_width": 4, "hidden": 2, "minibatches": 3}


def distribution_of(activation, device="cpu"):
    genome = ng.Genome(3, 9, [ng.Node(i, activation=activation) for i in range(9)])
    return Distribution(HEADS, layout_of(ng.Population([genome]).flatten()), device)


def textbook(y, taken, log_spreads, middle=0.0):
    """The log-probability, and the entropies of the discrete and the Gaussian heads, for (outputs, rows)."""
    spread, chances = np.exp(log_spreads), []
    for own, temperature in ((slice(0, 3), spread[0]), (slice(3, 5), spread[1])):
        chances.append((np.exp(y[own] / temperature) / np.exp(y[own] / temperature).sum(axis=0), taken[own]))
    for i in (7, 8):
        on = 1 / (1 + np.exp((middle - y[i]) / spread[i - 3]))
        chances.append((np.array([on, 1 - on]), np.array([taken[i], 1 - taken[i]])))
    gaussian = -0.5 * ((taken[5:7] - y[5:7]) / spread[2:4, None]) ** 2 - log_spreads[2:4, None]
    log_probability = gaussian.sum(axis=0) + sum(np.log((p * chosen).sum(axis=0)) for p, chosen in chances)
    return log_probability, -sum((p * np.log(p)).sum(axis=0) for p, _ in chances), log_spreads[2:4].sum()


@pytest.mark.parametrize(("activation", "middle"), [("tanh", 0.0), ("sigmoid", 0.5)])
def test_log_probabilities_and_their_derivatives(activation, middle, device):
    rng, distribution = np.random.default_rng(0), distribution_of(activation, device)
    y, log_spreads, slope = rng.normal(size=(9, 5)), rng.normal(size=6) / 2, rng.normal(size=5)
    samples, on_y, on_slope = (to_device(x[None, None], device) for x in (rng.normal(size=(9, 5)), y, slope[None]))
    on_taken = distribution.taken(samples)
    found, vjp = distribution.log_probability(on_y, on_taken, to_device(log_spreads[None], device), Bonuses(0.3, 0.2))
    taken, found, by_y, by_spreads = (to_device(x, "cpu") for x in (on_taken[0, 0], found, *vjp(on_slope)))

    def loss(y, log_spreads):
        log_probability, discrete, gaussian = textbook(y, taken, log_spreads, middle)
        return slope * log_probability - 0.3 * discrete - 0.2 * gaussian

    assert_allclose(found.ravel(), textbook(y, taken, log_spreads, middle)[0])
    for i, nudge in enumerate(1e-6 * np.eye(9)[:, :, None]):
        assert_allclose(by_y[0, 0, i], (loss(y + nudge, log_spreads) - loss(y - nudge, log_spreads)) / 2e-6, atol=1e-6)
    for i, nudge in enumerate(1e-6 * np.eye(6)):
        expected = (loss(y, log_spreads + nudge) - loss(y, log_spreads - nudge)).mean() / 2e-6
        assert by_spreads[0, i] == pytest.approx(expected, abs=1e-6)


def test_the_noise_draws_actions_with_those_probabilities():
    distribution, spreads = distribution_of("tanh"), np.float32([[0.5, 2, 0.3, 1, 0.5, 2]])
    y = np.float32([0.2, -0.3, 0.6, 1, 0, 0.4, -2, 0.3, -1])
    noise = distribution.noise(np.log(spreads), 1, 100_000, np.random.default_rng(0))
    taken = distribution.taken((y[:, None] + noise.scales.T * noise.draws)[None])[0, 0]
    first, second = np.exp(y[:3] / 0.5), np.exp(y[3:5] / 2)
    means = [*first / first.sum(), *second / second.sum(), *y[5:7], *1 / (1 + np.exp(-y[7:] / spreads[0, 4:]))]
    assert_allclose(taken.mean(axis=1), means, atol=0.01)
    assert_allclose(taken[5:7].std(axis=1), [0.3, 1], atol=0.01)


def test_advantages_bootstrap_on_truncation_and_stop_at_either_ending(device):
    rng = np.random.default_rng(0)
    rewards, before, after = rng.standard_normal((3, 2, 37, 1, 3), np.float32)
    endings = rng.choice(3, rewards.shape, p=[0.8, 0.1, 0.1]).astype(np.float32)
    expected, so_far = np.zeros((2, 2, 38, 1, 3))
    for t in reversed(range(37)):
        error = rewards[:, t] + 0.9 * np.where(endings[:, t] == TERMINATED, 0, after[:, t]) - before[:, t]
        expected[:, t] = error + 0.9 * 0.8 * np.where(endings[:, t] == RUNNING, expected[:, t + 1], 0)
    for t in range(37):
        so_far[:, t] = rewards[:, t] + 0.9 * np.where(endings[:, t - 1] == RUNNING, so_far[:, t - 1], 0)
    on_rewards, on_endings, *values = (to_device(table, device) for table in (rewards, endings, before, after))
    found = returns.advantages_of(on_rewards, on_endings, values, 0.9, 0.8)
    assert_allclose(to_device(found, "cpu"), expected[:, :-1], atol=1e-5)
    sums = returns.with_returns(to_device(np.zeros((2, 3)), device), on_rewards, on_endings, 0.9)
    deviations = so_far[:, :-1].std(axis=(1, 2, 3), keepdims=True)
    assert_allclose(to_device(returns.scaled(on_rewards, sums), "cpu"), rewards / deviations, atol=1e-5)


@pytest.mark.parametrize("shape", [(3, 7), (7, 3)])
def test_orthogonal_matrices(shape):
    assert_allclose(np.linalg.svd(orthogonal(*shape, np.random.default_rng(0)))[1], 1)


@pytest.mark.parametrize("seed", range(6))
def test_a_widened_genome_acts_as_before_and_is_widened_once(seed):
    rng, genome = np.random.default_rng(seed), grown(seed, 80, recurrent=True, outputs=9)
    for i in range(9):
        functions = {
            "activation": ["sigmoid", "tanh", "identity"][(i + seed) % 3],
            "aggregation": ["sum", "max"][i % 2],
        }
        genome = genome.replace_node(i, **functions)
    inputs = Inputs(np.ones(3), np.full(3, 2.0))
    wider = widened(genome, HEADS, 30, inputs, rng)
    assert len(wider.nodes) > len(genome.nodes) + 20
    assert widened(wider, HEADS, 30, inputs, rng) is wider
    before, after = (ng.Policy(each, None, MIXED) for each in (genome, wider))
    for seen in 5 * rng.normal(size=(30, 3)):
        assert_allclose(np.concatenate(after.act(seen)), np.concatenate(before.act(seen)), rtol=0, atol=3e-7)


def trained(genomes, device, environment=DRIFT, only=slice(None), **changes):
    """The learners before and after a round, and its diagnostics."""
    improver = PPOImprover(CompiledTask(environment), ng.Config(seed=0, ppo=SMALL | {"warmup": 0} | changes), device)
    start, _ = improver.prepared(ng.Population(genomes), None, 0)
    start = ppo.new_learners(start.actors[only], start.critics[only], start.log_spreads[only])
    done, improvement = improver.train(start, None, 0, track=False)
    return start, done, improvement.diagnostics


def parameters(learners):
    actors, critics = learners.actors.flatten(), learners.critics.flatten()
    return np.concatenate([actors.parameters, critics.parameters, learners.log_spreads.ravel()])


def moved(before, after):
    """For each genome."""
    pairs = ((before[i : i + 1].flatten(), after[i : i + 1].flatten()) for i in range(len(before)))
    return [bool((old.parameters != new.parameters).any()) for old, new in pairs]


def test_recurrent_actors_learn_from_the_memory_that_they_acted_with(device, monkeypatch):
    """So a sample's distance from the mean is the noise that was drawn, and the ratio starts at 1."""
    kept = {}

    def keeping(name):
        method = getattr(ppo.PolicyGradient, name)
        monkeypatch.setattr(ppo.PolicyGradient, name, lambda *given: kept.setdefault(name, method(*given)))

    keeping("noise")
    keeping("_training_data")
    start, _, diagnostics = trained([wide(30), grown(1, recurrent=True), wide(400)], device, rate=0.0, horizon=37)
    draws, found = to_device(kept["noise"].draws, "cpu"), to_device(kept["_training_data"][0].log_probabilities, "cpu")
    expected = -0.5 * (draws**2).sum(axis=1, keepdims=True) - start.log_spreads.sum(axis=1)[:, None, None, None]
    assert_allclose(found, ppo.chopped(expected, 8), atol=2e-3)
    assert (abs(diagnostics["kl"]) < 1e-7, diagnostics["clip_fraction"]) == (True, 0)


@pytest.mark.parametrize("algorithm", ["ppo", "reinforce"])
def test_a_genome_learns_the_same_alone_or_in_a_population(algorithm, device):
    genomes, changes = [wide(9), wide(20, seed=1), grown(2, recurrent=True)], {"steps": 300, "algorithm": algorithm}
    start, together, _ = trained(genomes, device, **changes)
    _, alone, _ = trained(genomes, device, only=slice(1, 2), **changes)
    own = together._replace(
        actors=together.actors[1:2], critics=together.critics[1:2], log_spreads=together.log_spreads[1]
    )
    assert_allclose(parameters(own), parameters(alone), atol=1e-4)
    assert np.mean(parameters(start) != parameters(together)) > 0.8


def test_an_exploding_actor_is_left_as_it_is_and_harms_no_other(device):
    endless = dataclasses.replace(DRIFT, max_steps=1000, reset=lambda rng: [1, 1, 1000], score=None)
    calm, exploding = (linear(3, 2, [], [(-1, 0, 1.0), (0, 0, weight, True)]) for weight in (0.5, 30.0))
    start, done, diagnostics = trained([calm, exploding], device, endless)
    assert moved(start.actors, done.actors) == [True, False]
    assert np.isfinite([*parameters(done), *diagnostics.values()]).all()


def test_the_critic_warms_up_while_the_actor_rests_and_then_even_the_shortest_round_trains(device, monkeypatch):
    stages, learn = [], ppo.PolicyGradient.learn

    def watched(self, *arguments):
        stages.append(self.learners())
        return learn(self, *arguments)

    monkeypatch.setattr(ppo.PolicyGradient, "learn", watched)
    start, done, _ = trained([wide(9)], device, warmup=3, steps=1)
    warm = stages[3]
    assert (moved(start.actors, warm.actors), moved(start.critics, warm.critics)) == ([False], [True])
    assert_array_equal(warm.log_spreads, start.log_spreads)
    assert (moved(warm.actors, done.actors), done.rollouts) == ([True], 4)


def test_the_kl_limit_ends_a_rollouts_updates(device):
    free, stopped = (trained([wide(9)], device, rate=0.03, kl_limit=limit)[1].updates[0] for limit in (None, 0.01))
    assert 0 < stopped < free == 30


def test_large_outputs_get_a_large_spread(device):
    small, large = (linear(3, 2, [], [(-3, 0, weight), (-3, 1, weight)]) for weight in (0.1, 100.0))
    spreads = np.exp(trained([small, large], device)[0].log_spreads)
    assert_allclose(spreads[0], 0.5, rtol=1e-6)
    assert spreads[1].min() > 20
