"""The double poles against an independent model of the same mechanics, and the paper's rules."""

import dataclasses
import itertools
import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import neatgpu as ng
from neatgpu.environments import double_pole_no_velocity as hidden
from neatgpu.environments.double_pole import double_pole
from neatgpu.tasks.compiled_task import CompiledTask

from support import ROOT, linear

MASSES, HALF_LENGTHS = np.array([0.1, 0.01]), np.array([0.5, 0.05])
SCALES = np.array([4.8, 2, 0.52, 2, 0.52, 2])
REACH = np.array([2.5, 2, 0.66, 2, 0.66, 4])  # past every way to fail
BALANCER = ROOT / "tests/fixtures/double-pole-no-velocity.json"


def lagrange(_, state, force):
    """Two uniform rods on a cart, as a mass matrix: not the closed form that the environment uses."""
    angles, spins, moments = state[2::2], state[3::2], MASSES * HALF_LENGTHS
    matrix = np.diag([1 + MASSES.sum(), *(4 / 3 * moments * HALF_LENGTHS)])
    matrix[0, 1:] = matrix[1:, 0] = moments * np.cos(angles)
    loads = [force + moments @ (spins**2 * np.sin(angles)), *(9.8 * moments * np.sin(angles) - 2e-6 * spins)]
    return np.c_[state[1::2], np.linalg.solve(matrix, loads)].ravel()


def integrated(state, push):
    return solve_ivp(lagrange, (0, 0.02), state, "DOP853", args=(10 * np.clip(push, -1, 1),), rtol=1e-10).y[:, -1]


def test_steps_agree_with_an_independent_integrator(device):
    pushes, endings = [-3, -0.4, 0, 0.7], set()
    genomes = ng.Population([ng.Genome(6, 1, [ng.Node(0, bias=push, activation="identity")]) for push in pushes])
    for state in np.random.default_rng(0).uniform(-REACH, REACH, (60, 6)):
        once = dataclasses.replace(
            double_pole, max_steps=1, reset=lambda rng, s=state: s, behaviour=double_pole.observe, behaviour_size=6
        )
        found = CompiledTask(once).evaluate(genomes, ng.Trial(seeds=(0,), device=device))
        expected = np.array([integrated(state, push) for push in pushes])
        assert_allclose(found.behaviours * SCALES, expected, atol=1e-4)
        upright = (np.abs(expected[:, ::2]) <= [2.4, math.radians(36), math.radians(36)]).all(axis=1)
        assert found.fitness.tolist() == upright.tolist()
        endings.update(upright)
    assert endings == {False, True}


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize(("name", "size", "limit"), [("DoublePole", 6, 100_000), ("DoublePoleNoVelocity", 3, 1000)])
def test_gymnasium_makes_them(name, size, limit):
    env = gym.make(f"neatgpu/{name}-v0", render_mode=None)
    check_env(env.unwrapped, skip_render_check=True)
    assert (env.observation_space.shape, env.spec.max_episode_steps) == ((size,), limit)
    assert ng.preset(env.spec.id).evaluation.episodes == 1


def test_gruaus_fitness_in_gymnasium_and_compiled(device):
    policy, env, states, total = ng.load(BALANCER), gym.make("neatgpu/DoublePoleNoVelocity-v0"), [], 0.0
    observation, ended = env.reset()[0], False
    while not ended:
        observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
        states.append(env.unwrapped.state[:6].copy())
        total, ended = total + reward, terminated or truncated
    assert_allclose(observation, (states[-1] / SCALES)[::2], rtol=1e-6)
    assert len(states) == 1000
    assert total == pytest.approx(0.1 + 0.9 * 0.75 / np.abs(states)[-100:, :4].sum())
    assert ng.evaluate("double-pole-no-velocity", policy, device=device).fitness[0] == pytest.approx(total, rel=0.02)


def test_an_early_fall_earns_only_its_steps(device):
    state, steps = np.array([0, 0, math.radians(1), 0, 0, 0]), 0
    while np.abs((state := integrated(state, 0))[2::2]).max() < math.radians(36):
        steps += 1
    idle = linear(3, 1, [], [])
    assert ng.evaluate("double-pole-no-velocity", idle, device=device).fitness[0] == pytest.approx(0.1 * steps / 1000)


def test_the_wide_test_meets_each_of_the_625_starts_once():
    first = 2**30 + 17
    starts = sorted(tuple(hidden.wide_test.reset(np.random.default_rng(first + i))) for i in range(625))
    grid = np.array(list(itertools.product([-0.9, -0.5, 0, 0.5, 0.9], repeat=4)))
    assert_allclose(starts, np.c_[grid * [2.16, 1.35, *np.radians([3.6, 8.6])], np.zeros((625, 2))], atol=1e-5)


def test_success_needs_both_tests(monkeypatch):
    policy = ng.load(BALANCER)
    passed = hidden.generalization(policy)
    assert 200 <= passed < 625
    assert hidden.success(policy)
    with monkeypatch.context() as stricter:
        stricter.setattr(hidden, "STARTS_TO_PASS", passed + 1)
        assert not hidden.success(policy)
    monkeypatch.setattr(hidden, "STARTS_TO_PASS", 0)
    assert not hidden.success(ng.Policy(linear(3, 1, [], []), policy.observation_space, policy.action_space))


@pytest.mark.parametrize("name", ["double-pole", "double-pole-no-velocity"])
def test_the_preset_solves_it(name, device):
    result = ng.evolve(name, seed=3002, device=device, config={"limits.generations": 200}, progress=False)
    assert result.solved
    assert result.test_score == 100_000 if name == "double-pole" else hidden.generalization(result.champion) >= 200
