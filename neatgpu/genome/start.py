"""The first generation."""

import numpy as np

from neatgpu.config.settings import Config, ValueSettings
from neatgpu.genome.attributes import NODE_ATTRIBUTES
from neatgpu.genome.genes import CONNECTION, Genes, packed, plain_nodes, require_room
from neatgpu.genome.innovations import assign_innovations
from neatgpu.genome.rules import UNIFORM_REACH
from neatgpu.kernels.activations import aggregation_code
from neatgpu.kernels.layout import Array


def first_genes(config: Config, inputs: int, outputs: int, count: int, rng: np.random.Generator) -> Genes:
    """Random genomes for the first generation. Hidden nodes form one layer between the inputs and the outputs."""
    hidden = config.genome.hidden
    density = {"full": 1.0, "partial": config.genome.density, "unconnected": 0.0}[config.genome.start]
    possible = hidden * (inputs + outputs) if hidden else inputs * outputs
    require_room(count, count * (int(density * possible) + outputs + hidden) + possible)

    template = _possible_connections(inputs, outputs, hidden) if density else np.zeros(0, CONNECTION)
    if 0.0 < density < 1.0:
        connection_counts = rng.binomial(possible, density, count)
        chosen = [np.sort(rng.choice(possible, size, replace=False)) for size in connection_counts]
        connections = template[np.concatenate(chosen)]
    else:
        connection_counts, connections = np.full(count, len(template)), np.tile(template, count)
    connections["weight"] = _drawn(config.weight, len(connections), rng)

    nodes = np.tile(plain_nodes(outputs, hidden, config.genome.output_activation, config.genome.activation), count)
    nodes["aggregation"] = aggregation_code(config.genome.aggregation)
    for attribute in NODE_ATTRIBUTES:
        if attribute.evolves_under(config.encoding):
            nodes[attribute.name] = _drawn(getattr(config, attribute.name), len(nodes), rng)
    return packed(inputs, outputs, connections, nodes, (connection_counts, np.full(count, outputs + hidden)))


def _drawn(settings: ValueSettings, count: int, rng: np.random.Generator) -> Array:
    if settings.distribution == "uniform":
        values = settings.mean + settings.std * rng.uniform(-UNIFORM_REACH, UNIFORM_REACH, count)
    else:
        values = rng.normal(settings.mean, settings.std, count)
    return values.clip(settings.low, settings.high)


def _possible_connections(inputs: int, outputs: int, hidden: int) -> Array:
    first, last, middle = np.split(np.arange(inputs + outputs + hidden), [inputs, inputs + outputs])
    layers = [(first, middle), (middle, last)] if hidden else [(first, last)]
    sources = np.concatenate([np.repeat(below, len(above)) for below, above in layers])
    connections = np.zeros(len(sources), CONNECTION)
    connections["source"], connections["enabled"] = sources, True
    connections["target"] = np.concatenate([np.tile(above, len(below)) for below, above in layers])
    assign_innovations(connections, np.concatenate([-1 - first, np.arange(outputs + hidden)]))
    return connections[np.argsort(connections["innovation"])]
