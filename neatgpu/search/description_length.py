"""What a network costs as a model of a dataset: its errors and its size, both in nats."""

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.genome.scores import comparable
from neatgpu.kernels.flat import FlatPopulation, layout_of
from neatgpu.kernels.layout import Array

_LEAST_ERROR = 1e-3  # of a standardised target. Data without noise would otherwise pay for any connection
_MOST_ROWS = 2000  # a huge table would pay for gains too small to matter
_HIDDEN_DECAY = 0.1  # as a share of the direct one. A sharp bend takes large weights


def hidden_counts(networks: FlatPopulation) -> Array:
    return np.diff(networks.neuron_offsets) - networks.outputs


def counted(rows: float) -> float:
    """How many rows share the price of a network."""
    return min(rows, _MOST_ROWS)


def decays(networks: FlatPopulation, config: Config) -> Array:
    """For each connection, the precision of the Gaussian prior on its weight."""
    firsts, inputs = networks.neuron_offsets[:-1], networks.inputs
    is_output = np.zeros(networks.neuron_offsets[-1], bool)
    is_output[firsts[:, None] + layout_of(networks).output_points - inputs] = True
    fed = np.repeat(firsts, np.diff(networks.connection_offsets)) + networks.connection_neuron_i
    return config.sparse.decay * np.where((networks.connection_points < inputs) & is_output[fed], 1.0, _HIDDEN_DECAY)


def error_length(loss: Array, is_regression: bool, outputs: int) -> Array:
    """A row's negative log-likelihood, but for a constant. A regression's noise is Gaussian, of the fitted size."""
    return outputs / 2 * np.log(loss + _LEAST_ERROR) if is_regression else loss


def brevity(networks: FlatPopulation, errors: Array, rows: float, config: Config) -> Array:
    """Minus the description length for each of `rows` rows, so that higher is better."""
    settings, connections = config.sparse, np.diff(networks.connection_offsets)
    owners = np.repeat(np.arange(len(networks)), connections)
    squares = np.bincount(owners, decays(networks, config) * networks.weights.astype(np.float64) ** 2, len(networks))
    node = settings.node * np.log1p(networks.inputs)  # with more inputs to pick from, a node fits more by chance
    size = settings.connection * connections + node * hidden_counts(networks) + squares / 2
    return comparable(-errors - size / counted(rows) - config.selection.connection_cost * connections)
