"""Imported networks against neat-python's own outputs."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import neatgpu as ng
from neatgpu.kernels.layout import AGGREGATIONS

from support import neat_python_ini

neat = pytest.importorskip("neat")
TAME = "sigmoid tanh sin gauss softplus relu elu lelu selu identity clamped abs hat"
WILD = "inv log exp square cube"


def configured(**changes):
    Path("config.ini").write_text(neat_python_ini(3, 2, **changes))
    return neat.Config(
        neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation, "config.ini"
    )


def mutants(config, mutations):
    for genome in neat.Population(config, seed=0).population.values():
        for _ in range(mutations):
            genome.mutate(config.genome_config)
        yield genome


def assert_same_outputs(genome, config):
    from neat.export import export_network_json

    kind = neat.nn.FeedForwardNetwork if config.genome_config.feed_forward else neat.nn.RecurrentNetwork
    theirs, steps = kind.create(genome, config), [[random.uniform(-1, 1) for _ in range(3)] for _ in range(4)]
    export_network_json(theirs, "export.json")
    expected = [theirs.activate(x) for x in steps]
    for policy in (ng.load("export.json"), ng.Policy(ng.Genome.from_neat_python(genome, config))):
        assert_allclose([policy.forward(x) for x in steps], expected, rtol=2e-4, atol=2e-5)


@pytest.mark.parametrize("feed_forward", [True, False])
def test_random_genomes(feed_forward):
    functions = {"activation_options": TAME, "aggregation_options": " ".join(AGGREGATIONS)}
    rates = {"activation_mutate_rate": 0.3, "aggregation_mutate_rate": 0.3, "enabled_mutate_rate": 0.1}
    small = {"weight_min_value": -0.9, "weight_max_value": 0.9, "weight_init_stdev": 0.3, "weight_mutate_power": 0.05}
    growth = {"node_add_prob": 0.4, "conn_add_prob": 0.9, "response_mutate_rate": 0.2, "response_mutate_power": 0.1}
    config = configured(pop_size=60, feed_forward=feed_forward, **functions, **rates, **small, **growth)
    idle = 0
    for genome in mutants(config, 40):
        assert_same_outputs(genome, config)
        idle += len(set(genome.nodes) - {key[1] for key, gene in genome.connections.items() if gene.enabled})
    assert idle > 20  # nodes without inputs, which the two kinds of network treat differently


@pytest.mark.parametrize("activation", f"{TAME} {WILD}".split())
def test_every_activation_with_every_aggregation(activation):
    config = configured(pop_size=len(AGGREGATIONS), activation_default=activation, activation_options=activation)
    for genome, aggregation in zip(mutants(config, 0), AGGREGATIONS, strict=True):
        genome.nodes[0].aggregation = aggregation
        assert_same_outputs(genome, config)


def test_custom_functions_and_other_kinds_of_network():
    from neat.export import export_network_json

    config = configured(pop_size=2)
    config.genome_config.add_activation("twice", lambda z: 2 * z)
    genome = next(mutants(config, 0))
    export = json.loads(export_network_json(neat.nn.FeedForwardNetwork.create(genome, config)))
    genome.nodes[0].activation = "twice"
    with pytest.raises(ng.UsageError, match="unknown activation 'twice'"):
        ng.Genome.from_neat_python(genome, config)
    ng.register_activation("twice", lambda z: 2 * z)
    expected = neat.nn.FeedForwardNetwork.create(genome, config).activate(np.ones(3))
    assert_allclose(ng.Policy(ng.Genome.from_neat_python(genome, config)).forward(np.ones(3)), expected, rtol=1e-5)
    for change, message in (
        ({"network_type": "ctrnn"}, "'ctrnn' networks are not"),
        ({"format_version": "2.0"}, "version 2.0"),
    ):
        Path("export.json").write_text(json.dumps(export | change))
        with pytest.raises(ng.UsageError, match=message):
            ng.load("export.json")
