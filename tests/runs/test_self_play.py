"""Runs on games of two: opponents, the hall of fame, the panel, tic-tac-toe and PettingZoo."""

import dataclasses
import functools
import os
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import neatgpu as ng
from neatgpu.environments.tic_tac_toe import tic_tac_toe
from neatgpu.runs.league import League

from support import grown, python, without_timings
from toy_games import PILE, SHARED_PILE

SMALL = {
    "population": 20,
    "evaluation.episodes": 8,
    "self_play": {"opponents": 4, "hall_of_fame": 3},
    "validation": {"every": 1, "screening_episodes": 10, "episodes": 20, "test_episodes": 10},
}


def run(task, generations, changes=None, **arguments):
    config = SMALL | {"limits.generations": generations} | (changes or {})
    return ng.evolve(task, config=config, **{"seed": 3, "progress": False, "device": "cpu"} | arguments)


def strength(genomes):
    return genomes.flatten().forward(np.ones((1, 1)))[:, 0, 0]


class Contest(ng.Task):
    """The larger output wins."""

    inputs, outputs, noisy, self_play = 1, 1, True, True

    def __init__(self):
        self.trials = []

    def evaluate(self, population, trial):
        self.trials.append(trial)
        rivals = np.array([-1.0, 0.0, 1.0]) if trial.opponents is None else strength(trial.opponents.population)
        return ng.Evaluation(np.sign(strength(population)[:, None] - rivals).mean(axis=1))


UNBOUNDED = {"genome.output_activation": "identity"}


def test_opponents_come_from_the_last_generation_and_the_hall_but_never_choose_the_champion():
    task, generations = Contest(), []
    result = run(task, 30, UNBOUNDED, callbacks=[lambda each: generations.append(each.population)])
    training = [trial for trial in task.trials if trial.stage == "training"]
    assert all(trial.opponents is None for trial in task.trials if trial.stage != "training")
    best = [set(each.ids[each.fitness == each.fitness.max()]) for each in generations]
    for number, trial in list(enumerate(training))[2:]:
        ids, last = trial.opponents.population.ids, generations[number - 1]
        assert (len(ids), trial.random_moves) == (4, 0.25)
        assert set(ids[:2]) <= set(last.ids[last.fitness >= np.sort(last.fitness)[-4]])
        assert set(ids[2:]) <= set().union(*best[:number])
    assert len(result.archives["hall_of_fame"]) == 3
    # The panel is mastered at once, and yet the champion keeps up.
    assert result.champion.forward([1.0])[0] > 0.5 * np.median(strength(result.population)) > 2


def test_the_hall_of_fame_covers_the_whole_run():
    population = run(Contest(), 1).population
    league = League(ng.Config(seed=0, self_play={"hall_of_fame": 50}), None)
    for generation in range(400):
        scored = population[:1]
        scored._metadata.ids = np.array([generation])
        league.admit(scored, generation)
    assert np.histogram(league.hall_of_fame.ids, 4, (0, 400))[0].min() > 5
    assert run(Contest(), 3, {"self_play.hall_of_fame": 0}).archives == {}


@pytest.mark.parametrize(
    "changes",
    [
        {"genome.recurrent": True, "evaluation.normalize": True},
        {"search": "es", "es.species": 2},
        {"encoding": "ctrnn"},
    ],
    ids=["neat", "es", "ctrnn"],
)
def test_a_run_resumes_exactly_with_its_hall_of_fame(changes, use_threads):
    whole = run(SHARED_PILE, 12, changes)
    run(SHARED_PILE, 6, changes, out="run")
    use_threads(3)
    resumed = ng.resume("run", task=SHARED_PILE, config={"limits.generations": 12}, progress=False)
    assert without_timings(resumed) == without_timings(whole)
    assert list(resumed.archives["hall_of_fame"]) == list(whole.archives["hall_of_fame"])
    assert (resumed.champion.genome, resumed.test_score) == (whole.champion.genome, whole.test_score)
    assert without_timings(run(SHARED_PILE, 12, changes | {"self_play.hall_of_fame": 0})) != without_timings(whole)


def test_a_panel_of_saved_policies_chooses_the_champion():
    rival = ng.Genome(1, 1).replace_node(0, bias=100.0, activation="identity")
    ng.Policy(rival).save("rival.json")
    result = run(Contest(), 3, UNBOUNDED | {"self_play.panel": ["rival.json"]}, out="run")
    assert (result.validation_score, result.test_score) == (-1, -1)
    assert ng.evaluate(Contest(), result.champion, opponents=[rival, "rival.json"]).fitness[0] == -1
    assert ng.evaluate(Contest(), result.champion, config=result.config).fitness[0] == -1
    assert result.config.self_play.panel == (os.path.abspath("rival.json"),)
    assert ng.resume("run", task=Contest(), config={"self_play.panel": []}, progress=False).validation_score == 1


class Tournament(ng.Task):
    inputs, outputs, noisy = 1, 1, True

    def __init__(self, score, per_episode):
        self._score, self._per_episode = score, per_episode

    def evaluate(self, population, trial):
        fitness = self._score(strength(population))
        return ng.Evaluation(fitness, scores=np.tile(fitness[:, None], len(trial.seeds)) if self._per_episode else None)


@pytest.mark.parametrize("per_episode", [True, False])
def test_a_task_whose_genomes_secretly_play_each_other_gets_one_warning(per_episode):
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="self_play = True") as caught:
        run(Tournament(lambda own: np.sign(own[:, None] - own).mean(axis=1), per_episode), 5, UNBOUNDED)
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        for score in (lambda own: own, lambda own: rng.normal(own), lambda own: own + np.arange(len(own))):
            run(Tournament(score, per_episode), 5, UNBOUNDED)


def test_mistakes_are_named():
    quiet = type("Quiet", (Contest,), {"noisy": False})()
    mistakes = {
        "must be noisy too": lambda: run(quiet, 1),
        "is for games of two, and pile": lambda: ng.evaluate(PILE, ng.Genome(3, 5), opponents=ng.Genome(3, 5)),
        "networks of opponents have 2 and 2": lambda: ng.evaluate(
            Contest(), ng.Genome(1, 1), opponents=ng.Genome(2, 2)
        ),
        "opponents must be policies": lambda: ng.evaluate(Contest(), ng.Genome(1, 1), opponents=[]),
        "takes no score function": lambda: dataclasses.replace(SHARED_PILE, score=lambda state, total, steps: 0),
        "needs a Discrete": lambda: dataclasses.replace(PILE, action_space=PILE.observation_space),
        "0 or 1, got 2": lambda: ng.check_environment(dataclasses.replace(PILE, player=lambda state: 2)),
        "action_mask left out": lambda: ng.check_environment(dataclasses.replace(PILE, action_mask=PILE.observe)),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(ng.UsageError, match=message):
            mistake()


def test_self_play_learns_tic_tac_toe(device):
    config = {
        "limits.generations": 40,
        "validation": {"screening_episodes": 200, "episodes": 200, "test_episodes": 500},
    }
    result = ng.evolve("tic-tac-toe", seed=0, config=config, device=device, progress=False)
    assert result.test_score > 0.7  # a random player scores 0
    board = np.array([1, -1, 1, -1, 1, -1, -1, 0, -1])
    assert result.champion.act(board, mask=board == 0) == 7


def test_ppo_fine_tunes_against_the_random_player():
    config = SMALL | {"ppo": {"steps": 256, "horizon": 32, "environments": 2, "critic_width": 4}}
    result = ng.finetune(grown(outputs=5), SHARED_PILE, steps=256, config=config, seed=0, progress=False, device="cpu")
    assert np.isfinite(result.history[-1].kl)


def for_two_planes(genome):
    """The same network for PettingZoo's board, which has an input for one's own mark and one for the other's."""
    nodes = [node for node in genome.nodes if node.id >= 0]
    ends = [(each.source, each.target, each.weight) for each in genome.connections]
    links = [ng.Connection(2 * source + i, target, (2 * i - 1) * w) for source, target, w in ends for i in (0, 1)]
    return ng.Genome(18, 9, nodes, links)


def test_our_tic_tac_toe_is_pettingzoos():
    pytest.importorskip("pettingzoo"), pytest.importorskip("pygame")
    rng = np.random.default_rng(0)
    cells = [(-1 - cell, output) for cell in range(9) for output in range(9)]
    genomes = [ng.Genome(9, 9, [], [ng.Connection(*ends, rng.normal(0, 0.3)) for ends in cells]) for _ in range(4)]
    theirs = list(map(for_two_planes, genomes))
    for count in (0, 3):
        expected = ng.evaluate(tic_tac_toe, genomes, episodes=12, opponents=genomes[:count] or None, device="cpu")
        name = "pettingzoo:classic/tictactoe-v3"
        found = ng.evaluate(name, theirs, episodes=12, opponents=theirs[:count] or None, workers=0)
        assert_array_equal(found.scores, expected.scores)
        assert_array_equal(found.lengths, expected.lengths)


def test_pettingzoo_games_give_one_result_in_any_form_and_any_number_of_workers():
    pettingzoo, _ = pytest.importorskip("pettingzoo"), pytest.importorskip("pygame")
    make = functools.partial(pettingzoo.make, "aec", "classic/rps-v2", max_cycles=3)
    changes = {"population": 6, "evaluation.episodes": 4, "genome.recurrent": True}
    named = run("pettingzoo:classic/rps-v2", 3, changes, env_args={"max_cycles": 3}, workers=2, out="run")
    assert "against the game's default opponent" in python("-m", "neatgpu", "evaluate", "run", "--episodes", "2").stdout
    parallel = pettingzoo.make("parallel", "classic/rps-v2", max_cycles=3)
    for form in (make, make(), parallel):
        assert without_timings(run(form, 3, changes, workers=0)) == without_timings(named)
    assert len(named.archives["hall_of_fame"]) == 3
    with pytest.raises(ng.UsageError, match="the nearest is 'classic/rps-v2'"):
        run("pettingzoo:classic/rsp-v2", 1)
    crowd = make().unwrapped
    crowd.possible_agents = ["a", "b", "c"]
    with pytest.raises(ng.UsageError, match="rps_v2 has 3 players"):
        run(crowd, 1)
