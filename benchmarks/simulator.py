"""Generations on Hopper: our twin, neatgpu on MJX, the bare simulator, and TensorNEAT if that is installed.

python benchmarks/simulator.py --seconds 180

Each system has a new process, and its time counts from that one's start, so it includes compiling.
"""

import argparse
import importlib.util
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import psutil

TASK, EPISODE = "neatgpu/HopperMJX-v0", 1000


class Speed(NamedTuple):
    generation_seconds: float
    share_of_bare: float | None = None


class Stopwatch:
    def __init__(self, seconds: float) -> None:
        self.began, self.ends, self._seconds = psutil.Process().create_time(), [], seconds

    def lap(self) -> bool:
        """Note the end of a generation, and say whether another would come too late."""
        self.ends.append(time.time() - self.began)
        return len(self.ends) > 1 and 2 * self.ends[-1] - self.ends[-2] > self._seconds

    def __str__(self) -> str:
        return f"{len(self.ends)} generations in {self.ends[-1]:.0f} s, the first done at {self.ends[0]:.0f} s"


class Recorded(gym.vector.VectorWrapper):
    """Keeps the reset and the actions of every batch."""

    idle_after_episode = True

    def __init__(self, env: gym.vector.VectorEnv, batches: list) -> None:
        super().__init__(env)
        self._batches = batches

    def reset(self, *, seed=None, options=None):
        self._batches.append((self.env, {"seed": seed, "options": options}, []))
        return self.env.reset(seed=seed, options=options)

    def step(self, actions):
        self._batches[-1][2].append(actions)
        return self.env.step(actions)


def replayed(env: gym.vector.VectorEnv, reset: dict, actions: list) -> float:
    """The seconds of a batch without networks. What a step costs depends on the actions."""
    env.reset(**reset)[0].block_until_ready()
    began = time.perf_counter()
    for each in actions:
        observations = env.step(each)[0]
    observations.block_until_ready()
    return time.perf_counter() - began


def neatgpu(watch: Stopwatch, seed: int, population: int) -> Speed:
    import neatgpu as ng

    batches, training, lengths = [], [], []

    def note(generation: ng.Generation) -> bool:
        training[:] = next(batch for batch in batches if batch[2])  # validation follows it
        lengths.append(len(training[2]))
        batches.clear()
        return watch.lap()

    def factory(num_envs: int) -> Recorded:
        return Recorded(gym.make_vec(TASK, num_envs), batches)

    config = ng.preset(TASK).updated({"population": population})
    result = ng.evolve(factory, config=config, seed=seed, callbacks=[note])
    steps, seconds = np.array(lengths[1:]), np.diff(watch.ends) - [row.validate_seconds for row in result.history[1:]]
    best, bare = max(row.best_fitness for row in result.history), replayed(*training)
    print(f"  {watch}, on {result.device}")
    print(f"  return {result.test_score:.0f} on fresh episodes; best in training {best:.0f}")
    print(f"  seconds of each generation: {seconds.round(2).tolist()}\n  their steps: {steps.tolist()}")
    print(f"  the last, bare: {bare:.2f} s, or {population * steps[-1] / bare:,.0f} steps a second")
    with_validation = 1 + 1 / config.validation.every  # which lasts as long as a generation
    share = bare / seconds[-1]
    print(f"  share of the bare rate: {share:.1%}, or {share / with_validation:.1%} with validation", flush=True)
    return Speed(with_validation * EPISODE * seconds.sum() / steps.sum(), share / with_validation)


def twin(watch: Stopwatch, seed: int, population: int) -> Speed:
    """Hopper-v5 in our own physics, with the same settings. Its time includes validation."""
    import neatgpu as ng

    config = ng.preset(TASK).updated({"population": population, "limits.stop_at": None})
    result = ng.evolve("Hopper-v5", config=config, seed=seed, callbacks=[lambda generation: watch.lap()])
    seconds = np.mean(np.diff(watch.ends)[len(watch.ends) // 2 :])  # by then episodes run to their limit
    print(f"  {watch}, on {result.device}\n  return {result.test_score:.0f} on fresh episodes in Gymnasium")
    print(f"  {seconds:.4f} seconds for each generation of the second half")
    return Speed(seconds)


def tensorneat(watch: Stopwatch, seed: int, population: int) -> Speed:
    """With the settings of its example for Hopper."""
    from tensorneat.algorithm import NEAT
    from tensorneat.common import ACT, AGG
    from tensorneat.genome import BiasNode, DefaultGenome
    from tensorneat.pipeline import Pipeline
    from tensorneat.problem.rl import BraxEnv

    class Timed(Pipeline):
        def analysis(self, *arguments) -> None:
            super().analysis(*arguments)
            if watch.lap():
                self.fitness_target = -np.inf

    node = BiasNode(activation_options=ACT.tanh, aggregation_options=AGG.sum)
    genome = DefaultGenome(11, 3, node_gene=node, output_transform=ACT.tanh)
    algorithm = NEAT(genome, population, 20, survival_threshold=0.1, compatibility_threshold=1.0)
    pipeline = Timed(algorithm, BraxEnv("hopper", "mjx", max_step=EPISODE), seed, np.inf, generation_limit=10**6)
    pipeline.auto_run(pipeline.setup())
    print(f"  {watch}\n  best return in training {pipeline.best_fitness:.0f}")
    print(f"  seconds of each generation: {np.diff(watch.ends).round(2).tolist()}")
    return Speed(np.mean(np.diff(watch.ends)))


def tensorneat_with_our_solver(watch: Stopwatch, seed: int, population: int) -> Speed:
    """No setting of TensorNEAT gives this. It shows how much of our lead lies in the solver."""
    from neatgpu.environments.mjx_solver import COMPILER_OPTIONS, fit_for_a_graph

    flags = [f"--{name}={value}" for name, value in COMPILER_OPTIONS.items()]
    os.environ["XLA_FLAGS"] = " ".join([*os.environ.get("XLA_FLAGS", "").split(), *flags])
    with fit_for_a_graph():
        return tensorneat(watch, seed, population)


SYSTEMS = {system.__name__: system for system in (twin, neatgpu, tensorneat, tensorneat_with_our_solver)}


def timed(name: str, options: argparse.Namespace) -> Speed:
    print(name, flush=True)
    return SYSTEMS[name](Stopwatch(options.seconds), options.seed, options.population)


def in_a_new_process(name: str, options: argparse.Namespace) -> Speed:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(timed, name, options).result()


def main(options: argparse.Namespace) -> bool:
    from machine import hardware, verdict  # here, or each system's time would include importing neatgpu

    if options.only:
        return bool(in_a_new_process(options.only, options))
    compiled, own = in_a_new_process("twin", options), in_a_new_process("neatgpu", options)
    met = [verdict("90% of the bare step rate", own.share_of_bare >= 0.9)]
    if importlib.util.find_spec("tensorneat"):
        plain, changed = (
            own.generation_seconds / in_a_new_process(name, options).generation_seconds
            for name in ("tensorneat", "tensorneat_with_our_solver")
        )
        print(f"a generation takes {plain:.2f} of TensorNEAT's time, or {changed:.2f} if that has our solver")
        met.append(verdict("a generation no slower than TensorNEAT's", plain <= 1))
        lead = own.generation_seconds / plain / compiled.generation_seconds
        met.append(verdict(f"the twin's generation 100 times as fast as TensorNEAT's ({lead:.0f})", lead >= 100))
    else:
        print("TensorNEAT is left out, since it is not installed")
    print(hardware("cuda"))
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--population", type=int, default=1000)
    parser.add_argument("--only", choices=SYSTEMS)
    sys.exit(not main(parser.parse_args()))
