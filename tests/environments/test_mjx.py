import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu.tasks.resolve import resolve_task

from support import grown

pytest.importorskip("brax")
TASK = "neatgpu/HopperMJX-v0"


def test_a_hopper_begins_again_after_a_fall_and_at_its_limit_and_is_scored_as_by_hand(device):
    env, genome = gym.make_vec(TASK, 3), grown(0, inputs=11, outputs=3)
    actions = np.float32([[0, 0, 0], [0, 0, 0], [-1, -1, -1]])
    first = np.asarray(env.reset(seed=[5, 2**62, 5])[0])
    assert_array_equal(first[0], first[2])
    assert (first[0] != first[1]).all()
    observations, rewards, terminated, truncated = map(
        np.array, zip(*(env.step(actions)[:4] for _ in range(60)), strict=True)
    )
    fall = terminated[:, 2].argmax()
    assert (0 < fall < 29, terminated[:, :2].any(), truncated.any()) == (True, False, False)
    assert_array_equal(observations[fall + 1, 2], first[2])
    assert rewards[fall + 1, 2] == 0
    assert_allclose(rewards[fall + 2 : 2 * fall + 3, 2], rewards[: fall + 1, 2], atol=1e-3)

    short, policy = gym.make_vec(TASK, 3, max_episode_steps=4), ng.Policy(genome, None, env.single_action_space)
    observation, scores = short.reset(seed=[7, 8, 9])[0], 0.0
    for step in range(4):
        observation, reward, _, truncated, _ = short.step(np.stack([policy.act(row) for row in np.array(observation)]))
        scores += np.array(reward)
        assert np.all(np.asarray(truncated) == (step == 3))
    with resolve_task(TASK, ng.Config(evaluation={"max_steps": 4}).evaluation, {}, 0) as task:
        found = task.evaluate(ng.Population([genome]), ng.Trial(seeds=(7, 8, 9), device=device))
    assert_allclose(found.scores[0], scores, atol=1e-3)
