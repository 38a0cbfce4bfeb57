"""Whole runs with a model, and what becomes of their champions."""

import linecache
from pathlib import Path

import numpy as np
import pytest

import neatgpu as ng

import toy_models
from support import python, without_timings

PLASTIC = ng.preset("plastic", "t-maze")


def evolved(generations, **arguments):
    config = PLASTIC.updated({"limits.generations": generations})
    return ng.evolve("t-maze", config=config, seed=3, progress=False, **arguments)


def test_the_preset_solves_the_t_maze_in_its_weights_alone(device):
    result = evolved(500, device=device)
    genome = result.champion.genome
    assert result.solved
    assert not any(connection.recurrent for connection in genome.connections)
    for connection in genome.connections:
        genome = genome.replace_connection(connection, hebb_rate=0.0)
    assert ng.evaluate("t-maze", genome, episodes=200, device=device).fitness[0] < 0.6
    lost = ng.importance(result.champion, "t-maze")
    assert lost["reward"] > 0.2


def test_a_resumed_run_is_the_same_for_any_number_of_threads(use_threads):
    whole = evolved(6, device="cpu")
    use_threads(2)
    evolved(3, out="run", device="cpu")
    resumed = ng.resume("run", config={"limits.generations": 6}, progress=False)
    assert without_timings(resumed) == without_timings(whole)
    assert list(resumed.population) == list(whole.population)
    with pytest.raises(ng.UsageError, match=r"genome\.model and genome\.attributes cannot change"):
        ng.resume("run", config={"limits.generations": 7, "genome.model": None}, progress=False)


def test_a_model_asks_for_classic_neat_and_map_elites_takes_one_too():
    brief = {"population": 20, "limits.generations": 3, "validation": {"episodes": 10, "test_episodes": 1}}
    for model in ({"genome.model": "hebbian"}, {"genome": {"model": "hebbian"}}):
        assert ng.evolve("Pendulum-v1", config=brief | model, seed=0, progress=False).config.search == "neat"
    config = ng.preset(["plastic", "map-elites"], "t-maze").updated(brief)
    elites = ng.evolve("t-maze", config=config, seed=0, progress=False).archives["elites"]
    assert {genome.model for genome in elites} == {"hebbian"}


def test_a_models_constants_are_read_when_a_run_starts():
    gain = 1.0
    ng.register_model("scaled", neuron=lambda z, node: gain * z)
    config = {"genome.model": "scaled", "limits.generations": 2}
    assert ng.evolve("xor", config=config, seed=0, progress=False).test_score > 4
    gain = 0.0
    assert ng.evolve("xor", config=config, seed=0, progress=False).test_score == 4


def test_given_genomes_follow_the_settings_in_every_search():
    plain, brief = ng.Genome(2, 1).add_connection(-1, 0), {"population": 20, "limits.generations": 1}
    config = ng.preset(["plastic", "map-elites"], "t-maze").updated(brief)
    plastic = ng.evolve("t-maze", config=config, genomes=[plain], progress=False).champion.genome
    assert plastic.model == "hebbian"
    for search in ("map-elites", "es"):
        with pytest.raises(ng.UsageError, match="model"):
            ng.evolve("t-maze", config=brief | {"search": search}, genomes=[plastic], progress=False)


def test_a_later_registration_does_not_change_a_resumed_run():
    toy_models.register()
    config = {"genome.model": "leaky", "population": 20, "limits": {"generations": 6, "stop_at": None}}
    whole = ng.evolve("xor", config=config, seed=0, progress=False)
    ng.evolve("xor", config=config | {"limits.generations": 3}, seed=0, progress=False, out="run")
    ng.register_attribute("leak", "node", mean=0.5, high=0.6, power=5.0, distance=5.0)
    assert list(ng.resume("run", config={"limits.generations": 6}, progress=False).population) == list(whole.population)


def test_a_command_takes_the_registrations_from_the_module_of_its_task():
    Path("my_genes.py").write_text("import neatgpu as ng\nng.register_attribute('tag', 'node')\n")
    ng.register_attribute("tag", "node")
    config = {"genome.attributes": ["tag"], "population": 5, "limits.generations": 1, "validation.test_episodes": 1}
    ng.evolve("CartPole-v1", config=config, seed=0, progress=False, out="run")
    assert "wrote" in python("-m", "neatgpu", "report", "run", "--task", "my_genes:CartPole-v1").stdout


CELL = """
def halved(x):
    return x / 2


def neuron(z, node):
    node.level = halved(node.level) + node.leak * z
    return node.level
"""


def test_a_worker_gets_aggregations_and_a_model_from_a_notebooks_cell(monkeypatch):
    toy_models.register()
    monkeypatch.setitem(linecache.cache, "<cell>", (len(CELL), None, CELL.splitlines(keepends=True), "<cell>"))
    exec(compile(CELL, "<cell>", "exec"), scope := {"__name__": "__main__"})
    ng.register_model("leaky", attributes=["leak"], node_state=["level"], neuron=scope["neuron"])
    task = ng.FitnessFunction(lambda policy: sum(policy.forward([1, i, -1])[0] for i in range(3)), inputs=3, outputs=2)
    population = toy_models.grown_population("leaky")
    here, there = (ng.evaluate(task, population, workers=count).fitness for count in (0, 2))
    assert here.tolist() == there.tolist()


def test_what_cannot_hold_a_model_says_so():
    toy_models.register()
    genome = ng.Genome(2, 1, connections=[ng.Connection(-1, 0)], model="leaky")
    for file in ("a.c", "a.py", "a.onnx", "a.pt2", "a.tex"):
        with pytest.raises(ng.UsageError, match="cannot hold the model 'leaky'"):
            ng.export(genome, file)
        assert not Path(file).exists()
    with pytest.raises(ng.UsageError, match="cannot hold your own aggregation 'rms'"):
        ng.export(ng.Genome(1, 1, [ng.Node(0, aggregation="rms")]), "a.c")
    for refused in (ng.prune, ng.importance, lambda policy, task: ng.finetune(policy, task, progress=False)):
        with pytest.raises(ng.UsageError, match="the model 'leaky'"):
            refused(ng.Policy(genome), "t-maze")
    ng.export(genome, "a.dot")
    assert all(text in Path("a.dot").read_text() for text in (r"leak 0.5\nmood calm", "model leaky"))


def told(**arguments):
    config = ng.Config(population=30, genome={"model": "hebbian"}, crossover={"rate": 0.5})
    evolution = ng.Evolution(config, inputs=2, outputs=1, seed=0, **arguments)
    evolution.tell(np.arange(len(evolution.ask())))
    return evolution, {genome.id: genome for genome in evolution.top(30)}


def test_a_mutation_hook_sees_the_parents():
    seen = []

    def mutation(child, rng, parents):
        seen.append((child.parents, parents))
        return child

    evolution, before = told(mutation=mutation)
    children = [child for child in evolution.ask() if child.id not in before]
    assert [ids for ids, _ in seen] == [child.parents for child in children]
    assert {len(ids) for ids, _ in seen} == {1, 2}
    for ids, parents in seen:
        assert [(each, each.fitness) for each in parents] == [(before[i], before[i].fitness) for i in ids]


def test_a_crossover_hook_makes_the_children_of_two_parents_and_mutation_follows():
    def crossover(fitter, other, rng):
        assert fitter.fitness >= other.fitness
        return ng.Genome(2, 1, [ng.Node(0, response=100 + other.id), ng.Node(9)], fitter.connections)

    evolution, before = told(crossover=crossover)
    children = list(evolution.ask())
    crossed = [child for child in children if child.id not in before and len(child.parents) == 2]
    assert len(crossed) > 5
    assert [child.nodes[2].response for child in crossed] == [100 + child.parents[1] for child in crossed]
    assert sum(child.nodes[2].response == 1 for child in children) == 30 - len(crossed)
    assert {node.birth for child in crossed for node in child.nodes if node.id == 9} == {1}
    assert any(child.nodes[2].bias for child in crossed)
    evolution.save("evolution.npz")
    with pytest.raises(ng.UsageError, match="pass that again as crossover="):
        ng.Evolution.load("evolution.npz")
    with pytest.raises(ng.UsageError, match="what the crossover function returns must be an ng"):
        told(crossover=lambda *parents: None)[0].ask()
