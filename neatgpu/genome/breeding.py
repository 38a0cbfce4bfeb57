"""Making children from parents, on all cores."""

from typing import Any, NamedTuple

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.genome.crossover import cross_connections, cross_nodes
from neatgpu.genome.flattening import flattening_of
from neatgpu.genome.genes import Genes, connections_of, copy_genome, copy_of, for_kernels, nodes_of, room_like, take
from neatgpu.genome.mutation import NEW_CONNECTIONS, NEW_NODES, mutate, split
from neatgpu.genome.own_operators import OwnRules, own_rules
from neatgpu.genome.paths import Walk, new_walk, walk_length
from neatgpu.genome.rules import OperatorRules
from neatgpu.kernels.cpu.jit import helper, kernel
from neatgpu.kernels.cpu.random import chance, restart
from neatgpu.kernels.cpu.threads import ParallelKernel, Plan, threads_for
from neatgpu.kernels.flat import FlatPopulation
from neatgpu.kernels.layout import Array

NO_MATE = -1
_DEFAULTS = Config()
_MOST_BYTES_AHEAD = 2**26


class Matings(NamedTuple):
    """The parents of a generation, with one entry for each child."""

    fitter: Array  # int64 index of the parent whose structure it takes
    mate: Array  # int64 index, or NO_MATE
    mutated: Array  # bool


class _Job(NamedTuple):
    parents: Genes
    children: Genes
    matings: Matings
    rules: OperatorRules
    own: OwnRules | None
    walk_length: int
    key: int
    birth: int


def breed(parents: Genes, matings: Matings, rules: OperatorRules, key: int, birth: int) -> Genes:
    """Make a child for each mating.

    Child `i` depends only on its parents, `key` and `i`. Its new genes are dated `birth`.
    """
    job, children = _job_for(parents, matings, rules, key, birth)
    _breed_range(job, len(children.spans), _cost_of(children))
    return children


def flat_children(
    parents: Genes, matings: Matings, rules: OperatorRules, key: int, birth: int
) -> Plan[tuple[Genes, FlatPopulation]]:
    """The plan to `breed` and then to flatten."""
    job, children = _job_for(parents, matings, rules, key, birth)
    breeding = _breed_range.step(job, len(children.spans), _cost_of(children))
    flattening = flattening_of(children, job.walk_length)
    return Plan([breeding, *flattening.steps], lambda: (children, flattening.result()))


def suits_breeding_ahead(parents: Genes) -> bool:
    """Whether several threads would breed as many children, and the memory for a further generation is small."""
    is_small = parents.connections.nbytes + parents.nodes.nbytes <= _MOST_BYTES_AHEAD
    return is_small and threads_for(len(parents.spans), _cost_of(parents)) > 1


def _job_for(parents: Genes, matings: Matings, rules: OperatorRules, key: int, birth: int) -> tuple[_Job, Genes]:
    children = room_like(parents, matings.fitter, NEW_CONNECTIONS, NEW_NODES)
    own, walk = own_rules(parents, rules.config or _DEFAULTS), walk_length(parents) + NEW_CONNECTIONS
    job = _Job(for_kernels(parents), for_kernels(children), matings, rules._replace(config=None), own, walk, key, birth)
    return job, children


def _cost_of(genes: Genes) -> int:
    return 25 * (len(genes.connections) + len(genes.nodes))


def with_split(genome: Genes, index: int, birth: int, attributes: dict[str, Any]) -> Genes:
    """A single genome with one connection split, and the new node's fields set to `attributes`."""
    grown = take(genome, np.zeros(1, np.int64), NEW_CONNECTIONS, NEW_NODES)
    node_id = _split(for_kernels(grown), index, own_rules(grown, _DEFAULTS), birth)
    child = copy_of(grown, 0)
    for field, value in attributes.items():
        child.nodes[field][child.nodes["id"] == node_id] = value
    return child


@kernel
def _split(grown: Genes, index: int, own: OwnRules | None, birth: int) -> int:
    return int(split(grown, 0, index, 1.0, own, birth).id)


@ParallelKernel
def _breed_range(job: _Job, start: int, stop: int) -> None:
    stream, walk = np.empty(1, np.uint64), new_walk(job.walk_length)
    for child in range(start, stop):
        _breed_child(job, child, stream, walk)


@helper
def _breed_child(job: _Job, child: int, stream: Array, walk: Walk) -> None:
    parents, children, mate = job.parents, job.children, job.matings.mate[child]
    restart(stream, job.key, child)
    copy_genome(parents, job.matings.fitter[child], children, child)
    if mate != NO_MATE:
        averaging = chance(stream, job.rules.average)
        connections, others = connections_of(children, child), connections_of(parents, mate)
        cross_connections(connections, others, job.rules, job.own, averaging, stream)
        cross_nodes(nodes_of(children, child), nodes_of(parents, mate), job.own, averaging, stream)
    if job.matings.mutated[child]:
        mutate(children, child, job.rules, job.own, job.birth, stream, walk)
