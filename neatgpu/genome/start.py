"""The first generation."""

import warnings

import numpy as np

from neatgpu.config.genetics import GenomeSettings, ValueSettings
from neatgpu.config.settings import Config
from neatgpu.errors import UsageError
from neatgpu.genome.aggregations import aggregation_code
from neatgpu.genome.attributes import NODE_ATTRIBUTES, Attribute
from neatgpu.genome.extension import attributes_in, configured_extension, field_of
from neatgpu.genome.genes import CONNECTION, Genes, extended, packed, plain_nodes, require_room
from neatgpu.genome.innovations import assign_innovations
from neatgpu.genome.rules import UNIFORM_REACH
from neatgpu.kernels.layout import Array

_MANY_INPUTS = 5000


def first_genes(config: Config, inputs: int, outputs: int, count: int, rng: np.random.Generator) -> Genes:
    """Random genomes for the first generation. Hidden nodes form one layer between the inputs and the outputs."""
    hidden = config.genome.hidden
    connect = _from_one_input if config.genome.start.startswith("one_input") else _between_layers
    connections, connection_counts = connect(config.genome, inputs, outputs, count, rng)
    connections["weight"] = _drawn(config.weight, len(connections), rng)

    nodes = np.tile(plain_nodes(outputs, hidden, config.genome.output_activation, config.genome.activation), count)
    nodes["aggregation"] = aggregation_code(config.genome.aggregation)
    for attribute in NODE_ATTRIBUTES:
        if attribute.evolves_under(config.encoding):
            nodes[attribute.name] = _drawn(attribute.settings_in(config), len(nodes), rng)
    plain = packed(inputs, outputs, connections, nodes, (connection_counts, np.full(count, outputs + hidden)))
    genes = extended(plain, configured_extension(config))
    for column in (genes.connections, genes.nodes):
        for attribute in attributes_in(column.dtype):
            column[field_of(attribute.name)] = _own_values(attribute, config, len(column), rng)
    return genes


def _own_values(attribute: Attribute, config: Config, count: int, rng: np.random.Generator) -> Array:
    if attribute.kind == "choice":
        return rng.integers(len(attribute.options), size=count)
    values = _drawn(attribute.settings_in(config), count, rng)
    return values.round() if attribute.kind == "integer" else values


def _drawn(settings: ValueSettings, count: int, rng: np.random.Generator) -> Array:
    if settings.distribution == "uniform":
        values = settings.mean + settings.std * rng.uniform(-UNIFORM_REACH, UNIFORM_REACH, count)
    else:
        values = rng.normal(settings.mean, settings.std, count)
    return values.clip(settings.low, settings.high)


def _between_layers(
    settings: GenomeSettings, inputs: int, outputs: int, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The connections of all genomes, and how many each has: all, some or none of those that a full start makes."""
    hidden, nodes = settings.hidden, outputs + settings.hidden
    first, last, middle = range(inputs), range(inputs, inputs + outputs), range(inputs + outputs, inputs + nodes)
    layers = [(first, middle), (middle, last), *[(first, last)] * (settings.direct or not hidden)]
    looped = range(inputs, inputs + nodes * (settings.recurrent and settings.self_loops))
    density = {"full": 1.0, "partial": settings.density, "unconnected": 0.0}[settings.start]
    possible = sum(len(below) * len(above) for below, above in layers) + len(looped)
    _check_size(inputs, count, count * (int(density * possible) + nodes) + possible, int(density * possible))

    template = _connections(layers, looped, inputs, nodes) if density else np.zeros(0, CONNECTION)
    if density in (0.0, 1.0):
        return np.tile(template, count), np.full(count, len(template))
    counts = rng.binomial(possible, density, count)
    return template[np.concatenate([np.sort(rng.choice(possible, size, replace=False)) for size in counts])], counts


def _check_size(inputs: int, count: int, genes: int, connections_each: int) -> None:
    """Refuse a start that does not fit. Where pixels make it so large, say what to do, even if it does fit."""
    if min(inputs, connections_each) < _MANY_INPUTS:
        return require_room(count, genes)
    advice = (
        f"with {inputs:,} inputs, each genome starts with {connections_each:,} connections; shrink the inputs, as "
        'the wrapper ResizeObservation does, or set genome.start = "partial" and a small genome.density'
    )
    try:
        require_room(count, genes)
    except UsageError as error:
        raise UsageError(f"{error}: {advice}") from None
    return warnings.warn(f"generations will be slow: {advice}", stacklevel=2)


def _from_one_input(
    settings: GenomeSettings, inputs: int, outputs: int, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The connections of all genomes, and how many each has, where each starts from one random input."""
    nodes = outputs + settings.hidden
    require_room(count, 2 * count * nodes)
    targets = range(inputs, inputs + (nodes if settings.start == "one_input_to_all" else outputs))
    sources, choices = np.unique(rng.integers(inputs, size=count), return_inverse=True)
    fans = np.stack([_connections([(range(i, i + 1), targets)], range(0), inputs, nodes) for i in sources])
    return fans[choices].ravel(), np.full(count, len(targets))


def _connections(layers: list[tuple[range, range]], looped: range, inputs: int, nodes: int) -> Array:
    """Genes in their order, between all places of each pair of layers, and from each looped place to itself."""
    sources = np.concatenate([*(np.repeat(below, len(above)) for below, above in layers), looped])
    connections = np.zeros(len(sources), CONNECTION)
    connections["source"], connections["enabled"] = sources, True
    connections["target"] = np.concatenate([*(np.tile(above, len(below)) for below, above in layers), looped])
    connections["recurrent"] = connections["source"] == connections["target"]
    assign_innovations(connections, np.concatenate([-1 - np.arange(inputs), np.arange(nodes)]))
    return connections[np.argsort(connections["innovation"])]
