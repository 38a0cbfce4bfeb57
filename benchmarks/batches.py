"""What a batch of parameter vectors costs beside its rollout alone, and `Population.mutate` beside a loop.

python benchmarks/batches.py --device cuda
"""

import argparse
import statistics
import sys
import time

import numpy as np

import neatgpu as ng
from neatgpu.environments.cartpole import cartpole
from neatgpu.policy.spaces import codec_of
from neatgpu.tasks.compiled_task import CompiledTask
from neatgpu.tasks.scoring import submit

from machine import hardware, verdict
from timing.genomes import balancer

VECTORS, EPISODES, ROUNDS = 10_000, 3, 31


def medians(works: dict, rounds: int = ROUNDS) -> dict[str, float]:
    """The milliseconds of each piece of work. They take turns, after one round to warm up."""
    times = {name: [] for name in works}
    for _ in range(rounds + 1):
        for name, work in works.items():
            started = time.perf_counter()
            work()
            times[name].append(1e3 * (time.perf_counter() - started))
    return {name: statistics.median(own[1:]) for name, own in times.items()}


def scoring(title: str, genome: ng.Genome, spread: float, device: str) -> bool:
    centre = ng.Population([genome]).flatten().parameters
    vectors = centre + spread * np.random.default_rng(0).standard_normal((VECTORS, len(centre)), np.float32)
    task, trial = CompiledTask(cartpole), ng.Trial(seeds=tuple(range(EPISODES)), device=device)
    # The same networks as ordinary genomes, which stay flattened and uploaded from one rollout to the next.
    genomes = ng.Population(list(ng.Batch(genome, vectors).population))
    networks, codec = genomes.flatten(), codec_of(task.inputs, task.action_space, None)
    times = medians(
        {
            "rollout alone": lambda: task.outcomes(networks, codec, trial).result(),
            "batch": lambda: submit(task, ng.Batch(genome, vectors), trial).result(),
        }
    )
    arguments = {"episodes": EPISODES, "device": device}
    times |= medians(
        {
            "ng.evaluate of flat genomes": lambda: ng.evaluate("CartPole-v1", genomes, **arguments),
            "ng.evaluate of the vectors": lambda: ng.evaluate("CartPole-v1", genome, parameters=vectors, **arguments),
        }
    )
    length = submit(task, ng.Batch(genome, vectors), trial).result().lengths.mean()
    print(f"{title}: {len(centre)} parameters, episodes of {length:.0f} steps on average")
    for name, milliseconds in times.items():
        print(f"  {name:<30}{milliseconds:8.3f} ms")
    ratio = times["batch"] / times["rollout alone"]
    return verdict(f"at most 1.2 times the rollout alone ({ratio:.2f})", ratio <= 1.2)


def mutation() -> bool:
    rng, config = np.random.default_rng(0), ng.Config()
    population = ng.Population([balancer(rng)] * VECTORS).mutate(config, seed=0)
    genomes = list(population)
    works = {
        "all": lambda: population.mutate(config, seed=1),
        "loop": lambda: [genome.mutate(config, seed=i) for i, genome in enumerate(genomes)],
    }
    times = medians(works, rounds=5)
    print(f"mutating {VECTORS:,} genomes: {times['all']:.1f} ms at once, {times['loop']:.0f} ms in a loop")
    ratio = times["loop"] / times["all"]
    return verdict(f"at least 20 times as fast as the loop ({ratio:.0f})", ratio >= 20)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    device = parser.parse_args().device
    print(hardware(device))
    linear = ng.Genome(4, 2, connections=[ng.Connection(-1 - i, j, 0.0) for i, j in np.ndindex(4, 2)])
    met = [
        scoring("random linear policies", linear, 1.0, device),
        scoring("samples around a balancing network", balancer(np.random.default_rng(0)), 0.003, device),
        mutation(),
    ]
    sys.exit(not all(met))
