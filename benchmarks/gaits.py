"""Trained gaits for the robot benchmarks: linear policies from augmented random search, in the twins."""

from pathlib import Path

import numpy as np

import neatgpu as ng
from neatgpu.tasks.resolve import resolve_task
from neatgpu.tasks.scoring import submit

# The updates, and the bonus for staying alive. Training leaves that out, or standing still would be good enough.
ROBOTS = {
    "InvertedPendulum": (30, 0.0),
    "InvertedDoublePendulum": (150, 0.0),
    "Reacher": (300, 0.0),
    "Swimmer": (60, 0.0),
    "Hopper": (300, 1.0),
    "Walker2d": (600, 1.0),
    "HalfCheetah": (300, 0.0),
    "Ant": (400, 1.0),
}
_DIRECTIONS, _ELITE, _NOISE, _RATE = 64, 32, 0.025, 0.02


def task_of(robot: str, **settings) -> ng.Task:
    return resolve_task(f"{robot}-v5", ng.Config().updated({"evaluation": settings}).evaluation, {}, 1)


def gait(robot: str, folder: Path, device: str) -> ng.Policy:
    """The policy in the folder, which is trained first if it is not there."""
    file = folder / f"{robot}.json"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        _trained(robot, device).save(file)
    return ng.load(file)


def _trained(robot: str, device: str) -> ng.Policy:
    task, rng, (updates, bonus) = task_of(robot), np.random.default_rng(0), ROBOTS[robot]
    nodes = [ng.Node(output, activation="identity") for output in range(task.outputs)]
    links = [ng.Connection(source, output, 0.0) for output in range(task.outputs) for source in range(-task.inputs, 0)]
    genome = ng.Genome(task.inputs, task.outputs, nodes, links)
    weights, seen = np.zeros(len(links) + len(nodes)), ng.Normalization(np.zeros(task.inputs), np.ones(task.inputs))
    for update in range(updates):
        directions = rng.standard_normal((_DIRECTIONS, len(weights)))
        batch = ng.Batch(genome, weights + _NOISE * np.concatenate([directions, -directions]))
        trial = ng.Trial(seeds=(update,), device=device, normalization=seen, track_observations=True)
        found = submit(task, batch, trial).result()
        pairs, seen = (found.fitness - bonus * found.lengths[:, 0]).reshape(2, -1), found.normalization
        best = np.argsort(-pairs.max(axis=0))[:_ELITE]
        weights += _RATE / _ELITE * (pairs[0, best] - pairs[1, best]) @ directions[best] / (pairs[:, best].std() + 1e-9)
    trained = ng.Population([genome]).with_parameters(weights)[0]
    return ng.Policy(trained, task.observation_space, task.action_space, normalization=seen)
