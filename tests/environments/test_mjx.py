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


def test_lanes_idle_after_their_episode_only_on_request():
    env, actions = gym.make_vec(TASK, 3, max_episode_steps=2), np.ones((3, 3), np.float32)
    assert env.idle_after_episode
    for options, paid in [({"idle_after_episode": True}, [1, 1, 0, 0, 0]), (None, [1, 1, 0, 1, 1])]:
        env.reset(seed=0, options=options)
        assert [np.all(env.step(actions)[1]) for _ in paid] == paid


def test_the_changed_solver_is_in_use_and_agrees_with_mujoco():
    import mujoco
    from mujoco.mjx._src import solver

    env, rng = gym.make_vec(TASK, 3), np.random.default_rng(0)
    robot, contacts = env._robot, 0
    env.reset(seed=1)
    program = robot.step.lower(env._lanes, env._rules, np.zeros((3, 3), np.float32)).as_text()
    assert "cholesky" not in program
    assert "_while_loop_scan" in solver._linesearch.__code__.co_names

    model = robot.env.sys.mj_model
    for actions in rng.uniform(-0.3, 0.3, (20, 3, 3)).astype(np.float32):
        data = mujoco.MjData(model)
        data.qpos, data.qvel, data.ctrl = env._lanes.physics["qpos"][0], env._lanes.physics["qvel"][0], actions[0]
        mujoco.mj_step(model, data, nstep=round(float(robot.env.dt) / model.opt.timestep))
        env.step(actions)
        assert_allclose(env._lanes.physics["qvel"][0], data.qvel, atol=2e-3)
        contacts += data.ncon
    assert contacts
