"""The planar physics beside Box2D. The lander runs compiled, and the walker in plain Python, which is sooner done."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose

from neatgpu.physics.planar.terrain import cast_rays
from neatgpu.tasks.box2d import walker
from neatgpu.tasks.box2d.course import course

from planar_steps import both_episodes, twin_and_physics

pytest.importorskip("Box2D")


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


def test_the_walker_takes_its_first_steps_and_impacts_as_in_box2d():
    env, rng = gym.make("BipedalWalker-v3"), np.random.default_rng(1)
    terrain = course(rng, hardcore=False)
    rng.random(walker._CLOUD_DRAWS)
    state, first = walker._standing(rng.uniform(-5, 5)), env.reset(seed=1)[0]
    walker._step(state, np.zeros(4), terrain)
    assert_allclose(state[-24:], first, atol=1e-4)
    for action in rng.uniform(-1, 1, (4, 4)):
        (observation, reward, *_), found = env.step(action), walker._step(state, action, terrain)
        assert_allclose([*state[-24:], found[0]], [*observation, reward], atol=2e-3)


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
