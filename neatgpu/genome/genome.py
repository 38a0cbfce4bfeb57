"""One individual, as users see it."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from neatgpu.config.settings import Config, checked_config
from neatgpu.errors import UsageError, describe, quantity, whole_number
from neatgpu.genome import records, surgery, topology
from neatgpu.genome.attributes import ATTRIBUTE_NAMES
from neatgpu.genome.breeding import NO_MATE, Matings, breed, with_split
from neatgpu.genome.distance import distance
from neatgpu.genome.document import opened_document, write_document
from neatgpu.genome.genes import Genes, copy_of, extension_of, joined
from neatgpu.genome.neat_python import section_from_live
from neatgpu.genome.records import Connection, Node
from neatgpu.genome.registry import find_attribute
from neatgpu.genome.rules import rules_of
from neatgpu.kernels.cpu.random import Purpose, derive_key
from neatgpu.storage.files import StrPath

MAX_INPUTS_OR_OUTPUTS = 2**20
Seed = int | np.random.Generator


class GenomeMetadata(NamedTuple):
    """What an evolution knew about a genome when it was read from its population."""

    id: int | None = None
    parents: tuple[int, ...] = ()
    fitness: float | None = None
    species: int | None = None


class Genome:
    """An immutable network: every edit returns a new genome. Genomes with equal genes are equal.

    `Genome(2, 1)` has the inputs -1 and -2, the output 0, and no connections.

    Args:
        inputs, outputs: How many it has of each, from 1 to 1,048,576.
        nodes: `Node` records for the hidden nodes, and for any output that should not have the defaults.
        connections: `Connection` records.
        model: The name of a model from `register_model`, for its neurons and weights to follow.
    """

    _genes: Genes
    _metadata = GenomeMetadata()

    def __init__(
        self,
        inputs: int,
        outputs: int,
        nodes: Iterable[Node] = (),
        connections: Iterable[Connection] = (),
        *,
        model: str | None = None,
    ) -> None:
        inputs, outputs = checked_sizes(inputs, outputs)
        nodes, connections = list(nodes), list(connections)
        records.check_ids(nodes, connections)
        given = {node.id for node in nodes}
        nodes += [Node(node_id) for node_id in range(-inputs, outputs) if node_id not in given]
        topology.check(inputs, (node.id for node in nodes), map(records.ends_of, connections))
        self._genes = records.genes_from(inputs, outputs, nodes, connections, model)

    def __repr__(self) -> str:
        hidden, connections = hidden_count(self), len(self._genes.connections)
        size = f"{hidden} hidden, {quantity(connections, 'connection')}"
        return f"<Genome {self.inputs} -> {self.outputs}, {size}{f', {self.model}' if self.model else ''}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Genome) and (self.nodes, self.connections) == (other.nodes, other.connections)

    def __hash__(self) -> int:
        return hash((self.nodes, self.connections))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the stored form, because another process may have given the activations other codes."""
        return Genome, (self.inputs, self.outputs), individual_section(self)

    def __setstate__(self, section: dict[str, Any]) -> None:
        restored = individual_from_section(section)
        self._genes, self._metadata = restored._genes, restored._metadata

    @property
    def inputs(self) -> int:
        """The number of inputs."""
        return self._genes.inputs

    @property
    def outputs(self) -> int:
        """The number of outputs."""
        return self._genes.outputs

    @property
    def model(self) -> str | None:
        """The name of the registered model that its neurons and weights follow, or None."""
        return extension_of(self._genes).model

    @functools.cached_property
    def nodes(self) -> tuple[Node, ...]:
        """The `Node` records of the inputs, the outputs, then the hidden nodes from the oldest to the newest."""
        return records.nodes_from(self._genes)

    @functools.cached_property
    def connections(self) -> tuple[Connection, ...]:
        """The `Connection` records in the order of their innovation numbers, disabled ones included."""
        return records.connections_from(self._genes)

    @property
    def id(self) -> int | None:
        """Its number, which is unique within its evolution, or None if it came from none. An elite keeps its id."""
        return self._metadata.id

    @property
    def parents(self) -> tuple[int, ...]:
        """The ids of its parents, the fitter first."""
        return self._metadata.parents

    @property
    def fitness(self) -> float | None:
        """Its fitness when it was read from its population, or None if it had not been scored."""
        return self._metadata.fitness

    @property
    def species(self) -> int | None:
        """The id of its species when it was read from its population, or None if it had none."""
        return self._metadata.species

    def add_node(
        self,
        connection: Connection | int,
        *,
        bias: float = 0.0,
        response: float = 1.0,
        activation: str = "tanh",
        aggregation: str = "sum",
    ) -> "Genome":
        """Disable a connection and bridge it with a new node, which becomes `nodes[-1]`.

        The way into the node has the weight 1, and the way out has the old weight.

        Args:
            connection: The connection, or its innovation number.
            bias, response, activation, aggregation: As for `Node`.
        """
        node = Node(0, bias=bias, response=response, activation=activation, aggregation=aggregation)
        fields = records.node_fields(node)
        return _validated(with_split(self._genes, self._index_of(connection), self._next_birth(), fields))

    def add_connection(
        self, source: int, target: int, weight: float = 1.0, *, enabled: bool = True, recurrent: bool = False
    ) -> "Genome":
        """Connect the node with the id `source` to the one with the id `target`.

        `weight`, `enabled` and `recurrent` are as for `Connection`.
        """
        new = Connection(source, target, weight, enabled=enabled, recurrent=recurrent, birth=self._next_birth())
        records.check_ids([], [new])
        self._check_topology(records.ends_of(new))
        return genome_from(surgery.with_connection(self._genes, new))

    def replace_node(self, node: Node | int, **changes: Any) -> "Genome":
        """Change the values of `node`, given itself or its id, as in `replace_node(0, bias=1.0)`.

        The `changes` may name `bias`, `response`, `time_constant`, `activation`, `aggregation` or a registered
        attribute.
        """
        old = self._own_node(node, ("output", "hidden"))
        new = _changed(old, changes, (*ATTRIBUTE_NAMES, "activation", "aggregation"))
        return genome_from(surgery.with_node_changed(self._genes, new))

    def replace_connection(self, connection: Connection | int, **changes: Any) -> "Genome":
        """Change the values of `connection`, given itself or its innovation number.

        The `changes` may name `weight`, `enabled` or a registered attribute.
        """
        index = self._index_of(connection)
        (old,) = records.connections_from(self._genes._replace(connections=self._genes.connections[[index]]))
        return genome_from(surgery.with_connection(self._genes, _changed(old, changes, ("weight", "enabled"))))

    def remove_node(self, node: Node | int) -> "Genome":
        """Remove a hidden `node`, given itself or its id, and its connections."""
        return _validated(surgery.without_node(self._genes, self._own_node(node, ("hidden",)).id))

    def remove_connection(self, connection: Connection | int) -> "Genome":
        """Remove `connection`, given itself or its innovation number."""
        return _validated(surgery.without_connection(self._genes, self._index_of(connection)))

    def pruned(self) -> "Genome":
        """The same network without disabled connections and nodes that reach no output."""
        return Genome(self.inputs, self.outputs, *topology.expressed(self.nodes, self.connections))

    def mutate(self, config: Config, *, seed: Seed) -> "Genome":
        """A child with the mutation that evolution applies under `config`. `seed` is an int or a NumPy `Generator`."""
        return self._child(self._genes, NO_MATE, config, seed)

    def crossover(self, other: "Genome", config: Config, *, seed: Seed) -> "Genome":
        """A child with this genome's structure, whose matching genes are drawn from this genome and from `other`.

        This one counts as the fitter. `config` and `seed` are as for `mutate`.
        """
        return self._child(joined([self._genes, self._genes_of_peer(other)]), 1, config, seed)

    def distance(self, other: "Genome", config: Config) -> float:
        """The compatibility distance to `other`, with the coefficients in the section `speciation` of `config`."""
        return distance(self._genes, self._genes_of_peer(other), checked_config(config).speciation)

    def validate(self) -> None:
        """Have networkx check for cycles, dangling ends and duplicates, and raise `UsageError` if it finds one.

        Loading a genome does this too, and so does every edit of its structure.
        """
        self._check_topology()

    def to_networkx(self) -> "nx.MultiDiGraph[int]":
        """A `MultiDiGraph` of every gene, with its fields as attributes. Edges are keyed by innovation number."""
        return topology.graph_of(self.nodes, self.connections)

    @classmethod
    def from_networkx(cls, graph: "nx.DiGraph[int]") -> "Genome":
        """The genome of a `graph` like that of `to_networkx`.

        Outputs need `kind="output"`, and the other attributes have their defaults. One that is neither a gene's field
        nor registered is left behind, with a warning.
        """
        return cls(*topology.parts_of(graph))

    @classmethod
    def from_neat_python(cls, genome: Any, config: Any) -> "Genome":
        """The network that a live neat-python `genome` expresses under `config`, which is its `neat.Config`."""
        return genome_from_section(section_from_live(genome, config))

    def _repr_svg_(self) -> str:
        """Draw the genome, for a notebook to show."""
        from neatgpu.genome.drawing import network_figure, svg_of

        return svg_of(network_figure(self.nodes, self.connections))

    def save(self, path: StrPath) -> None:
        """Write the genome to `path` as JSON."""
        write_document(path, {"genome": genome_section(self)})

    @classmethod
    def load(cls, path: StrPath) -> "Genome":
        """Read the genome at `path`, which is a saved genome, a saved policy or a run folder."""
        with opened_document(path) as document:
            return genome_from_section(document["genome"])

    def _check_topology(self, *added: records.Ends) -> None:
        ids = records.ids_by_place(self._genes).tolist()
        topology.check(self.inputs, ids, [*records.ends_from(self._genes), *added])

    def _next_birth(self) -> int:
        return int(self._genes.connections["birth"].max(initial=self._genes.nodes["birth"].max())) + 1

    def _index_of(self, connection: Connection | int) -> int:
        with contextlib.suppress(ValueError):
            if isinstance(connection, Connection):
                return records.ends_from(self._genes).index(records.ends_of(connection))
            numbers: list[int] = self._genes.connections["innovation"].tolist()
            return numbers.index(connection)
        raise UsageError(f"expected one of this genome's connections or its innovation, got {describe(connection)}")

    def _own_node(self, node: Node | int, kinds: tuple[str, ...]) -> Node:
        node_id = node.id if isinstance(node, Node) else node
        for own in self.nodes:
            if own.id == node_id and own.kind in kinds:
                return own
        raise UsageError(f"this genome has no {' or '.join(kinds)} node {describe(node_id)}")

    def _genes_of_peer(self, other: "Genome") -> Genes:
        return genes_of(other, "the other genome", (self.inputs, self.outputs))

    def _child(self, parents: Genes, mate: int, config: Config, seed: Seed) -> "Genome":
        matings = Matings(np.array([0]), np.array([mate]), np.array([mate == NO_MATE]))
        key = breeding_key(seed)
        return genome_from(
            copy_of(breed(parents, matings, rules_of(checked_config(config)), key, self._next_birth()), 0)
        )


def _validated(genes: Genes) -> Genome:
    genome = genome_from(genes)
    genome.validate()
    return genome


def _changed(gene: topology.Gene, changes: Mapping[str, Any], allowed: tuple[str, ...]) -> topology.Gene:
    own = {name: value for name, value in changes.items() if name not in allowed}
    for name in (name for name in own if not find_attribute(name)):
        known = f"{', '.join(allowed)}, and those of ng.register_attribute"
        raise UsageError(f"cannot change {name!r}; the fields that can change are {known}")
    built_in = {name: value for name, value in changes.items() if name in allowed}
    return dataclasses.replace(gene, **built_in, attributes={**gene.attributes, **own})


def breeding_key(seed: Seed) -> int:
    """The key of the random numbers for a mutation or a crossover that a user asks for."""
    number = seed.integers(2**63) if isinstance(seed, np.random.Generator) else whole_number("seed", seed)
    return derive_key(int(number), Purpose.BREED)


def hidden_count(genome: Genome) -> int:
    return len(genome._genes.nodes) - genome.outputs


def checked_sizes(inputs: object, outputs: object) -> tuple[int, int]:
    return (
        whole_number("inputs", inputs, low=1, high=MAX_INPUTS_OR_OUTPUTS),
        whole_number("outputs", outputs, low=1, high=MAX_INPUTS_OR_OUTPUTS),
    )


def genome_from(genes: Genes, metadata: GenomeMetadata = Genome._metadata) -> Genome:
    """Wrap packed genes that are known to be valid."""
    genome = Genome.__new__(Genome)
    genome._genes, genome._metadata = genes, metadata
    return genome


def genes_of(genome: object, name: str, sizes: tuple[int, int] | None = None) -> Genes:
    """The columns of something that a user says is a genome, of the given input and output counts."""
    if not isinstance(genome, Genome):
        raise UsageError(f"{name} must be an ng.Genome, got {describe(genome)}")
    if sizes not in (None, (genome.inputs, genome.outputs)):
        assert sizes is not None
        found = f"{genome.inputs} and {genome.outputs}"
        raise UsageError(
            f"{name} must have {quantity(sizes[0], 'input')} and {quantity(sizes[1], 'output')}, but has {found}"
        )
    return genome._genes


def genome_section(genome: Genome) -> dict[str, Any]:
    return {
        "inputs": genome.inputs,
        "outputs": genome.outputs,
        "nodes": list(map(_node_section, genome.nodes[genome.inputs :])),
        "connections": list(map(records.fields_of, genome.connections)),
    }


def _node_section(node: Node) -> dict[str, Any]:
    """A node's stored fields, without the usual time constant, so that releases which have none read the file."""
    return {name: value for name, value in records.fields_of(node).items() if (name, value) != ("time_constant", 1.0)}


def genome_from_section(section: Mapping[str, Any]) -> Genome:
    nodes = [Node(**fields) for fields in section["nodes"]]
    connections = [Connection(**fields) for fields in section["connections"]]
    return Genome(section["inputs"], section["outputs"], nodes, connections)


def individual_section(genome: Genome) -> dict[str, Any]:
    """A genome's stored form, with what its evolution knew about it."""
    metadata = {"id": genome.id, "parents": genome.parents, "fitness": genome.fitness, "species": genome.species}
    return genome_section(genome) | metadata


def individual_from_section(section: Mapping[str, Any]) -> Genome:
    metadata = GenomeMetadata(section["id"], tuple(section["parents"]), section["fitness"], section["species"])
    return genome_from(genome_from_section(section)._genes, metadata)
