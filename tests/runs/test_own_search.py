"""A user's search gets all that the built-in ones do, and a clear message when it breaks its contract."""

import importlib.util
import json
import shutil
import types
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import neatgpu as ng
from neatgpu import plots
from neatgpu.cli import main
from neatgpu.config.settings import BUILT_IN_SEARCHES
from neatgpu.search.registry import BUILT_IN

from support import ROOT, without_timings
from toy_searches import EvolutionStrategy, HillClimber, Truncation

QUICK = {"population": 12, "validation": {"episodes": 12, "test_episodes": 2}, "limits.stop_at": None}
HOUSES = ng.Dataset.from_csv(ROOT / "tests/fixtures/dataset-v1/houses.csv", "price", features=["area", "age"])


def run(search, generations, task="Pendulum-v1", changes=(), **arguments):
    config = QUICK | {"limits.generations": generations, **dict(changes)}
    return ng.evolve(
        task, search=search, config=config, **({"seed": 0, "progress": False, "device": "cpu"} | arguments)
    )


def everything(result):
    genomes = [result.champion.genome, *result.population]
    return without_timings(result), genomes, result.population.fitness.tolist(), result.test_score, result.test_steps


def test_it_solves_a_task_with_a_validated_champion(device):
    result = ng.evolve("CartPole-v1", search=EvolutionStrategy(), seed=0, progress=False, device=device, out="run")
    assert (result.solved, result.stopped_by, result.config.search) == (True, "target", "custom:EvolutionStrategy")
    assert ng.evaluate("CartPole-v1", ng.load("run"), episodes=50, seed=9).fitness[0] > 475
    assert json.loads(Path("run/summary.json").read_text())["search"] == "custom:EvolutionStrategy"


@pytest.mark.parametrize("task", ["Pendulum-v1", "xor", HOUSES], ids=["episodes", "exact", "dataset"])
@pytest.mark.parametrize("kind", [EvolutionStrategy, HillClimber, Truncation])
def test_it_resumes_exactly_and_has_a_report(kind, task, device):
    changes = {"validation.every": 2, "record.ancestry": True}
    whole = run(kind(), 5, task, changes, device=device)
    first = run(kind(), 3, task, changes, device=device, out="run")
    again = {"task": task, "progress": False}
    assert everything(ng.resume("run", search=kind(), **again)) == everything(first)
    assert everything(ng.resume("run", search=kind(), config={"limits.generations": 5}, **again)) == everything(whole)
    assert [metrics.evaluations for metrics in whole.history] == [12, 24, 36, 48, 60]
    if task == "xor":
        assert f"<dd>{kind.__name__}</dd>" in ng.report("run").read_text(encoding="utf-8")


def test_the_pycma_example_resumes_exactly_in_under_40_lines():
    file = ROOT / "examples/cma_search.py"
    spec = importlib.util.spec_from_file_location("cma_search", file)
    spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
    run(example.CMA(), 4, out="run")
    resumed = ng.resume("run", search=example.CMA(), config={"limits.generations": 9}, progress=False)
    assert everything(resumed) == everything(run(example.CMA(), 9))
    assert len(file.read_text().splitlines()) < 40


def test_an_interruption_saves_the_state_from_before_the_search_edited_it():
    class Interrupted(EvolutionStrategy):
        name = "EvolutionStrategy"

        def tell(self, evaluation):
            super().tell(evaluation)  # which moves the mean in place
            if self.context.generation == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(Interrupted(), 4, out="run")
    assert everything(ng.resume("run", search=EvolutionStrategy(), progress=False)) == everything(
        run(EvolutionStrategy(), 4)
    )


def test_plain_data_comes_back_as_it_was():
    genome, seen = ng.Genome(3, 1), []
    state = {
        "numbers": [None, True, 2**80, -0.1, np.inf, np.float32(0.1), "text", b"\x00\xff"],
        "array": np.arange(6, dtype=np.int16).reshape(2, 3).T,
        "keys": {1: "one", (2, 3): (), "$array": "$object"},
        "ours": (genome, ng.Config(population=7)),
        "others": [ng.Population([genome]), ng.Normalization([1], [2], limit=None)],
    }
    methods = {"state": lambda self: state, "restore": lambda self, stored: seen.append(stored)}
    kind = type("Keeper", (EvolutionStrategy,), methods)
    run(kind(), 1, out="run")
    ng.resume("run", search=kind(), progress=False)
    (population, normalization), array = seen[0].pop("others"), seen[0].pop("array")
    assert repr(seen[0]) == repr({name: state[name] for name in ("numbers", "keys", "ours")})
    assert_array_equal(array, state["array"], strict=True)
    assert (list(population), normalization.variance, normalization.limit) == ([genome], [2], None)


def test_its_candidates_take_the_place_of_the_batch_and_bring_their_normalization():
    offered, own = ng.Genome(3, 1, connections=[ng.Connection(-3, 0, 0.25)]), ng.Normalization([0, 0, 1], [1, 1, 4])
    kind = type("Offering", (EvolutionStrategy,), {"candidates": lambda self: ng.Batch(offered, normalizations=[own])})
    result = run(kind(), 2)
    assert (result.champion.genome, result.champion.normalization) == (offered, own)
    assert result.env_steps == 200 * (2 * 12 * 3 + 2 * 10 + 12)  # training, two screenings and one validation


def test_a_champion_from_the_batch_keeps_its_own_normalization():
    search = HillClimber()
    champion = run(search, 1).champion
    assert champion.normalization in search.normalizations


def test_it_is_told_each_episode_and_the_behaviours_that_it_needs():
    told = []
    methods = {"needs_behaviours": True, "tell": lambda self, evaluation: told.append(evaluation)}
    kind = type("Curious", (EvolutionStrategy,), methods)
    for task in ("CartPole-v1", "xor"):
        result = run(kind(), 1, task, out=task)
        assert_array_equal(result.population.behaviours, told[-1].behaviours)
        assert plots.behaviours(task).axes
    pole, xor = told
    assert_array_equal(pole.lengths, pole.scores)
    assert (pole.scores.shape, xor.scores.shape, xor.lengths.sum()) == ((12, 3), (12, 3), 0)


def test_editing_the_evaluation_changes_no_record():
    class Negating(EvolutionStrategy):
        def tell(self, evaluation):
            evaluation.fitness[:] *= -1

    assert run(Negating(), 1).history[0].best_fitness < 0


@pytest.mark.parametrize("workers", [0, 2])
def test_a_study_compares_it_with_neat(workers):
    limits, search = {"limits.generations": 3, "population": 12}, EvolutionStrategy()
    arguments = {"config": limits, "search": search, "workers": workers, "device": "cpu", "progress": False}
    study = ng.study("xor", seeds=2, variants={"own": {}, "neat": {"search": "neat"}}, **arguments)
    alone = [
        ng.evolve("xor", search=own, config=limits, seed=seed, progress=False, device="cpu").test_score
        for own in (EvolutionStrategy(), None)
        for seed in range(2)
    ]
    assert [each.test_score for each in study.runs] == alone
    assert not vars(search)


def test_a_variant_runs_the_search_that_it_names_at_the_size_that_it_names(capsys):
    class Picky(EvolutionStrategy):
        def tell(self, evaluation):
            assert len(evaluation.fitness) == 21

    arguments = {"seeds": 1, "config": {"limits.generations": 1, "population": 21}, "search": Picky(), "workers": 0}
    ng.study("xor", variants={"own": {}, "paper": ng.preset("paper", "xor")}, **arguments)
    assert "own runs custom:Picky, paper runs neat" in capsys.readouterr().err
    with pytest.raises(ng.UsageError, match="no variant runs the search 'Picky'; a whole Config"):
        ng.study("xor", variants={"paper": ng.preset("paper", "xor")}, **arguments)
    with pytest.raises(ng.UsageError, match="names the search 'custom:Other', but search= is 'Picky'"):
        ng.study("xor", variants={"other": {"search": "custom:Other"}}, **arguments)


class Weight(ng.Task):
    """Scores a network by its first parameter, and fails one whose parameter is negative."""

    inputs, outputs, noisy = 1, 1, True

    def evaluate(self, population, trial):
        weights = population.flatten().parameters[::2].astype(float)
        return ng.Evaluation(np.where(weights < 0, np.nan, weights))


def test_networks_that_share_an_id_are_told_apart():
    copies = ng.Evolution(inputs=1, outputs=1, seed=0).ask()[[0] * 50]
    batch = ng.Batch(copies.with_parameters(np.random.default_rng(0).permutation(50).repeat(2)))
    result = run(breaking(ask=lambda self: batch, tell=id, candidates=lambda self: None), 1, Weight())
    assert (result.test_score, result.population.ids.tolist()) == (49, list(range(50)))


def test_a_generation_in_which_every_network_fails_is_told_like_another():
    class OneAtATime(EvolutionStrategy):
        def ask(self):
            return ng.Batch(self.genome, [[[1, -1, 2][self.context.generation], 0]])

        def tell(self, evaluation):
            self.mean = np.append(self.mean, evaluation.fitness)

        candidates = ng.Search.candidates

    run(OneAtATime(), 2, Weight(), out="run", progress=True)
    result = ng.resume("run", task=Weight(), search=(search := OneAtATime()), config={"limits.generations": 3})
    np.testing.assert_equal(search.mean[2:], [1, np.nan, 2])
    np.testing.assert_equal([(m.best_fitness, m.champion_score) for m in result.history], [(1, 1), (np.nan, 1), (2, 2)])
    assert ng.report("run").exists()


def test_it_may_hold_the_generator_and_has_no_state_before_its_first_generation():
    class Holding(EvolutionStrategy):
        def start(self, context):
            super().start(context)
            self.context = types.SimpleNamespace(rng=context.rng, config=context.config)

        def state(self):
            return {"mean": self.mean, "steps": self.steps}

        def restore(self, state):
            vars(self).update(state)

    run(Holding(), 2, out="run")
    resumed = ng.resume("run", search=Holding(), config={"limits.generations": 4}, progress=False)
    assert everything(resumed) == everything(run(EvolutionStrategy(), 4))


def breaking(**methods):
    return type("Broken", (EvolutionStrategy,), {name: lambda self, *_, f=f: f(self) for name, f in methods.items()})()


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (EvolutionStrategy, r"pass an instance, EvolutionStrategy\(\)"),
        ("neat", "must be an ng.Search, got 'neat'; built-in ones are named in the config"),
        (breaking(ask=lambda self: None), r"Broken\.ask must return an ng\.Batch, got None"),
        (breaking(ask=lambda self: ng.Population([self.genome])), r"got <Population .*ng\.Batch\(genomes\)"),
        (breaking(ask=lambda self: ng.Batch(ng.Population([self.genome])[:0])), "without any network"),
        (breaking(ask=lambda self: ng.Batch(ng.Genome(2, 2))), r"needs 3 inputs .* from Broken\.ask have 2 and 2"),
        (breaking(ask=lambda self: ng.Batch(self.genome, np.zeros((5, 2)))), r"must have shape \(5, 4\)"),
        (breaking(candidates=lambda self: self.genome), r"Broken\.candidates must return an ng\.Batch or None"),
        (breaking(state=lambda self: [1]), r"Broken\.state must return a dict"),
        (breaking(state=lambda self: {"a": [0, {"b": {1}}]}), r"Broken\.state\(\)\['a'\]\[1\]\['b'\] has the type set"),
        (breaking(state=lambda self: {"a": np.array([None])}), "has the type ndarray of object"),
        (breaking(state=lambda self: {"a": self.context.rng}), r"draw from context\.rng"),
    ],
)
def test_a_broken_contract_is_named_and_leaves_the_folder_free(search, message):
    with pytest.raises(ng.UsageError, match=message):
        run(search, 2, out="run")
    assert run(EvolutionStrategy(), 1, out="run").generations == 1


def test_what_is_for_neat_is_refused():
    with pytest.raises(ng.UsageError, match="mutation= is for the built-in searches"):
        run(EvolutionStrategy(), 1, mutation=lambda genome, rng: genome)
    with pytest.raises(ng.UsageError, match="'EvolutionStrategy' keeps to its own genomes"):
        run(EvolutionStrategy(), 1, callbacks=[lambda generation: generation.inject([])])


def test_a_run_goes_on_only_with_its_own_search(capsys):
    config = run(EvolutionStrategy(), 1, out="own").config
    run(None, 1, "xor", out="neat")
    before = Path("own/checkpoint.npz").read_bytes()
    for call, message in [
        (lambda: ng.resume("own"), r"the search 'EvolutionStrategy'; pass that again with ng\.resume\(search="),
        (lambda: ng.resume("own", search=HillClimber()), "'EvolutionStrategy', and cannot go on with 'HillClimber'"),
        (lambda: ng.resume("neat", search=HillClimber()), "'neat', and cannot go on with 'HillClimber'"),
        (lambda: ng.resume("neat", config={"search": "finetune"}), "'neat', and cannot go on with 'finetune'"),
        (lambda: ng.evolve("xor", config=config), "name the search 'EvolutionStrategy'; pass that as search="),
        (lambda: ng.Evolution.load("own/checkpoint.npz"), "holds no evolution, as its run had search"),
        (lambda: ng.Config(search="cma"), 'search must be "neat" or "es" or "sparse" or "map-elites", got \'cma\''),
    ]:
        with pytest.raises(ng.UsageError, match=message):
            call()
    with pytest.raises(SystemExit, match="2"):
        main(["resume", "own"])
    assert "pass that again" in capsys.readouterr().err
    assert Path("own/checkpoint.npz").read_bytes() == before


def test_a_whole_config_does_not_take_a_run_away_from_fine_tuning_nor_an_evolution_into_it():
    shutil.copytree(ROOT / "tests/fixtures/tuning-v1", "run")
    whole = ng.Config.load("run/config.toml").updated({"limits.generations": 3})
    tuned = ng.resume("run", config=whole, progress=False)
    assert (whole.search, tuned.config.search) == ("neat", "finetune")
    evolved = ng.evolve(tuned.champion.recipe["name"], config=tuned.config, genomes=tuned.population, progress=False)
    assert (evolved.config.search, evolved.history[-1].kl, len(evolved.population)) == ("neat", None, whole.population)


def test_the_setting_takes_the_name_of_every_built_in_search():
    assert tuple(BUILT_IN) == BUILT_IN_SEARCHES
