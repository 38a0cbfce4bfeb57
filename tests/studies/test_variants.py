"""Variants with the user's own code, and the histories that a study keeps."""

import functools
import json
import shutil
from pathlib import Path

import pytest

import neatgpu as ng
from neatgpu.studies import figure

from support import ROOT
from toy_searches import HillClimber

BRIEF = {"population": 10, "limits.generations": 3}
QUIET = {"device": "cpu", "progress": False}


def studied(variants, task="xor", **arguments):
    return ng.study(task, variants=variants, **{"seeds": 1, "config": BRIEF, "workers": 0} | QUIET | arguments)


def scores_in(history):
    return [(row.evaluations, row.mean_fitness, row.champion_score) for row in history]


def shaken(genome, rng, power=3.0):
    return genome.mutate(ng.Config(weight={"power": power}), seed=rng)


class Waning:
    """A hook that has a state."""

    calls = 0

    def __call__(self, genome, rng):
        self.calls += 1
        return shaken(genome, rng, 20 / self.calls)


class Shaken(ng.Encoding):
    def express(self, genomes, inputs, outputs, device="cpu"):
        return genomes.mutate(ng.Config(), seed=0)


@pytest.fixture(autouse=True)
def _no_plot(monkeypatch):
    """Drawing takes longer than these studies do."""
    monkeypatch.setattr(figure, "save_plot", lambda outcome, path: None)


@pytest.mark.parametrize(("role", "make"), [("mutation", Waning), ("search", HillClimber), ("encoding", Shaken)])
def test_a_variant_with_code_has_the_history_of_evolve_with_that_code(role, make):
    study = studied({"plain": {}, "own": {role: make()}}, seeds=2)
    plain, _, *own = [scores_in(study.history(run)) for run in study.runs]
    alone = [ng.evolve("xor", config=BRIEF, seed=seed, **{role: make()}, **QUIET) for seed in range(2)]
    assert own == [scores_in(result.history) for result in alone]
    assert own[0] != plain


def test_code_goes_with_a_whole_config_and_with_settings_of_the_same_section():
    variant = {"config": ng.preset("paper", "xor"), "mutation": shaken, "mutation.add_node": 0.5}
    studied({"own": variant, "section": {"mutation": {"add_node": 0.25}}}, out="s")
    plan = json.loads(Path("s/study.json").read_text())
    assert plan["code"] == {"own": {"mutation": "shaken"}, "section": {}}
    assert [each["mutation"]["add_node"] for each in plan["variants"].values()] == [0.5, 0.25]
    assert (
        ng.Config(**plan["variants"]["own"]).speciation == variant["config"].speciation != ng.preset("xor").speciation
    )


def test_a_study_goes_on_only_with_the_code_that_it_ran_with():
    first = studied({"own": {"mutation": functools.partial(shaken, power=2)}}, out="s")
    studied({"plain": {}}, out="s")
    for other in ({}, {"mutation": Waning()}, {"mutation": functools.partial(shaken, power=1)}):
        with pytest.raises(ng.UsageError, match=r"'own' ran with mutation = shaken\(power=2\); use another"):
            studied({"own": other}, out="s")
    with pytest.raises(ng.UsageError, match="'plain' ran with encoding = None"):
        studied({"plain": {"encoding": Shaken()}}, out="s")
    with pytest.raises(ng.UsageError, match="'plain' ran with search = neat"):
        studied({"plain": {"search": HillClimber()}}, out="s")
    again = studied({"own": {"mutation": functools.partial(shaken, power=2)}}, out="s", seeds=2)
    assert again.runs[0] == first.runs[0]
    alone = ng.evolve("xor", config=BRIEF, seed=0, mutation=functools.partial(shaken, power=2), **QUIET)
    assert scores_in(again.history(again.runs[0])) == scores_in(alone.history)


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ({"distance": 3}, "distance must be a function, got 3"),
        ({"search": HillClimber}, r"search must be an ng.Search.*pass an instance"),
        ({"encoding": Shaken}, "encoding must be a name or an instance of ng.Encoding"),
        ({"config": 3}, "config must be an ng.Config"),
    ],
)
def test_faulty_code_is_refused_before_anything_is_written(variant, message):
    with pytest.raises(ng.UsageError, match=f"variant 'own': {message}"):
        studied({"own": variant}, out="s")
    assert not Path("s").exists()


def test_a_released_folder_has_no_histories_and_its_new_runs_do():
    shutil.copytree(ROOT / "tests/fixtures/study-v2", "s")
    variants = json.loads(Path("s/study.json").read_text())["variants"]
    old = studied(variants, config=None, out="s")
    assert "0 of 1" in str(old)
    assert len(figure.study(old).axes) == 3
    with pytest.raises(ng.UsageError, match="no run of this study has a history"):
        figure.curves(old)
    study = studied(variants, config=None, out="s", seeds=2)
    assert [len(study.history(run)) for run in study.runs] == [0, 2]
    assert figure.curves(study).axes[0].get_title("right") == "1 of 2 runs have a history"
    next(Path("s/histories").iterdir()).write_text('{"generation": 1')
    with pytest.raises(ng.UsageError, match=r"-1\.jsonl: it is cut short"):
        study.history(study.runs[1])


def test_a_task_with_no_threshold_gets_the_costs_of_a_run_and_its_curves():
    task = ng.FitnessFunction(lambda networks: networks.forward([[1.0]])[:, 0, 0], inputs=1, outputs=1, batched=True)
    study = studied({"ten": {}, "=twenty": {"population": 20}}, task, seeds=2, out="s")
    heading, ten, _, twenty = (line.split() for line in str(study).splitlines()[:4])
    assert [heading[:3], ten[:3], twenty[:3]] == [
        ["variant", "runs", "evaluations"],
        ["ten", "2", "30"],
        ["=twenty", "2", "60"],
    ]
    assert "inf" not in str(study)
    assert Path("s/comparisons.csv").read_text().splitlines()[1].startswith("'=twenty,ten,test_score,")
    by_work, by_time, _ = figure.study(study).axes
    assert (by_work.get_xlabel(), by_time.get_xlabel(), len(by_work.collections)) == ("evaluations", "seconds", 2)
    ends = [(each.mean_evaluations.value, each.test_score.value) for each in study.summaries.values()]
    assert [tuple(line.get_xydata()[-1]) for line in by_work.lines] == ends
    with pytest.raises(ng.UsageError, match="takes no environment steps"):
        figure.curves(study, against="env_steps")
    assert "0 of 1" in str(studied(None, task, config=BRIEF | {"limits.stop_at": 5.0}))
