"""Behaviours for tasks that describe none: what each network answers to the same few inputs."""

import dataclasses

import numpy as np

from neatgpu.genome.population import Population
from neatgpu.kernels.devices import to_host
from neatgpu.kernels.layout import Array
from neatgpu.tasks.task import Evaluation, Task, Trial, checked

_PROBES = 16


def evaluated(task: Task, population: Population, trial: Trial) -> Evaluation:
    """Checked, and with behaviours if the trial asks for them."""
    evaluation = checked(task.evaluate(population, trial), len(population))
    if not trial.behaviours or evaluation.behaviours is not None:
        return evaluation
    outputs = population.flatten().to(trial.device).forward(_probes(task, trial))
    return dataclasses.replace(evaluation, behaviours=outputs.reshape(len(population), -1))


def _probes(task: Task, trial: Trial) -> Array:
    """Some of the task's examples, or else standard normal rows that are the same in every run."""
    examples = task.examples(trial)
    if examples is None:
        return np.random.default_rng(0).standard_normal((_PROBES, task.inputs))
    rows = examples.x if hasattr(examples.x, "reshape") else np.asarray(examples.x)
    rows = rows.reshape(-1, task.inputs)
    return np.asarray(to_host(rows[:: -(-len(rows) // _PROBES)]))
