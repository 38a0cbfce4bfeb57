import csv
import dataclasses
import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import neatgpu as ng
from neatgpu import plots
from neatgpu.studies.records import StudyRun
from neatgpu.studies.statistics import summary_of

SHORT = {"limits.generations": 15}
VARIANTS = {"grows": {}, "fixed": {"mutation.add_node": 0, "limits.generations": 2}}


def studied(task="xor", **arguments):
    return ng.study(task, **{"seeds": 3, "config": SHORT, "workers": 0, "device": "cpu", "progress": False} | arguments)


def untimed(study):
    return [dataclasses.replace(run, seconds=0, cpu_seconds=0) for run in study.runs]


def runs_costing(costs, solved):
    others = dict.fromkeys(["generations", "env_steps", "seconds", "cpu_seconds", "hidden_nodes", "connections"], 1)
    return [
        StudyRun(variant="a", seed=0, solved=won, stopped_by="", test_score=cost, evaluations=cost, **others)
        for cost, won in zip(costs, solved, strict=True)
    ]


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


@pytest.fixture
def no_plot(monkeypatch):
    """Drawing takes longer than these studies do."""
    monkeypatch.setattr("neatgpu.studies.figure.study", lambda outcome: plots.Figure(figsize=(1, 1)))


def test_each_run_is_that_of_evolve(no_plot):
    study = studied(seeds=[7, 2], variants=VARIANTS, out="s")
    assert [(run.variant, run.seed) for run in study.runs] == [("grows", 7), ("grows", 2), ("fixed", 7), ("fixed", 2)]
    for run in study.runs:
        alone = ng.evolve("xor", seed=run.seed, config=SHORT | VARIANTS[run.variant], device="cpu", progress=False)
        assert (run.solved, run.evaluations, run.test_score) == (alone.solved, alone.evaluations, alone.test_score)
        assert study.champion(run).genome == alone.champion.genome
    assert (study.summaries["fixed"].solved, study.summaries["fixed"].evaluations.value) == (0, math.inf)


def test_workers_change_nothing_and_know_the_users_activations():
    ng.register_activation("leaky", lambda z: max(z, 0.1 * z))
    task = ng.FitnessFunction(lambda policy: -abs(policy.forward([1.0])[0] - 3), inputs=1, outputs=1, threshold=-0.05)
    config = {"population": 20, "genome.output_activation": "leaky", "limits.generations": 5}
    here = studied(task, config=config)
    assert untimed(studied(task, config=config, workers=2)) == untimed(here)
    assert len({run.test_score for run in here.runs}) == 3


def test_a_study_that_was_stopped_goes_on_where_it_was(no_plot):
    calls, last_call = [], 12

    def score(networks):
        calls.append(len(networks))
        if len(calls) == last_call:
            raise KeyboardInterrupt
        return networks.forward([[1.0]])[:, 0, 0]

    task = ng.FitnessFunction(score, inputs=1, outputs=1, batched=True)
    arguments = {"seeds": 5, "config": {"population": 30, "limits.generations": 4}}
    with pytest.raises(KeyboardInterrupt):
        studied(task, out="s", **arguments)
    with open("s/runs.jsonl", "a") as lines:
        lines.write('{"variant": "base", "se')
    calls, last_call = [], None
    resumed = studied(task, out="s", **arguments)
    assert calls.count(30) == 3 * 4
    assert untimed(resumed) == untimed(studied(task, **arguments))
    assert len(Path("s/runs.jsonl").read_text().splitlines()) == 5


def test_seeds_and_variants_can_be_added_and_none_are_lost(no_plot):
    first = studied(seeds=2, variants={"grows": {}}, out="s")
    studied(seeds=1, variants={"fixed": VARIANTS["fixed"]}, out="s")
    assert studied(variants=VARIANTS, out="s").runs[:2] == first.runs
    assert len(Path("s/runs.jsonl").read_text().splitlines()) == len(rows_of("s/runs.csv")) == 6


def test_runs_of_other_settings_or_tasks_are_never_mixed_in(no_plot):
    with pytest.raises(ng.UsageError, match="unknown activation"):
        studied(out="s", config={"genome.activation": "tahn"})
    studied(seeds=1, out="s")
    with pytest.raises(ng.UsageError, match=r"variant 'base' ran with limits\.generations = 15"):
        studied(out="s", config={"limits.generations": 16})
    with pytest.raises(ng.UsageError, match="whose task is 'xor', not 'CartPole-v1'"):
        studied("CartPole-v1", out="s")


def test_environment_arguments_bind_even_as_numpy_numbers(no_plot):
    brief = {"seeds": 1, "out": "s", "config": {"population": 2, "limits.generations": 1, "validation.episodes": 2}}
    brief["config"] |= {"validation.test_episodes": 1, "validation.screening_episodes": 1}
    studied("Pendulum-v1", env_args={"g": np.int64(2)}, **brief)
    with pytest.raises(ng.UsageError, match="whose env_args is"):
        studied("Pendulum-v1", env_args={"g": np.int64(30)}, **brief)


def test_the_shared_changes_hold_for_a_variant_that_is_a_config():
    variants = {"paper": ng.preset("paper", "xor"), "small": {"population": 20}}
    study = studied(seeds=1, variants=variants, config={"limits.generations": 2}, out="s")
    assert [run.evaluations for run in study.runs] == [300, 40]
    assert math.isnan(study.summaries["small"].test_score.low)  # one seed has no interval


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("study.json", '{"format": "neatgpu-study", "version": 99}', "format version 99"),
        ("study.json", '{"format": "neatgpu-st', r"study\.json: it is cut short"),
        ("summary.csv", "mine", r"not a study, and its summary\.csv would be lost"),
    ],
)
def test_a_foreign_or_damaged_folder_is_left_alone(file, text, message):
    Path(file).write_text(text)
    with pytest.raises(ng.UsageError, match=message):
        studied(out=".")
    assert Path(file).read_text() == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": 0}, "seeds must be at least 1"),
        ({"seeds": "5"}, "seeds must be a whole number"),
        ({"seeds": [1, 1]}, "different numbers"),
        ({"seeds": []}, "different numbers"),
        ({"seeds": [0.5]}, "each seed must be a whole number"),
        ({"variants": [{}]}, "variants must be a dict"),
        ({"variants": {3: {}}}, "name must be one line of text"),
        ({"variants": {"big": {"populaton": 9}}}, "variant 'big': setting populaton does not exist"),
        ({"workers": -1}, "workers must be at least 0"),
        ({"task": "xr"}, "unknown task"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(arguments, message):
    with pytest.raises(ng.UsageError, match=message):
        studied(out="s", **arguments)
    assert not Path("s").exists()


def test_failures_add_to_the_cost_of_a_solution():
    summary = summary_of(runs_costing([100, 300, 1000], [True, True, False]))
    assert (summary.runs, summary.solved, summary.evaluations.value) == (3, 2, 700)
    assert summary.evaluations.high == math.inf  # one resample in 27 holds nothing but the failure


@pytest.mark.parametrize("failures", [0, 12, 60])
def test_intervals_agree_with_scipys(failures):
    costs = np.random.default_rng(0).lognormal(8, 0.5, 60)
    summary = summary_of(runs_costing(costs, np.arange(60) >= failures))
    wilson = stats.binomtest(60 - failures, 60).proportion_ci(method="wilson")
    assert summary.success_rate[1:] == pytest.approx(wilson, abs=1e-6)
    bootstrap = stats.bootstrap([costs], np.mean, method="percentile").confidence_interval
    assert summary.test_score[1:] == pytest.approx(bootstrap, rel=0.02)


def test_the_table_the_csv_and_the_plot_show_the_runs():
    study = studied(seeds=4, variants={"=SUM(A1)": {"limits.generations": 200}, "_$^$": VARIANTS["fixed"]}, out="s")
    costs = sorted(run.evaluations for run in study.runs[:4])
    solved_line, _, failed_line = str(study).splitlines()[1:4]
    assert solved_line.split()[:5] == ["=SUM(A1)", "4", "of", "4", f"{np.mean(costs):,.0f}"]
    assert failed_line.split()[:5] == ["_$^$", "0", "of", "4", "inf"]
    solved, failed = rows_of("s/summary.csv")
    assert (solved["variant"], float(solved["evaluations"]), failed["evaluations"]) == ("'=SUM(A1)", np.mean(costs), "")
    assert [row["variant"] for row in rows_of("s/runs.csv")] == ["'=SUM(A1)"] * 4 + ["_$^$"] * 4
    assert list(json.loads(Path("s/study.json").read_text())["variants"]) == ["=SUM(A1)", "_$^$"]
    rising, flat = plots.study(study).axes[0].lines
    assert rising.get_xydata()[1:5].tolist() == [[cost, (i + 1) / 4] for i, cost in enumerate(costs)]
    assert not flat.get_ydata().any()
    assert Path("s/study.png").read_bytes().startswith(b"\x89PNG")
