import itertools
import math
import warnings

import numpy as np
import pytest

import neatgpu as ng
from neatgpu.genome.scores import best_first

from support import linear, only, run_generations, xor_fitness


def evolution(seed=0, **settings):
    return ng.Evolution(ng.Config(**settings), inputs=2, outputs=1, seed=seed)


def clans(sizes, **changes):
    """An evolution without mutation whose species are known: clan k has the weight 100 k."""
    genomes = [linear(2, 1, [], [(-1, 0, 100.0 * clan)]) for clan, size in enumerate(sizes) for _ in range(size)]
    settings = {"population": len(genomes), "speciation.target": None, "crossover.interspecies": 0}
    return ng.Evolution(only(settings | changes), inputs=2, outputs=1, seed=0, genomes=genomes)


def clan_of(population):
    return np.array([round(genome.connections[0].weight / 100) for genome in population])


@pytest.mark.parametrize(
    "settings",
    [
        {"population": 20, "speciation": {"threshold": 0.01, "target": None}},
        {"population": 20, "speciation": {"threshold": 0.01, "target": None}, "selection": {"elite_species_size": 1}},
        {"population": 2},
        {"population": 2, "selection": {"elitism": 5}},
        {"population": 3},
        {"population": 11, "selection": {"survival": 0}},
    ],
)
def test_the_size_is_exact_and_it_still_evolves(settings):
    def closeness(population):
        return -np.abs(population.flatten().forward([[1.0, 1.0], [0.0, 1.0]])[:, :, 0] - [0.3, -0.6]).sum(axis=1)

    populations = run_generations(evolution(**settings), 150, closeness)
    assert {len(population) for population in populations} == {settings["population"]}
    assert populations[-1].fitness.max() > populations[0].fitness.max() / 2


def test_offspring_follow_mean_fitness_and_not_head_count():
    run = clans([81, 10, 10])
    run.tell(np.array([2.0, 4.0, 1.0])[clan_of(run.ask())])
    assert np.bincount(clan_of(run.ask()), minlength=3).tolist() == [25, 76, 0]


@pytest.mark.parametrize(("fitness", "sizes"), [([3, 6, 1], [30, 61, 10]), ([-3, -1, -4], [25, 76, 0])])
def test_absolute_sharing_measures_from_zero_unless_fitness_is_negative(fitness, sizes):
    run = clans([81, 10, 10], **{"selection.sharing": "absolute"})
    run.tell(np.array(fitness)[clan_of(run.ask())])
    assert np.bincount(clan_of(run.ask()), minlength=3).tolist() == sizes


def test_only_the_best_of_a_species_are_parents():
    run = clans([50], **{"selection.survival": 0.2})
    first = run.ask()
    run.tell(np.arange(50))
    assert set(run.ask().parents[1:].ravel()) - {-1} == set(first.ids[40:])


def test_constant_fitness_with_stagnation_1_causes_no_extinction():
    populations = run_generations(evolution(selection={"stagnation": 1}), 30, lambda each: np.ones(len(each)))
    assert len(populations[-1]) == 150


def test_of_five_species_the_best_survives_although_it_alone_is_stagnant():
    run = clans([20] * 5, **{"selection.stagnation": 2, "selection.protected_species": 1})
    for generation in range(8):
        clan = clan_of(run.ask())
        run.tell(np.where(clan == 0, 100.0, 50.0 + generation) - 50 * (np.arange(100) == 99))
    assert set(clan_of(run.ask())) == {0, 1, 2, 3, 4}


def test_a_stagnant_species_that_is_not_the_best_dies():
    run = clans([20] * 3, **{"selection.stagnation": 3, "selection.protected_species": 1})
    alive = []
    for generation in range(6):
        clan = clan_of(run.ask())
        alive.append(1 in clan)
        run.tell(np.where(clan == 1, 50.0, 60.0 + generation) - 50 * (np.arange(60) == 59))
    assert alive == [True] * 4 + [False] * 2


@pytest.mark.parametrize(
    ("window", "growth", "survives"), [(1, 1.0, False), (3, 1.0, True), (9, 1.0, True), (3, 0.0, False)]
)
def test_a_window_spares_a_species_that_improves_after_a_lucky_score(window, growth, survives):
    run = clans([20] * 3, **{"selection": {"stagnation": 3, "stagnation_window": window, "protected_species": 1}})
    for generation in range(12):
        clan, lucky = clan_of(run.ask()), 70.0 * (generation == 0)
        fitness = np.where(clan == 1, 50.0 + growth * generation + lucky, 70.0 + generation)
        run.tell(fitness - 50 * (np.arange(60) == 59))
        run.save("evolution.npz")
        run = ng.Evolution.load("evolution.npz")
    assert (1 in clan_of(run.ask())) == survives


def test_the_best_never_falls_and_an_elite_never_changes():
    populations = run_generations(evolution(), 40)
    for earlier, later in itertools.pairwise(populations):
        best = earlier[int(np.argmax(earlier.fitness))]
        assert later.fitness.max() >= best.fitness
        assert (later[0], later[0].id, later[0].parents) == (best, best.id, best.parents)


def test_without_elitism_every_genome_is_new():
    first, second = run_generations(evolution(selection={"elitism": 0}), 2)
    assert not set(first.ids) & set(second.ids)


@pytest.mark.parametrize("shift", [-1e6, 1e6])
def test_shifting_the_fitness_changes_nothing(shift):
    def coarse(population):
        return np.round(xor_fitness(population) * 1024) / 1024

    plain = run_generations(evolution(), 15, coarse)
    shifted = run_generations(evolution(), 15, lambda population: coarse(population) + shift)
    assert list(shifted[-1]) == list(plain[-1])
    assert plain[-1].fitness.max() > plain[0].fitness.max()


def test_fitness_at_the_ends_of_float64():
    run = evolution(population=10)
    run_generations(run, 3, lambda population: np.tile([1.7e308, -1.7e308], 5))
    assert run.best_fitness == 1.7e308


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_fitness_that_is_not_finite_ranks_last_and_is_warned_of_once(bad):
    run = evolution(population=10, selection={"survival": 1})
    first = run.ask()
    with pytest.warns(RuntimeWarning, match="2 of 10 fitness values are NaN or infinite"):
        run.tell([bad, *range(-8, 0), bad])
    assert (run.best_fitness, set(run.top(10).ids[-2:])) == (-1, {first.ids[0], first.ids[-1]})
    assert not {first.ids[0], first.ids[-1]} & set(run.ask().parents.ravel())
    with warnings.catch_warnings(action="error"):
        run.tell([bad, *range(9)])
    assert run.non_finite == 3
    run.ask()
    with pytest.raises(ng.UsageError, match="all 10 fitness values are NaN or infinite"):
        run.tell([bad] * 10)


def test_without_crossover_no_child_has_two_parents_and_species_do_not_mix_unless_asked():
    assert (run_generations(evolution(crossover={"rate": 0}), 5)[-1].parents[:, 1] == -1).all()
    for interspecies in (0, 0.5):
        run = clans([250, 250], **{"crossover.interspecies": interspecies})
        run_generations(run, 1, lambda population: np.ones(500))
        couples = run.ask().parents[run.ask().parents[:, 1] >= 0]
        assert ((couples[:, 0] < 250) != (couples[:, 1] < 250)).any() == bool(interspecies)


def test_a_large_generation_is_ranked_as_a_stable_sort_would():
    rng = np.random.default_rng(0)
    values = [0.0, -0.0, -np.inf, 1e308, -1e308, 5e-324, *(1 + 2.0**-52 * np.arange(9)), *rng.normal(size=900)]
    fitness = rng.choice(values, 5000)
    assert best_first(fitness).tolist() == np.argsort(-fitness, kind="stable").tolist()
