"""A user's attributes: how they start, mutate, cross, count in the distance, and are edited and stored."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import neatgpu as ng
from neatgpu.genome import registry
from neatgpu.storage.archive import read_archive, write_archive

import toy_models
from support import ROOT, only
from toy_models import NAMES, grown_population

STILL = {f"attributes.{name}.rate": 0 for name in NAMES} | {"genome.attributes": NAMES}
LINK = {"gain": -0.25, "delay": 3, "sign": "off"}


@pytest.fixture(autouse=True)
def _registered():
    toy_models.register()


def marked(link=LINK, leak=0.75, mood="eager"):
    node = ng.Node(0, attributes={"leak": leak, "mood": mood})
    return ng.Genome(2, 1, [node], [ng.Connection(-1, 0, 0.5, attributes=link)])


def values(population, name):
    return [gene.attributes[name] for g in population for gene in g.nodes + g.connections if name in gene.attributes]


def test_first_values_follow_the_registration_and_then_the_config():
    config = ng.Config(population=400, genome={"attributes": NAMES}, attributes={"gain": {"mean": -0.5, "std": 0.1}})
    population = ng.Evolution(config, inputs=1, outputs=1, seed=0).ask()
    assert (np.mean(values(population, "gain")), np.std(values(population, "gain"))) == pytest.approx((-0.5, 0.1), 0.1)
    assert np.mean(values(population, "leak")) == pytest.approx(0.5, abs=0.03)
    assert {(type(each), each) for each in values(population, "delay")} == {(int, each) for each in range(4)}
    assert values(population, "sign").count("off") == pytest.approx(400 / 3, abs=30)


def test_an_attribute_with_only_bounds_starts_all_over_them():
    ng.register_attribute("tau", "node", integer=True, low=5, high=50)
    config = ng.Config(population=400, genome={"attributes": ["tau"]})
    assert len(set(values(ng.Evolution(config, inputs=1, outputs=1, seed=0).ask(), "tau"))) > 40


def test_each_attribute_mutates_at_its_own_rate_and_within_its_bounds():
    config = only(STILL | {"attributes.gain.rate": 0.3, "attributes.delay.rate": 1, "attributes.sign.rate": 0.6})
    children = list(ng.Population([marked()] * 1000).mutate(config, seed=0))
    gains = np.array(values(children, "gain"))
    assert (np.mean(gains != -0.25), gains.min(), gains.max()) == pytest.approx((0.3, -1, 1), abs=0.04)
    assert set(values(children, "delay")) == {0, 1, 2, 3}
    assert values(children, "sign").count("plus") == pytest.approx(200, abs=40)
    assert set(values(children, "leak") + values(children, "mood")) == {0.75, "eager"}


def test_attributes_stay_with_their_genes_as_the_structure_changes():
    rates = {"add_node": 0.5, "delete_node": 0.2, "add_connection": 0.9, "delete_connection": 0.2}
    config, genome, compared = only(STILL | {"mutation": rates}), marked(), 0
    for seed in range(80):
        child = genome.mutate(config, seed=seed)
        for kind, key in (("nodes", "id"), ("connections", "innovation")):
            before = {(getattr(gene, key), gene.birth): gene.attributes for gene in getattr(genome, kind)}
            for gene in getattr(child, kind):
                compared += (getattr(gene, key), gene.birth) in before
                assert before.get((getattr(gene, key), gene.birth), gene.attributes) == gene.attributes
        genome = child
    assert compared > 1000
    assert len(set(values([genome], "gain"))) > 10


def test_a_split_hands_the_attributes_on_with_the_weight():
    for child in (
        marked().add_node(marked().connections[0]),
        marked().mutate(only(STILL | {"mutation.add_node": 1}), seed=0),
    ):
        into, out_of = sorted((each for each in child.connections if each.enabled), key=lambda each: each.source)
        assert (into.attributes, out_of.attributes) == ({"gain": 0.5, "delay": 1, "sign": "plus"}, LINK)
        assert child.nodes[-1].attributes == {"leak": 0.5, "mood": "calm"}


@pytest.mark.parametrize(("average", "gains", "leaks"), [(0, {-0.25, 0.75}, {0.75, 0.25}), (1, {0.25}, {0.5})])
def test_crossover_averages_only_real_numbers(average, gains, leaks):
    other, config = (
        marked({"gain": 0.75, "delay": 0, "sign": "plus"}, 0.25, "calm"),
        ng.Config(crossover={"average": average}),
    )
    children = [marked().crossover(other, config, seed=seed) for seed in range(30)]
    found = [set(values(children, name)) for name in NAMES]
    assert found == [gains, {0, 3}, {"off", "plus"}, leaks, {"calm", "eager"}]


def test_the_distance_counts_each_attribute_by_its_coefficient():
    other = marked({"gain": 0.75, "delay": 0, "sign": "plus"}, 0.25, "calm")
    assert marked().distance(other, ng.Config()) == 2 * 1 + 3 * 1 + 5 * 0.5
    assert marked().add_connection(-2, 0).distance(other.add_connection(-2, 0), ng.Config()) == (2 + 3) / 2 + 2.5
    config = ng.Config(population=2, genome={"attributes": NAMES}, speciation={"threshold": 7, "target": None})
    evolution = ng.Evolution(config, inputs=2, outputs=1, genomes=[marked(), other])
    evolution.ask()
    assert len(set(evolution.speciate())) == 2


def test_edits_add_and_keep_attributes():
    plain = ng.Genome(2, 1).add_connection(-1, 0).add_connection(-2, 0)
    genome = plain.replace_connection(plain.connections[1], gain=-1, weight=3).replace_node(0, mood="eager")
    assert (values([genome], "gain"), values([genome], "mood")) == ([0.5, -1], ["eager"])
    assert values([genome.remove_connection(genome.connections[0]).pruned()], "gain") == [-1]
    assert genome != plain
    assert len({genome, genome.pruned()}) == 1
    assert "attributes={'gain': -1.0}" in repr(genome.connections[1])
    assert not re.search("attributes|model", repr(plain.nodes + plain.connections))
    assert values(ng.Population([plain, genome]), "gain") == [0.5, 0.5, 0.5, -1]


def test_round_trips():
    population = grown_population("toy")
    population.save("population.npz")
    assert (
        list(ng.Population.load("population.npz")) == list(pickle.loads(pickle.dumps(population))) == list(population)
    )
    for genome in population[:3]:
        genome.save("genome.json")
        graph, rebuilt = genome.to_networkx(), ng.Genome(3, 2, genome.nodes, genome.connections)
        assert ng.Genome.load("genome.json") == ng.Genome.from_networkx(graph) == rebuilt == genome
        assert (rebuilt.model, graph.nodes[0]["leak"]) == ("toy", genome.nodes[3].attributes["leak"])


def test_networkx_keeps_a_registered_attribute_and_warns_of_any_other():
    graph = ng.Genome(1, 1).add_connection(-1, 0).to_networkx()
    next(iter(graph.edges(data=True)))[-1].update(gain=0.3, eta=0.1)
    with pytest.warns(UserWarning, match="attributes 'eta' are left behind.*register_attribute"):
        assert values([ng.Genome.from_networkx(graph)], "gain") == [0.3]


@pytest.mark.parametrize(("load", "file"), [(ng.load, "genome.json"), (ng.Population.load, "population.npz")])
def test_a_file_names_what_is_not_registered(load, file):
    genome = ng.Genome(2, 1, marked().nodes, marked().connections, model="leaky")
    genome.save("genome.json")
    ng.Population([genome]).save("population.npz")
    del registry._attributes["gain"]
    with pytest.raises(ng.UsageError, match=f"{file}.*the attribute 'gain' is not registered"):
        load(file)
    del registry._models["leaky"]
    with pytest.raises(ng.UsageError, match=f"{file}.*the model 'leaky' is not registered"):
        load(file)


def test_stored_choices_go_by_name_and_stored_values_are_checked():
    ng.Population([marked()]).save("population.npz")
    del registry._attributes["sign"]
    ng.register_attribute("sign", "connection", options=["off", "on"])
    assert values(ng.Population.load("population.npz"), "sign") == ["off"]
    for name, value, message in [("sign", 1, "one of 'off', 'on'"), ("sign", 7, "damaged"), ("delay", 0.5, "whole")]:
        sections = read_archive("population.npz", "population")
        sections["population"]["genes"]["attributes"][name]["values"] = np.array([value], np.float64)
        write_archive("changed.npz", sections)
        with pytest.raises(ng.UsageError, match=message):
            ng.Population.load("changed.npz")


def test_a_stored_plastic_run_opens_and_goes_on():
    fixture = ROOT / "tests/fixtures/plastic-v2"
    assert ng.evaluate("t-maze", ng.load(fixture), episodes=50, device="cpu").fitness[0] > 0.85
    assert ng.Evolution.load(fixture / "checkpoint.npz").ask()[0].model == "hebbian"


def test_settings_of_attributes_are_saved_and_combined():
    config = ng.Config(attributes={"gain": {"rate": 1}}).updated(
        {"attributes.gain.std": 2, "attributes": {"x": {"low": 0}}}
    )
    assert config.attributes == {"gain": {"rate": 1, "std": 2}, "x": {"low": 0}}
    config.save("config.toml")
    assert {ng.Config.load("config.toml"), pickle.loads(pickle.dumps(config))} == {config}
    assert "[attributes.gain]" in Path("config.toml").read_text()


def started(changes, **arguments):
    return ng.Evolution(ng.Config().updated(changes), inputs=2, outputs=1, **arguments)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ng.register_attribute("weight", "connection"), "has a meaning already"),
        (lambda: ng.register_attribute("a b", "node"), "must be an identifier"),
        (lambda: ng.register_attribute("x", "edge"), "of a 'node' or a 'connection'"),
        (lambda: ng.register_attribute("x", "node", powr=1), "x.powr does not exist; the nearest valid key is power"),
        (lambda: ng.register_attribute("x", "node", options="ab"), "two or more different names"),
        (lambda: ng.register_attribute("x", "node", options=["a", "b"], std=1), "x.std does not apply to a choice"),
        (lambda: ng.register_attribute("x", "node", integer=True, low=0.5), "x.low must be a whole number"),
        (lambda: ng.register_attribute("gain", "node"), "only its settings can change"),
        (lambda: ng.register_model("m"), "at least one of"),
        (lambda: ng.register_model("m", neuron=lambda z: z), r"def or lambda of \(z, node\)"),
        (lambda: ng.register_model("m", attributes=["x"], neuron=toy_models.neuron), "'x' is not registered"),
        (lambda: ng.register_model("m", node_state="v", neuron=toy_models.neuron), "must be a list of names"),
        (lambda: ng.register_aggregation("sum", lambda a, b: a), "built-in aggregation"),
        (lambda: marked({"delay": 0.5}), "the delay of connection -1 -> 0 must be a whole number"),
        (lambda: marked({"leak": 0.5}), "'leak', which is an attribute of nodes"),
        (lambda: marked(mood="sad"), "must be one of 'calm', 'eager'"),
        (lambda: marked().replace_node(0, leek=1), "cannot change 'leek'"),
        (lambda: ng.Genome(1, 1, [ng.Node(0, model="toy")], model="leaky"), "a genome has one model"),
        (lambda: ng.Population([marked(), ng.Genome(2, 1, model="toy")]), "no model and the model 'toy'"),
        (lambda: started({"attributes.gain.rat": 1}), "attributes.gain.rat does not exist"),
        (lambda: started({"attributes.gain": 1}), "attributes.gain must be a table"),
        (lambda: started({"attributes.gain.rate": 1}), "which the genomes do not have"),
        (lambda: started({"genome.model": "toy", "attributes.gain.low": 5}), "attributes.gain.low must not exceed"),
        (lambda: started({"genome.model": "toy", "mutation.aggregations": ["sum", "max"]}), "update.*not 'max'"),
        (lambda: started({"genome.model": "tyo"}), "the model 'tyo' is not registered"),
        (lambda: started({}, genomes=[marked()]), "genome.attributes.*one has 'leak'"),
        (lambda: started({}, genomes=[ng.Genome(2, 1, model="toy")]), "genome.model, but one has the model 'toy'"),
        (lambda: started({"genome.attributes": ["gain"], "search": "es"}), 'needs search = "neat"'),
        (lambda: started({"genome.model": "toy", "encoding": "ctrnn"}), 'needs encoding = "direct"'),
        (lambda: started({"genome.model": "toy", "learning.steps": 1}), "gradients cannot pass"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ng.UsageError, match=message):
        mistake()
