"""A threshold holds only for the task that it was set for."""

import dataclasses
import functools

import gymnasium as gym
import pytest
from gymnasium import wrappers

import neatgpu as ng
from neatgpu.tasks.resolve import resolve_task

from toy_envs import DRIFT, Echo

TINY = {"population": 6, "limits.generations": 2, "validation": {"episodes": 3, "test_episodes": 3}}
BRIEF = TINY | {"search": "neat", "evaluation.max_steps": 5}


def threshold_of(task, env_args=None, **settings):
    with resolve_task(task, ng.Config(evaluation=settings).evaluation, env_args or {}, 0) as resolved:
        return resolved.threshold


def evolve(task, config, **arguments):
    return ng.evolve(task, config=config, seed=0, workers=0, device="cpu", progress=False, **arguments)


def pole(wrap=lambda env: env, **arguments):
    return lambda: wrap(gym.make("CartPole-v1", **arguments))


def poles(mode, wrap=lambda env: env, **arguments):
    return lambda num_envs: wrap(gym.make_vec("CartPole-v1", num_envs, mode, **arguments))


def longer(env):
    env.unwrapped.length = 2.0
    return env


class Bonus(wrappers.RecordEpisodeStatistics):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + 1, *rest


class Curriculum(gym.Wrapper):
    def reset(self, **arguments):
        return super().reset(**arguments | {"options": {"low": 0.0, "high": 0.0}})


def stronger():
    env = gym.make("Acrobot-v1")
    env.unwrapped.AVAIL_TORQUE = [-30.0, 0.0, 30.0]
    return env


def other_entry():
    return gym.make(dataclasses.replace(gym.spec("CartPole-v1"), entry_point=Echo))


class Halved(gym.ObservationWrapper):
    def observation(self, observation):
        return observation / 2


CHANGED = {
    "argument": ("CartPole-v1", {"sutton_barto_reward": True}, {}),
    "shorter": ("CartPole-v1", {"max_episode_steps": 100}, {}),
    "endless": ("CartPole-v1", {"max_episode_steps": -1}, {}),
    "longer, by the setting": ("CartPole-v1", {}, {"max_steps": 501}),
    "batched": ("CartPole-v1", {"max_episode_steps": 100}, {"batched": True}),
    "factory's argument": (pole(sutton_barto_reward=True), {}, {}),
    "second limit": (pole(lambda env: wrappers.TimeLimit(env, 100)), {}, {}),
    "hidden limit": (pole(lambda env: wrappers.TimeLimit(env, 500), max_episode_steps=100), {}, {}),
    "unwrapped": (pole(lambda env: env.unwrapped), {}, {}),
    "rewards": (pole(lambda env: wrappers.ClipReward(env, 0, 0.5)), {}, {}),
    "own step": (pole(Bonus), {}, {}),
    "own reset": (pole(Curriculum), {}, {}),
    "list": (stronger, {}, {}),
    "entry point": (other_entry, {}, {}),
    "attribute": (pole(longer), {}, {}),
    "lent": (pole(max_episode_steps=100)(), {}, {}),
    "native batch": (poles("vector_entry_point", sutton_barto_reward=True), {}, {}),
    "lanes' limit": (poles("sync", max_episode_steps=100), {}, {}),
    "lanes' wrapper": (poles("sync", wrappers=[Bonus]), {}, {}),
    "batch's wrapper": (poles("sync", lambda env: wrappers.vector.ClipReward(env, 0, 0.5)), {}, {}),
}
UNCHANGED = {
    "default argument": ("CartPole-v1", {"sutton_barto_reward": False, "max_episode_steps": 500}, {}),
    "drawn": ("CartPole-v1", {"render_mode": "rgb_array"}, {}),
    "same limit": ("CartPole-v1", {}, {"max_steps": 500}),
    "batched": ("CartPole-v1", {}, {"batched": True}),
    "limit that is never reached": (pole(), {}, {"max_steps": 900}),
    "observations": (pole(lambda env: wrappers.FrameStackObservation(Halved(env), 2)), {}, {}),
    "records": (pole(wrappers.RecordEpisodeStatistics), {}, {}),
    "lent": (pole()(), {}, {}),
    "lanes": (poles("sync", wrappers.vector.FlattenObservation, wrappers=[Halved]), {}, {}),
}


@pytest.mark.parametrize("case", CHANGED)
def test_a_changed_task_has_no_threshold(case):
    task, env_args, settings = CHANGED[case]
    assert threshold_of(task, env_args, **settings) is None


@pytest.mark.parametrize("case", UNCHANGED)
def test_what_leaves_the_score_alone_keeps_it(case):
    task, env_args, settings = UNCHANGED[case]
    assert threshold_of(task, env_args, **settings) == 475


class Plan:
    """An argument without an `==`."""


def test_a_registration_sets_its_threshold_for_its_own_arguments_and_wrappers(monkeypatch):
    def make(plan, length):
        return Bonus(wrappers.TimeLimit(Echo(length=length), 4))

    spec = gym.envs.registration.EnvSpec("Own-v0", make, 7.0, kwargs={"plan": Plan(), "length": 9})
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert [threshold_of(lambda: gym.make("Own-v0")), threshold_of("Own-v0", {"length": 9})] == [7, 7]
    assert [threshold_of(lambda: Bonus(gym.make("Own-v0"))), threshold_of("Own-v0", {"length": 3})] == [None, None]
    short = dataclasses.replace(gym.spec("MountainCar-v0"), max_episode_steps=50)
    for threshold, expected in ((-110.0, None), (-45.0, -45)):
        monkeypatch.setitem(gym.registry, short.id, dataclasses.replace(short, reward_threshold=threshold))
        assert threshold_of(short.id) == expected


def test_a_robots_twin_follows_its_environment():
    pytest.importorskip("mujoco")
    assert threshold_of("InvertedPendulum-v5", {"frame_skip": 2, "width": 64}) == 950
    assert threshold_of("InvertedPendulum-v5", {"frame_skip": 1}) is None


def test_a_compiled_environment_loses_its_success_test_with_its_threshold():
    easy = dataclasses.replace(DRIFT, threshold=1e9, success=lambda policy: True, parameters={"wind": 1.0})
    assert threshold_of(easy, {"wind": 1}, compiled=False) == 1e9
    uncompiled = TINY | {"evaluation.compiled": False}
    with pytest.warns(UserWarning, match="drift's threshold of 1e.09 does not hold with wind = 2.0"):
        assert not evolve(easy, uncompiled, env_args={"wind": 2}).solved
    with pytest.warns(UserWarning, match="a time limit of 5 steps"):
        assert not evolve(easy, uncompiled | BRIEF).solved


def test_the_worst_score_solves_nothing():
    with pytest.warns(UserWarning, match="threshold of -110 does not hold with a time limit of 9 .*limits.stop_at"):
        result = evolve("MountainCar-v0", TINY, env_args={"max_episode_steps": 9})
    assert (result.test_score, result.solved, result.stopped_by) == (-9, False, "generations")


def test_pendulums_threshold_stays_out_of_its_configs():
    assert threshold_of("Pendulum-v1") == threshold_of(functools.partial(gym.make, "Pendulum-v1")) == -200
    evolve("Pendulum-v1", TINY | {"search": "neat"}, out="run")
    for config in (BRIEF, ng.preset("Pendulum-v1").updated(BRIEF), ng.Config.load("run/config.toml").updated(BRIEF)):
        with pytest.warns(UserWarning, match="threshold of -200 does not hold with a time limit of 5"):
            result = evolve("Pendulum-v1", config)
        assert (result.test_score >= -200, result.solved) == (True, False)
    assert evolve("Pendulum-v1", BRIEF | {"limits.stop_at": -199}).solved
    with pytest.warns(UserWarning, match="stop_at is -200 as for the usual Pendulum-v1"):
        evolve("Pendulum-v1", BRIEF | {"limits.stop_at": -200})


@pytest.mark.filterwarnings("ignore:.*does not hold")
def test_a_resume_sees_what_a_factory_has_changed():
    def resumed(**arguments):
        task = functools.partial(gym.make, "MountainCar-v0", **arguments)
        return ng.resume("run", task=task, workers=0, progress=False)

    evolve(functools.partial(gym.make, "MountainCar-v0"), TINY | {"limits.stop_at": -100}, out="run")
    assert resumed(render_mode="rgb_array").config.limits.stop_at == -100
    with pytest.warns(UserWarning, match="-100 was set before the task was changed"):
        short = resumed(max_episode_steps=9)
    assert (short.validation_score, short.solved) == (-9, False)
    assert (resumed().validation_score, resumed().solved) == (-200, False)


def test_an_environment_that_allows_one_copy_gets_no_second(monkeypatch):
    made = []
    spec = gym.envs.registration.EnvSpec("Own-v0", lambda: made.append(1) or Echo(), 7.0, max_episode_steps=9)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert (threshold_of(gym.make("Own-v0")), len(made)) == (7, 1)


@pytest.mark.filterwarnings("ignore:.*does not hold")
def test_resuming_fine_tuning_and_studies_drop_it_too():
    champion = evolve("Pendulum-v1", TINY | {"search": "neat", "limits.stop_at": -150}, out="run").champion
    assert ng.resume("run", config={"evaluation.max_steps": 200}, progress=False).config.limits.stop_at == -150
    with pytest.warns(UserWarning, match="-150 was set before the task was changed"):
        assert not ng.resume("run", config={"evaluation.max_steps": 5}, progress=False).solved
    assert ng.resume("run", config={"evaluation.max_steps": 6, "limits.stop_at": -199}, progress=False).solved
    assert ng.resume("run", config={"evaluation.max_steps": 7, "limits.stop_at": -199}, progress=False).solved

    config = {"evaluation.max_steps": 5, "limits.generations": 1, "ppo": {"steps": 1, "horizon": 8, "epochs": 1}}
    assert not ng.finetune(champion, config=config, device="cpu", progress=False).solved
    study = ng.study("Pendulum-v1", seeds=1, config=BRIEF, device="cpu", workers=0, progress=False)
    assert [run.solved for run in study.runs] == [False]


def test_a_whole_config_says_that_it_drops_the_preset(recwarn):
    for kept in (TINY, ng.preset("MountainCar-v0").updated(TINY | {"evaluation.normalize": False})):
        evolve("MountainCar-v0", kept)
    evolve("MountainCar-v0", ng.preset("default").updated(TINY), out="run")
    evolve("Acrobot-v1", ng.Config().updated(TINY))  # it has no preset
    assert not recwarn
    for config in (ng.Config(), ng.preset("novelty")):
        with pytest.warns(UserWarning, match=r"drops the task's preset \(evaluation.normalize = True\); .*dict"):
            result = evolve("MountainCar-v0", config.updated(TINY | {"evaluation.episodes": 1}))
        assert not result.config.evaluation.normalize
