"""Where a fitted network goes wrong on the rows that score it, and what a constant answer would score there."""

from typing import Any

import numpy as np

from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population
from neatgpu.genome.records import Node
from neatgpu.policy.chunks import outputs_in_chunks
from neatgpu.policy.policy import Policy, schema_of
from neatgpu.policy.prediction import fitted
from neatgpu.policy.schema import Schema, class_indices, in_target_units
from neatgpu.tasks.dataset import Dataset, inputs_and_truth, scoring_rows
from neatgpu.tasks.task import Trial

_MOST_RESIDUALS, _MOST_TARGETS = 1000, 6


def diagnosis(dataset: Dataset, policy: Policy) -> dict[str, Any]:
    """Plain data: the `baseline`, and a classifier's `confusion` or a regression's `predicted` and `actual`."""
    schema, trial = fitted(schema_of(policy)), Trial(seeds=(0,), normalization=policy.normalization, stage="test")
    rows = scoring_rows(dataset, "test")
    rows = rows if schema.classes else rows[:: -(-len(rows) // _MOST_RESIDUALS)]
    inputs, truth = inputs_and_truth(dataset, rows, trial)
    outputs = np.concatenate([part[0] for _, part in outputs_in_chunks(Population([policy.genome]).flatten(), inputs)])
    found = {"baseline": float(dataset.evaluate(Population([_constant(dataset, schema, trial)]), trial).fitness[0])}
    if schema.classes:
        pairs, counts = np.unique(np.c_[truth, class_indices(outputs)], axis=0, return_counts=True)
        return found | {"confusion": np.c_[pairs, counts].tolist()}  # the true class, the predicted one, and the rows
    sides = {"predicted": outputs, "actual": truth}
    return found | {name: in_target_units(schema, own).T[:_MOST_TARGETS].tolist() for name, own in sides.items()}


def _constant(dataset: Dataset, schema: Schema, trial: Trial) -> Genome:
    """The network that always answers the commonest class of the training rows, or their mean, by their weights."""
    targets = np.asarray(dataset.examples(trial).target, np.float64)
    means = np.average(targets[:, : dataset.outputs], axis=0, weights=targets[:, -1] if schema.weighted else None)
    biases = means - 0.5 if schema.classes else means  # a classifier's means are the shares of its classes
    nodes = [Node(i, bias=bias, activation="identity") for i, bias in enumerate(biases.tolist())]
    return Genome(dataset.inputs, dataset.outputs, nodes)
