"""Predicting from rows of data with a network that was fitted to a dataset."""

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.kernels.flat import FlatPopulation
from neatgpu.kernels.layout import Array
from neatgpu.policy.chunks import outputs_in_chunks
from neatgpu.policy.columns import columns_of
from neatgpu.policy.features import encoded
from neatgpu.policy.normalization import normalized
from neatgpu.policy.parts import PolicyParts
from neatgpu.policy.schema import Schema, class_indices, class_probabilities, in_target_units


def fitted(schema: Schema | None) -> Schema:
    """A policy's schema, or an error if it has none."""
    if schema is None:
        raise UsageError("this policy was not fitted to a dataset, so it has nothing to predict")
    return schema


def predictions(parts: PolicyParts, network: FlatPopulation, x: object) -> Array:
    outputs, classes = _outputs_for(parts, network, x), fitted(parts.schema).classes
    if classes:
        labels: Array = np.array(classes)[class_indices(outputs)]
        return labels
    values = in_target_units(parts.schema, outputs)
    return values[:, 0] if values.shape[1] == 1 else values


def probabilities(parts: PolicyParts, network: FlatPopulation, x: object) -> Array:
    if parts.schema is None or not parts.schema.classes:
        raise UsageError("only a classifier has probabilities, and this policy was not fitted to classes")
    return class_probabilities(_outputs_for(parts, network, x))


def _outputs_for(parts: PolicyParts, network: FlatPopulation, x: object) -> Array:
    table = fitted(parts.schema).table
    inputs = normalized(parts.normalization, encoded(table, columns_of("x", x, [column.name for column in table])))
    outputs = np.empty((len(inputs), network.outputs), np.float32)
    for chunk, part in outputs_in_chunks(network, inputs):
        outputs[chunk] = part[0]
    finite = np.isfinite(outputs).all(axis=1)
    if not finite.all():
        raise UsageError(f"the network overflows on row {finite.argmin()} (from 0) of the data")
    return outputs
