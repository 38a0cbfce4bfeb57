"""A Gymnasium task in our workers, and the same steps in as many processes with no network."""

import multiprocessing
import statistics
import time

import gymnasium as gym

import neatgpu as ng
from neatgpu.kernels.cpu.threads import thread_count
from neatgpu.tasks.resolve import resolve_task

from timing.measurement import Measurement

_REPEATS, _SEEDS = 8, (0, 1, 2)


def _first_generation(name: str, population: int) -> ng.Population:
    with gym.make(name) as env:
        sizes = {"inputs": gym.spaces.flatdim(env.observation_space), "outputs": gym.spaces.flatdim(env.action_space)}
    return ng.Evolution(ng.Config(population=population), **sizes, seed=0).ask()


def _replay(name: str, genomes: list[ng.Genome], barrier, rates) -> None:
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
    for _ in range(_REPEATS):
        barrier.wait()
        started = time.perf_counter()
        for seed, actions in episodes:
            env.reset(seed=seed)
            for action in actions:
                env.step(action)
        rates.put(sum(len(actions) for _, actions in episodes) / (time.perf_counter() - started))


def in_turns(name: str, population: int) -> tuple[Measurement, Measurement]:
    """Ours and the bare processes, whose rates are added as if the work were shared out perfectly."""
    genomes, trial, count = _first_generation(name, population), ng.Trial(seeds=_SEEDS), thread_count()
    context = multiprocessing.get_context("spawn")
    barrier, rates, own, bare = context.Barrier(count + 1), context.Queue(), [], []
    for first in range(count):
        context.Process(target=_replay, args=(name, list(genomes[first::count]), barrier, rates)).start()
    with resolve_task(name, ng.Config(evaluation={"compiled": False}).evaluation, {}, count) as task:
        steps = task.evaluate(genomes, trial).steps
        for _ in range(_REPEATS):
            barrier.wait()
            bare.append(steps / sum(rates.get() for _ in range(count)))
            started = time.perf_counter()
            task.evaluate(genomes, trial)
            own.append(time.perf_counter() - started)
    return Measurement(1e3 * statistics.mean(own), steps=steps), Measurement(1e3 * statistics.mean(bare), steps=steps)
