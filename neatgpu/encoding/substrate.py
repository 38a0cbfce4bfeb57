"""The nodes of a HyperNEAT network, their places in space, and the connections that may join them."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from neatgpu.config.variants import HyperNEATSettings
from neatgpu.errors import UsageError, quantity
from neatgpu.genome.genes import CONNECTION, require_room
from neatgpu.genome.innovations import assign_innovations
from neatgpu.kernels.layout import Array


class Substrate(NamedTuple):
    """The nodes of a HyperNEAT network, by place: the inputs, the outputs, then the hidden layers.

    A node's id is its place less the inputs.
    """

    points: Array  # (places, dimensions)
    layers: Array  # of each place
    connections: Array  # CONNECTION, in the order of their innovation numbers


def dimensions(settings: HyperNEATSettings) -> int:
    return len(settings.coordinates[0][0]) if settings.coordinates else 3 if settings.columns else 2


def layer_sizes(settings: HyperNEATSettings, inputs: int, outputs: int) -> list[int]:
    sizes = list(map(len, settings.coordinates)) or [inputs, *settings.hidden, outputs]
    if (sizes[0], sizes[-1]) != (inputs, outputs):
        found = f"{quantity(sizes[0], 'input')} and {quantity(sizes[-1], 'output')}"
        raise UsageError(f"hyperneat.coordinates places {found}, but the networks need {inputs} and {outputs}")
    return sizes


def substrate_of(settings: HyperNEATSettings, inputs: int, outputs: int) -> Substrate:
    sizes = layer_sizes(settings, inputs, outputs)
    pairs = settings.links or tuple(itertools.pairwise(range(len(sizes))))
    require_room(1, sum(sizes) + sum(sizes[source] * sizes[target] for source, target in pairs))
    given = settings.coordinates or [
        _laid_out(size, height, settings.columns) for size, height in zip(sizes, _spread(len(sizes)), strict=True)
    ]
    order = [0, len(sizes) - 1, *range(1, len(sizes) - 1)]
    layers = np.repeat(order, [sizes[layer] for layer in order])
    connections = np.concatenate(
        [_all_connections(layers, source, target) for source, target in pairs], dtype=CONNECTION
    )
    assign_innovations(connections, np.concatenate([-1 - np.arange(inputs), np.arange(len(layers) - inputs)]))
    points = np.concatenate([np.asarray(given[layer], np.float64) for layer in order])
    return Substrate(points, layers, connections[np.argsort(connections["innovation"])])


def _spread(count: int) -> Array:
    return np.linspace(-1, 1, count) if count > 1 else np.zeros(1)


def _laid_out(size: int, height: float, columns: int | None) -> Array:
    """The coordinates of a layer: a row, or with `columns` a grid that is filled row by row."""
    if columns is None:
        return np.column_stack([_spread(size), np.full(size, height)])
    row, column = np.divmod(np.arange(size), columns)
    x, y = _spread(min(size, columns))[column], _spread(math.ceil(size / columns))[row]
    return np.column_stack([x, y, np.full(size, height)])


def _all_connections(layers: Array, source: int, target: int) -> Array:
    sources, targets = np.meshgrid(np.flatnonzero(layers == source), np.flatnonzero(layers == target))
    connections = np.zeros(sources.size, CONNECTION)
    connections["source"], connections["target"] = sources.ravel(), targets.ravel()
    connections["enabled"], connections["recurrent"] = True, source >= target
    return connections
