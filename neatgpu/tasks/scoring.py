"""Scoring a batch on any task."""

import dataclasses

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.kernels.devices import to_host
from neatgpu.kernels.layout import Array
from neatgpu.kernels.pending import Pending, ready
from neatgpu.policy.normalization import Normalization
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.task import BatchTask, Evaluation, Task, Trial, checked

_PROBES = 16
_ROWS = ("fitness", "scores", "lengths", "solved", "behaviours", "objectives", "merit")


def prepare_trial(task: Task, trial: Trial) -> None:
    """Let a task prepare a trial whose networks are not yet bred."""
    if isinstance(task, BatchTask):
        task.prepare_trial(trial)


def submit(task: Task, batch: Batch, trial: Trial) -> Pending[Evaluation]:
    """Start to score a batch. The evaluation is checked, and has behaviours if the trial asks for them."""
    if isinstance(task, BatchTask):
        pending = task.submit(batch, trial)
    elif batch.normalizations is None:
        pending = ready(checked(task.evaluate(batch.population, trial), len(batch)))
    else:
        pending = ready(_by_normalization(task, batch, batch.normalizations, trial))
    if not trial.behaviours:
        return pending
    return pending.then(lambda evaluation: _with_behaviours(evaluation, task, batch, trial))


def with_episodes(evaluation: Evaluation, episodes: int) -> Evaluation:
    """The evaluation with a score and a length for each episode.

    Where a task tells none apart, its fitness stands for each.
    """
    scores, lengths = evaluation.scores, evaluation.lengths
    if scores is not None and lengths is not None:
        return evaluation
    if scores is None or scores.shape[1] == 1:
        scores = (evaluation.fitness[:, None] if scores is None else scores).repeat(episodes, axis=1)
    lengths = np.zeros(scores.shape, np.int32) if lengths is None else lengths
    return dataclasses.replace(evaluation, scores=scores, lengths=lengths)


def _by_normalization(task: Task, batch: Batch, own: tuple[Normalization, ...], trial: Trial) -> Evaluation:
    """Score the networks of each normalization apart, since a trial holds only one."""
    groups: dict[Normalization, list[int]] = {}
    for i, normalization in enumerate(own):
        groups.setdefault(normalization, []).append(i)
    parts = []
    for normalization, members in groups.items():
        terms = dataclasses.replace(trial, normalization=normalization, track_observations=False)
        parts.append(submit(task, Batch(batch.population[members]), terms).result())
    order = np.argsort(np.concatenate(list(groups.values())))
    rows = {name: _joined(name, parts)[order] for name in _ROWS if getattr(parts[0], name) is not None}
    return Evaluation(steps=sum(part.steps for part in parts), normalization=None, **rows)


def _joined(name: str, parts: list[Evaluation]) -> Array:
    try:
        return np.concatenate([np.asarray(to_host(getattr(part, name))) for part in parts])
    except ValueError:
        raise UsageError(f"Task.evaluate must return as many {name} for each genome in every call") from None


def _with_behaviours(evaluation: Evaluation, task: Task, batch: Batch, trial: Trial) -> Evaluation:
    """For a task that describes no behaviours, take what each network answers to the same few inputs."""
    if evaluation.behaviours is not None:
        return evaluation
    outputs = batch.population.flatten().to(trial.device).forward(_probes(task, trial))
    return dataclasses.replace(evaluation, behaviours=outputs.reshape(len(batch), -1))


def _probes(task: Task, trial: Trial) -> Array:
    """Some of the task's examples, or else standard normal rows that are the same in every run."""
    examples = task.examples(trial)
    if examples is None:
        return np.random.default_rng(0).standard_normal((_PROBES, task.inputs))
    rows = examples.x if hasattr(examples.x, "reshape") else np.asarray(examples.x)
    rows = rows.reshape(-1, task.inputs)
    return np.asarray(to_host(rows[:: -(-len(rows) // _PROBES)]))
