"""Action masks in policies and in Gymnasium environments. `Doors` raises if a locked one is chosen."""

import functools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu.kernels.exploration import Noise
from neatgpu.kernels.flat import layout_of
from neatgpu.learning.distributions import Bonuses, Distribution
from neatgpu.policy.spaces import heads_of

from support import task_of
from toy_games import Doors


def preferring(*outputs):
    nodes = [ng.Node(i, bias=bias, activation="identity") for i, bias in enumerate(outputs)]
    return ng.Genome(1, len(outputs), nodes)


MIXED = spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(-9, 9, (1,)), c=spaces.MultiDiscrete([2]))


@pytest.mark.parametrize(
    ("space", "mask", "expected"),
    [
        (spaces.Discrete(5, start=-2), [1, 1, 0, 1, 0], 1),
        (spaces.Discrete(5), np.array([True, False, False, False, False]), 0),
        (spaces.Discrete(5), np.zeros(5), 0),
        (spaces.MultiDiscrete([2, 3]), (np.array([1, 0]), np.array([1, 1, 0])), [0, 1]),
        (spaces.MultiDiscrete([2, 3]), np.array([1, 1, 1, 0, 0]), [1, 0]),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)]), (None, [1, 1, 0]), (1, 1)),
        (MIXED, {"a": [1, 0], "b": None, "c": ([1, 1],)}, {"a": 0, "b": [-4.5], "c": [1]}),
        (MIXED, [1, 0, 0, 1, 0], {"a": 0, "b": [-4.5], "c": [0]}),
    ],
)
def test_a_policy_takes_the_best_legal_option(space, mask, expected):
    policy = ng.Policy(preferring(-1.0, -0.75, -0.5, -0.25, 0.0), action_space=space)
    np.testing.assert_equal(policy.act([0.0], mask=mask), expected)


def test_a_legal_option_wins_even_if_its_output_is_not_a_number():
    genome = preferring(1.0, 0.0).add_connection(-1, 1, weight=1.0)
    policy = ng.Policy(genome, action_space=spaces.Discrete(2))
    assert [policy.act([bad], mask=[0, 1]) for bad in (np.nan, -np.inf)] == [1, 1]


@pytest.mark.parametrize(
    ("space", "mask", "message"),
    [
        (spaces.Discrete(2), [1, 0, 1], "mask must have a 0 or 1 for each of the 2 outputs"),
        (spaces.Discrete(2), "01", "mask must have a 0 or 1"),
        (spaces.Box(0, 1, (2,)), [1, 0], "needs an action space with choices"),
        (None, [1, 0], "needs an action space with choices"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(space, mask, message):
    with pytest.raises(ng.UsageError, match=message):
        ng.Policy(preferring(0.0, 1.0), action_space=space).act([0.0], mask=mask)


def vector_of(make, mode, num_envs):
    return gym.vector.SyncVectorEnv([make] * num_envs, autoreset_mode=mode)


class _InADict(gym.Wrapper):
    def __init__(self):
        super().__init__(Doors())
        self.action_space = spaces.Dict(door=Doors.action_space)

    def reset(self, **arguments):
        observation, info = self.env.reset(**arguments)
        return observation, {"action_mask": {"door": info["action_mask"]}}

    def step(self, action):
        *results, info = self.env.step(action["door"])
        return *results, {"action_mask": {"door": info["action_mask"]}}


FORMS = {mode.name: functools.partial(vector_of, Doors, mode) for mode in gym.vector.AutoresetMode}
FORMS |= {"single": Doors, "dict": _InADict, "dicts": functools.partial(vector_of, _InADict, "NextStep")}


@pytest.mark.parametrize("form", FORMS)
def test_scoring_and_exploration_keep_to_the_mask(form):
    genomes, task = ng.Population([preferring(0, 1, 2, 3), preferring(3, 2, 1, 0)]), task_of(FORMS[form])
    found = task.evaluate(genomes, ng.Trial(seeds=tuple(range(6))))
    assert_array_equal(found.scores, [found.lengths[0], np.zeros(6)])

    noise = Noise(np.random.default_rng(0).gumbel(size=(20, 4, 3)).astype(np.float32), np.full((2, 4), 5, np.float32))
    experience = task.explore(genomes.flatten(), ng.Trial(seeds=(1, 2, 3)), noise)
    assert_array_equal(np.isneginf(experience.samples).sum(axis=2), 2)
    assert 0.2 < experience.rewards.mean() < 0.8


def test_play_keeps_to_the_mask():
    pytest.importorskip("imageio_ffmpeg")
    assert ng.play(ng.Policy(preferring(3, 2, 1, 0)), Doors, video="doors.gif", episodes=3) == [0, 0, 0]


def test_an_environment_with_a_mask_of_another_size_is_told_so():
    class Short(Doors):
        action_space = spaces.Discrete(5)

    for factory in (Short, functools.partial(vector_of, Short, "NextStep")):
        with pytest.raises(ng.UsageError, match=r'info\["action_mask"\] must have'):
            ng.evaluate(factory, ng.Genome(1, 5), workers=0)


def test_ppo_gives_forbidden_options_no_chance_and_no_gradient():
    layout = layout_of(ng.Population([preferring(0, 0, 0)]).flatten())
    distribution, y = Distribution(heads_of(spaces.Discrete(3)), layout, "cpu"), np.float32([[9, 9], [1, 2], [0, 5]])
    samples = np.float32([[-np.inf, -np.inf], [1, -np.inf], [0, -np.inf]])  # the second row allows nothing
    taken, log_spreads = distribution.taken(samples[None, None]), np.zeros((1, 1), np.float32)
    found, vjp = distribution.log_probability(y[None, None], taken, log_spreads, Bonuses(0.0, 0.0))
    chance, (by_y, by_spreads) = np.e / (np.e + 1), vjp(np.ones_like(found))
    assert_allclose(found.ravel(), [np.log(chance), 0], atol=1e-6)
    assert_allclose(by_y[0, 0], [[0, 0], [1 - chance, 0], [chance - 1, 0]], atol=1e-6)
    assert_allclose(by_spreads, (chance - 1) / 2, atol=1e-6)


def test_ppo_learns_under_masks():
    config = {"ppo": {"steps": 3000, "horizon": 64, "environments": 4, "rate": 0.02, "critic_width": 4}}
    config["validation"] = {"episodes": 20, "test_episodes": 20}
    start = preferring(0.3, 0.2, 0.1, 0.0)
    result = ng.finetune(start, Doors, steps=3000, config=config, seed=0, workers=0, progress=False)
    found = ng.evaluate(Doors, result.champion, workers=0)
    assert found.scores.sum() > 0.8 * found.steps
