"""What each input is worth: the score that a policy loses when that input is held at its mean."""

import dataclasses

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.genome.genome import Genome, genes_of, genome_from
from neatgpu.genome.population import Population
from neatgpu.genome.records import Node
from neatgpu.genome.surgery import with_input_held
from neatgpu.kernels.devices import to_host
from neatgpu.kernels.layout import Array
from neatgpu.policy.normalization import Normalization
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.episodic_task import EpisodicTask
from neatgpu.tasks.revisiting import Visit
from neatgpu.tasks.scoring import submit

_MOST_GENES = 2**21  # in one batch
_STEADY_STEPS = 1000


def scores_lost(visit: Visit, seeds: tuple[int, ...]) -> Array:
    """For each input, the policy's score less its score without that input, on the same episodes or test rows."""
    genome = visit.policy.genome.pruned()
    genes, lost = genes_of(genome, "genome"), np.zeros(genome.inputs)
    whole, means = _score_and_means(visit, seeds)
    used = np.unique(genes.connections["source"][genes.connections["source"] < genome.inputs])
    if genome.model is not None:
        _require_steady_constants(genome.model, means[used])
    size = max(1, _MOST_GENES // (len(genes.connections) + len(genes.nodes)))
    for inputs in (used[first : first + size] for first in range(0, len(used), size)):
        variants = [genome_from(with_input_held(genes, i, means[i])) for i in inputs.tolist()]
        lost[inputs] = whole - visit.score(Batch(variants), seeds, "test").fitness
    return np.where(np.isnan(lost), np.inf, lost)


def _require_steady_constants(model: str, values: Array) -> None:
    """An input is held by a node that has only a bias, and a model's neuron function may change such a node too."""
    if not len(values):
        return
    nodes = [Node(i, bias=value, activation="identity") for i, value in enumerate(values.tolist())]
    constants = Population([Genome(1, len(nodes), nodes, model=model)]).flatten()
    if (constants.forward(np.zeros((_STEADY_STEPS, 1, 1)), time_axis=0) != values.astype(np.float32)).any():
        raise UsageError(f"importance holds an input still with a constant node, which the model {model!r} changes")


def _score_and_means(visit: Visit, seeds: tuple[int, ...]) -> tuple[float, Array]:
    """The policy's score, and the means of its inputs: in those episodes, in the task's examples, or else 0."""
    (policy, task, _), means = visit, np.zeros(visit.task.inputs)
    trial = visit.trial(seeds, "test")
    if isinstance(task, EpisodicTask):
        own = policy.normalization or Normalization(means, means + 1, epsilon=0.0, limit=None)
        tracking = dataclasses.replace(trial, normalization=dataclasses.replace(own, count=0), track_observations=True)
        evaluation = submit(task, Batch(policy.genome), tracking).result()
        assert evaluation.normalization is not None
        means = own.apply(evaluation.normalization.mean)
    else:
        evaluation = visit.score(Batch(policy.genome), seeds, "test")
        if (examples := task.examples(trial)) is not None:
            means = np.asarray(to_host(examples.x), np.float64).reshape(-1, task.inputs).mean(axis=0)
    if not np.isfinite(evaluation.fitness[0]):
        raise UsageError(f"the policy scores {evaluation.fitness[0]} on {task.name}, so it has no score to lose")
    return float(evaluation.fitness[0]), means
