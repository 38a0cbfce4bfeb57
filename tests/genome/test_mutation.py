import statistics

import networkx as nx
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neatgpu as ng
from neatgpu.genome.genome import genes_of
from neatgpu.genome.paths import depends_on, new_walk, walk_length

from support import grown, linear, only, restless

SEEDS = st.integers(0, 2**32)
ONE_LINK = ng.Genome(1, 1, connections=[ng.Connection(-1, 0, 0.7)])


def forward_graph(genome):
    graph = nx.DiGraph((each.source, each.target) for each in genome.connections if not each.recurrent)
    graph.add_nodes_from(node.id for node in genome.nodes)
    return graph


def wiring(genome):
    return {(each.source, each.target, each.recurrent): (each.weight, each.enabled) for each in genome.connections}


def children(genome, config, count=500):
    return [genome.mutate(config, seed=seed) for seed in range(count)]


def test_a_share_of_children_has_all_its_values_mutated_and_the_rest_none():
    parent = linear(2, 1, [], [(-1, 0, 0.5), (-2, 0, 0.5)])
    mutants = children(parent, only({"weight.rate": 1, "mutation.values": 0.3}))
    changed = [sum(each.weight != 0.5 for each in child.connections) for child in mutants]
    assert set(changed) == {0, 2}
    assert changed.count(2) / len(changed) == pytest.approx(0.3, abs=0.06)


def test_uniform_values_keep_their_standard_deviation():
    config = only({"weight": {"distribution": "uniform", "rate": 1, "replace": 0, "power": 2, "std": 2, "mean": 0.7}})
    first = ng.Evolution(config.updated({"population": 500}), inputs=1, outputs=1, seed=0).ask()
    for genomes in (first, children(ONE_LINK, config)):
        offsets = np.array([genome.connections[0].weight - 0.7 for genome in genomes])
        assert (offsets.min(), offsets.max(), offsets.std()) == pytest.approx((-(12**0.5), 12**0.5, 2), abs=0.15)


def test_adding_a_node_splits_the_connection():
    child = ONE_LINK.mutate(only({"mutation.add_node": 1, "genome.activation": "relu"}), seed=0)
    new = child.nodes[-1]
    assert (new.kind, new.bias, new.response, new.activation) == ("hidden", 0.0, 1.0, "relu")
    assert wiring(child) == {
        (-1, 0, False): (0.7, False),
        (-1, new.id, False): (1.0, True),
        (new.id, 0, False): (0.7, True),
    }


@pytest.mark.parametrize(("low", "high", "weight_in"), [(-0.75, 0.75, 0.75), (2, 3, 2), (-3, -2, -2)])
def test_the_way_into_a_new_node_keeps_to_the_weight_bounds(low, high, weight_in):
    parent = ONE_LINK.replace_connection(ONE_LINK.connections[0], weight=low)
    child = parent.mutate(only({"mutation.add_node": 1, "weight.low": low, "weight.high": high}), seed=0)
    new = child.nodes[-1].id
    assert (wiring(child)[-1, new, False], wiring(child)[new, 0, False]) == ((weight_in, True), (low, True))


def test_splitting_a_recurrent_connection_keeps_one_delay():
    child = linear(1, 1, [], [(0, 0, 0.5, True)]).mutate(only({"mutation.add_node": 1}), seed=0)
    new = child.nodes[-1].id
    assert wiring(child) == {(0, 0, True): (0.5, False), (0, new, True): (1.0, True), (new, 0, False): (0.5, True)}


def test_only_enabled_connections_are_split():
    genome = ng.Genome(2, 1, connections=[ng.Connection(-1, 0, enabled=False), ng.Connection(-2, 0)])
    assert set(children(genome, only({"mutation.add_node": 1}), 20)) == {genome.add_node(ng.Connection(-2, 0))}
    dormant = genome.remove_connection(ng.Connection(-2, 0))
    assert dormant.mutate(only({"mutation.add_node": 1}), seed=0) == dormant


def test_adding_a_connection_finds_exactly_the_legal_ones():
    genome = linear(1, 1, [5, 6], [(-1, 5, 1.0), (5, 6, 1.0), (6, 0, 1.0)])
    added = {end for child in children(genome, only({"mutation.add_connection": 1}), 100) for end in wiring(child)}
    assert added - set(wiring(genome)) == {(-1, 6, False), (-1, 0, False), (5, 0, False)}


def test_a_recurrent_genome_gains_loops():
    config = only({"mutation": {"add_connection": 1, "recurrent_share": 1}, "genome.recurrent": True})
    assert set(wiring(ONE_LINK.mutate(config, seed=0))) == {(-1, 0, False), (0, 0, True)}


def test_deleting_a_node_takes_its_connections_and_spares_the_outputs():
    genome, config = linear(1, 1, [5], [(-1, 5, 1.0), (5, 0, 2.0), (-1, 0, 3.0)]), only({"mutation.delete_node": 1})
    assert genome.mutate(config, seed=0) == linear(1, 1, [], [(-1, 0, 3.0)])
    assert ONE_LINK.mutate(config, seed=0) == ONE_LINK


def test_deleting_and_toggling_a_connection():
    assert ONE_LINK.mutate(only({"mutation.delete_connection": 1}), seed=0) == ng.Genome(1, 1)
    off = ONE_LINK.mutate(only({"mutation.toggle": 1}), seed=0)
    assert wiring(off) == {(-1, 0, False): (0.7, False)}
    assert off.mutate(only({"mutation.toggle": 1}), seed=0) == ONE_LINK


@pytest.mark.parametrize("kind", ["weight", "bias", "response"])
def test_values_move_at_their_rate_and_power_and_within_their_bounds(kind):
    def values(settings):
        genomes = [ONE_LINK, *children(ONE_LINK, only({kind: settings}), 1000)]
        return np.array([getattr((each.connections if kind == "weight" else each.nodes)[-1], kind) for each in genomes])

    start, *moved = values({"rate": 0.6, "power": 0.2, "replace": 0})
    steps = np.array([value - start for value in moved if value != start])
    assert (len(steps), steps.mean(), steps.std()) == (
        pytest.approx(600, abs=50),
        pytest.approx(0, abs=0.03),
        pytest.approx(0.2, abs=0.02),
    )
    replaced = values({"rate": 1, "replace": 1, "mean": 9, "std": 0.5})[1:]
    assert (replaced.mean(), replaced.std()) == (pytest.approx(9, abs=0.06), pytest.approx(0.5, abs=0.05))
    bounded = values({"rate": 1, "power": 50, "low": -2, "high": 3})[1:]
    assert (bounded.min(), bounded.max()) == (-2, 3)


def test_only_hidden_nodes_change_their_functions():
    functions = {"activation": 1, "activations": ["relu", "sin"], "aggregation": 1, "aggregations": ["max", "mean"]}
    offspring = children(linear(1, 1, [5], []), only({"mutation": functions}), 50)
    assert {(child.nodes[2].activation, child.nodes[2].aggregation) for child in offspring} == {
        (activation, aggregation) for activation in ("relu", "sin") for aggregation in ("max", "mean")
    }
    assert {(child.nodes[1].activation, child.nodes[1].aggregation) for child in offspring} == {("identity", "sum")}


def node_values(field):
    return lambda old, new: any(
        getattr(node, field) not in {getattr(each, field) for each in old.nodes} for node in new.nodes
    )


def node_ids(genome):
    return {node.id for node in genome.nodes}


def links_among(genome, ids):
    return {key for key in wiring(genome) if {key[0], key[1]} <= ids}


APPEARS = {
    "mutation.add_node": lambda old, new: node_ids(new) - node_ids(old),
    "mutation.delete_node": lambda old, new: node_ids(old) - node_ids(new),
    "mutation.add_connection": lambda old, new: links_among(new, node_ids(old)) - set(wiring(old)),
    "mutation.delete_connection": lambda old, new: links_among(old, node_ids(new)) - set(wiring(new)),
    "mutation.toggle": lambda old, new: node_ids(new) == node_ids(old) and not all(c.enabled for c in new.connections),
    "mutation.recurrent_share": lambda old, new: any(each.recurrent for each in new.connections),
    "genome.recurrent": lambda old, new: any(each.recurrent for each in new.connections),
    "mutation.activation": node_values("activation"),
    "mutation.aggregation": node_values("aggregation"),
    "bias.rate": node_values("bias"),
    "response.rate": node_values("response"),
    "weight.rate": lambda old, new: any(
        wiring(new).get(key, value)[0] != value[0] for key, value in wiring(old).items()
    ),
}


@pytest.mark.parametrize("option", APPEARS)
def test_what_an_option_controls_never_appears_when_it_is_off(option):
    nodes = [ng.Node(5), ng.Node(6)]
    parent = ng.Genome(2, 1, nodes, [ng.Connection(*ends) for ends in [(-1, 5), (5, 6), (6, 0), (-2, 0)]])
    on = restless(recurrent=True)
    if option == "weight.rate":  # a deleted link may come back with a new weight
        on = on.updated({"mutation.delete_connection": 0})
    off = on.updated({option: False if option == "genome.recurrent" else 0})

    def appearances(config):
        offspring = (parent.crossover(parent, config, seed=seed).mutate(config, seed=seed) for seed in range(500))
        return sum(bool(APPEARS[option](parent, child)) for child in offspring)

    assert appearances(on) > 10
    assert appearances(off) == 0


@given(SEEDS, st.booleans())
def test_networkx_accepts_every_descendant(seed, recurrent):
    genome, rng, config = ng.Genome(2, 2), np.random.default_rng(seed), restless(recurrent)
    for _ in range(60):
        genome = genome.mutate(config, seed=rng)
        graph = genome.to_networkx()
        assert nx.is_directed_acyclic_graph(forward_graph(genome))  # disabled links too, so enabling is safe
        assert len(graph) == len(genome.nodes)
        assert graph.number_of_edges() == len(wiring(genome)) == len(genome.connections)
        assert graph.in_degree(-1) == graph.in_degree(-2) == 0
    rebuilt = ng.Genome(2, 2, genome.nodes, genome.connections)
    assert [each.innovation for each in rebuilt.connections] == [each.innovation for each in genome.connections]


@numba.njit
def compiled_depends_on(genes, length, place, ancestor):
    return depends_on(genes, 0, new_walk(length), place, ancestor)


@given(SEEDS)
def test_the_compiled_cycle_test_agrees_with_networkx(seed):
    genome = grown(seed, 50, recurrent=True)
    genes, graph = genes_of(genome, "genome"), forward_graph(genome)
    nodes = [*genome.nodes[:3], *sorted(genome.nodes[3:], key=lambda node: node.id)]  # as the columns hold them
    for place, node in enumerate(nodes):
        ancestors = {
            other.id for i, other in enumerate(nodes) if compiled_depends_on(genes, walk_length(genes), place, i)
        }
        assert ancestors == nx.ancestors(graph, node.id) | {node.id}


def test_a_seed_fixes_the_child_and_the_parent_is_untouched():
    parent, config = grown(), restless()
    assert parent.mutate(config, seed=1) == parent.mutate(config, seed=1) != parent.mutate(config, seed=2)
    assert ng.Population([parent])[0] == grown()


def test_mutation_steps_are_normally_distributed():
    config = only({"population": 2000, "weight": {"rate": 1, "power": 1, "replace": 0}})
    zeros = ng.Genome(100, 1, connections=[ng.Connection(-1 - i, 0, 0.0) for i in range(100)])
    steps = ng.Evolution(config, inputs=100, outputs=1, seed=0, genomes=[zeros]).ask()[1:].flatten().weights
    for z in (-3.5, -2.5, -2, -1, 0, 0.3, 2.3, 3):
        share = statistics.NormalDist().cdf(z)
        assert (steps < z).mean() == pytest.approx(share, abs=4 * (share * (1 - share) / len(steps)) ** 0.5)


def test_a_population_mutates_as_its_genomes_would(use_threads):
    config, parent = restless(recurrent=True), grown(recurrent=True)
    population = ng.Population([parent] * 300)
    children = population.mutate(config, seed=4)
    assert children[0] == parent.mutate(config, seed=4)
    assert (len(set(children)), set(population), children.fitness) == (300, {parent}, None)
    for child in children:
        child.validate()
    use_threads(3)
    assert list(population.mutate(config, seed=4)) == list(children) != list(population.mutate(config, seed=5))
    assert list(children.mutate(only({}), seed=np.random.default_rng(0))) == list(children)
    assert not population[:0].mutate(config, seed=0)
    with pytest.raises(ng.UsageError, match=r"config must be an ng\.Config"):
        population.mutate({}, seed=0)
