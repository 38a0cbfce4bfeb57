"""Short fixed-seed runs of every preset and task kind. tests/released/test_histories.py holds them to their record.

After a change that is meant to alter what a seed gives, record them again:

    python tests/seeded_runs.py tests/fixtures/histories.json
"""

import argparse
import functools
import hashlib
import importlib.metadata
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np

import neatgpu as ng

from support import ROOT, XOR_X, XOR_Y, linear, without_timings
from toy_batches import Pucks
from toy_envs import DRIFT, Cue, Echo

SHORT = {
    "population": 24,
    "limits": {"generations": 5, "stop_at": None},
    "validation": {"screening_episodes": 3, "episodes": 6, "test_episodes": 2},
    "ppo": {"steps": 200, "horizon": 50, "critic_width": 4, "hidden": 3, "epochs": 2, "minibatches": 4},
}
BRIEF_EPISODES = {"population": 8, "limits.generations": 3, "evaluation.max_steps": 20}
UNCOMPILED = BRIEF_EPISODES | {"evaluation.compiled": False}
NORMALIZED = {"evaluation.normalize": True, "genome.recurrent": True}
NO_COST = {"selection.connection_cost": 0.0}  # as in the runs that a release stopped halfway
HOUSES = ROOT / "tests/fixtures/dataset-v1/houses.csv"


class Case(NamedTuple):
    run: Callable[..., ng.Result]  # takes the device, and any further arguments of the run
    simulator: str | None = None  # the distribution that the episodes depend on


def evolving(task, preset=(), changes=None, simulator=None, **arguments):
    def run(device, **more):
        own = "dataset" if task is HOUSES else task if isinstance(task, str) else "default"
        config = ng.preset(preset or own, task).updated(SHORT).updated(changes or {})
        given = {"seed": 1, "device": device, "workers": 0, "progress": False, **arguments, **more}
        return ng.evolve(task, config=config, **given)

    return Case(run, simulator)


def tuning(source, task=None, changes=None):
    def run(device, **more):
        config = SHORT | {"limits.generations": 3} | (changes or {})
        return ng.finetune(source, task, config=config, seed=1, device=device, workers=0, progress=False, **more)

    return Case(run)


def closeness(policy, seed):
    return -abs(policy.forward([1.0, seed % 3])[0] - 0.3)


def xor_errors(networks):
    return -np.abs(networks.forward(XOR_X)[:, :, 0] - XOR_Y).sum(axis=1)


def far_from_the_last_best(population, archives, rng):
    best = population[[population.fitness.argmax()]]
    distances = np.abs(population.behaviours - archives.get("best", best).behaviours).sum(axis=1)
    archives["best"] = best
    return population.fitness + 0.1 * distances


class WholeWeights(ng.Encoding):
    def express(self, genomes, inputs, outputs, device="cpu"):
        return genomes.with_parameters(genomes.flatten().parameters.round())


def pucks(mode):
    return lambda num_envs: Pucks(num_envs, mode)


def pucks_on_the_device(device, **more):
    return evolving(functools.partial(Pucks, device=device), "hybrid", NORMALIZED).run(device, **more)


def twelve_cartpoles():
    return gym.make_vec("CartPole-v1", 12, vectorization_mode="sync")


HOOKS = {
    "mutation": lambda genome, rng: genome.mutate(ng.Config(), seed=rng),
    "distance": lambda a, b: abs(len(a.connections) - len(b.connections)) * 2.0,
    "selection": lambda fitness, species, rng: fitness.argsort(kind="stable")[12:],
}
TO_THE_TARGET = {"limits": {"generations": 12, "stop_at": "task"}}
TWINS = ["CartPole-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0"]
ROBOTS = ["HalfCheetah-v5", "Hopper-v5", "InvertedDoublePendulum-v5", "Swimmer-v5"]
POLES = ["double-pole", "double-pole-no-velocity"]
CASES = {
    "Pendulum-v1": evolving("Pendulum-v1", (), NO_COST),
    **{name: evolving(name) for name in [*TWINS, *POLES, "xor", "maze", "squares"]},
    **{name: evolving(name, (), UNCOMPILED, "mujoco") for name in ROBOTS},
    **{name: evolving(name, (), UNCOMPILED, "box2d") for name in ["BipedalWalker-v3", "LunarLander-v3"]},
    **{f"xor, {name}": evolving("xor", name) for name in ["paper", "hyperneat", "ctrnn", "pareto", "novelty"]},
    **{f"{name}, paper": evolving(name, "paper") for name in POLES},
    **{f"Pendulum-v1, {name}": evolving("Pendulum-v1", name, NO_COST) for name in ["hybrid", "ctrnn", "pareto"]},
    **{f"vector, {mode}": evolving(pucks(mode), "hybrid", NORMALIZED) for mode in ["NextStep", "SameStep", "Disabled"]},
    "maze, novelty": evolving("maze", "novelty"),
    "squares, hyperneat": evolving("squares", "hyperneat"),
    "CartPole-v1, to its target": evolving("CartPole-v1", (), TO_THE_TARGET),
    "CartPole-v1, hybrid, to its target": evolving("CartPole-v1", "hybrid", TO_THE_TARGET),
    "CartPole-v1, uncompiled": evolving("CartPole-v1", "hybrid", {"evaluation.compiled": False}),
    "Pendulum-v1, rare validation": evolving(
        "Pendulum-v1", (), NO_COST | {"validation.every": 3, "record.ancestry": True}
    ),
    "xor, Baldwinian": evolving("xor", (), {"learning": {"steps": 5, "inheritance": "baldwinian"}}),
    "xor, hooks": evolving("xor", **HOOKS),
    "xor, own ranking and encoding": evolving("xor", ranking=far_from_the_last_best, encoding=WholeWeights()),
    "own physics": evolving(DRIFT, ["hybrid", "novelty"], NORMALIZED),
    "Gymnasium, workers": evolving(Echo, ["hybrid", "novelty"], NORMALIZED, workers=2),
    "vector, on the device": Case(pucks_on_the_device),
    "vector, the MJX robots' preset": evolving(Pucks, "neatgpu/HopperMJX-v0"),
    "vector, choices": evolving(twelve_cartpoles, "novelty", {"evaluation.max_steps": 30}),
    "regression": evolving(HOUSES, env_args={"target": "price", "features": ["area", "age"]}),
    "classification": evolving(HOUSES, env_args={"target": "state", "features": ["area", "age"]}),
    "regression, hyperneat": evolving(HOUSES, "hyperneat", env_args={"target": "price", "features": ["area", "age"]}),
    "function": evolving(ng.FitnessFunction(closeness, inputs=2, outputs=1, noisy=True)),
    "function, batched": evolving(ng.FitnessFunction(xor_errors, inputs=2, outputs=1, batched=True)),
    "fine-tuning": tuning(ROOT / "tests/fixtures/run-v1", None, {"evaluation.normalize": True}),
    "fine-tuning, Gymnasium": tuning([ng.Genome(1, 2), linear(1, 2, [], [(-1, 0, 1)])], Cue),
    "fine-tuning, on target": tuning(ROOT / "tests/fixtures/run-v1", None, {"limits.stop_at": -5000.0}),
}


def digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def record_of(result):
    """Each generation's figures, and the run's end. JSON keeps every bit of a float."""
    genomes = [result.champion.genome, *result.population, *(member.policy.genome for member in result.front)]
    ending = ("solved", "stopped_by", "test_score", "validation_score", "test_steps")
    rows = without_timings(result)
    for row in rows:
        for name in ("species_scores", "coverage", "qd_score"):  # the record is older than these fields
            if row[name] is None:
                del row[name]
    return {
        "history": [" ".join(map(str, row.values())) for row in rows],
        "end": " ".join(str(getattr(result, name)) for name in ending),
        "genomes": digest([(each.nodes, each.connections, each.id, each.fitness, each.species) for each in genomes]),
    }


def arithmetic():
    """A digest of the library functions that runs go through, whose last bits differ between builds and processors."""
    rng = np.random.default_rng(0)
    x = np.concatenate([draw(size=999) for draw in (rng.normal, rng.gumbel, rng.logistic)])
    functions = (np.exp, np.tanh, np.sin, np.cos, np.sum, np.var, lambda z: np.log(z * z), lambda z: np.logaddexp(z, 0))
    by_numpy = [function(x.astype(kind)).tolist() for function in functions for kind in (np.float32, np.float64)]
    return digest([by_numpy, [[function(each) for each in x] for function in (math.exp, math.sin, math.atan)]])


def version_of(simulator):
    try:
        return simulator and importlib.metadata.version(simulator)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    runs = {
        name: record_of(case.run(options.device)) | {"simulator": version_of(case.simulator)}
        for name, case in CASES.items()
        if version_of(case.simulator) != "not installed"
    }
    options.out.write_text(json.dumps({"arithmetic": arithmetic(), "runs": runs}, indent=1) + "\n")
