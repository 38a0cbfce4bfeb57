"""The physics in plain float64 beside MuJoCo's, and what it declines."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

mujoco = pytest.importorskip("mujoco")

from neatgpu.physics import support  # noqa: E402
from neatgpu.physics.integration import World, advanced  # noqa: E402
from neatgpu.physics.readings import Readings  # noqa: E402
from neatgpu.physics.support import UnsupportedModelError, checked_model  # noqa: E402

from random_robots import random_robot  # noqa: E402

READINGS = ("qpos", "qvel", "xpos", "xmat", "cfrc_ext", "qfrc_constraint")
FLOOR = '<geom name="floor" type="plane" size="9 9 1"/>'


def compare_steps(mj, gaps, rounds=8):
    """Let MuJoCo play at random, and take one step beside it after every `gaps`. Returns the contacts that were met."""
    model, data, rng, contacts = checked_model(mj), mujoco.MjData(mj), np.random.default_rng(0), 0
    mj.opt.tolerance = 1e-14
    for _ in range(rounds):
        data.ctrl[:] = rng.uniform(-1.2, 1.2, mj.nu)
        mujoco.mj_step(mj, data, gaps)
        before = World(*(each.copy() for each in (data.qpos, data.qvel, data.qpos, data.qvel, data.qacc)))
        ours = Readings(model, before, advanced(model, before, data.ctrl, 1), np.zeros(mj.nq), 1.0)
        mujoco.mj_step(mj, data)
        mujoco.mj_rnePostConstraint(mj, data)
        for name in READINGS:
            assert_allclose(getattr(ours, name), getattr(data, name), atol=1e-6, err_msg=name)
        contacts += data.ncon
    return contacts


def scene(bodies, rest=""):
    return mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{bodies}</worldbody>{rest}</mujoco>")


@pytest.mark.parametrize("seed", [0, 2, 5, 9, 12, 35])
def test_random_models(seed, tmp_path):
    assert compare_steps(mujoco.MjModel.from_xml_path(str(random_robot(seed, tmp_path).model)), 60)


def falling(height, geom, joint="<freejoint/>"):
    return f'<body pos="0.02 0 {height}">{joint}<geom name="at {height}" {geom}/></body>'


ROLLER = 'type="capsule" size="0.1" fromto="0 {} 0 0 {} 0"'
PLANAR = '<joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/><joint axis="0 1 0"/>'
BASE = '<body pos="1 1 0.2"><geom size="0.05"/>{}</body>'
SCENES = {
    "parallel capsules": (f"<geom {ROLLER.format(-0.3, 0.3)}/>" + falling(0.21, ROLLER.format(-0.1, 0.6), PLANAR),),
    "an upright capsule": (FLOOR + falling(0.32, 'type="capsule" size="0.1 0.2"'),),
    "a gap": (FLOOR + falling(0.15, 'size="0.1" margin="0.03" gap="0.02"'),),
    "a listed pair with two frictions": (
        FLOOR + falling(0.11, 'size="0.1" contype="0" conaffinity="0"'),
        '<option gravity="4 3 -9"/><contact><pair geom1="floor" geom2="at 0.11" friction="0.1 0.6 0 0 0"/></contact>',
    ),
    "an arm on a fixed base": (FLOOR + BASE.format(falling(0, 'size="0.1" pos="0.3 0 0"', '<joint axis="0 1 0"/>')),),
    "a slide behind a hinge": (
        FLOOR + falling(0.15, 'size="0.1"', '<joint axis="0 1 0" pos="0.3 0 0"/><joint type="slide" axis="1 0 0"/>'),
    ),
}


@pytest.mark.parametrize("name", SCENES)
def test_special_cases(name):
    assert compare_steps(scene(*SCENES[name]), 25)


ARM = '<body pos="0 0 1"><joint name="j" axis="0 1 0" {}/><geom size="0.1" pos="0.2 0 0"/></body>'


@pytest.mark.parametrize(
    ("bodies", "rest", "feature"),
    [
        (FLOOR + falling(1, 'type="box" size="0.1 0.1 0.1"'), "", "a colliding box"),
        (
            FLOOR + falling(1, 'type="mesh" mesh="m"'),
            '<asset><mesh name="m" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/></asset>',
            "a colliding mesh",
        ),
        (falling(1, 'size="0.1"', '<joint type="ball"/>'), "", "ball joints"),
        (ARM.format(""), '<tendon><fixed><joint joint="j" coef="1"/></fixed></tendon>', "tendons"),
        (ARM.format(""), '<equality><joint joint1="j"/></equality>', "equality constraints"),
        (ARM.format('frictionloss="0.1"'), "", "frictionloss"),
        (ARM.format(""), '<option integrator="implicitfast"/>', "the implicitfast integrator"),
        (ARM.format(""), '<option><flag limit="disable"/></option>', "the flag limit"),
        (ARM.format(""), '<actuator><damper joint="j" ctrlrange="0 1"/></actuator>', "other actuators"),
        (FLOOR + falling(1, 'size="0.1" condim="4"'), "", "torsional or rolling friction"),
        (FLOOR + falling(1, 'size="0.1"'), '<option cone="elliptic"/>', "elliptic"),
        ("".join(falling(i, 'size="0.1"') for i in range(6)), "", "more than 32 degrees of freedom"),
    ],
)
def test_what_is_lacking_is_named(bodies, rest, feature):
    with pytest.raises(UnsupportedModelError, match=feature):
        checked_model(scene(bodies, rest))


def test_a_feature_that_no_list_knows_is_noticed(monkeypatch):
    monkeypatch.setattr(support, "_FEATURES", {})
    with pytest.raises(UnsupportedModelError, match="differ from ours"):
        checked_model(scene(ARM.format('frictionloss="3"')))
