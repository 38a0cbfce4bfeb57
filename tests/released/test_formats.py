"""What a release wrote must open, and mean the same, in every later one. Never regenerate these fixtures."""

import json
import shutil

import pytest

import neatgpu as ng
import neatgpu.interop.neat as neat

from support import ROOT, run_generations
from toy_searches import HillClimber

RUN_V1 = ROOT / "tests/fixtures/run-v1"
STUDY_V1 = ROOT / "tests/fixtures/study-v1"
DATASET_V1 = ROOT / "tests/fixtures/dataset-v1"


def test_a_version_1_champion_acts_as_it_did():
    policy = ng.load(RUN_V1)
    assert [policy.act([0.6, 0.8, -1.0])[0] for _ in range(3)] == pytest.approx([1.5764, 0.92957, 0.35825], abs=1e-4)
    assert policy.recipe == {"name": "Pendulum-v1", "env_args": {}, "max_steps": None}


def test_version_1_innovation_numbers_still_align():
    genome, stored = ng.Genome.load(RUN_V1), json.loads((RUN_V1 / "champion.json").read_text())["genome"]
    assert [each.innovation for each in genome.connections] == [each["innovation"] for each in stored["connections"]]
    start = ng.Genome(3, 1, connections=[ng.Connection(-1 - i, 0) for i in range(3)])
    assert {start.add_node(each).nodes[-1].id for each in start.connections} & {node.id for node in genome.nodes}


def test_a_version_1_config_opens():
    config = ng.Config.load(RUN_V1 / "config.toml")
    assert (config.seed, config.mutation.recurrent_share, config.limits.stop_at) == (1, 0.7, -200)


def test_a_version_1_run_resumes_and_reports():
    shutil.copytree(RUN_V1, "run")
    stored = [json.loads(line)["best_fitness"] for line in (RUN_V1 / "metrics.jsonl").read_text().splitlines()]
    assert "Pendulum-v1" in ng.report("run").read_text(encoding="utf-8")
    assert ng.resume("run", progress=False).champion.genome == ng.Genome.load(RUN_V1)
    result = ng.resume("run", config={"limits.generations": 5}, progress=False)
    assert ([metrics.best_fitness for metrics in result.history[:3]], result.evaluations) == (stored, 40)


def test_a_version_1_population_opens():
    population, last = (
        ng.Population.load(RUN_V1.parent / "population-v1.npz"),
        ng.Evolution.load(RUN_V1 / "checkpoint.npz").top(8),
    )
    assert {(genome, genome.id, genome.fitness) for genome in population} == {
        (genome, genome.id, genome.fitness) for genome in last
    }


def test_version_1_dataset_champions_predict_as_they_did():
    price, state = ng.load(DATASET_V1 / "price.json"), ng.load(DATASET_V1 / "state.json")
    houses = {"age": [45, 2], "area": [40, 140]}
    assert price.predict(houses) == pytest.approx([443.96, 2877.512], rel=1e-5)
    assert state.predict(houses).tolist() == ["old", "new"]
    assert state.probabilities(houses)[0] == pytest.approx([0.12685, 0.50915, 0.364], abs=1e-4)


@pytest.mark.parametrize(("target", "scaling", "score"), [("price", "standard", 0.86747), ("state", "minmax", 3 / 7)])
def test_version_1_dataset_champions_find_their_split_again(target, scaling, score):
    dataset = ng.Dataset.from_csv(DATASET_V1 / "houses.csv", target, features=["area", "age"], scaling=scaling)
    assert ng.evaluate(dataset, ng.load(DATASET_V1 / f"{target}.json")).fitness[0] == pytest.approx(score, abs=1e-4)


def test_a_sparse_run_on_categories_and_gaps_predicts_as_it_did_and_resumes():
    shutil.copytree(ROOT / "tests/fixtures/sparse-v2", "run")
    cars = {"age": [2, None], "fuel": ["diesel", "petrol"]}
    assert ng.load("run").predict(cars) == pytest.approx([20.14123, 12.57032], rel=1e-5)
    result = ng.resume("run", task="run/cars.csv", config={"limits.generations": 3}, progress=False)
    assert (result.evaluations, result.config.search) == (12, "sparse")


def test_a_version_1_study_goes_on():
    shutil.copytree(STUDY_V1, "study")
    variants = json.loads((STUDY_V1 / "study.json").read_text())["variants"]
    study = ng.study("xor", seeds=3, variants=variants, out="study", device="cpu", workers=0, progress=False)
    stored = [json.loads(line) for line in (STUDY_V1 / "runs.jsonl").read_text().splitlines()]
    assert [{name: getattr(run, name) for name in stored[0]} for run in study.runs[:2]] == stored
    assert study.summaries["base"].runs == 3
    assert [study.champion(study.runs[0]).forward([1, x])[0] > 0.5 for x in (0, 1)] == [True, False]


def test_a_version_1_evolution_goes_on_between_ask_and_tell():
    evolution = ng.Evolution.load(ROOT / "tests/fixtures/evolution-v1.npz")
    run_generations(evolution, 1)
    assert evolution.ask().ids.tolist() == [9, 19, 20, 21, 22, 23]
    assert evolution.ask().parents[:, 0].tolist() == [4, 9, 9, 15, 15, -1]  # the last was waiting to be injected
    assert evolution.speciate().tolist() == [0, 3, 0, 4, 2, 0]


def test_a_version_1_checkpoint_of_a_neat_python_script_opens():
    population = neat.Checkpointer.restore_checkpoint(ROOT / "tests/fixtures/neat-python-v1/checkpoint-8")
    assert (population.generation, population.best_genome.key, population.config.fitness_threshold) == (8, 75, 3.9)
    assert sorted(population.population) == [75, 77, *range(82, 90)]


def test_a_version_2_run_of_an_own_search_resumes():
    shutil.copytree(ROOT / "tests/fixtures/own-search-v2", "run")
    assert ng.Config.load("run/config.toml").search == "custom:HillClimber"
    search = HillClimber()
    result = ng.resume("run", search=search, progress=False)
    assert (result.test_score, result.champion.normalization.variance[0]) == (7.229731861283653, 0.5)
    assert search.best[0].tolist() == [3.0783795517094354, 5.1242241507275095, 0.337306890286598]
    assert ng.resume("run", search=search, config={"limits.generations": 3}, progress=False).evaluations == 12


def test_a_version_2_study_goes_on():
    shutil.copytree(ROOT / "tests/fixtures/study-v2", "study")
    variants = json.loads((ROOT / "tests/fixtures/study-v2/study.json").read_text())["variants"]
    study = ng.study("xor", seeds=2, variants=variants, out="study", device="cpu", workers=0, progress=False)
    assert (len(study.runs), study.runs[0].seconds) == (2, 0.00443230700057029)
