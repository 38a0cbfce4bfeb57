"""What neat-python's scripts do besides scoring genomes: it works as it does there, or is refused aloud."""

import copy
import math
import pickle
import random
import warnings
from pathlib import Path

import numpy as np
import pytest

import neatgpu as ng
import neatgpu.interop.neat as neat
from neatgpu.genome import aggregations
from neatgpu.kernels import activations
from neatgpu.kernels.layout import AGGREGATIONS

from support import neat_python_config, second_output

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:settings in")

OWN_FUNCTIONS = {
    "activation_default": "bent",
    "activation_options": "bent",
    "aggregation_default": "norm",
    "aggregation_options": "norm",
}
LOOP = ng.Genome(2, 1, connections=[ng.Connection(-1, 0, 0.5), ng.Connection(0, 0, 0.7, recurrent=True)])


def scoring(score):
    def fitness_function(genomes, config):
        for place, (_, genome) in enumerate(genomes):
            genome.fitness = score(place, genome)

    return fitness_function


by_size = scoring(lambda place, genome: len(genome.nodes))


def started(**changes):
    return neat.Population(neat_python_config(**changes), seed=0)


def with_own_functions(config):
    config.genome_config.add_activation("bent", lambda z: float(np.sign(z)) * abs(z) ** 0.5)
    config.genome_config.add_aggregation("norm", lambda terms: max(terms) + sum(each**2 for each in terms) ** 0.5)
    return config


def chain(nodes):
    genome = ng.Genome(2, 1).add_connection(-1, 0)
    for _ in range(nodes - 1):
        genome = genome.add_node(next(each for each in genome.connections if each.enabled))
    return genome


@pytest.mark.parametrize("feed_forward", [True, False])
def test_activate_gives_neat_pythons_outputs_to_float64(feed_forward):
    real = pytest.importorskip("neat")
    names = list(real.activations.ActivationFunctionSet().functions)
    changes = {"num_hidden": 2, "initial_connection": "full_direct", "feed_forward": feed_forward}
    config, theirs = (with_own_functions(neat_python_config(each, **changes)) for each in (neat, real))
    genomes = real.Population(theirs, seed=0).population.values()
    kind, steps = "FeedForwardNetwork" if feed_forward else "RecurrentNetwork", [[0.3, -0.2], [0.1, 0.4], [-0.5, 0.0]]
    functions = [(name, "sum") for name in ["bent", *names]] + [("tanh", name) for name in ["norm", *AGGREGATIONS]]
    for genome, (activation, aggregation) in zip(genomes, functions, strict=False):
        hidden = genome.nodes[max(genome.nodes)]
        hidden.activation, hidden.aggregation = activation, aggregation
        expected, found = getattr(real.nn, kind).create(genome, theirs), getattr(neat.nn, kind).create(genome, config)
        for x in steps:
            assert found.activate(x) == pytest.approx(expected.activate(x), rel=1e-11, abs=0)


def test_outputs_that_saturate_in_float32_do_not_tie():
    genome = ng.Genome(1, 2).add_connection(-1, 0, 10.0).add_connection(-1, 1, 15.0)
    assert neat.nn.FeedForwardNetwork.create(genome, None).activate([1]) == [math.tanh(10), math.tanh(15)]


def test_a_scripts_aggregation_evolves_and_is_refused_by_the_kernels():
    config = with_own_functions(neat_python_config(feed_forward=False, conn_delete_prob=0.9, **OWN_FUNCTIONS))
    population = neat.Population(config, seed=0)
    population.add_reporter(neat.Checkpointer(4))
    winner = population.run(scoring(lambda place, genome: second_output(genome, config)), 4)
    assert winner.nodes[0].aggregation == "norm"
    assert neat.Checkpointer.restore_checkpoint("neat-checkpoint-4").best_genome.genome == winner.genome
    for run in (lambda: ng.Policy(winner.genome).forward([0, 0]), lambda: ng.export(winner.genome, "network.py")):
        with pytest.raises(ng.UsageError, match="the aggregation 'norm' is a neat-python script's own"):
            run()
    with pytest.raises(ng.UsageError, match="'max' is a built-in aggregation"):
        config.genome_config.add_aggregation("max", max)


@pytest.mark.parametrize("part", ["genome", "network", "config"])
def test_a_pickle_brings_the_scripts_functions_to_a_process_without_them(part, monkeypatch):
    config = with_own_functions(neat_python_config(**OWN_FUNCTIONS))
    genome = neat.Population(config, seed=0).population[0]
    network = neat.nn.FeedForwardNetwork.create(genome, config)
    pickled = pickle.dumps({"genome": genome, "network": network, "config": config}[part])
    monkeypatch.setattr(activations, "_registered", dict(activations.BUILT_IN))
    monkeypatch.setattr(aggregations, "_added", {})
    loaded = pickle.loads(pickled)
    loaded = neat.Population(loaded, seed=0).population[0] if part == "config" else loaded
    loaded = loaded if part == "network" else neat.nn.FeedForwardNetwork.create(loaded, config)
    assert loaded.activate([0.3, 0.4]) == network.activate([0.3, 0.4])


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies_keep_their_state_and_attributes(copied):
    network = neat.nn.RecurrentNetwork.create(LOOP, None)
    network.name, first = "mine", network.activate([1, 0])
    twin = copied(network)
    assert (twin.name, twin.activate([0, 0])) == ("mine", [math.tanh(0.7 * first[0])])
    assert network.activate([0, 0]) == [math.tanh(0.7 * first[0])]

    population = started(fitness_threshold=3)
    winner = population.run(by_size)
    assert (copied(winner).nodes, copied(winner.connections)) == (winner.nodes, winner.connections)
    twin = copied(population)
    for each in (twin, population):
        each.run(by_size, 1)
    assert (twin.generation, list(twin.population)) == (population.generation, list(population.population))


def test_genes_lie_under_their_keys_and_a_pruned_copy_drops_the_idle_ones():
    genome = started().population[0]
    genome.genome = ng.Genome(
        2,
        1,
        [ng.Node(5), ng.Node(6)],
        [ng.Connection(-1, 6), ng.Connection(-2, 0, enabled=False), ng.Connection(5, 0, 2)],
    ).add_connection(5, 0, 3, recurrent=True)
    assert all(gene.key == key for genes in (genome.nodes, genome.connections) for key, gene in genes.items())
    assert (set(genome.connections.values()), genome.connections[5, 0].weight) == ({*genome.genome.connections}, 2)
    assert [gene.source for gene in sorted(genome.connections.values())] == [-2, -1, 5, 5]
    pruned = genome.get_pruned_copy(None)
    assert (list(pruned.nodes), [tuple(key) for key in pruned.connections]) == ([0, 5], [(5, 0), (5, 0)])


@pytest.mark.parametrize("how", ["entry", "new key", "whole dict", "attribute", "speciated", "initial state"])
@pytest.mark.parametrize("solved_before", [False, True])
def test_seeded_genomes_are_scored_and_breed(how, solved_before):
    population = started(fitness_threshold=1 if solved_before else 99)
    population.run(by_size, 1)
    population.config.fitness_threshold, key = 99, next(iter(population.population))
    if how == "whole dict":
        saved = copy.copy(population.best_genome)
        saved.genome = chain(9)
        population.population = dict.fromkeys(range(5), saved)
    elif how == "attribute":
        population.population[key].genome = chain(9)
    else:
        population.population[10**6 if how == "new key" else key] = chain(9)
    if how == "speciated":
        population.species.speciate(population.config, population.population, 1)
        assert list(population.species.get_species(key).members) == [key]
    if how == "initial state":
        population = neat.Population(population.config, (population.population, population.species, 1))
    assert population.run(by_size, 1).genome == chain(9)
    assert (len(population.population), population.generation) == (30, 2)
    assert sum(len(genome.nodes) > 7 for genome in population.population.values()) > 10
    assert all(key == genome.key for key, genome in population.population.items())


def test_a_seeded_genome_is_in_the_checkpoint_and_one_of_another_size_is_refused():
    population = started()
    population.population[3] = chain(4)
    neat.Checkpointer().save_checkpoint(population.config, population.population, population.species, 0)
    assert neat.Checkpointer.restore_checkpoint("neat-checkpoint-0").population[3].genome == chain(4)
    population.population[7] = ng.Genome(3, 1)
    with pytest.raises(ng.UsageError, match="genome 7 must have 2 inputs and 1 output"):
        population.run(by_size, 1)


def test_a_replaced_config_governs_the_next_children():
    population = started(node_add_prob=0, conn_delete_prob=0)
    population.run(by_size, 2)
    population.config = neat_python_config(node_add_prob=1, conn_delete_prob=0, elitism=0, enabled_mutate_rate=0)
    population.run(by_size, 1)
    assert np.mean([len(genome.nodes) for genome in population.population.values()]) > 1.9
    population.config = neat_python_config(num_inputs=3)
    with pytest.raises(ng.UsageError, match=r"the config has \(3, 1\) inputs and outputs"):
        population.run(by_size, 1)


def test_the_random_module_repeats_a_run_and_is_in_its_checkpoints():
    def outcome(population, generations=4):
        population.add_reporter(neat.Checkpointer(2))
        winner = population.run(scoring(lambda place, genome: random.random()), generations)
        return winner.genome, winner.fitness, random.random()

    def after_seeding(seed):
        random.seed(seed)
        return outcome(neat.Population(neat_python_config()))

    assert after_seeding(1) == after_seeding(1)
    assert after_seeding(1)[0] != after_seeding(2)[0]
    whole = outcome(started())
    assert outcome(started()) == whole
    assert outcome(neat.Checkpointer.restore_checkpoint("neat-checkpoint-2"), 2) == whole
    with pytest.warns(UserWarning, match="there is no neat-checkpoint-1, so neat-checkpoint-2 is restored"):
        assert neat.Checkpointer.restore_checkpoint("neat-checkpoint-1").generation == 2
    with pytest.raises(ng.UsageError, match="cannot read neat-checkpoint-7"):
        neat.Checkpointer.restore_checkpoint("neat-checkpoint-7")


@pytest.mark.filterwarnings("ignore:.*NaN or infinite")
@pytest.mark.parametrize(
    ("criterion", "first", "generation", "best"),
    [
        ("max", [math.nan, 1], 0, 10),
        ("max", [-math.inf, math.inf], 0, math.inf),
        ("mean", [1, math.inf], 0, math.inf),
        ("mean", [-math.inf, math.inf], 3, math.inf),
        ("mean", [10, math.nan], 3, 10),
    ],
)
def test_fitness_that_is_not_finite(criterion, first, generation, best):
    population = started(fitness_criterion=criterion, fitness_threshold=5)
    for reporter in (neat.StdOutReporter(True), neat.StatisticsReporter(), neat.Checkpointer(3)):
        population.add_reporter(reporter)
    winner = population.run(scoring(lambda place, genome: [*first, 10][min(place, 2)]), 3)
    assert (population.generation, winner.fitness) == (generation, best)
    if generation:
        assert neat.Checkpointer.restore_checkpoint("neat-checkpoint-3").best_genome.fitness == best


def test_elites_keep_their_fitness_and_the_record_can_be_cleared():
    def scored(population):
        return {key: genome.fitness for key, genome in population.population.items() if genome.fitness is not None}

    population = started(compatibility_threshold=99)
    population.add_reporter(neat.Checkpointer(1))
    population.run(scoring(lambda place, genome: place), 1)
    assert scored(population) == scored(neat.Checkpointer.restore_checkpoint("neat-checkpoint-1")) == {29: 29, 28: 28}
    population.best_genome = None
    assert population.run(scoring(lambda place, genome: -1), 1).fitness == -1


def test_a_run_without_a_threshold_reports_its_best_at_the_end():
    found, reporter = [], neat.reporting.BaseReporter()
    reporter.found_solution = lambda config, generation, best: found.append((generation, best))
    population = started(no_fitness_termination=True)
    population.add_reporter(reporter)
    assert [(2, population.run(by_size, 2))] == found


@pytest.mark.parametrize(("value", "message"), [(None, "left genome 7 without"), ("high", "of genome 7 must be one")])
def test_a_missing_fitness_names_its_genome(value, message):
    population = started()
    with pytest.raises(ng.UsageError, match=message):
        population.run(scoring(lambda place, genome: value if place == 7 else 1), 1)
    assert population.run(by_size, 1).fitness == 1


def test_a_saved_config_reads_back_in_both_libraries():
    config = neat_python_config(initial_connection="partial_direct 0.5", conn_add_prob=0.125)
    config.pop_size, config.fitness_threshold, config.seed = 12, 2.5, 3
    population = neat.Population(config)
    neat.Checkpointer().save_checkpoint(config, population.population, population.species, 0)
    neat.Checkpointer.restore_checkpoint("neat-checkpoint-0").config.save("saved")
    assert ng.Config.load("saved") == config.settings.updated({"population": 12, "seed": 3, "limits.stop_at": 2.5})
    config.settings = config.settings.updated({"mutation.add_node": 1})
    with pytest.raises(ng.UsageError, match=r"config\.settings\.save"):
        config.save("changed")
    assert not Path("changed").exists()
    real = pytest.importorskip("neat")
    parts = real.DefaultGenome, real.DefaultReproduction, real.DefaultSpeciesSet, real.DefaultStagnation
    theirs = real.Config(*parts, "saved")
    assert (theirs.pop_size, theirs.seed, theirs.genome_config.conn_add_prob) == (12, 3, 0.125)


@pytest.mark.parametrize(
    "statement",
    [
        "neat.ctrnn",
        "neat.reproduction.DefaultReproduction",
        "neat.nn.feed_forward",
        "neat.config.ConfigParameter",
        "neat.DefaultGenome(1)",
        "neat.DefaultSpeciesSet(config, None)",
        "population.reproduction",
        "population.species.species[1].adjusted_fitness",
        "config.stagnation_config",
        "config.genome_config.weight_max_value",
        "config.genome_config.conn_add_prob = 1",
        "genome.mutate(config.genome_config)",
        "genome.nodes[0].bias = 1",
        "genome.nodes[0].copy()",
        "del genome.connections[-1, 0]",
        "genome.connections.clear()",
        "genome.connections = {}",
        "neat.nn.FeedForwardNetwork.create(genome, config).node_evals",
        "neat.nn.FeedForwardNetwork.create(genome, config, random_values=True)",
    ],
)
def test_what_is_not_covered_says_so(statement):
    population = started()
    scope = {"neat": neat, "population": population, "config": population.config, "genome": population.population[0]}
    with pytest.raises(ng.UsageError, match=r"is not covered by neatgpu\.interop\.neat") as caught:
        exec(statement, scope)
    assert isinstance(caught.value, AttributeError)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("population.config.fitness_criterion = 'min'", "does not minimise"),
        ("neat_python_config(fitness_criterion='min')", "does not minimise"),
        ("population.config.species_set_config = None", "Config.species_set_config has no effect"),
        ("population.reproduction = None", "Population.reproduction has no effect"),
        ("population.generation = 5; population.run(by_size, 1)", "Population.generation has no effect"),
        ("population.add_reporter(type('Mine', (), {'info': print})())", "never calls Mine's info"),
    ],
)
def test_what_has_no_effect_is_warned_of(statement, message):
    population = started()
    with warnings.catch_warnings(record=True, action="always") as caught:
        exec(statement, {**globals(), "population": population})
    assert [message in str(each.message) for each in caught if "settings in" not in str(each.message)] == [True]
