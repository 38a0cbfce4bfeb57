"""Adding to a flat layout what a user's model or aggregations need: attributes, and memory slots for the state."""

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.genome.aggregations import folds_among
from neatgpu.genome.extension import field_of
from neatgpu.genome.genes import Genes, extension_of
from neatgpu.genome.registry import model_named
from neatgpu.kernels.dynamics import NO_MODEL, Dynamics, Field, Model
from neatgpu.kernels.layout import AGGREGATIONS, CONNECTIONS, MEMORY, NEURONS, SUM, Array, Extras, Layout, weight_mask


def dynamics_in(genes: Genes, layout: Layout) -> Dynamics | None:
    """What the networks have of a user's code, if anything."""
    name, codes = extension_of(genes).model, layout.neurons["aggregation"]
    model, folds = NO_MODEL if name is None else model_named(name), folds_among(codes)
    if model.makes_terms:
        model.require_aggregations(AGGREGATIONS[code] for code in codes[(codes != SUM) & (codes < len(AGGREGATIONS))])
    return Dynamics(model, folds) if folds or name is not None else None


def with_extras(layout: Layout, genes: Genes, origins: Array, model: Model) -> Layout:
    """`origins` holds each parameter's gene. Only a model with attributes needs it."""
    sizes, is_weight = np.diff(layout.offsets, axis=0), weight_mask(layout)
    fed = layout.connection_neuron_i + np.repeat(layout.offsets[:-1, NEURONS], sizes[:, CONNECTIONS])
    of_connections = np.empty((len(fed), len(model.connection_attributes)), np.float32)
    of_neurons = np.empty((len(layout.neurons), len(model.node_attributes) + 1), np.float32)
    of_neurons[:, -1] = np.bincount(fed, minlength=len(of_neurons))
    if model is not NO_MODEL:
        _fill(of_connections, genes.connections, origins[is_weight], model.connection_attributes, model)
        _fill(of_neurons, genes.nodes, origins[~is_weight], model.node_attributes, model)
    extras = Extras(of_connections, of_neurons, model.connection_slots, len(model.node_state))
    added = sizes[:, CONNECTIONS] * extras.connection_slots + sizes[:, NEURONS] * extras.neuron_slots
    return _with_more_memory(layout, sizes, added)._replace(extras=extras)


def _fill(table: Array, column: Array, genes: Array, attributes: tuple[Field, ...], model: Model) -> None:
    for i, attribute in enumerate(attributes):
        if field_of(attribute.name) not in (column.dtype.names or ()):
            why = "these genomes were made before it did; build them again"
            raise UsageError(f"the model {model.name!r} reads the attribute {attribute.name!r}, but {why}")
        table[:, i] = column[field_of(attribute.name)][genes]


def _with_more_memory(layout: Layout, sizes: Array, added: Array) -> Layout:
    """The new slots follow each network's own. They remember themselves, as only the model's functions change them."""
    offsets, slots = layout.offsets.copy(), sizes[:, MEMORY] + added
    offsets[1:, MEMORY] = slots.cumsum()
    slot = np.arange(offsets[-1, MEMORY]) - np.repeat(offsets[:-1, MEMORY], slots)
    points = (layout.inputs + np.repeat(sizes[:, NEURONS], slots) + slot).astype(np.int32)
    points[slot < np.repeat(sizes[:, MEMORY], slots)] = layout.memory_points
    return layout._replace(offsets=offsets, memory_points=points)
