"""A population of a few topologies, each with many parameter vectors."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from neatgpu.errors import UsageError, describe, quantity
from neatgpu.genome import flattening
from neatgpu.genome.genes import Genes, take
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Metadata, Population, columns_of, population_of
from neatgpu.genome.registry import registered_genes
from neatgpu.kernels.activations import registered_activations
from neatgpu.kernels.devices import array_module, is_gpu_array, to_device
from neatgpu.kernels.flat import FlatPopulation, networks_on, replicas_of
from neatgpu.kernels.layout import Array
from neatgpu.kernels.topologies import Replicas

_ORDER = "each row holds the weights and then the biases, as ng.Population([genome]).flatten().parameters does"


class ReplicatedPopulation(Population):
    """A population whose members repeat a few topologies with their own parameters.

    Its networks cost only their parameters. The genes are written when someone first reads a genome.
    """

    def __init__(self, distinct: Genes, replicas: Replicas, parameters: Array, metadata: Metadata) -> None:
        self._distinct, self._replicas, self._metadata = distinct, replicas, metadata
        self._networks: FlatPopulation = networks_on(replicas, parameters)

    def __len__(self) -> int:
        return len(self._replicas.owners)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer) or not len(chosen := np.arange(len(self))[index]):
            return super().__getitem__(index)
        replicas, parameters, used = self._replicas.selected(chosen, self._networks.parameters)
        return ReplicatedPopulation(take(self._distinct, used), replicas, parameters, self._metadata.of(chosen))

    @property
    def inputs(self) -> int:
        return self._distinct.inputs

    @property
    def outputs(self) -> int:
        return self._distinct.outputs

    @functools.cached_property
    def _genes(self) -> Genes:  # type: ignore[override]
        return flattening.with_parameters(take(self._distinct, self._replicas.owners), self._networks.parameters)


class Blueprint:
    """Topologies, each repeated so many times, that wait for their parameters."""

    def __init__(self, genomes: Genome | Population, counts: Sequence[int]) -> None:
        population = population_of(genomes)
        self._distinct, networks = columns_of(population)[0], population.flatten()
        self._replicas = replicas_of(networks, np.repeat(np.arange(len(counts)), counts))
        self.widths: list[int] = np.diff(networks.parameter_offsets).tolist()

    def filled(self, parameters: Array, metadata: Metadata) -> Population:
        """`parameters` has the networks' vectors end to end, on either device. It is neither checked nor copied."""
        return ReplicatedPopulation(self._distinct, self._replicas, parameters, metadata)


def topology_indices(population: Population) -> Array:
    """Which of its topologies each member of a replicated population has. Any other population counts as one."""
    if isinstance(population, ReplicatedPopulation):
        return population._replicas.owners
    return np.zeros(len(population), np.int64)


def replicated(genomes: Genome | Population, parameters: Any) -> Population:
    """One network for each row of `parameters`, which is a table for a genome, or a list of tables for a population."""
    tables = _tables(1 if isinstance(genomes, Genome) else len(genomes), parameters)
    counts = tuple(len(table) for table in tables)
    _, models, aggregations = registered_genes()
    code = *registered_activations().values(), *models.values(), *aggregations.values()
    blueprint = _blueprint(genomes, counts, code)
    names = ["parameters"] if len(tables) == 1 else [f"parameters[{i}]" for i in range(len(tables))]
    for name, table, width in zip(names, tables, blueprint.widths, strict=True):
        _require_width(name, table, width)
    vectors = [to_device(table, "cuda" if is_gpu_array(tables[0]) else "cpu").ravel() for table in tables]
    joined = array_module(tables[0]).concatenate(vectors) if len(vectors) > 1 else vectors[0]
    if not np.isfinite(joined).all():  # asked once, since each answer waits for the GPU
        for name, table in zip(names, tables, strict=True):
            _require_finite(name, table)
    return blueprint.filled(joined, Metadata())


@functools.lru_cache(2)  # a search's batch and its candidates take turns
def _blueprint(genomes: Genome | Population, counts: tuple[int, ...], code: tuple[object, ...]) -> Blueprint:
    """A search needs the same one again in its next generation, unless the registered functions have changed."""
    return Blueprint(genomes, counts)


def _tables(count: int, parameters: Any) -> list[Array]:
    """A float32 copy of each genome's table."""
    listed: Any = parameters if isinstance(parameters, Sequence) or getattr(parameters, "ndim", 0) == 3 else ()
    if count == 1 and not (len(listed) == 1 and _table(listed[0]).ndim == 2):
        listed = [parameters]
    if len(listed) != count:
        got = f"one of shape {parameters.shape}" if hasattr(parameters, "shape") else describe(parameters)
        raise UsageError(f"parameters must be a list of {quantity(count, 'table')}, one for each genome, got {got}")
    tables = list(map(_table, listed))
    for table in tables:
        if table.ndim != 2 or not len(table):
            advice = "; for a single vector, pass [vector]" * (table.ndim == 1)
            raise UsageError(
                f"parameters must have shape (vectors, n) with at least one row, got {table.shape}{advice}"
            )
    return tables


def _table(given: Any) -> Array:
    try:
        table: Array = given if is_gpu_array(given) else np.asarray(given)
    except (ValueError, TypeError):
        table = np.array(None)
    if table.dtype.kind not in "biuf":
        raise UsageError(f"parameters must be a rectangular array of numbers, got {describe(given)}")
    with np.errstate(over="ignore"):
        return table.astype(np.float32, order="C")


def _require_width(name: str, table: Array, width: int) -> None:
    if table.shape[1] != width:
        expected = f"({len(table)}, {width}), as the genome expresses {width} parameters"
        raise UsageError(f"{name} must have shape {expected}, got {table.shape}; {_ORDER}")


def _require_finite(name: str, table: Array) -> None:
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(to_device(table, "cpu")))[0]
        raise UsageError(f"{name} must be finite in float32, but row {row}, column {column} is not")
