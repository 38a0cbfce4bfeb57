import dataclasses
import json
import math
import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import neatgpu as ng
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.formulas import aggregate

from support import grown, linear, only, python, wide

BASE = ng.Genome(2, 1, connections=[ng.Connection(-1, 0, 0.5), ng.Connection(-2, 0, -1.0)])
CHAIN = linear(1, 1, [5, 6], [(-1, 5, 1.0), (5, 6, 1.0), (6, 0, 1.0)])


def marks(genome):
    return {node.id for node in genome.nodes}, {each.innovation for each in genome.connections}


def test_the_same_split_gets_the_same_innovation_numbers_and_another_gets_others():
    other = BASE.replace_connection(ng.Connection(-1, 0), weight=9.0)
    first, same, different = (
        BASE.add_node(ng.Connection(-1, 0)),
        other.add_node(ng.Connection(-1, 0)),
        BASE.add_node(ng.Connection(-2, 0)),
    )
    assert marks(first) == marks(same)
    assert tuple(a & b for a, b in zip(marks(first), marks(different), strict=True)) == marks(BASE)


def test_a_hand_edit_and_a_mutation_agree():
    genome = ng.Genome(1, 1, connections=[ng.Connection(-1, 0, 0.5)])
    assert genome.add_node(genome.connections[0].innovation) == genome.mutate(only({"mutation.add_node": 1}), seed=0)


def test_splitting_one_connection_twice_uses_no_id_twice():
    twice = BASE.add_node(ng.Connection(-1, 0)).add_node(ng.Connection(-1, 0))
    assert tuple(map(len, marks(twice))) == (5, 6)


def test_the_newest_node_comes_last():
    genome = BASE
    for _ in range(8):
        earlier, genome = genome, genome.add_node(genome.connections[0])
        assert genome.nodes[:-1] == earlier.nodes


def test_edits_return_new_genomes():
    edited = BASE.add_node(BASE.connections[0], bias=0.25, activation="relu")
    hidden = edited.nodes[-1]
    assert (hidden.bias, hidden.activation, len(BASE.nodes)) == (0.25, "relu", 3)
    assert edited.replace_node(hidden, response=2).nodes[-1].response == 2
    assert edited.remove_node(hidden).replace_connection(BASE.connections[0], enabled=True) == BASE
    assert BASE.add_connection(0, 0, recurrent=True).remove_connection(ng.Connection(0, 0, recurrent=True)) == BASE
    with pytest.raises(AttributeError):
        BASE.connections[0].weight = 3


@pytest.mark.parametrize("seed", range(3))
def test_an_edit_gives_the_genome_that_its_records_build(seed):
    genome = wide(6, seed=seed)
    nodes, connections = set(genome.nodes), set(genome.connections)

    def built(nodes, connections):
        return ng.Genome(genome.inputs, genome.outputs, nodes, connections)

    for old in genome.connections:
        new, others = dataclasses.replace(old, weight=7, enabled=False), connections - {old}
        assert genome.replace_connection(old.innovation, weight=7, enabled=False) == built(nodes, others | {new})
        smaller = genome.remove_connection(old)
        assert smaller == built(nodes, others)
        again = smaller.add_connection(old.source, old.target, old.weight, recurrent=old.recurrent)
        assert again == built(nodes, others | {dataclasses.replace(old, birth=1)})
    for old in genome.nodes[genome.inputs + genome.outputs :]:
        new, others = dataclasses.replace(old, bias=7, activation="relu"), nodes - {old}
        assert genome.replace_node(old.id, bias=7, activation="relu") == built(others | {new}, connections)
        kept = [each for each in connections if old.id not in (each.source, each.target)]
        assert genome.remove_node(old) == built(others, kept)
    assert ng.Population([genome])[0] == built(nodes, connections)  # its columns are as they were


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: CHAIN.add_connection(6, 5), "cycle, (5 -> 6 -> 5|6 -> 5 -> 6)"),
        (lambda: CHAIN.add_connection(0, 5, enabled=False), "cycle"),
        (lambda: CHAIN.add_connection(5, 5), "recurrent=True"),
        (lambda: CHAIN.add_connection(5, 6), "5 -> 6 appears twice"),
        (lambda: CHAIN.add_connection(5, 99), "there is no node 99"),
        (lambda: CHAIN.add_connection(5, -1), "feeds an input"),
        (lambda: CHAIN.add_connection(-1, 0, math.nan), "weight of connection -1 -> 0 must be a finite number"),
        (lambda: CHAIN.add_connection("a", 0), "source must be a whole number"),
        (lambda: CHAIN.add_node(12345), "one of this genome's connections"),
        (lambda: CHAIN.replace_connection(ng.Connection(5, 6), weight=math.inf), "weight of connection 5 -> 6 must"),
        (lambda: CHAIN.replace_connection(ng.Connection(5, 6), enabled=1), "must be true or false"),
        (lambda: CHAIN.replace_node(5, time_constant=0), "time constant of node 5 must be above 0"),
        (lambda: CHAIN.remove_node(0), "no hidden node 0"),
        (lambda: CHAIN.replace_node(5, id=9), "cannot change 'id'"),
        (lambda: CHAIN.replace_node(5, activation="sigmod"), "the nearest is 'sigmoid'"),
        (lambda: CHAIN.mutate({}, seed=0), "config must be an ng.Config"),
        (lambda: ng.Genome(1, 1, [ng.Node(5), ng.Node(5)]), "node 5 appears twice"),
        (lambda: ng.Genome(1, 1, [ng.Node(-2)]), "the inputs are -1 to -1"),
        (lambda: ng.Genome(1, 1, connections=[(-1, 0)]), "expected an ng.Connection"),
        (lambda: ng.Genome(0, 1), "inputs must be at least 1"),
        (lambda: ng.Genome.from_networkx(nx.DiGraph([(-1, 0)])), 'kind="output"'),
        (lambda: ng.Genome.from_networkx(nx.DiGraph([("a", 0)])), "a node's id"),
        (lambda: ng.Population([]), "at least one genome"),
        (lambda: ng.Population([BASE, CHAIN]), "genome 1 must have 2 inputs"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(edit, message):
    with pytest.raises(ng.UsageError, match=message):
        edit()


@given(st.integers(0, 1000))
def test_round_trips(seed):
    genome = grown(seed, recurrent=True)
    genome.save("genome.json")
    assert ng.Genome.load("genome.json") == ng.load("genome.json").genome == genome
    assert ng.Genome.from_networkx(genome.to_networkx()) == genome
    assert pickle.loads(pickle.dumps(genome)) == genome


def test_a_plain_digraph_becomes_a_genome():
    graph = nx.DiGraph([(-1, 3, {"weight": 2.0, "colour": "red"}), (3, 0)])
    graph.nodes[0]["kind"] = "output"
    with pytest.warns(UserWarning, match="'colour' are left behind"):
        genome = ng.Genome.from_networkx(graph)
    assert genome == ng.Genome(1, 1, [ng.Node(3)], [ng.Connection(-1, 3, 2.0), ng.Connection(3, 0)])


@given(st.integers(0, 1000))
def test_flattening_keeps_exactly_what_networkx_says_is_expressed(seed):
    genome = grown(seed, 60, recurrent=True)
    pruned, networks = genome.pruned(), ng.Population([genome]).flatten()
    assert sorted(networks.weights) == sorted(np.float32(each.weight) for each in pruned.connections)
    assert sorted(networks.biases) == sorted(np.float32(node.bias) for node in pruned.nodes[3:])
    assert_array_equal(networks.connection_neuron_i, np.sort(networks.connection_neuron_i))
    x = np.random.default_rng(seed).normal(size=(4, 3))
    assert_array_equal(networks.forward(x), ng.Population([pruned]).flatten().forward(x))


@given(st.integers(0, 1000))
def test_the_flat_network_computes_what_the_genes_say(seed):
    """Straight from the genes, by recursion, so that it shares nothing with flattening."""
    genome, inputs = grown(seed, 50, recurrent=True), np.random.default_rng(seed).normal(size=(3, 3))
    nodes, known = {node.id: node for node in genome.nodes}, {}

    def value(node_id, step):
        if step < 0 or node_id < 0:
            return 0.0 if step < 0 else inputs[step, -1 - node_id]
        if (node_id, step) not in known:
            node, feeding = nodes[node_id], [c for c in genome.connections if c.enabled and c.target == node_id]
            total = aggregate(node.aggregation, [c.weight * value(c.source, step - c.recurrent) for c in feeding])
            known[node_id, step] = BUILT_IN[node.activation](node.bias + node.response * total)
        return known[node_id, step]

    policy = ng.Policy(genome)
    for step in range(3):
        assert policy.forward(inputs[step]) == pytest.approx([value(0, step), value(1, step)], abs=1e-4)


def test_parameters_go_back_into_the_genes():
    population = ng.Population(grown(seed) for seed in range(5))
    networks = population.flatten()
    parameters = np.arange(len(networks.parameters), dtype=np.float32) / 100
    changed = population.with_parameters(parameters)
    assert_array_equal(changed.flatten().parameters, parameters)
    assert_array_equal(
        changed.flatten().forward(np.ones((1, 3))), networks.with_parameters(parameters).forward(np.ones((1, 3)))
    )
    assert list(population) == [grown(seed) for seed in range(5)]
    assert networks.parameter_offsets[-1] == len(parameters)
    with pytest.raises(ng.UsageError, match="parameters must have shape"):
        population.with_parameters(parameters[1:])
    with pytest.raises(ng.UsageError, match="must be finite"):
        population.with_parameters(parameters * np.nan)
    with pytest.raises(ValueError, match="read-only"):
        networks.connection_points[0] = 99


def test_a_population_is_a_sequence():
    genomes = [grown(seed) for seed in range(4)]
    population = ng.Population(genomes)
    assert (list(population), population[-1], list(population[1:3])) == (genomes, genomes[3], genomes[1:3])
    assert list(population[[3, 0, 3]]) == [genomes[3], genomes[0], genomes[3]]
    with pytest.raises(IndexError):
        population[4]


def damaged(change):
    document = json.loads(Path("good.json").read_text())
    change(document)
    return json.dumps(document)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lambda: Path("good.json").read_text()[:200], "cut short"),
        (lambda: "[1, 2]", "not a genome or policy"),
        (lambda: damaged(lambda d: d.update(version=99)), "format version 99"),
        (lambda: damaged(lambda d: d["genome"].pop("nodes")), "'nodes' is missing"),
        (lambda: damaged(lambda d: d["genome"]["connections"].append({"source": 0, "target": 5})), "cycle"),
        (lambda: damaged(lambda d: d["genome"]["nodes"][0].update(activation="mine")), "register_activation"),
        (lambda: damaged(lambda d: d["genome"].update(inputs=10**12)), "inputs must be at most"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(text, message):
    CHAIN.save("good.json")
    Path("bad.json").write_text(text())
    with pytest.raises(ng.UsageError, match=f"bad.json: .*{message}"):
        ng.load("bad.json")


def test_a_pickle_names_its_activations():
    ng.register_activation("twice", lambda z: 2 * z)
    Path("genome.pickle").write_bytes(pickle.dumps(CHAIN.replace_node(5, activation="twice")))
    code = "import pickle, neatgpu as ng; [ng.register_activation(name, lambda z: z) for name in ('other', 'twice')];"
    code += "print(pickle.load(open('genome.pickle', 'rb')).nodes[2].activation)"
    assert python("-c", code).stdout == "twice\n"
