"""Whether the C export agrees with `policy.forward`, and what a Hopper champion scores and weighs as C.

    python benchmarks/c_export.py runs/pruning/Hopper-0.json

It needs gcc and arm-none-eabi-gcc.
"""

import argparse
import ctypes
import subprocess
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np

import neatgpu as ng
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.layout import AGGREGATIONS

from machine import verdict

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror"]
CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-Os"]
GENOMES, STEPS, EPISODES = 200, 10, 100
RELATIVE, ABSOLUTE = 2e-4, 2e-5  # as in the kernels' tests


def built(policy: ng.Policy, file: Path) -> ctypes.CDLL:
    ng.export(policy, file)
    subprocess.run(["gcc", *STRICT, "-O2", "-shared", "-fPIC", file, "-lm", "-o", file.with_suffix(".so")], check=True)
    return ctypes.CDLL(str(file.with_suffix(".so")))


def called(function, inputs: np.ndarray, size: int, state: ctypes.Array) -> np.ndarray:
    outputs = (ctypes.c_float * size)()
    function((ctypes.c_float * len(inputs))(*inputs), outputs, state)
    return np.array(outputs)


def new_state(policy: ng.Policy) -> ctypes.Array:
    return (ctypes.c_float * len(policy.genome.nodes))()


def random_policy(seed: int) -> ng.Policy:
    """Sixty mutations with every activation and aggregation. Odd seeds are recurrent."""
    rates = {"add_node": 0.3, "add_connection": 0.9, "activation": 0.2, "aggregation": 0.2}
    small, rng = {"low": -1, "high": 1, "power": 0.5}, np.random.default_rng(seed)
    mutation = rates | {"activations": list(BUILT_IN), "aggregations": AGGREGATIONS}
    config = ng.Config(mutation=mutation, genome={"recurrent": seed % 2 == 1}, weight=small, bias=small)
    genome = ng.Genome(3, 2)
    for _ in range(60):
        genome = genome.mutate(config, seed=rng)
    return ng.Policy(genome, normalization=ng.Normalization(rng.normal(size=3), rng.uniform(0.5, 2, 3)))


def random_genomes(folder: Path, first: int) -> None:
    agreeing, activations = 0, set()
    for seed in range(first, first + GENOMES):
        policy = random_policy(seed)
        library, state = built(policy, folder / f"{seed}.c"), new_state(policy)
        steps = np.random.default_rng(seed).normal(size=(STEPS, 3)).astype(np.float32)
        found, expected = [called(library.neat_forward, x, 2, state) for x in steps], list(map(policy.forward, steps))
        close = np.isclose(found, expected, RELATIVE, ABSOLUTE, equal_nan=True)
        if not close.all():
            print(f"genome {seed}: {np.array(found)[~close][0]} for {np.array(expected)[~close][0]}")
        agreeing += close.all()
        activations |= {node.activation for node in policy.genome.pruned().nodes[3:]}
    verdict(f"{agreeing} of {GENOMES} agree, with {len(activations)} activations", agreeing == GENOMES)


def episode(env: gym.Env, act, seed: int) -> float:
    (observation, _), total, ended = env.reset(seed=seed), 0.0, False
    while not ended:
        observation, reward, terminated, truncated, _ = env.step(act(observation))
        total, ended = total + reward, terminated or truncated
    return total


def hopper(policy: ng.Policy, folder: Path) -> None:
    library, env, scores = built(policy, folder / "hopper.c"), gym.make("Hopper-v5"), []
    for seed in range(EPISODES):
        policy.reset()
        state = new_state(policy)
        actors = policy.act, lambda x, state=state: called(library.neat_act, x, 3, state).astype(np.float32)
        scores.append([episode(env, act, seed) for act in actors])
    (own, exported), error = np.mean(scores, axis=0), np.diff(scores).std() / EPISODES**0.5
    verdict(f"the policy scores {own:.1f} and its C {exported:.1f} (± {error:.2g})", abs(exported - own) <= 3 * error)
    subprocess.run(["arm-none-eabi-gcc", *STRICT, *CORTEX_M4, "-c", "hopper.c"], cwd=folder, check=True)
    size = int(subprocess.check_output(["arm-none-eabi-size", folder / "hopper.o"]).split()[9])
    verdict(f"{len(policy.genome.pruned().connections)} connections take {size:,} bytes on a Cortex-M4", size < 4000)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("champion", type=Path, help="a saved champion of Hopper-v5")
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        random_genomes(Path(folder), arguments.first_seed)
        hopper(ng.load(arguments.champion), Path(folder))
