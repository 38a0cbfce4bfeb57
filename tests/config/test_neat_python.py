import re
from pathlib import Path

import pytest

import neatgpu as ng

from support import neat_python_ini, python


def read(text):
    """The config, and the warning's lines."""
    Path("config").write_bytes(text.encode())
    with pytest.warns(UserWarning, match="settings in config") as caught:
        config = ng.Config.from_neat_python("config")
    return config, [line.strip() for line in str(caught[0].message).splitlines()[1:]]


def test_a_translation_worked_by_hand():
    config, notes = read(neat_python_ini(pop_size=77, feed_forward=False, initial_connection="partial_direct .1"))
    assert (config.population, config.limits.stop_at, config.speciation.target) == (77, 3.9, None)
    assert (config.genome.recurrent, config.genome.start, config.genome.density) == (True, "partial", 0.1)
    assert (config.weight.rate, config.weight.replace, config.weight.std) == pytest.approx((0.7, 1 / 7, 1))
    assert (config.genome.output_activation, config.response.mean, config.bias.std, config.bias.high) == (
        "sigmoid",
        5,
        5,
        150,
    )
    assert (config.mutation.add_node, config.selection.elitism, config.selection.stagnation) == (0.2, 2, 20)
    assert {"feed_forward", "activation_default", "reset_on_extinction", "num_inputs"} <= {
        re.split("[: ]", note)[0] for note in notes
    }


@pytest.mark.parametrize(
    "kept_as",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: re.sub(r"(?m)$", "   # 100% sure = yes", text),
        lambda text: re.sub(r"(?m)$", "#tight", text),
        lambda text: text.replace("False", "0").replace("True", "true"),
        lambda text: text.replace("no_fitness_termination = False\n", ""),
        lambda text: text.replace("activation_default = sigmoid", "activation_default = random"),
        lambda text: text.replace("= full", "= full_nodirect").replace(" = ", "\t= "),
        lambda text: text.replace("num_inputs = 2", "num_inputs = 1120"),
        lambda text: text + "[Game]\npop_size = 3\n",
    ],
)
def test_files_as_users_keep_them_read_like_a_clean_one(kept_as):
    assert read(kept_as(neat_python_ini()))[0] == read(neat_python_ini())[0]


def test_invented_keys_and_sections_are_reported():
    notes = read(neat_python_ini().replace("[DefaultGenome]", "[DefaultGenome]\nmy_key = 1") + "[Game]\nlives = 3\n")[1]
    assert {"my_key is ignored: it has no counterpart", "[Game] is ignored: neat-python has no such section"} <= set(
        notes
    )


@pytest.mark.parametrize(
    ("meant", "typed"),
    [
        ("conn_add_prob", "con_add_prob"),
        ("weight_mutate_power", "weight_mutation_power"),
        ("reset_on_extinction", "reset_on_extintion"),
        ("[DefaultSpeciesSet]", "[DefaultSpecies]"),
    ],
)
def test_a_misspelt_name_gets_a_suggestion_in_a_warning_of_its_own(meant, typed):
    Path("config").write_text(neat_python_ini().replace(meant, typed) + "threshold_min = 1\nlives = 3\n")
    with pytest.warns(UserWarning, match="config") as caught:
        ng.Config.from_neat_python("config")
    routine, misspelt = (str(warning.message) for warning in caught)
    assert misspelt.splitlines()[1:] == [f"  {typed} is ignored: did you mean {meant}?"]
    assert typed not in routine


@pytest.mark.filterwarnings("ignore:settings in")
def test_the_criterion_min_gets_a_warning_of_its_own():
    Path("config").write_text(neat_python_ini(fitness_criterion="min"))
    with pytest.warns(UserWarning, match="^fitness_criterion = min does not minimise|^settings in") as caught:
        ng.Config.from_neat_python("config")
    assert len(caught) == 2


@pytest.mark.parametrize("feed_forward", [True, False])
@pytest.mark.parametrize("hidden", [0, 2])
@pytest.mark.parametrize(
    "start", ["full", "full_direct", "partial_direct 1", "partial_nodirect 1", "fs_neat_nohidden", "fs_neat_hidden"]
)
def test_the_first_genomes_are_wired_as_neat_pythons(start, hidden, feed_forward):
    neat = pytest.importorskip("neat")

    def wiring(node_ids, pairs):
        places = {node: place for place, node in enumerate(sorted(node_ids))}
        return frozenset((places.get(source, source), places[target]) for source, target in pairs)

    changes = {"num_hidden": hidden, "feed_forward": feed_forward, "initial_connection": start}
    ours = ng.Evolution(read(neat_python_ini(3, 1, pop_size=25, **changes))[0], inputs=3, outputs=1, seed=0).ask()
    parts = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    theirs = neat.Population(neat.Config(*parts, "config"), seed=0).population.values()
    assert {
        wiring([node.id for node in genome.nodes[3:]], [(each.source, each.target) for each in genome.connections])
        for genome in ours
    } == {wiring(genome.nodes, genome.connections) for genome in theirs}
    ours.save("population.npz")
    assert list(ng.Population.load("population.npz")) == list(ours)  # which checks cycles and innovation numbers


def test_each_enabled_flag_is_drawn_anew_at_its_rate():
    still = dict.fromkeys(("conn_add_prob", "conn_delete_prob", "node_add_prob"), 0)
    config = read(neat_python_ini(pop_size=100, enabled_mutate_rate=0.4, **still))[0]
    children = ng.Evolution(config, inputs=20, outputs=1, seed=0).ask().mutate(config, seed=0)
    assert len(children.flatten().weights) / 2000 == pytest.approx(0.8, abs=0.03)


def test_the_keys_of_version_2_1():
    keys = "compatibility_excess_coefficient = 2.5\ncompatibility_include_node_genes = false\ntarget_num_species = 12\n"
    config, notes = read(neat_python_ini() + keys + "interspecies_crossover_prob = 0.1\nspawn_method = smoothed\n")
    speciation = config.speciation
    assert (speciation.excess, speciation.node, speciation.target, config.crossover.interspecies) == (2.5, 0, 12, 0.1)
    assert "spawn_method is ignored: it has no counterpart" in notes


def test_mixed_scales_are_reported_and_not_folded():
    config, notes = read(neat_python_ini(activation_options="sigmoid softplus relu", activation_mutate_rate=0.1))
    assert (config.mutation.activations, config.response.mean) == (("sigmoid", "softplus_steep", "relu"), 1)
    assert any(note.startswith("activation_options") for note in notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (neat_python_ini(pop_size="many"), "cannot read pop_size = 'many'"),
        (neat_python_ini(feed_forward="perhaps"), "cannot read feed_forward"),
        (neat_python_ini(node_add_prob=5), "from node_add_prob, setting mutation.add_node must be at most 1"),
        (neat_python_ini(weight_mutate_rate=5), "weight_mutate_rate and weight_replace_rate must lie from 0 to 1"),
        (neat_python_ini(initial_connection="partial"), "cannot read initial_connection"),
        ("population = 3", "not a neat-python config"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_by_key(text, message):
    Path("config").write_text(text)
    with pytest.raises(ng.UsageError, match=message):
        ng.Config.from_neat_python("config")


def test_the_command_line_takes_one_with_any_name():
    Path("config-feedforward.txt").write_text(neat_python_ini(4, 2, fitness_threshold=475))
    run = python("-m", "neatgpu", "evolve", "CartPole-v1", "--config", "config-feedforward.txt", "--seed", 0)
    assert run.stdout.startswith("solved")
    assert run.stderr.startswith("warning: settings in config-feedforward.txt that differ here:\n")
