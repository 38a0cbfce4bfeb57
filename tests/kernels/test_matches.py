"""The kernels for masks and for games of two, against plain Python."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.devices import to_device
from neatgpu.kernels.exploration import Noise
from neatgpu.policy.spaces import codec_of
from neatgpu.tasks.marshalling import episodes_of, physics_of

import gpu_on_host
from nvrtc import compile_for_hopper
from support import grown, linear, task_of, wide
from toy_games import ILLEGAL, PILE, SHARED_PILE, TUG

SEEDS = tuple(range(101, 141))
SCALING = ng.Normalization([0.5, 0.5, 0], [0.25, 1, 4])


@pytest.fixture(params=["cpu", "g++", pytest.param("cuda", marks=pytest.mark.gpu)])
def kernels(request, monkeypatch):
    """A device, of which the GPU's code also runs on the host."""
    if request.param == "g++":
        gpu_on_host.pretend(monkeypatch)
    return "cpu" if request.param == "cpu" else "cuda"


def players(outputs=5, first=0):
    small = [grown(first + seed, 25, recurrent=True, outputs=outputs) for seed in range(3)]
    unit_range = wide(8, outputs=outputs, seed=first).replace_node(0, activation="sigmoid")
    return ng.Population([*small, unit_range, wide(100, outputs=outputs, seed=first)])  # two of the last need a team


def trial(device="cpu", **terms):
    return ng.Trial(seeds=SEEDS, device=device, normalization=SCALING, track_observations=True, **terms)


def assert_agree(found, expected):
    assert_allclose(found.scores, expected.scores, atol=1e-3)
    assert_array_equal(found.lengths, expected.lengths)
    assert_allclose(found.behaviours, expected.behaviours, atol=1e-3)
    assert_allclose(found.normalization.variance, expected.normalization.variance, atol=1e-4)


def played_by_policies(one, other, seed):
    """A game of the shared pile with nothing but its functions and `Policy.act`."""
    rng, game, total = np.random.default_rng(seed), SHARED_PILE, 0.0
    state, seen, mask = np.array(game.reset(rng), float), np.empty(3), np.empty(5)
    policies = [ng.Policy(each, game.observation_space, game.action_space) for each in (one, other)]
    for _ in range(game.max_steps):
        is_other = game.player(state) != seed % 2
        game.observe(state, seen), game.action_mask(state, mask)
        reward, ended = game.step(state, policies[is_other].act(seen, mask=mask), rng.random(1, np.float32))
        total += -reward if is_other else reward
        if ended:
            break
    return total


def test_each_game_has_its_opponent_its_seat_and_two_memories(kernels):
    genomes, rivals = players(), players(first=10)
    found = task_of(SHARED_PILE).evaluate(genomes, ng.Trial(seeds=SEEDS, device=kernels, opponents=ng.Batch(rivals)))
    expected = [[played_by_policies(genome, rivals[seed // 2 % 5], seed) for seed in SEEDS[:12]] for genome in genomes]
    assert_array_equal(found.scores[:, :12], expected)
    assert abs(found.scores).max() < -ILLEGAL / 2


def test_plastic_and_fixed_networks_play_each_other(kernels):
    config = ng.Config(population=3, genome={"model": "hebbian"})
    plastic, fixed = ng.Evolution(config, inputs=3, outputs=5, seed=0).ask(), players()[:3]
    for genomes, rivals in ((plastic, fixed), (fixed, plastic)):
        terms = ng.Trial(seeds=SEEDS[:6], device=kernels, opponents=ng.Batch(rivals))
        expected = [[played_by_policies(each, rivals[seed // 2 % 3], seed) for seed in SEEDS[:6]] for each in genomes]
        assert_array_equal(task_of(SHARED_PILE).evaluate(genomes, terms).scores, expected)


@pytest.mark.parametrize(("game", "outputs"), [(SHARED_PILE, 5), (TUG, 2)], ids=["masked", "continuous"])
def test_random_moves_and_normalizations_agree_with_the_uncompiled_game(game, outputs, kernels):
    own = [ng.Normalization([i, 0, 0], [1, 2, 3]) for i in range(5)]
    rivals = {"opponents": ng.Batch(players(outputs, 10), normalizations=own), "random_moves": 0.4}
    compiled, plain = task_of(game), task_of(game, compiled=False)
    for terms in ({"behaviours": True}, rivals | {"behaviours": True}):
        found = compiled.evaluate(players(outputs), trial(kernels, **terms))
        assert_agree(found, plain.evaluate(players(outputs), trial(**terms)))


def test_a_game_that_pauses_for_a_display_ends_alike(monkeypatch):
    terms = {"opponents": ng.Batch(players(first=10)), "random_moves": 0.2, "behaviours": True}
    expected = task_of(SHARED_PILE).evaluate(players(), trial(**terms))
    launches = gpu_on_host.pretend(monkeypatch, watchdog=True)
    assert_agree(task_of(SHARED_PILE).evaluate(players(), trial("cuda", **terms)), expected)
    assert min(launches.count("solo"), launches.count("team")) > 2


def test_a_network_that_explodes_loses_its_own_games_but_spoils_none_as_an_opponent(kernels):
    exploding = linear(3, 5, [], [(-3, 0, 1e30), (0, 0, 1e30, True), (-1, 1, 1.0)])
    calm = linear(3, 5, [], [(-1, 1, 1.0)])
    terms = ng.Trial(seeds=SEEDS, device=kernels, opponents=ng.Batch(exploding))
    found = task_of(SHARED_PILE).evaluate(ng.Population([exploding, calm]), terms)
    assert np.isnan(found.fitness[0])
    assert abs(found.scores[1]).max() < -ILLEGAL / 2


def test_a_score_has_the_same_bits_whatever_runs_beside_it(use_threads):
    task, terms = task_of(TUG), {"opponents": ng.Batch(players(2, 10)), "random_moves": 0.3}
    together = task.evaluate(players(2), trial(**terms)).scores
    use_threads(3)
    apart = task.evaluate(players(2)[1:], dataclasses.replace(trial(**terms), seeds=SEEDS[3:30])).scores
    assert_array_equal(apart, together[1:, 3:30])


def test_one_player_keeps_to_the_mask(kernels):
    found = task_of(PILE).evaluate(players(), trial(kernels, behaviours=True))
    assert_agree(found, task_of(PILE, compiled=False).evaluate(players(), trial(behaviours=True)))
    assert found.scores.min() > 0
    assert ng.evaluate(dataclasses.replace(PILE, action_mask=None), players(), device="cpu").scores.min() < ILLEGAL / 2


def test_exploration_keeps_to_the_mask_and_marks_what_it_forbids(kernels, request):
    networks, rng = players().flatten(), np.random.default_rng(0)
    noise = Noise(rng.gumbel(size=(30, 5, 4)).astype(np.float32), np.ones((5, 5), np.float32))
    expected = task_of(PILE, compiled=False).explore(networks, ng.Trial(seeds=SEEDS), noise)
    if request.node.callspec.id == "g++":
        terms = physics_of(PILE, "cuda"), codec_of(3, PILE.action_space, None), episodes_of(PILE, 3, SEEDS)
        found = networks._on_gpu.explore(*terms, noise)
    else:
        found = task_of(PILE).explore(networks, ng.Trial(seeds=SEEDS), Noise(*(to_device(x, kernels) for x in noise)))
    assert_allclose(to_device(found.samples, "cpu"), expected.samples, atol=1e-3)
    assert_array_equal(to_device(found.rewards, "cpu"), expected.rewards)
    assert expected.rewards.min() > 0
    assert 0.2 < np.isneginf(expected.samples).mean() < 0.4


def test_nvrtc_compiles_games_and_masked_exploration():
    pytest.importorskip("cupy")
    from neatgpu.kernels.cuda.matches import matches_source
    from neatgpu.kernels.cuda.program import rollout_source

    activations, watched = ((0, BUILT_IN["sigmoid"]),), "#define WATCHED 1\n"
    assert compile_for_hopper(watched + matches_source(activations, physics_of(SHARED_PILE, "cuda")))
    assert compile_for_hopper(matches_source(activations, physics_of(TUG, "cuda"), teams=False))
    assert compile_for_hopper(rollout_source(activations, physics_of(PILE, "cuda"), exploring=True, teams=False))
