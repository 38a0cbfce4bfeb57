import copy
import math
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng

from support import grown, linear

SPACES = [
    spaces.Box(-2, 3, (2, 2)),
    spaces.Box(np.array([-np.inf, 0, -np.inf]), np.array([np.inf, np.inf, -5]), dtype=np.float64),
    spaces.Box(0, 255, (2,), np.uint8),
    spaces.Box(0.1, 0.7, ()),
    spaces.Discrete(3, start=-5),
    spaces.Discrete(2, dtype=np.int32),
    spaces.MultiDiscrete([[2, 3], [1, 2]], start=[[1, -1], [7, 0]]),
    spaces.MultiBinary([2, 2]),
    spaces.MultiBinary(3),
    spaces.Dict(z=spaces.Discrete(2), a=spaces.Tuple([spaces.Box(-1, 1, (2,)), spaces.MultiBinary(1)])),
]


def passing(size, activation="identity"):
    nodes = [ng.Node(i, activation=activation) for i in range(size)]
    return ng.Genome(size, size, nodes, [ng.Connection(-1 - i, i) for i in range(size)])


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_actions_are_valid_whatever_the_network_gives(space):
    size = spaces.flatdim(space)
    policy = ng.Policy(passing(size), None, space)
    extremes = [np.full(size, value) for value in (math.nan, math.inf, -1e30, 1, -1)]
    for outputs in [*np.random.default_rng(0).normal(0, 3, (30, size)), *extremes]:
        assert space.contains(policy.act(outputs))


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_observations_flatten_as_gymnasium_does_and_spaces_survive_saving(space):
    size = spaces.flatdim(space)
    ng.Policy(passing(size), space, space).save("policy.json")
    policy = ng.load("policy.json")
    assert policy.observation_space == policy.action_space == space
    space.seed(0)
    observation = space.sample()
    assert_allclose(
        ng.Policy(passing(size), policy.observation_space).act(observation),
        spaces.flatten(space, observation),
        rtol=1e-6,
    )


def test_decoding_worked_by_hand():
    space = spaces.Tuple([spaces.Discrete(3, start=10), spaces.Box(2, 6, (2,)), spaces.MultiBinary(2)])
    choice, box, switches = ng.Policy(passing(7), None, space).act([0.1, 0.9, 0.2, 0.5, -7, 0.1, -0.1])
    assert (choice, box.tolist(), switches.tolist()) == (11, [5, 2], [1, 0])


def test_an_output_from_0_to_1_still_spans_the_whole_box():
    policy = ng.Policy(passing(1, "sigmoid"), None, spaces.Box(-2, 2, (1,)))
    assert [policy.act([z])[0] for z in (-50, 0, 50)] == [-2, 0, 2]


def test_recurrent_state_lasts_until_reset_and_is_not_shared():
    policy = ng.Policy(linear(1, 1, [], [(-1, 0, 1.0), (0, 0, 0.5, True)]))
    first, second = policy.forward([1]), policy.act([0])
    assert (first[0], second[0], copy.deepcopy(policy).forward([0])[0]) == (1, 0.5, 0)
    policy.reset()
    assert policy.forward([0])[0] == 0


def test_normalization_is_applied_clipped_and_saved():
    ng.Policy(passing(3), normalization=ng.Normalization([1, 2, 3], [4, 1e-4, 0])).save("policy.json")
    assert_allclose(ng.load("policy.json").forward([2, 5, 3]), [0.5, 10, 0], rtol=1e-6)


def test_a_policy_and_the_batched_kernel_give_the_same_bits():
    genome, x = grown(3), np.random.default_rng(0).normal(size=(20, 3))
    assert_array_equal([ng.Policy(genome).forward(row) for row in x], ng.Population([genome]).flatten().forward(x)[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ng.Policy(passing(2)).act([1, 2, 3]), r"observation must have shape \(2,\), got \(3,\)"),
        (lambda: ng.Policy(passing(2)).forward([[1, 2]]), r"inputs must have shape \(2,\), got \(1, 2\)"),
        (lambda: ng.Policy(passing(2)).act((np.zeros(2), {})), "observation must be numbers"),
        (lambda: ng.Policy(passing(2), spaces.Discrete(2)).act(5), "observation must be numbers"),
        (lambda: ng.Policy(passing(2), spaces.Discrete(3)), "observation space needs 3 values, but the genome has 2"),
        (lambda: ng.Policy(passing(2), None, spaces.Text(3)), "action space Text is not supported"),
        (lambda: ng.Policy(passing(2), normalization=ng.Normalization([0], [1])), "must have 2 entries"),
        (lambda: ng.Normalization([0], [-1]), "variance not negative"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ng.UsageError, match=message):
        call()


def test_a_file_saved_on_windows_reads_like_a_clean_one():
    ng.Policy(grown()).save("policy.json")
    Path("notepad.json").write_bytes(b"\xef\xbb\xbf" + Path("policy.json").read_bytes().replace(b"\n", b"\r\n"))
    assert ng.load("notepad.json").genome == grown()
