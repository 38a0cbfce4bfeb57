import gc
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import neatgpu as ng

from support import grown, linear, only, restless, run_generations, xor_fitness


def evolution(config=None, seed=0, **arguments):
    return ng.Evolution(config or ng.Config(population=30), inputs=2, outputs=1, seed=seed, **arguments)


@pytest.mark.parametrize(
    ("genome", "nodes", "connections"),
    [
        ({}, 7, 12),
        ({"start": "unconnected"}, 7, 0),
        ({"hidden": 2}, 9, 14),
        ({"start": "partial", "density": 0.25}, 7, 3),
    ],
)
def test_starts(genome, nodes, connections):
    population = ng.Evolution(ng.Config(population=400, genome=genome), inputs=4, outputs=3, seed=0).ask()
    assert {len(each.nodes) for each in population} == {nodes}
    assert np.mean([len(each.connections) for each in population]) == pytest.approx(connections, abs=0.25)
    assert len(set(population)) == 400
    for each in population[:10]:
        assert ng.Genome(4, 3, each.nodes, each.connections).distance(each, ng.Config()) == 0


def test_a_start_from_given_genomes_keeps_them_and_fills_up_with_mutants():
    founders = [grown(seed, inputs=2, outputs=1) for seed in range(2)]
    population = evolution(genomes=founders).ask()
    assert list(population[:2]) == founders
    assert len(set(population)) == 30
    assert population[3].distance(founders[1], ng.Config()) < population[3].distance(founders[0], ng.Config())


def test_genomes_know_their_fitness_species_and_parents():
    run = evolution()
    first = run.ask()
    assert (first[0].fitness, first[0].species, first[0].parents, run.best) == (None, None, (), None)
    assert run.ask() is first
    run.tell(np.arange(30), behaviours=np.ones((30, 2)), objectives=np.arange(30))
    assert [genome.fitness for genome in first] == list(range(30))
    assert (first.behaviours.shape, first.objectives.shape, first[4].species) == ((30, 2), (30, 1), first.species[4])
    assert list(run.top(3)) == [first[29], first[28], first[27]]
    assert (run.best, run.best_fitness, run.generation) == (first[29], 29, 1)
    children = [genome for genome in run.ask() if genome.id >= 30]
    assert len({child.id for child in children}) == len(children) > 20
    assert {len(child.parents) for child in children} == {1, 2}
    assert all(child.parents[0] >= child.parents[-1] for child in children)  # here a higher id is fitter


@pytest.mark.parametrize(
    ("fitness", "message"),
    [
        (None, "got None"),
        ([1.0] * 29 + [None], "got None"),
        (["a"] * 30, r"got \['a'"),
        ([1.0] * 29, r"shape \(29,\)"),
        (3.0, r"shape \(\)"),
        (np.ones((30, 2)), r"shape \(30, 2\)"),
    ],
)
def test_bad_fitness_is_refused_and_the_run_goes_on(fitness, message):
    run = evolution()
    population = run.ask()
    with pytest.raises(ng.UsageError, match=f"fitness must be 30 numbers, one for each genome, .*{message}"):
        run.tell(fitness)
    run.tell(xor_fitness(population))
    assert list(run.ask()) == list(run_generations(evolution(), 2)[1])


def test_calls_in_the_wrong_order():
    run = evolution()
    with pytest.raises(ng.UsageError, match="call ask first"):
        run.tell(np.zeros(30))
    with pytest.raises(ng.UsageError, match="has been told"):
        run.top(1)
    run_generations(run, 1)
    with pytest.raises(ng.UsageError, match="call ask first"):
        run.tell(np.zeros(30))


def test_injected_genomes_join_the_next_generation_unchanged():
    run, guest = evolution(), grown(5, inputs=2, outputs=1)
    population = run.ask()
    run.inject([guest, guest])
    run.tell(xor_fitness(population))
    assert (len(run.ask()), list(run.ask()).count(guest), run.ask()[0]) == (30, 2, run.best)
    assert len(set(run.ask().ids)) == 30
    with pytest.raises(ng.UsageError, match="must have 2 inputs and 1 output"):
        run.inject(grown())
    with pytest.raises(ng.UsageError, match="room for 30"):
        run.inject([guest] * 31)


def test_a_second_run_in_the_same_process_does_not_affect_the_first():
    first, second = evolution(), evolution(seed=1)
    for _ in range(10):
        run_generations(first, 1), run_generations(second, 1)
    assert list(first.ask()) == list(run_generations(evolution(), 11)[-1]) != list(second.ask())


def test_any_thread_count_gives_the_same_run(use_threads):
    runs = []
    for threads in (1, 2, 5):
        use_threads(threads)
        runs.append(run_generations(evolution(restless(recurrent=True, population=200)), 20)[-1])
    for run in runs[1:]:
        assert list(run) == list(runs[0])
        assert_array_equal([run.fitness, run.species], [runs[0].fitness, runs[0].species])


def test_topology_checks_can_cover_every_child(monkeypatch):
    checked, validate = [], ng.Genome.validate
    monkeypatch.setattr(ng.Genome, "validate", lambda genome: checked.append(validate(genome)))
    run_generations(evolution(restless(population=30, topology_checks="all")), 20)
    assert len(checked) == 600


def test_a_fixed_threshold_separates_genomes_by_distance():
    genomes = [linear(2, 1, [], [(-1, 0, weight)]) for weight in (0.0, 10.0, 0.9, 10.5, 1.0)]
    config = ng.Config(population=5, speciation={"target": None, "threshold": 1.0, "weight": 1.0})
    run = evolution(config, genomes=genomes)
    run.ask()
    assert run.speciate().tolist() == [0, 1, 0, 1, 2]


@pytest.mark.parametrize(("target", "threshold"), [(5, 0.0), (20, 30.0)])
def test_the_species_count_settles_near_its_target(target, threshold):
    config = ng.Config(population=300, speciation={"target": target, "threshold": threshold})
    counts = [len(set(population.species)) for population in run_generations(evolution(config), 120)]
    assert max(counts) <= 2 * target
    assert np.mean(counts[40:]) == pytest.approx(target, rel=0.25)


def test_a_mutation_function_replaces_the_built_in_one():
    def nudge(genome, rng):
        return genome.replace_node(0, bias=genome.nodes[2].bias + rng.uniform(1, 2))

    def last():
        config = ng.Config(population=10, crossover={"rate": 0})
        run = evolution(config, genomes=[ng.Genome(2, 1)], mutation=nudge)
        return run_generations(run, 4, lambda population: [genome.nodes[2].bias for genome in population])[-1]

    assert 4 < last().fitness.max() < 8
    assert {genome.connections for genome in last()} == {()}
    assert list(last()) == list(last())


@pytest.mark.parametrize(
    "grow",
    [
        lambda genome: genome.add_node(genome.connections[0]).add_connection(0, 0, recurrent=True),
        lambda genome: genome.mutate(only({"mutation.add_node": 1}), seed=0),
        lambda genome: ng.Genome(2, 1, [ng.Node(7)], [ng.Connection(-1, 0), ng.Connection(7, 0)]),
    ],
    ids=["edited", "mutated", "rebuilt"],
)
def test_genes_that_a_mutation_function_adds_are_born_in_its_generation(grow):
    def births(genome):
        return {node.id: node.birth for node in genome.nodes} | {c.innovation: c.birth for c in genome.connections}

    founder = ng.Genome(2, 1).add_connection(-2, 0).add_connection(-1, 0)
    run = evolution(genomes=[founder], mutation=lambda genome, rng: grow(genome) if run.generation == 9 else genome)
    run_generations(run, 9)
    found, old = births(run.ask()[-1]), births(founder)
    assert found.keys() - old.keys()
    assert found == {gene: old.get(gene, 9) for gene in found}


def test_a_distance_function_that_repeats_the_built_in_one_gives_the_same_run():
    config = ng.Config(population=30, speciation={"threshold": 1.0, "target": 4, "excess": 2.0})
    hooked = run_generations(evolution(config, distance=lambda a, b: a.distance(b, config)), 12)[-1]
    assert_array_equal(hooked.species, run_generations(evolution(config), 12)[-1].species)
    assert len(set(run_generations(evolution(config, distance=lambda a, b: 0.0), 12)[-1].species)) == 1


@pytest.mark.parametrize(("parents", "expected"), [([3], {(3,)}), ([[4, 7], [9, 9]], {(7, 4), (9,)})])
def test_a_selection_function_names_the_parents(parents, expected):
    calls = []

    def choose(fitness, species, rng):
        calls.append((fitness.tolist(), len(species), type(rng)))
        return parents

    run = evolution(only({"population": 30}), selection=choose)
    run_generations(run, 1, lambda population: np.arange(30))
    assert (run.ask()[0].id, {child.parents for child in run.ask()[1:]}) == (29, expected)
    assert calls == [(list(range(30)), 30, np.random.Generator)]


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ({"mutation": lambda genome, rng: None}, "mutation function returns must be an ng.Genome"),
        ({"distance": lambda a, b: float("nan")}, "distance function must return a finite number"),
        ({"selection": lambda fitness, species, rng: [30]}, "indices from 0 to 29"),
        ({"selection": lambda fitness, species, rng: fitness}, "indices from 0 to 29"),
        ({"selection": 3}, "selection must be a function"),
    ],
)
def test_a_faulty_hook_is_named(hook, message):
    with pytest.raises(ng.UsageError, match=message):
        run_generations(evolution(**hook), 2)


@pytest.mark.parametrize("settings", [{"population": 10**12}, {"population": 10**5, "genome": {"hidden": 10**6}}])
def test_a_population_too_large_for_memory_is_refused(settings):
    with pytest.raises(ng.UsageError, match=r"a population of [\d,]+ .* GiB of memory"):
        evolution(ng.Config(**settings)).ask()


def test_memory_follows_genome_size_over_5000_generations():
    run, rng = evolution(ng.Config(population=20, mutation={"delete_node": 0.5})), np.random.default_rng(0)

    def advance(generations):
        for _ in range(generations):
            run.tell(rng.random(len(run.ask())) - np.diff(run.ask().flatten().connection_offsets))

    advance(4000)
    tracemalloc.start()
    advance(1000)
    gc.collect()
    retained = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert retained < 300_000  # the interpreter's own caches take 200 kB; one population takes 10 kB
