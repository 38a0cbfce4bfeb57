"""The robots' twins in the episode kernel, with Gymnasium and MuJoCo as their judges."""

import dataclasses
import functools
import math
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytest.importorskip("mujoco")

import neatgpu as ng
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.tasks.compiled_task import CompiledTask
from neatgpu.tasks.gym_task import GymTask
from neatgpu.tasks.marshalling import physics_of
from neatgpu.tasks.recipe import recipe_of
from neatgpu.tasks.robots.finding import twin_for
from neatgpu.tasks.robots.gait import feet_of

from cuda_on_host import host_functions
from nvrtc import compile_for_hopper
from random_robots import random_robot
from robot_steps import Steps, errors, real_steps, twin_steps
from support import ROOT, grown, task_of

CRAWLER, GAIT = ROOT / "examples/crawler.xml", ROOT / "tests/fixtures/gaits/Hopper.json"
REAL, GAITS = {"evaluation.compiled": False}, {"evaluation.gaits": True}
BRIEF = {"population": 8, "limits.generations": 2, "evaluation.max_steps": 30}
BRIEF |= {"validation": {"screening_episodes": 1, "episodes": 2, "test_episodes": 2}}
UNUSUAL = {"forward_reward_weight": 2.0, "ctrl_cost_weight": 0.3, "exclude_current_positions_from_observation": False}
ROBOTS = [
    *((name, {}) for name in ("InvertedPendulum", "InvertedDoublePendulum", "Reacher", "Swimmer", "Hopper", "Ant")),
    ("HalfCheetah", {"frame_skip": 3, **UNUSUAL}),
    ("Walker2d", {"healthy_z_range": (1.1, 1.3), "healthy_reward": 0.5, "xml_file": "walker2d.xml", **UNUSUAL}),
]


def require_agreement(found, expected):
    assert np.median(errors(found, expected)) < 1e-4
    assert np.quantile(errors(found, expected), 0.98) < 1e-2


def compare_steps(factory, device):
    twin = twin_for(factory, "robot", None)
    states, actions, expected = real_steps(factory(), twin, 300, longest=150)
    require_agreement(twin_steps(twin, physics_of(twin, device), states, actions, device), expected)
    observation = factory().reset(seed=7)[0]
    assert_array_equal(twin.reset(np.random.default_rng(7))[-len(observation) :], observation)


@pytest.mark.parametrize(("name", "arguments"), ROBOTS, ids=[name for name, _ in ROBOTS])
def test_a_start_and_a_step_agree_with_gymnasium(name, arguments, device):
    compare_steps(functools.partial(gym.make, f"{name}-v5", **arguments), device)


@pytest.mark.parametrize("seed", [7, 10])
def test_a_step_of_a_random_model_agrees_with_mujoco(seed, tmp_path, device):
    compare_steps(random_robot(seed, tmp_path).to_gymnasium, device)


def test_the_gpus_source_compiles_and_steps_as_gymnasium_does(tmp_path):
    factory = functools.partial(gym.make, "Hopper-v5")
    twin = twin_for(factory, "robot", None)
    physics, (states, actions, expected) = physics_of(twin, "cuda"), real_steps(factory(), twin, 200, ng.load(GAIT))
    (step,), states, results = host_functions([physics.step], tmp_path), states.astype("f"), np.empty((200, 2), "f")
    for state, action, result in zip(states, actions, results, strict=True):
        step(state, np.empty(1, "f"), action, np.empty(1, "f"), result)
    require_agreement(Steps(states[:, -11:], *results.T), expected)
    pytest.importorskip("cupy")
    from neatgpu.kernels.cuda.program import rollout_source

    assert compile_for_hopper(rollout_source(((0, BUILT_IN["sigmoid"]),), physics))


def test_a_gait_scores_and_behaves_as_in_gymnasium(device):
    policy, short = ng.load(GAIT), {"evaluation.max_steps": 250}
    twin = ng.evaluate("Hopper-v5", policy, episodes=3, config=short, device=device, behaviours=True)
    real = ng.evaluate("Hopper-v5", policy, episodes=3, config=short | REAL, workers=0, behaviours=True)
    assert real.fitness[0] > 400
    assert_allclose(twin.scores, real.scores, rtol=1e-3)
    assert_allclose(twin.behaviours, real.behaviours, atol=0.05)


def shares_by_force(env, policy, seed, feet):
    """A judge that reads MuJoCo's contact forces, where the twin and the wrapper read distances."""
    observation, over, loaded = env.reset(seed=seed)[0], False, []
    while not over:
        observation, _, *endings, _ = env.step(policy.act(observation))
        over = any(endings)
        loaded.append([env.unwrapped.data.body(foot).cfrc_ext.any() for foot in feet])
    return np.mean(loaded, axis=0)


def test_a_gait_is_the_share_of_steps_on_which_a_foot_bears_weight(device):
    policy = ng.load(GAIT)
    champion, trial = ng.Population([policy.genome]), ng.Trial(seeds=(3,), device=device, behaviours=True)
    expected = shares_by_force(gym.make("Hopper-v5", max_episode_steps=250), policy, 3, ["foot"])
    assert 0.2 < expected[0] < 0.8
    for compiled in (True, False):
        with task_of("Hopper-v5", max_steps=250, gaits=True, compiled=compiled) as task:
            found = task.evaluate(champion, dataclasses.replace(trial, normalization=policy.normalization))
        assert_allclose(found.behaviours, [expected], atol=0.02)


def test_the_gaits_of_an_own_robot_agree_with_mujoco(device):
    genomes = [grown(i, inputs=13, outputs=4) for i in range(6)]
    file = edited('<body pos="0 0 -0.2"><joint name="elbow"', '<body name="hand" pos="0 0 -0.2"><joint name="elbow"')
    robot, options = (
        ng.Robot(file, max_steps=40, feet=["torso", "hand"]),
        {"episodes": 1, "behaviours": True, "workers": 0},
    )
    twin = ng.evaluate(robot, genomes, config=GAITS, device=device, **options).behaviours
    real = ng.evaluate(robot, genomes, config=GAITS | REAL, **options).behaviours
    assert np.abs(real[:, 0] - real[:, 1]).max() > 0.2
    assert_allclose(twin, real, atol=0.06)
    usual = ng.evaluate(ng.Robot(CRAWLER, max_steps=40).to_gymnasium, genomes, config=GAITS, **options).behaviours
    assert usual.shape == (6, 2)
    assert_array_equal(usual[:, 0], real[:, 1])


@pytest.mark.parametrize(
    ("name", "feet"),
    [("Walker2d", ["foot", "foot_left"]), ("Ant", [""] * 4), ("Humanoid", ["right_foot", "left_foot"]), ("Pusher", [])],
)
def test_the_feet_are_found(name, feet):
    env = gym.make(f"{name}-v5").unwrapped
    assert [env.model.body(foot).name for foot in feet_of(env)] == feet


def test_the_gpus_source_for_gaits_compiles_and_only_they_enlarge_the_state():
    factory = functools.partial(gym.make, "Hopper-v5")
    plain, physics = twin_for(factory, "robot", None), physics_of(twin_for(factory, "robot", None, gaits=True), "cuda")
    assert (plain.behaviour, len(plain.reset(np.random.default_rng(0))) + 2) == (None, physics.state_size)
    pytest.importorskip("cupy")
    from neatgpu.kernels.cuda.program import rollout_source

    assert compile_for_hopper(rollout_source(((0, BUILT_IN["tanh"]),), physics, teams=False))


def test_a_robot_fills_a_map_of_gaits(device):
    config = ng.preset("map-elites", "Hopper-v5").updated(BRIEF)
    result = ng.evolve("Hopper-v5", config=config, seed=0, device=device, workers=0, progress=False)
    assert (result.map_bounds, result.champion.normalization) == (((0, 1),), None)
    assert result.history[-1].coverage == len(result.archives["elites"]) / 32 > 0


def test_a_score_has_the_same_bits_whatever_runs_beside_it(device, use_threads):
    task, population = (
        task_of(CRAWLER, {"max_steps": 60}),
        ng.Population(grown(i, inputs=13, outputs=4) for i in range(40)),
    )
    together = task.evaluate(population, ng.Trial(seeds=(0, 1, 2), device=device)).scores
    use_threads(3)
    assert_array_equal(task.evaluate(population[5:9], ng.Trial(seeds=(1,), device=device)).scores, together[5:9, 1:2])


def test_a_run_with_ppo_is_judged_by_gymnasium(device):
    config = BRIEF | {"ppo": {"steps": 2000, "hidden": 2, "critic_width": 4}}
    result = ng.evolve("Hopper-v5", config=config, seed=0, device=device, workers=0, progress=False)
    assert result.env_steps > 2000
    with task_of("Hopper-v5", max_steps=30) as twin, task_of("Hopper-v5", max_steps=30, compiled=False) as real:
        assert (type(twin), type(real)) == (CompiledTask, GymTask)
        champion, trial = ng.Population([result.champion.genome]), ng.Trial(seeds=(1, 2))
        assert_array_equal(twin.test(champion, trial).scores, real.evaluate(champion, trial).scores)


def test_a_robots_file_is_a_task(tmp_path):
    result = ng.evolve(str(CRAWLER), config=BRIEF, env_args={"frame_skip": 2}, seed=0, workers=1, out="run")
    assert (result.config.search, result.config.evaluation.normalize) == ("es", True)
    assert result.champion.recipe["name"] == str(CRAWLER)
    assert ng.resume("run", config={"limits.generations": 3}, workers=1).generations == 3


def test_an_edit_of_the_data_reaches_no_other_function():
    def from_the_torso(data):
        places = data.xpos
        places -= places[1].copy()
        return places[2]

    robot, genome = ng.Robot(CRAWLER, observation=from_the_torso, max_steps=20), grown(1, inputs=3, outputs=4)
    assert_allclose(*(ng.evaluate(robot, genome, config=each, workers=0).scores for each in ({}, REAL)), atol=0.01)


def test_a_twin_that_misleads_is_reported(caplog):
    pay = [1.0]
    population, trial = ng.Population([ng.Genome(13, 4)]), ng.Trial(seeds=(0, 1))
    with task_of(ng.Robot(CRAWLER, reward=lambda data, action: pay[0], max_steps=5)) as task:
        task.test(population, trial)
        assert "in MuJoCo" not in caplog.text
        pay[0] = 2.0
        task.test(population, trial)
    assert "scores 5 in the twin, but 10 in the real physics" in caplog.text


def test_a_relative_model_file_is_recorded_whole():
    recipe = recipe_of("Hopper-v5", ng.Config().evaluation, {"xml_file": "./mine.xml"})
    assert recipe["env_args"] == {"xml_file": str(Path("mine.xml").absolute())}


def in_a_rare_branch(data):
    return data.qpos[0] > 99 and data.xpos[data.body_id("tail"), 2] < 0


def edited(old, new):
    assert old in CRAWLER.read_text()
    Path("edited.xml").write_text(CRAWLER.read_text().replace(old, new))
    return "edited.xml"


@pytest.mark.parametrize("task", ["Humanoid-v5", "Hopper-v4", "edited"])
def test_what_has_no_twin_runs_in_mujoco_after_one_line(task, caplog, recwarn):
    reason = {"Humanoid-v5": "tendons", "Hopper-v4": "hopper_v4", "edited": "a colliding box"}[task]
    with task_of(edited('size="0.06"', 'size="0.06" type="box"') if task == "edited" else task, max_steps=5) as found:
        assert type(found) is GymTask
        assert found.evaluate(ng.Population([ng.Genome(found.inputs, found.outputs)]), ng.Trial(seeds=(0,))).steps == 5
    (line,) = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert reason in line


@pytest.mark.parametrize("config", [{}, REAL])
def test_a_world_that_blows_up_cannot_win(config, device):
    robot = ng.Robot(edited('gear="40"', 'gear="1e8"'), reward=lambda data, action: abs(data.qvel[0]), max_steps=50)
    calm = ng.Genome(13, 4)
    genomes = [calm, calm.replace_node(0, bias=1.0)]
    found = ng.evaluate(robot, genomes, episodes=1, config=config, device=device, workers=0)
    assert math.isfinite(found.fitness[0])
    assert math.isnan(found.fitness[1])
    assert found.lengths.tolist() == [[50], [1]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "missing.xml", "there is no file .*missing.xml"),
        (lambda: edited("</worldbody>", ""), "MuJoCo cannot read"),
        (lambda: edited(re.search("<actuator>.*</actuator>", CRAWLER.read_text(), re.DOTALL)[0], ""), "no actuator"),
        (lambda: ng.Robot(CRAWLER, feet="torso"), "feet must list the names of different bodies"),
        (lambda: ng.Robot(CRAWLER, feet=["torsi"]), "no moving body is called so; the nearest is torso"),
        (lambda: ng.Robot(CRAWLER, reward=lambda data: 0), r"reward must be a plain function of \(data, action\)"),
        (lambda: ng.Robot(CRAWLER, reward=lambda data, action: data.qvel), "reward must return one value"),
        (
            lambda: ng.Robot(CRAWLER, terminated=lambda data: data.height),
            "test_robots.py, line .*no height; it has qpos",
        ),
        (lambda: ng.Robot(CRAWLER, terminated=in_a_rare_branch), "test_robots.py, line .*one of 'world', 'torso'"),
        (lambda: ng.Robot(CRAWLER, observation=lambda data: data.xpos), "observation must return a vector"),
        (lambda: ng.Robot(CRAWLER, reward=lambda data, action: np.median(action)), "line .*np.median"),
    ],
)
def test_a_faulty_robot_is_explained(make, message):
    with pytest.raises(ng.UsageError, match=message):
        ng.evaluate(make(), ng.Genome(13, 4), device="cpu")
