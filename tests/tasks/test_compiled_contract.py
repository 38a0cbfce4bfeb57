"""What a compiled environment may have beside its state: a table, parameters, uniform noise and a picture."""

import dataclasses

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import neatgpu as ng
from neatgpu.tasks.marshalling import physics_of

from support import grown


def reset(rng):
    return [0.0, 0.0], rng.uniform(-1, 1, (20, 2))


def observe(state, out, table):
    out[:2], out[2] = table[int(state[0])], state[1]


def step(state, action, noise, parameters, table):
    state[0] += 1
    state[1] += parameters["grip"] * action[0] + noise[0] - 0.5
    return parameters["pay"] - abs(state[1] - table[int(state[0]), 1]), abs(state[1]) > 1.5


def render(state, table):
    image = np.zeros((16, 20, 3), np.uint8)
    image[:, : int(state[0])] = 255
    return image


TRAIL = ng.CompiledEnvironment(
    name="trail",
    observation_space=spaces.Box(-9, 9, (3,)),
    action_space=spaces.Box(-1, 1, (2,)),
    max_steps=19,
    reset=reset,
    observe=observe,
    step=step,
    score=lambda state, total, steps, table: total + table[steps, 0],
    render=render,
    noise_size=1,
    noise_kind="uniform",
    table_shape=(20, 2),
    parameters={"grip": 0.3, "pay": 1.0},
)


@pytest.mark.parametrize("env_args", [{}, {"pay": 5.0, "grip": 0.1}])
def test_it_scores_as_in_plain_python(env_args, device):
    genomes, options = [grown(seed) for seed in range(12)], {"episodes": 5, "env_args": env_args}
    compiled = ng.evaluate(TRAIL, genomes, device=device, **options)
    plain = ng.evaluate(TRAIL, genomes, config={"evaluation.compiled": False}, workers=0, **options)
    assert len(np.unique(plain.lengths)) > 3
    assert (plain.fitness.mean() > 20) == bool(env_args)
    assert_allclose(compiled.scores, plain.scores, atol=1e-4)


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_other_parameters_need_no_other_code(target):
    assert physics_of(dataclasses.replace(TRAIL, parameters={"grip": 7, "pay": 0}), target) == physics_of(TRAIL, target)


def test_uniform_noise_lies_from_0_up_to_1(device):
    def count(state, action, noise):
        return noise[0], not 0 <= noise[0] < 1

    found = ng.evaluate(dataclasses.replace(TRAIL, step=count), ng.Genome(3, 2), episodes=200, device=device)
    assert found.steps == 200 * 19
    assert abs(found.fitness[0] / 19 - 0.5) < 0.02


def test_play_draws_it():
    imageio = pytest.importorskip("imageio.v2")
    policy = ng.Policy(ng.Genome(3, 2), TRAIL.observation_space, TRAIL.action_space)
    assert ng.play(policy, TRAIL, video="trail.gif") == pytest.approx(ng.evaluate(TRAIL, policy, episodes=1).scores[0])
    frames = imageio.mimread("trail.gif")
    assert frames[0][..., :3].mean() < frames[-1][..., :3].mean()


def writes_the_table(state, out, table):
    out[:] = table[0, 0] = 0.0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"noise_kind": "pink"}, "noise_kind must be"),
        ({"table_shape": (20, 3)}, r"an array of shape \(20, 3\)"),
        ({"table_shape": (10**6,)}, "at most 65,536 numbers"),
        ({"table_shape": None}, "observe must be a plain function"),
        ({"parameters": {"grip": "firm"}}, "the parameter grip"),
        ({"parameters": {"grip": 1.0}}, "line .*KeyError: 'pay'"),
        ({"step": lambda state, action, noise: (state[0] > 5, -1.5)}, r"must return \(reward, terminated\)"),
        ({"observe": writes_the_table}, "line .*the table is constant"),
    ],
)
def test_a_fault_is_named(changes, message):
    with pytest.raises(ng.UsageError, match=message):
        ng.check_environment(dataclasses.replace(TRAIL, **changes))


def test_an_unknown_parameter_is_named():
    with pytest.raises(ng.UsageError, match="no parameter 'grap'; there are grip, pay"):
        ng.evaluate(TRAIL, ng.Genome(3, 2), env_args={"grap": 1})
