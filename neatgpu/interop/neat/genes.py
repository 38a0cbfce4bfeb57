"""Genes as neat-python's scripts read them: in dicts, each under its `key`."""

from collections.abc import Iterable
from typing import Any, NoReturn, TypeVar

from neatgpu.genome.genome import Genome
from neatgpu.genome.records import Connection, Node
from neatgpu.interop.neat.uncovered import StandIn, refuse

K = TypeVar("K")
G = TypeVar("G")


def refuse_edit(*arguments: object) -> NoReturn:
    refuse("editing genes in place", "assign an edited ng.Genome to genome.genome, as in docs/guides/neat-python.md")


class Genes(dict[K, G]):
    """A dict that refuses edits, which would not reach the genome. Its copies are plain dicts."""

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = refuse_edit

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _Keyed(StandIn):
    __setattr__ = __delattr__ = refuse_edit

    def __lt__(self: Any, other: Any) -> bool:
        return bool(self.key < other.key)


class NodeGene(_Keyed, Node):
    @property
    def key(self) -> int:
        return self.id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and Node(**vars(self)) == Node(**vars(other))

    __hash__ = Node.__hash__


class ConnectionGene(_Keyed, Connection):
    @property
    def key(self) -> tuple[int, int]:
        return self.source, self.target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Connection) and Connection(**vars(self)) == Connection(**vars(other))

    __hash__ = Connection.__hash__


class TwinKey(tuple[int, int]):
    """The ends of a recurrent connection beside a forward one. It unpacks like the other's key, and is not equal."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TwinKey) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


class TwinGene(ConnectionGene):
    @property
    def key(self) -> tuple[int, int]:
        return TwinKey(super().key)


def node_genes(genome: Genome) -> Genes[int, NodeGene]:
    return _by_key(NodeGene(**vars(node)) for node in genome.nodes[genome.inputs :])


def connection_genes(genome: Genome) -> Genes[tuple[int, int], ConnectionGene]:
    forward = {(each.source, each.target) for each in genome.connections if not each.recurrent}
    return _by_key(
        (TwinGene if each.recurrent and (each.source, each.target) in forward else ConnectionGene)(**vars(each))
        for each in genome.connections
    )


def _by_key(genes: Iterable[Any]) -> Genes[Any, Any]:
    return Genes((gene.key, gene) for gene in genes)
