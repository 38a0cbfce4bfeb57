"""Vector environments, against the same environments stepped one at a time."""

import copy
import dataclasses
import functools
import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu.kernels.devices import is_gpu_array, to_device
from neatgpu.kernels.dlpack import taken
from neatgpu.kernels.exploration import Noise
from neatgpu.kernels.flat import viewing
from neatgpu.tasks.resolve import resolve_task

from support import hold_up_our_stream, linear, wide, without_timings
from toy_batches import Puck, Pucks
from toy_envs import Echo

MODES = [mode.value for mode in AutoresetMode]
TRIAL = ng.Trial(
    seeds=(0, 2, 4, 5), normalization=ng.Normalization([0.1, -1], [2, 0.01]), track_observations=True, behaviours=True
)
SHORT = {"population": 12, "limits.generations": 3, "validation": {"episodes": 4, "test_episodes": 4}}


def resolved(task, workers=0, **settings):
    return resolve_task(task, ng.Config(evaluation=settings).evaluation, {}, workers)


def genomes(inputs=2, outputs=2):
    """Recurrent ones, one with an output from 0 to 1, and one whose output is infinite in its second step."""
    own = [wide(9 + 7 * seed, inputs, outputs, seed) for seed in range(4)]
    own[0] = own[0].replace_node(0, activation="sigmoid")
    return ng.Population([*own, linear(inputs, outputs, [], [(-1, 0, 1e30), (0, 0, 1e30, True)])])


def synchronous(make, mode, num_envs):
    return SyncVectorEnv([make] * num_envs, autoreset_mode=mode, copy=False)


def assert_scores_as_single(batched, single=Puck, trial=TRIAL):
    with batched as task:
        population = genomes(task.inputs, task.outputs)
        found = task.evaluate(population, trial)
    expected = resolved(single).evaluate(population, dataclasses.replace(trial, device="cpu"))
    assert np.isfinite(expected.fitness[:-1]).all()
    assert found.steps == expected.steps
    for name in ("scores", "behaviours"):
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-4, atol=1e-4)
    if trial.track_observations:
        for name in ("mean", "variance", "count"):
            assert_allclose(getattr(found.normalization, name), getattr(expected.normalization, name), rtol=1e-4)


def assert_explores_as_single(batched, device):
    networks, rng = genomes()[:4].flatten(), np.random.default_rng(0)
    noise = Noise(rng.standard_normal((17, 2, 4), np.float32), rng.random((4, 2), np.float32))
    trial = dataclasses.replace(TRIAL, device=device)
    parameters = to_device(0 * networks.parameters, device)
    learning = viewing(networks, parameters)
    with batched as task:
        for _ in range(2):  # PPO changes the parameters in place
            found = task.explore(learning, trial, Noise._make(to_device(each, device) for each in noise))
            parameters[:] = to_device(networks.parameters, device)
    for table, expected in zip(found, resolved(Puck).explore(networks, TRIAL, noise), strict=True):
        assert (is_gpu_array(table), table.dtype, table.flags.c_contiguous) == (device == "cuda", expected.dtype, True)
        assert_allclose(to_device(table, "cpu"), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("library", ["numpy", "jax", "torch"])
def test_a_native_batch_plays_as_single_environments_do_in_every_mode(library, device):
    module = pytest.importorskip(library)
    if device == "cuda" and library != "numpy":
        on_gpu = module.cuda.is_available() if library == "torch" else module.default_backend() == "gpu"
        if not on_gpu:
            pytest.skip(f"this build of {library} has no CUDA")
    for mode in MODES:
        task = resolved(functools.partial(Pucks, mode=mode, library=library, device=device))
        assert task.uses_gpu == (device == "cuda")
        assert_scores_as_single(task, trial=dataclasses.replace(TRIAL, device=device))
        assert_explores_as_single(task, device)


@pytest.mark.parametrize("mode", MODES)
def test_gymnasiums_own_batch_does_too(mode, device):
    task = resolved(functools.partial(synchronous, Puck, mode))
    assert_scores_as_single(task, trial=dataclasses.replace(TRIAL, device=device))
    assert_explores_as_single(task, device)


@pytest.mark.parametrize("lanes", [1, 3, 9, 64])
def test_any_number_of_lanes_gives_the_same_scores(lanes, device):
    trial = dataclasses.replace(TRIAL, device=device)
    assert_scores_as_single(resolved(functools.partial(Pucks, device=device), batch_size=lanes), trial=trial)
    assert_scores_as_single(resolved(lambda: Pucks(lanes, device=device)), trial=trial)
    assert_explores_as_single(resolved(lambda: Pucks(max(lanes, 4), device=device)), device)


@pytest.mark.parametrize("mode", MODES)
def test_ppo_obeys_a_limit_that_the_environment_does_not_know(mode, device):
    make = functools.partial(Pucks, mode=mode, device=device)
    trial, networks = ng.Trial(seeds=(3, 4), device=device), genomes()[:4].flatten()  # they would live 5 and 6 steps
    noise = Noise(np.zeros((10, 2, 2), np.float32), np.zeros((4, 2), np.float32))
    found = resolved(make, max_steps=3).explore(networks, trial, Noise._make(to_device(each, device) for each in noise))
    for table, expected in zip(found, resolved(Puck, max_steps=3).explore(networks, trial, noise), strict=True):
        assert_allclose(to_device(table, "cpu"), expected, atol=1e-4)


def test_a_size_that_is_given_is_kept_and_normalising_wrappers_get_a_warning():
    sizes = []

    def make(num_envs):
        sizes.append(num_envs)
        return gym.wrappers.vector.NormalizeReward(gym.make_vec("CartPole-v1", num_envs))

    with pytest.warns(UserWarning, match="NormalizeReward .* evaluation.normalize"):
        ng.evaluate(make, ng.Genome(4, 2), env_args={"num_envs": 8})
    assert sizes == [8]


@pytest.mark.parametrize("offered", [True, False])
def test_lanes_may_idle_if_they_offer_to_and_only_while_they_are_scored(offered):
    asked = []

    class Idling(Pucks):
        idle_after_episode = offered

        def reset(self, *, seed=None, options=None):
            asked.append(options)
            return super().reset(seed=seed)

    assert_scores_as_single(resolved(Idling))
    assert asked[-1] == ({"idle_after_episode": True} if offered else None)
    assert_explores_as_single(resolved(Idling), "cpu")
    assert asked[-1] is None
    assert_scores_as_single(resolved(lambda num_envs: gym.vector.VectorWrapper(Idling(num_envs))))
    assert asked[-1] is None


def test_workers_each_take_a_batch():
    assert_scores_as_single(resolved("Pucks-v0", workers=2))
    assert_explores_as_single(resolved(Pucks, workers=3, batch_size=4), "cpu")


class OnDevice(gym.vector.VectorWrapper):
    """Gymnasium's own batch, whose nested arrays are moved."""

    def __init__(self, env, device):
        super().__init__(env)
        self.device = device

    def moved(self, value, device):
        if isinstance(value, dict):
            return {key: self.moved(part, device) for key, part in value.items()}
        return (
            tuple(self.moved(part, device) for part in value) if isinstance(value, tuple) else to_device(value, device)
        )

    def reset(self, **arguments):
        return self.moved(self.env.reset(**arguments), self.device)

    def step(self, actions):
        return self.moved(self.env.step(self.moved(actions, "cpu")), self.device)


def test_nested_spaces(device):
    parts = {"b": spaces.Box(-1, 1, (2, 2)), "d": spaces.Discrete(3, start=2), "m": spaces.MultiDiscrete([2, 3])}
    space = spaces.Tuple([spaces.Dict(parts), spaces.MultiBinary(2), spaces.Box(0, 9, (1,), np.int32)])

    def make():
        return Echo(copy.deepcopy(space), space)

    task = resolved(lambda num_envs: OnDevice(synchronous(make, "NextStep", num_envs), device))
    assert_scores_as_single(task, make, ng.Trial(seeds=(1, 2), device=device, behaviours=True))


@pytest.mark.gpu
def test_jax_cannot_overwrite_an_array_that_we_have_yet_to_read():
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this build of jax has no CUDA")
    zeros = jax.numpy.zeros(64)
    for _ in range(2):  # the first time loads the kernels
        hold_up_our_stream()
        seen = 2 * taken(zeros + 1, "cuda")
        jax.block_until_ready([zeros + 5 for _ in range(8)])
        assert_array_equal(seen.get(), 2)


@pytest.mark.gpu
@pytest.mark.parametrize("mode", MODES)
def test_steps_do_not_wait_for_the_gpu(mode):
    import cupy

    event, waits = cupy.cuda.Event(), []

    class Slow(Pucks):
        def step(self, actions):
            waits.append(event.done)
            if len(waits) == 1:
                hold_up_our_stream()
                event.record()
            return super().step(actions)

    with resolved(functools.partial(Slow, mode=mode, device="cuda"), max_steps=4) as task:
        for _ in range(2):  # the first time loads the kernels
            waits.clear()
            task.evaluate(genomes(), dataclasses.replace(TRIAL, device="cuda"))
    assert waits == [True, False, False, False]


@pytest.mark.gpu
def test_the_cpu_may_be_asked_for_though_the_arrays_live_on_the_gpu():
    assert_scores_as_single(resolved(functools.partial(Pucks, device="cuda")))


def test_gymnasiums_vectorised_cartpole_is_solved_and_resumes_exactly():
    config = {"evaluation.batched": True, "validation.every": 2}
    whole = ng.evolve("CartPole-v1", config=config, seed=0, progress=False)
    assert whole.solved
    assert ng.evaluate("CartPole-v1", whole.champion).fitness[0] > 475
    ng.evolve("CartPole-v1", config=config | {"limits.generations": 1}, seed=0, out="run", progress=False)
    assert without_timings(ng.resume("run", config={"limits.generations": 99}, progress=False)) == without_timings(
        whole
    )


def test_the_hybrid_runs_and_an_environment_that_is_lent_stays_open(device):
    env, config = Pucks(50, device=device), SHORT | {"ppo": {"every": 1, "steps": 400, "horizon": 25}}
    result = ng.evolve(env, config=config, seed=0, device=device, progress=False)
    assert (result.device, env.closed) == (device, False)
    assert math.isfinite(result.history[-1].explained_variance)


def test_a_batch_is_watched_through_one_lane():
    pytest.importorskip("imageio_ffmpeg")
    pytest.importorskip("pygame")
    policy = ng.Policy(linear(4, 2, [], []))
    scores = ng.play(policy, functools.partial(gym.make_vec, "CartPole-v1"), video="fall.gif")
    assert_array_equal(scores, ng.play(policy, "CartPole-v1", video="fall.gif"))


class Misshapen(Pucks):
    def step(self, actions):
        observations, rewards, *rest = super().step(actions)
        return observations, rewards[:, None], *rest


@pytest.mark.parametrize(
    ("task", "arguments", "message"),
    [
        (Misshapen, {}, r"reward, terminated and truncated of shape \(36,\), got \(36, 1\)"),
        (lambda num_envs: Pucks(1), {}, "num_envs=36"),
        (gym.vector.VectorEnv, {}, "must set num_envs"),
        (lambda: gym.wrappers.vector.DictInfoToList(gym.make_vec("CartPole-v1")), {}, "and a dict"),
        (Pucks(2), {"workers": 2}, "workers need their own environments"),
        ("Pucks-v0", {"env_args": {"num_envs": 8}}, "evaluation.batch_size"),
        ("Echo-v0", {"config": {"evaluation.batched": True}}, "registered without one"),
        (Pucks(2), {"config": SHORT | {"ppo": {"every": 1, "environments": 3}}}, "has only 2 lanes"),
    ],
)
def test_mistakes_are_named(task, arguments, message):
    with pytest.raises(ng.UsageError, match=message):
        ng.evolve(task, seed=0, progress=False, **{"config": SHORT} | arguments)
