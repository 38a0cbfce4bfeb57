"""A user's own planar task. It runs in plain Python here, and compiled in examples/own_planar_task.py."""

import dataclasses
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import neatgpu as ng
from neatgpu import planar

from support import ROOT, grown

FLOOR = [planar.box(-5, -1, 5, 0)]
CRATE = planar.Body(planar.box(0, 0, 1, 1))


def poses(world):
    return world.poses.flatten()


def waiting(world, action):
    world.advance()
    return 0.0, False


def scene(**changes):
    usual = {"bodies": [CRATE], "terrain": FLOOR, "actions": 1, "observe": poses, "step": waiting}
    return planar.task("scene", **usual | changes)


def observations(task, steps, action=(0.0,)):
    env = task.to_gymnasium()
    return np.array([env.reset(seed=0)[0], *(env.step(action)[0] for _ in range(steps))])


def test_a_thrown_wedge_topples_a_post_as_in_box2d():
    b2 = pytest.importorskip("Box2D")
    shapes, throw = [planar.box(0, 0.02, 0.3, 1.2), np.array([[-1.0, 0.9], [-0.4, 1.0], [-0.7, 1.4]])], (3.0, 1.0)
    world = b2.b2World((0, -10))
    world.CreateStaticBody().CreatePolygonFixture(vertices=FLOOR[0].tolist(), friction=1.0)
    bodies, expected = [world.CreateDynamicBody() for _ in shapes], []
    for body, shape in zip(bodies, shapes, strict=True):
        body.CreatePolygonFixture(vertices=shape.tolist(), density=1.0, friction=0.5)
    bodies[1].linearVelocity = throw
    for _ in range(25):
        world.Step(0.02, 30, 10)
        expected.append([number for body in bodies for number in (*body.worldCenter, body.angle)])

    def start(world, rng):
        world.velocities[1, :2] = throw

    found = observations(scene(bodies=list(map(planar.Body, shapes)), start=start), 25)[1:]
    assert found[-1, 2] < -0.3
    assert_allclose(found, expected, atol=0.02)


def test_a_motor_turns_a_hinge_to_its_limit_and_its_bodies_pass_through_each_other():
    def step(world, action):
        world.advance(4 * action)
        return 0.0, False

    def observe(world):
        return [world.hinge_angle(0), world.hinge_speed(0)]

    hinge = planar.Hinge(0, 1, (0.5, 0.5), low=-1.0, high=0.4, torque=100.0)
    seen = observations(scene(bodies=[CRATE, CRATE], hinges=[hinge], terrain=[], step=step, observe=observe), 9, [1.0])
    assert_allclose(seen[3], [0.24, 4.0], atol=1e-4)
    assert_allclose(seen[-1], [0.4, 0.0], atol=0.04)


def test_a_push_lifts_a_body_off_the_terrain_which_its_rays_still_see():
    def step(world, action):
        world.push(0, (0.0, 60.0), arm=(0.01, 0.0))
        return waiting(world, action)

    def observe(world):
        rays = world.cast_rays(world.poses[0, :2], [[0.0, -2.0], [0.0, 2.0]])
        return [*world.velocities[0], world.touches_terrain(0), world.poses[0, 1], *rays]

    first, *_, last = observations(scene(step=step, observe=observe), 5)[1:]
    assert (first[3], last[3]) == (1, 0)
    assert_allclose(last[:3], [0, 5, 0.36], atol=1e-5)
    assert_allclose(last[5:], [last[4] / 2, 1], atol=1e-6)


def test_the_picture_shows_the_body_on_the_ground():
    env = scene().to_gymnasium("rgb_array")
    env.reset(seed=0)
    sky, body, ground = env.render()[[20, 200, 280], 320].tolist()
    assert sky != body != ground != sky


@pytest.mark.gpu
def test_the_gpu_agrees_with_the_cpu():
    shove = runpy.run_path(ROOT / "examples/own_planar_task.py")["shove"]

    def thrown_at_the_crate(rng):
        state, terrain = shove.reset(rng)
        state[12] = 6.0  # the trunk's speed, after the four poses
        return state, terrain

    task = dataclasses.replace(shove, reset=thrown_at_the_crate, max_steps=30)
    arms = [grown(i, inputs=6) for i in range(64)]
    cpu, gpu = (ng.evaluate(task, arms, episodes=2, device=each).scores for each in ("cpu", "cuda"))
    assert np.quantile(np.abs(cpu - gpu), 0.8) < 1e-3 < 0.1 < np.median(cpu)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: planar.Body([[0, 0], [1, 1], [1, 0], [0, 1]]), "convex"),
        (lambda: planar.Body([[0, 0], [1, 0], [2, 0]]), "not flat"),
        (lambda: planar.Body([[0, 0], [1, 0], [1, 1], [0, 0]]), "apart"),
        (lambda: planar.Body([[0, 0], [1, np.nan], [1, 1]]), "finite"),
        (lambda: planar.Body(FLOOR[0], density=0), "density"),
        (lambda: planar.Hinge(1, 1, (0, 0)), "two different bodies"),
        (lambda: scene(hinges=[planar.Hinge(0, 1, (0, 0))]), "from 0 to 0"),
        (lambda: planar.Hinge(0, 1, (0, 0), low=-45, high=45), "radians"),
        (lambda: planar.Hinge(0, 1, (0, 0), low=0.5), "each way from 0"),
        (lambda: scene(terrain=[planar.box(-5, -1, 5, 0.5)]), "body 0 starts inside the terrain"),
        (lambda: scene(terrain=FLOOR[0]), "a list of"),
        (lambda: scene(start=poses), r"start\(world, rng\)"),
        (lambda: scene(step=lambda world, action: 0.0), "must return"),
        (lambda: scene(step=lambda world, action: world.advance(action)), "no hinge has a motor"),
        (lambda: scene(step=lambda world, action: world.advance([1, 2])), "each of the 0 hinges"),
        (lambda: scene(bodies=FLOOR), "planar.Body"),
        (lambda: scene(bodies=[CRATE] * 8), "24 pairs"),
        (lambda: scene(step=poses), r"step\(world, action\)"),
        (lambda: scene(observe=lambda world: world.poses[3]), "IndexError"),
        (lambda: scene(terrain=lambda rng: FLOOR * int(rng.integers(999))).reset(np.random.default_rng(1)), "as many"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(ng.UsageError, match=message):
        make()
