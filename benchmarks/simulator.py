"""Brax's Hopper in MJX: neatgpu beside the bare simulator, and beside TensorNEAT if that is installed.

python benchmarks/simulator.py --seconds 180

Each system has a new process, and its time counts from that one's start, so it includes compiling.
"""

import argparse
import importlib.util
import statistics
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import psutil

TASK, EPISODE = "neatgpu/HopperMJX-v0", 1000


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
    """Keeps the seeds and the actions of every batch."""

    def __init__(self, env: gym.vector.VectorEnv, batches: list) -> None:
        super().__init__(env)
        self._batches = batches

    def reset(self, *, seed=None, options=None):
        self._batches.append((self.env, seed, []))
        return self.env.reset(seed=seed)

    def step(self, actions):
        self._batches[-1][2].append(actions)
        return self.env.step(actions)


def replayed(env: gym.vector.VectorEnv, seeds: list[int], actions: list) -> float:
    """The seconds of a batch without networks. What a step costs depends on the actions."""
    env.reset(seed=seeds)[0].block_until_ready()
    began = time.perf_counter()
    for each in actions:
        observations = env.step(each)[0]
    observations.block_until_ready()
    return time.perf_counter() - began


def neatgpu(watch: Stopwatch, seed: int, population: int) -> None:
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
    steps, seconds = np.array(lengths[1:]), np.diff(watch.ends)
    print(f"neatgpu on {result.device}: {watch}")
    print(f"  return {result.test_score:.0f} on fresh episodes; best in training {result.history[-1].best_fitness:.0f}")
    print(f"  {1e3 * seconds.sum() / steps.sum():.2f} ms for each step of training, with breeding and validation")
    print(f"  seconds of each generation: {seconds.round(2).tolist()}\n  their steps: {steps.tolist()}", flush=True)
    bare, own = replayed(*training), seconds[-1] - result.history[-1].validate_seconds
    validation = statistics.mean(row.validate_seconds for row in result.history[1:])
    print(f"  the last: {own:.2f} s; bare: {bare:.2f} s, or {population * steps[-1] / bare:,.0f} steps a second")
    print(f"  share of the bare rate: {bare / own:.1%}, or {bare / (own + validation):.1%} with the mean validation")


def tensorneat(watch: Stopwatch, seed: int, population: int) -> None:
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
    print(f"TensorNEAT: {watch}\n  best return in training {pipeline.best_fitness:.0f}")
    print(f"  seconds of each generation: {np.diff(watch.ends).round(2).tolist()}")


SYSTEMS = {"neatgpu": neatgpu, "tensorneat": tensorneat}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--population", type=int, default=1000)
    parser.add_argument("--only", choices=SYSTEMS)
    options = parser.parse_args()
    if options.only:
        SYSTEMS[options.only](Stopwatch(options.seconds), options.seed, options.population)
    else:
        for name in SYSTEMS:
            if importlib.util.find_spec(name):
                subprocess.run([sys.executable, *sys.argv, "--only", name], check=True)
            else:
                print(f"{name} is left out, since it is not installed")
