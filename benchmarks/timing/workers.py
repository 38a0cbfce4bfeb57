"""A Gymnasium task in our workers, and the same steps in as many processes with no network and no library."""

import multiprocessing
import time

import gymnasium as gym
import numpy as np

import neatgpu as ng
from neatgpu.kernels.cpu.threads import thread_count
from neatgpu.tasks.resolve import resolve_task

from timing.measurement import Measurement, milliseconds_of

_REPEATS, _SEEDS = 7, (0, 1, 2)


def _first_generation(name: str, population: int) -> ng.Population:
    with gym.make(name) as env:
        sizes = {"inputs": gym.spaces.flatdim(env.observation_space), "outputs": gym.spaces.flatdim(env.action_space)}
    return ng.Evolution(ng.Config(population=population), **sizes, seed=0).ask()


def ours(name: str, population: int) -> Measurement:
    genomes, trial = _first_generation(name, population), ng.Trial(seeds=_SEEDS)
    with resolve_task(name, ng.Config().evaluation, {}, thread_count()) as task:
        steps = task.evaluate(genomes, trial).steps
        return Measurement(min(milliseconds_of(lambda: task.evaluate(genomes, trial), _REPEATS)), steps=steps)


def _replay(name: str, genomes: list[ng.Genome], barrier, results) -> None:
    """Record the genomes' actions first, since what a step costs depends on them."""
    env, episodes = gym.make(name), []
    for genome in genomes:
        policy = ng.Policy(genome, env.observation_space, env.action_space)
        for seed in _SEEDS:
            observation, actions, ended = env.reset(seed=seed)[0], [], False
            while not ended:
                actions.append(policy.act(observation))
                observation, _, terminated, truncated, _ = env.step(actions[-1])
                ended = terminated or truncated
            episodes.append((seed, actions))
    seconds = []
    for _ in range(_REPEATS):
        barrier.wait()
        started = time.perf_counter()
        for seed, actions in episodes:
            env.reset(seed=seed)
            for action in actions:
                env.step(action)
        seconds.append(time.perf_counter() - started)
    results.put((sum(len(actions) for _, actions in episodes), seconds))


def bare(name: str, population: int) -> Measurement:
    """The processes' rates are added, as if the work were shared out perfectly."""
    genomes, count, context = (
        list(_first_generation(name, population)),
        thread_count(),
        multiprocessing.get_context("spawn"),
    )
    barrier, results = context.Barrier(count), context.Queue()
    for first in range(count):
        context.Process(target=_replay, args=(name, genomes[first::count], barrier, results)).start()
    steps, seconds = map(np.array, zip(*(results.get() for _ in range(count)), strict=True))
    best_rate = (steps[:, None] / seconds).sum(axis=0).max()
    return Measurement(float(1e3 * steps.sum() / best_rate), steps=int(steps.sum()))
