import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neatgpu as ng
from neatgpu.genome.distance import NO_MATCH, first_matches
from neatgpu.genome.population import columns_of

from support import grown, linear

PICKING, AVERAGING = ng.Config(crossover={"average": 0}), ng.Config(crossover={"average": 1})
FITTER = linear(2, 1, [5], [(-1, 0, 1.0), (-2, 0, 2.0), (-1, 5, 3.0), (5, 0, 4.0)]).replace_node(0, bias=1.0)
WEAKER = linear(2, 1, [6], [(-1, 0, 10.0), (-2, 0, 20.0), (-2, 6, 30.0), (6, 0, 40.0)]).replace_node(0, bias=3.0)


def weights(genome):
    return {(each.source, each.target): each.weight for each in genome.connections}


def test_matching_genes_are_averaged_and_the_rest_come_from_the_fitter():
    child = FITTER.crossover(WEAKER, AVERAGING, seed=0)
    assert weights(child) == {(-1, 0): 5.5, (-2, 0): 11.0, (-1, 5): 3.0, (5, 0): 4.0}
    assert [(node.id, node.bias) for node in child.nodes[2:]] == [(0, 2.0), (5, 0.0)]


def test_matching_genes_are_picked_evenly_and_independently():
    children = [FITTER.crossover(WEAKER, PICKING, seed=seed) for seed in range(800)]
    picks = [(weights(child)[-1, 0], weights(child)[-2, 0], child.nodes[2].bias) for child in children]
    assert set(picks) == {(a, b, bias) for a in (1, 10) for b in (2, 20) for bias in (1, 3)}
    assert all(65 < picks.count(pick) < 135 for pick in set(picks))


@pytest.mark.parametrize(
    ("in_fitter", "in_weaker", "keep_disabled", "share"),
    [
        (False, True, 0.75, 0.75),
        (True, False, 0.75, 0.75),
        (False, False, 0.75, 1),
        (True, True, 0.75, 0),
        (False, True, 0, 0),
    ],
)
def test_how_often_a_child_has_the_gene_disabled(in_fitter, in_weaker, keep_disabled, share):
    a, b = (ng.Genome(1, 1, connections=[ng.Connection(-1, 0, enabled=on)]) for on in (in_fitter, in_weaker))
    config = ng.Config(crossover={"keep_disabled": keep_disabled})
    disabled = [not a.crossover(b, config, seed=seed).connections[0].enabled for seed in range(2000)]
    assert sum(disabled) / 2000 == pytest.approx(share, abs=0.03 if 0 < share < 1 else 0)


@pytest.mark.parametrize(("enabled", "share"), [(False, 0.25), (True, 1)])
def test_a_gene_disabled_in_both_parents_can_be_revived(enabled, share):
    parent = ng.Genome(1, 1, connections=[ng.Connection(-1, 0, enabled=enabled)])
    config = ng.Config(crossover={"revive": 0.25})
    children = [parent.crossover(parent, config, seed=seed) for seed in range(1000)]
    assert sum(child.connections[0].enabled for child in children) / 1000 == pytest.approx(share, abs=0.04)


def test_parents_with_opposite_connections_give_no_cycle():
    a, b = (linear(1, 1, [5, 6], [(-1, 5, 1.0), (6, 0, 1.0), (*ends, 1.0)]) for ends in [(5, 6), (6, 5)])
    assert {a.crossover(b, PICKING, seed=seed) for seed in range(20)} == {a}


@given(st.integers(0, 1000), st.integers(0, 1000), st.booleans())
def test_genomes_from_different_runs_align_only_where_their_origin_is_the_same(first, second, recurrent):
    a, b = grown(first, recurrent=recurrent), grown(second, recurrent=recurrent)
    child = a.crossover(b, PICKING, seed=first)
    assert nx.utils.edges_equal(child.to_networkx().edges(keys=True), a.to_networkx().edges(keys=True), directed=True)
    assert nx.is_directed_acyclic_graph(nx.DiGraph((c.source, c.target) for c in child.connections if not c.recurrent))
    for own in child.connections:
        same_ends = [
            c
            for c in a.connections + b.connections
            if (c.source, c.target, c.recurrent) == (own.source, own.target, own.recurrent)
        ]
        assert own.weight in [each.weight for each in same_ends]


def test_parents_must_have_the_same_sizes():
    with pytest.raises(ng.UsageError, match="must have 2 inputs and 1 output, but has 3 and 2"):
        FITTER.crossover(grown(), PICKING, seed=0)


def test_distance_worked_by_hand():
    base = ng.Genome(3, 1, connections=[ng.Connection(-1, 0, 1.0), ng.Connection(-2, 0, 2.0)])
    a = base.add_connection(-3, 0)  # born 1: disjoint, as b has younger genes
    b = ng.Genome(3, 1, connections=[ng.Connection(-1, 0, 1.5), ng.Connection(-2, 0, 0.5)])
    b = b.add_node(b.connections[0])  # two links born 1: disjoint
    b = b.add_node(ng.Connection(b.connections[0].source, b.connections[0].target))  # two links born 2: excess
    coefficients = {"excess": 100, "disjoint": 10, "node": 1000, "weight": 0.5}
    config = ng.Config(speciation=coefficients)
    assert a.distance(b, config) == b.distance(a, config) == 2 * 100 + 3 * 10 + 2 * 1000 + 0.5 * (0.5 + 1.5) / 2
    assert a.distance(b, config.updated({"speciation.by_size": True})) == pytest.approx(2230 / 6 + 0.5)


@given(st.integers(0, 1000), st.integers(0, 1000))
def test_distance_counts_the_unmatched_connections(first, second):
    a, b, config = grown(first), grown(second), ng.Config(speciation={"weight": 0})
    assert a.distance(b, config) == len(weights(a).keys() ^ weights(b).keys())
    assert a.distance(a, ng.Config()) == 0


@pytest.mark.parametrize("changes", [{}, {"excess": 2, "node": 0.5}, {"by_size": True, "disjoint": 9}])
def test_each_genome_matches_the_first_of_many_representatives(changes):
    config = ng.Config(speciation=changes)
    genomes, rivals = (ng.Population(grown(first + i, i % 9) for i in range(30)) for first in (0, 100))
    distances = np.array([[genome.distance(rival, config) for rival in rivals] for genome in genomes])
    for threshold in np.quantile(distances, [0.01, 0.05, 0.3]):
        near = distances < threshold
        found = first_matches(
            columns_of(genomes)[0], np.arange(30), columns_of(rivals)[0], config.speciation, threshold
        ).result()
        assert found.tolist() == np.where(near.any(axis=1), near.argmax(axis=1), NO_MATCH).tolist()
