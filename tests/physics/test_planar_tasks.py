"""A user's own planar task. Most of these run it in plain Python, and examples/own_planar_task.py compiles one."""

import dataclasses
import functools
import random
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import neatgpu as ng
from neatgpu import planar
from neatgpu.cli.app import app
from neatgpu.compiler.cuda import has_paced_steps
from neatgpu.environments.cartpole import cartpole
from neatgpu.tasks.box2d.lander import lander
from neatgpu.tasks.compiled_task import UncompiledTask
from neatgpu.tasks.marshalling import physics_of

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


def rising(world, action):
    before = world.poses[0, 1]
    world.advance()
    return world.poses[0, 1] - before, False


RESTING = scene(step=rising, max_steps=1)


@pytest.mark.parametrize("height", [0.3, 0.4, 0.7, 1.0])
def test_a_body_set_on_the_floor_comes_to_rest_in_one_step_whatever_the_rounding(height):
    seen = observations(scene(bodies=[planar.Body(planar.box(0, 0, 1, height))]), 1)
    assert seen[1, 1] - height / 2 == pytest.approx(0.0146, abs=5e-4)  # Box2D's


@pytest.mark.parametrize("place", [0.3, 0.4, 0.7, 1.0])
@pytest.mark.parametrize("gap", [-1e-6, 0.0, 1e-6])
def test_so_does_a_body_set_against_a_wall(place, gap):
    crate, wall = planar.Body(planar.box(place + gap, 0, place + 1, 1)), planar.box(-1, -5, place, 5)
    seen = observations(scene(bodies=[crate], terrain=[wall], gravity=0.0), 1)
    assert seen[1, 0] - seen[0, 0] == pytest.approx(0.0146, abs=5e-4)


def test_a_film_runs_in_real_time():
    task = scene(timestep=0.01)
    assert task.to_gymnasium().metadata["render_fps"] == 100
    assert dataclasses.replace(task, render_fps=25).to_gymnasium().metadata["render_fps"] == 25


def test_only_a_long_step_makes_warps_wait_for_each_other():
    steps = [physics_of(each, "cuda").step for each in (lander(), cartpole)]
    assert list(map(has_paced_steps, steps)) == [True, False]


def test_a_task_without_motors_compiles_and_the_evaluate_command_plays_it_compiled(tmp_path, monkeypatch):
    name, brief = f"{__name__}:RESTING", {"population": 8, "limits.generations": 1}
    run = ng.evolve(name, config=brief, out=tmp_path, device="cpu", progress=False)
    assert run.test_score == pytest.approx(0.0146, abs=5e-4)
    monkeypatch.setattr(UncompiledTask, "__init__", None)
    arguments = ["evaluate", str(tmp_path), "--task", name]
    assert "score 0.014" in CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_a_body_that_spans_many_pieces_of_the_terrain_gets_a_warning():
    with pytest.warns(UserWarning, match=r"1\.4 m long and a usual piece of the terrain 0\.1 m"):
        scene(terrain=[[(i / 10, 0), (i / 10 + 0.1, 0)] for i in range(-10, 20)])


def test_a_function_may_have_further_arguments_with_defaults():
    assert observations(scene(observe=lambda world, gain=2.0: [gain * world.poses[0, 0]]), 0) == 1.0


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
        (lambda: planar.Hinge(0, 1, (0, 0), low=0.5), "lie around 0"),
        (lambda: scene(terrain=lambda: FLOOR), r"terrain\(rng\)"),
        (lambda: scene(start=lambda world, rng: world.velocities.fill(np.nan)), "start must be finite"),
        (lambda: scene(start=lambda world, rng: world.velocities.fill(random.random())), "from the rng"),
        (lambda: scene(step=functools.wraps(waiting)(lambda world: 0)), r"function step\(world, action\)"),
        (lambda: scene(observe=lambda world: [0.0, np.nan]), r"out\[1\] unwritten or NaN"),
        (lambda: scene(observe=lambda world: [world.poses[0], 1.0]), "a flat list"),
        (lambda: scene(observe=lambda world: [world.touches_terrain(2)]), "test_planar_tasks.py, line"),
        (lambda: scene(observe=lambda world: world.cast_rays(world.poses[0], [(0, 1)])), "origin is two numbers"),
        (lambda: scene(observe=lambda world: world.cast_rays((0, 1), (0, 1))), r"a list of \(x, y\)"),
        (lambda: scene(step=lambda world, action: world.push(0, (1, 2, 3))), "a force is two numbers"),
        (lambda: scene(step=lambda world, action: (False, 0.5)), "must return"),
        (lambda: scene(step=lambda world, action: (action, False)), "a number and a truth value"),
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
        (lambda: scene(terrain=lambda rng: FLOOR * int(rng.integers(9))).reset(np.random.default_rng(1)), "as many"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(ng.UsageError, match=message):
        make()
