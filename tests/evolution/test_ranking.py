import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import neatgpu as ng
from neatgpu.evolution.evolution import state_of
from neatgpu.evolution.pareto import crowding, fronts_of


def evolution(changes, **hooks):
    started = ng.Evolution(ng.Config(population=6).updated(changes), inputs=2, outputs=1, seed=0, **hooks)
    started.ask()
    return started


def scores(of):
    return state_of(of).ranking.fitness


@given(arrays(np.float64, st.tuples(st.integers(0, 25), st.integers(1, 4)), elements=st.integers(0, 4)))
def test_fronts_are_those_of_peeling_off_the_undominated(table):
    def beats(a, b):
        return (table[a] >= table[b]).all() and (a < b or (table[a] > table[b]).any())

    left, wanted = set(range(len(table))), np.zeros(len(table))
    while left:
        left = {b for b in left if any(beats(a, b) for a in left)}
        wanted[list(left)] += 1
    assert fronts_of(table).tolist() == wanted.tolist()


def test_crowding_worked_by_hand():
    table = np.array([[0, 10], [1, 6], [-1, -1], [3, 5], [4, 0]], float)
    assert_allclose(crowding(table, fronts_of(table)), [np.inf, 3 / 4 + 5 / 10, np.inf, 3 / 4 + 6 / 10, np.inf])


def test_novelty_worked_by_hand_with_an_archive_and_a_blend():
    own = evolution({"novelty": {"weight": 1, "neighbours": 2, "additions": 9, "archive": 8}})
    own.tell(np.zeros(6), behaviours=[0, 1, 2, 3, 10, np.nan])
    assert_allclose(scores(own), [*(np.array([1.5, 1, 1, 1.5, 7.5]) - 1) / 6.5, -np.inf])
    own.ask()
    own.tell(np.zeros(6), behaviours=[10, 10, 20, 20, 20, 6])
    assert own.top(1).behaviours.item() == 6
    assert len(own.archives["novelty"]) == 8

    blend = evolution({"novelty": {"weight": 0.25, "neighbours": 1}})
    blend.tell([0, 0, 0, 0, 4, 2], behaviours=[0, 0, 0, 0, 0, 5])
    assert_allclose(scores(blend), [0, 0, 0, 0, 0.75, 0.625])
    assert blend.best_fitness == 4


def test_the_front_outlives_its_generation():
    own = evolution({"selection": {"objectives": ["fitness", "task"], "elitism": 0}})
    own.tell([5, 1, 3, 2, 0, 3], objectives=[0, 5, 3, 2, np.nan, 3])
    assert np.floor(scores(own)).tolist() == [0, 0, 0, -2, -np.inf, -1]
    own.ask()
    own.tell([4, 0, 0, 0, 0, 0], objectives=[4, 0, 0, 0, 0, 0])
    front = own.archives["front"]
    assert sorted(zip(front.fitness, front.objectives[:, 0], strict=True)) == [(1, 5), (4, 4), (5, 0)]


@pytest.mark.parametrize(
    ("changes", "hooks", "told", "message"),
    [
        ({"novelty.weight": 1}, {}, {}, "behaviours=..."),
        ({"novelty.weight": 1}, {}, {"behaviours": [np.nan] * 6}, "nothing can be selected"),
        ({"selection.objectives": ["task"]}, {}, {}, "no objectives came"),
        (
            {"selection.objectives": ["task", "connections"]},
            {},
            {"objectives": [np.inf] * 6},
            "nothing can be selected",
        ),
        ({}, {"ranking": lambda population, archives, rng: [1]}, {}, "must be 6 numbers"),
        (
            {},
            {"ranking": lambda population, archives, rng: archives.update(a=1) or [1] * 6},
            {},
            "names to populations",
        ),
    ],
)
def test_a_refused_tell_changes_nothing(changes, hooks, told, message):
    own = evolution(changes, **hooks)
    with pytest.raises(ng.UsageError, match=message):
        own.tell(np.arange(6), **told)
    assert (own.generation, own.archives, own.ask().fitness) == (0, {}, None)


def test_a_ranking_of_your_own_keeps_its_archive_through_a_file():
    def worst_first(population, archives, rng):
        archives["firsts"] = archives.get("firsts", population[:0]) + population[:1]
        return -population.fitness

    own = evolution({}, ranking=worst_first)
    own.tell(np.arange(6))
    own.save("own.npz")
    with pytest.raises(ng.UsageError, match="pass that again as ranking="):
        ng.Evolution.load("own.npz")
    again = ng.Evolution.load("own.npz", ranking=worst_first)
    assert list(again.ask()) == list(own.ask())
    again.tell(np.arange(6) + 1)
    assert again.archives["firsts"].fitness.tolist() == [0, 1]
    assert (again.top(1).fitness.item(), again.best_fitness) == (1, 6)
