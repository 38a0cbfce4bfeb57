"""The habits of people who write their own Gymnasium environments."""

import functools
import importlib
import random
from typing import ClassVar

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from gymnasium.vector import SyncVectorEnv

import neatgpu as ng
from neatgpu.policy.batched_spaces import batch_of_actions
from neatgpu.policy.spaces import leaf_heads
from neatgpu.tasks.resolve import resolve_task

from support import linear, python, without_timings
from toy_envs import Careless, Echo

GENOME = ng.Genome(2, 3)
TINY = {"population": 6, "limits.generations": 2, "validation": {"episodes": 3, "test_episodes": 4}}


def evolve(task, config=TINY, **arguments):
    return ng.evolve(task, config=config, **{"seed": 0, "workers": 0, "progress": False} | arguments)


def evaluate(task, genome=GENOME, **arguments):
    return ng.evaluate(task, genome, **{"episodes": 1, "workers": 0} | arguments)


def batch_of(make):
    return lambda num_envs: SyncVectorEnv([make] * num_envs)


def test_global_generators_are_seeded_and_given_back():
    runs = []
    for seed, task, workers in [
        (1, Careless, 0),
        (2, Careless, 1),
        (3, batch_of(Careless), 0),
        (4, batch_of(Careless), 0),
    ]:
        random.seed(seed)
        np.random.seed(seed)
        result = evolve(task, workers=workers)
        runs.append((without_timings(result), result.test_score))
        assert (random.random(), np.random.random()) == (
            random.Random(seed).random(),
            np.random.RandomState(seed).rand(),
        )
    assert (runs[0], runs[2]) == (runs[1], runs[3])
    assert len(set(evaluate(Careless, episodes=5).scores[0])) == 5


class Practised(gym.Wrapper):
    """Pays for each episode that it has seen before."""

    episodes = -1

    def reset(self, **arguments):
        self.episodes += 1
        return self.env.reset(**arguments)

    def step(self, action):
        return self.env.step(action)[0], float(self.episodes), True, False, {}


def test_the_test_episodes_have_environments_without_a_past():
    result = evolve(lambda: Practised(Echo()), TINY | {"limits.stop_at": 3})
    assert (result.validation_score > 3, result.test_score, result.solved) == (True, 0, False)
    result = evolve(lambda: SyncVectorEnv([lambda: Practised(Echo())] * 4), TINY | {"limits.stop_at": 3})
    assert (result.validation_score > 3, result.test_score <= 1, result.solved) == (True, True, False)


def test_normalising_wrappers_are_named_and_solve_nothing():
    def threshold_of(task):
        with resolve_task(task, ng.Config().evaluation, {}, 0) as resolved:
            return resolved.threshold

    def normalized():
        return wrappers.NormalizeObservation(gym.make("CartPole-v1"))

    for task, threshold in [
        (normalized, 475),  # each test episode has its own
        (normalized(), None),
        (lambda: gym.make_vec("CartPole-v1", 2, "sync", wrappers=[wrappers.NormalizeObservation]), None),
        (lambda: wrappers.NormalizeReward(gym.make("MountainCar-v0")), None),
    ]:
        with pytest.warns(UserWarning, match="Normalize.* keeps statistics.*evaluation.normalize"):
            assert threshold_of(task) == threshold
    frozen = normalized()
    frozen.update_running_mean = False
    assert threshold_of(frozen) == 475


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (spaces.Box(0, np.inf, (3,), np.int64), [0, 7, 2**63]),
        (spaces.Box(-np.inf, np.inf, (3,), np.int32), [-3, 7, 2**31]),
        (spaces.Box(0, 2**32 - 1, (3,), np.uint32), [0, 7, 2**32]),
        (spaces.Box(0, 255, (3,), np.uint8), [0, 255, 255]),
    ],
)
def test_an_unbounded_integer_action_is_the_rounded_output(space, expected):
    genome = linear(1, 3, [], [(-1, 0, -3.2), (-1, 1, 6.8), (-1, 2, 1e30)])
    action = ng.Policy(genome, None, space).act([1.0])
    assert space.contains(action)
    assert action.tolist() == pytest.approx(expected, rel=1e-6)
    highest = leaf_heads(space)["high"].astype(np.float32)  # as a GPU has it
    assert batch_of_actions(space, highest[None], np.asarray).item(2) == pytest.approx(expected[2], rel=1e-6)


def test_a_vector_environments_own_limit_is_obeyed(monkeypatch):
    balancing = linear(4, 2, [], [(-3, 1, 1.0), (-4, 1, 1.0)])
    for mode in ("sync", "vector_entry_point"):
        endless = functools.partial(gym.make_vec, "CartPole-v1", 1, mode, max_episode_steps=-1)
        assert 7 < evaluate(endless, ng.Genome(4, 2)).fitness[0] < 12
        assert evaluate(functools.partial(endless, max_episode_steps=30), balancing).steps == 30

    for module in ("gym_task", "vector_task", "step_limit"):
        monkeypatch.setattr(f"neatgpu.tasks.{module}.STEPS_WITHOUT_A_TIME_LIMIT", 50)
    endless = functools.partial(Echo, length=-1)
    assert evaluate(batch_of(lambda: wrappers.TimeLimit(endless(), 60))).steps == 60
    assert evaluate(lambda: CartPoleVectorEnv(max_episode_steps=60), balancing).steps == 60
    for task in (endless, batch_of(endless)):
        with pytest.warns(UserWarning, match="cut after 50 steps; evaluation.max_steps"):
            assert evaluate(task).steps == 50


SCRIPT = """
import threading, gymnasium as gym, neatgpu as ng
from gymnasium.envs.classic_control import CartPoleEnv
class Generous(CartPoleEnv):
    def step(self, action):
        return super().step(action)[0], 7.0, True, False, {}
gym.register("Generous-v0", "__main__:Generous")
gym.register("Locked-v0", lambda lock=threading.Lock(): Generous())
def score(policy):
    env = gym.make("Generous-v0")
    env.reset()
    try:
        gym.make("Locked-v0")
    except ng.UsageError as error:
        return env.step(0)[1] + ("workers=0" in str(error))
print(ng.evaluate(ng.FitnessFunction(score, inputs=1, outputs=1), ng.Genome(1, 1), workers=1).fitness)
"""


def test_what_a_script_registers_reaches_the_workers():
    assert python("-c", SCRIPT).stdout == "[8.]\n"


@pytest.mark.parametrize("box", [np.atleast_1d, np.atleast_2d, lambda reward: [reward]])
def test_a_reward_may_lie_in_an_array(box):
    assert evaluate(lambda: wrappers.TransformReward(Echo(), box)).fitness == evaluate(Echo).fitness


class FourValues(Echo):
    def step(self, action):
        return super().step(action)[:4]


class NoInfo(Echo):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0]


class NoSeed(gym.Wrapper):
    def reset(self):
        return self.env.reset()


class Closing(Echo):
    is_open = True

    def close(self):
        self.is_open = False

    def step(self, action):
        assert self.is_open
        return super().step(action)


OLD_ENV = type("Old", (type("Env", (), {"__module__": "gym.core"}),), {})
ONLY_ONE = Closing()


@pytest.mark.filterwarnings("ignore:the factory returns")
@pytest.mark.parametrize(
    ("task", "message"),
    [
        (FourValues, "FourValues has the old Gym API: its step gives 4 values, .*terminated, truncated"),
        (lambda: wrappers.TimeLimit(FourValues(), 9), "FourValues has the old Gym API"),
        (NoInfo, r"NoInfo has the old Gym API: .*must return \(observation, info\)"),
        (lambda: NoSeed(Echo()), "NoSeed has the old Gym API: its reset takes no seed"),
        (batch_of(FourValues), "FourValues has the old Gym API"),
        (batch_of(NoInfo), "NoInfo has the old Gym API"),
        (OLD_ENV, "the old package gym; .*shimmy"),
        (OLD_ENV(), "the old package gym"),
        (lambda: wrappers.TransformReward(Echo(), lambda reward: [reward, 1]), "reward must be one number"),
        (lambda: ONLY_ONE, "the factory returns the same environment each time.*make a new one"),
        (lambda: SyncVectorEnv([lambda: ONLY_ONE] * 2), "share one environment"),
    ],
)
def test_a_habit_that_cannot_work_is_named_with_its_cure(task, message):
    with pytest.raises(ng.UsageError, match=message):
        evaluate(task)


def test_a_factory_with_one_environment_that_outlives_its_close_only_warns():
    env = Echo()
    with pytest.warns(UserWarning, match="the factory returns the same environment"):
        assert evolve(lambda: env).test_score == evolve(Echo).test_score


def test_pixels_are_too_many_for_a_full_start(recwarn):
    def camera(side, actions):
        return lambda: Echo(spaces.Box(0, 255, (side, side, 3), np.uint8), spaces.Discrete(actions))

    with pytest.raises(ng.UsageError, match=r'GiB.*480,000 inputs.*ResizeObservation.*genome.start = "partial"'):
        evolve(camera(400, 18), {"population": 10_000})
    evolve(camera(48, 2), TINY | {"genome": {"start": "partial", "density": 0.01}})
    assert not recwarn
    with pytest.warns(UserWarning, match="slow: with 6,912 inputs, each genome starts with 13,824 connections"):
        evolve(camera(48, 2))


class Undrawn(Echo):
    metadata: ClassVar = {"render_modes": ["rgb_array"]}

    def __init__(self, render_mode=None):
        super().__init__()


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (Echo, 'takes no render_mode; .*metadata."render_modes"'),
        ("Echo-v0", "takes no render_mode"),
        (lambda render_mode: Echo(), "has no render mode 'rgb_array'; .*return an image"),
        (Undrawn, r"render\(\) gave None; .*return an image"),
        (Echo(), "a factory that takes render_mode"),
    ],
)
def test_a_video_without_a_renderer_is_refused(task, message, tmp_path):
    pytest.importorskip("imageio_ffmpeg")
    with pytest.raises(ng.UsageError, match=message):
        ng.play(ng.Policy(GENOME), task, video="clip.gif")
    assert not list(tmp_path.iterdir())


def test_mujoco_without_a_display_names_the_back_ends(monkeypatch):
    pytest.importorskip("imageio_ffmpeg")
    rendering = pytest.importorskip("gymnasium.envs.mujoco.mujoco_rendering")

    def play():
        ng.play(ng.Policy(ng.Genome(4, 1)), "InvertedPendulum-v5", video="clip.gif")

    for name in ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("sys.platform", "linux")
    for _ in range(2):  # MuJoCo itself would abort the second time
        with pytest.raises(ng.UsageError, match=r"no display.*MUJOCO_GL=egl.*osmesa"):
            play()
    monkeypatch.setenv("MUJOCO_GL", "egl")
    monkeypatch.setitem(rendering._ALL_RENDERERS, "egl", lambda width, height: importlib.import_module("no_such_egl"))
    monkeypatch.delattr(rendering.OffScreenViewer, "__del__")  # it fails on a viewer that was never finished
    with pytest.raises(ng.UsageError, match=r"no OpenGL context.*no_such_egl.*install"):
        play()
