"""Who descends from whom. Only the ancestors of the living and of the champion are kept."""

from collections.abc import Iterable
from typing import NamedTuple

import networkx as nx
import numpy as np

from neatgpu.genome.population import NO_PARENT, Population
from neatgpu.kernels.layout import Array

BIRTH = np.dtype(
    [
        ("id", np.int64),
        ("parents", np.int64, 2),
        ("generation", np.int64),
        ("fitness", np.float64),
        ("species", np.int64),
        ("connections", np.int64),
    ]
)
_GENERATIONS_BETWEEN_PRUNINGS = 50


class Ancestry(NamedTuple):
    cohorts: tuple[Array, ...] = ()  # the BIRTH records of each generation
    newest_id: int = -1


def extended(
    ancestry: Ancestry, population: Population, generation: int, champion_id: int | None, resting: Iterable[int] = ()
) -> Ancestry:
    births = np.empty(len(population), BIRTH)
    births["id"], births["parents"], births["generation"] = population.ids, population.parents, generation
    births["fitness"], births["species"] = population.fitness, population.species
    births["connections"] = np.diff(population.flatten().connection_offsets)
    cohorts = (*ancestry.cohorts, births[population.ids > ancestry.newest_id])
    if generation % _GENERATIONS_BETWEEN_PRUNINGS == 0:
        cohorts = _ancestors(cohorts, {*population.ids.tolist(), *resting, _node_for(champion_id)})
    return Ancestry(cohorts, max(ancestry.newest_id, int(population.ids.max())))


def _node_for(champion_id: int | None) -> int:
    """The champion's node in the tree. A candidate that was in no generation has no id."""
    return NO_PARENT if champion_id is None else champion_id


def _ancestors(cohorts: tuple[Array, ...], wanted: set[int]) -> tuple[Array, ...]:
    kept = []
    for births in reversed(cohorts):
        kept.append(births[np.isin(births["id"], list(wanted))])
        wanted = wanted.difference(kept[-1]["id"].tolist()).union(kept[-1]["parents"].ravel().tolist())
    return tuple(births for births in reversed(kept) if len(births))


def family_tree(ancestry: Ancestry, champion_id: int | None) -> "nx.DiGraph[int]":
    """The champion and its ancestors as a graph.

    Edges lead from parent to child, and say whether the parent was the fitter one.
    """
    genome_id = _node_for(champion_id)
    tree: nx.DiGraph[int] = nx.DiGraph(champion=genome_id)
    for births in _ancestors(ancestry.cohorts, {genome_id}):
        for child, (fitter, other), generation, fitness, species, connections in births.tolist():
            finite = fitness if np.isfinite(fitness) else None
            tree.add_node(child, generation=generation, fitness=finite, species=species, connections=connections)
            for parent in {int(fitter), int(other)} & tree.nodes:
                tree.add_edge(parent, child, fitter=bool(parent == fitter))
    tree.add_node(genome_id)  # it may be older than the record
    return tree
