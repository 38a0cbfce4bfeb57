"""The twins of LunarLander and BipedalWalker beside Box2D."""

import sys

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu.physics.planar.terrain import cast_rays
from neatgpu.tasks.box2d import walker
from neatgpu.tasks.box2d.course import course
from neatgpu.tasks.compiled_task import CompiledTask
from neatgpu.tasks.gym_task import GymTask

from planar_steps import both_episodes, twin_and_physics
from support import ROOT, grown, task_of

pytest.importorskip("Box2D")
REAL = {"evaluation.compiled": False}


@pytest.mark.parametrize("seed", range(1, 6))
def test_the_lander_flies_lands_and_falls_asleep_as_in_box2d(seed):
    real, twin = both_episodes("lander", seed)
    assert real.rewards[-1] == twin.rewards[-1] == 100
    assert_allclose(twin.observations, real.observations, atol=1e-3)
    assert twin.rewards.sum() == pytest.approx(real.rewards.sum(), abs=0.05)


def test_a_lander_without_engines_crashes_when_box2ds_does():
    real, twin = both_episodes("lander", 0, lambda kind, env: lambda observation: 0)
    assert (len(twin.rewards), twin.rewards[-1]) == (len(real.rewards), -100)
    made, own = gym.make("LunarLander-v3"), twin_and_physics("lander")[0]
    assert (own.observation_space, own.action_space) == (made.observation_space, made.action_space)


@pytest.mark.parametrize("seed", [44, 123, 195])
def test_a_foot_that_slides_left_over_a_corner_loses_its_flag_as_in_box2d(seed):
    real, twin = both_episodes("lander", seed)
    assert_array_equal(twin.observations[:160, 6:], real.observations[:160, 6:])


def test_the_walker_takes_its_first_steps_and_impacts_as_in_box2d():
    real, twin = both_episodes("walker", 1)
    assert_allclose(twin.observations[:30], real.observations[:30], atol=1e-2)
    assert_allclose(twin.rewards[:30], real.rewards[:30], atol=1e-3)


def test_a_walker_scores_in_the_kernel_as_in_gymnasium(device):
    walkers, short = ng.Population(grown(i, inputs=24, outputs=4) for i in range(6)), {"evaluation.max_steps": 12}
    twin = ng.evaluate("BipedalWalker-v3", walkers, episodes=2, config=short, device=device)
    real = ng.evaluate("BipedalWalker-v3", walkers, episodes=2, config=short | REAL, workers=0)
    assert np.median(np.abs(twin.scores - real.scores)) < 1e-3 < real.scores.std()


def test_a_landers_champion_scores_as_in_gymnasium(device):
    """The engines scatter by other random numbers, so only the means can agree."""
    policy = ng.load(ROOT / "tests/fixtures/gaits/LunarLander.json")
    twin = ng.evaluate("LunarLander-v3", policy, episodes=40, device=device).scores
    real = ng.evaluate("LunarLander-v3", policy, episodes=40, config=REAL, workers=0).scores
    assert 200 < np.median(real) == pytest.approx(np.median(twin), abs=15)


def test_gymnasium_judges_a_run_and_only_its_own_task_has_a_threshold():
    with task_of("LunarLander-v3") as twin, task_of("LunarLander-v3", compiled=False) as real:
        assert (type(twin), type(real), twin.threshold) == (CompiledTask, GymTask, 200)
        landers, trial = ng.Population([grown(0, inputs=8, outputs=4)]), ng.Trial(seeds=(1, 2))
        assert_array_equal(twin.test(landers, trial).scores, real.evaluate(landers, trial).scores)
    assert task_of("LunarLander-v3", max_steps=50).threshold is None
    assert type(task_of("LunarLander-v3", {"render_mode": "rgb_array"})) is GymTask


def test_an_argument_that_costs_the_twin_is_named(caplog):
    assert type(task_of("LunarLander-v3", {"enable_wind": "no"})) is GymTask
    assert "with {'enable_wind': 'no'} it runs in Box2D itself" in caplog.text


def test_without_box2d_the_score_is_said_to_be_the_twins(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "Box2D", None)
    assert task_of("LunarLander-v3", {"gravity": -10}).threshold == 200
    assert "the score on LunarLander-v3 is its twin's" in caplog.text
    with pytest.raises(ng.UsageError, match="between -12 and 0"):
        task_of("LunarLander-v3", {"gravity": 3})


@pytest.mark.parametrize("seed", range(5))
def test_rays_see_the_same_hardcore_course(seed):
    env = gym.make("BipedalWalkerHardcore-v3").unwrapped
    env.reset(seed=seed)
    terrain, ray = course(np.random.default_rng(seed), hardcore=True), env.lidar[0]
    for x, y in zip(env.terrain_x[15::3], env.terrain_y[15::3], strict=True):
        origin, expected = np.array([x + 0.1, y + 2.5]), []
        for end in origin + walker._RAYS:
            ray.fraction = 1.0
            env.world.RayCast(ray, tuple(origin), tuple(end))
            expected.append(ray.fraction)
        assert_allclose(cast_rays(terrain, origin, walker._RAYS), expected, atol=1e-4)
