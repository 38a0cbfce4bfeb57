import functools
import itertools
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformReward

import neatgpu as ng
from neatgpu import plots

from support import ROOT, linear, without_timings
from toy_envs import Cue

SMALL = {"steps": 600, "horizon": 150, "critic_width": 4, "hidden": 3, "epochs": 2, "minibatches": 4}
QUICK = {"ppo": SMALL, "validation": {"episodes": 12, "test_episodes": 2}, "limits.stop_at": None}
CUE = QUICK | {"ppo": SMALL | {"steps": 3000, "rate": 0.03}, "limits.generations": 2}
EVOLVED = ROOT / "tests/fixtures/run-v1"  # recurrent, and with a normalization


def tune(source=EVOLVED, task=None, config=QUICK, **arguments):
    return ng.finetune(source, task, config=config, **({"seed": 0, "progress": False, "device": "cpu"} | arguments))


def evolve_hybrid(generations, task="Pendulum-v1", **arguments):
    changes = {"population": 20, "genome.recurrent": True, "ppo.every": 2, "ppo.champions": 2}
    config = ng.preset("hybrid", task).updated(QUICK).updated(changes | {"limits.generations": generations})
    config = config.updated({"evaluation": {"normalize": True, "episodes": 1}, "record.ancestry": True})
    return ng.evolve(task, config=config, seed=0, **({"progress": False, "device": "cpu"} | arguments))


def test_a_saturated_pendulum_policy_learns_to_swing_up(device):
    genome = ng.Genome(3, 1, connections=[ng.Connection(-1 - i, 0, weight) for i, weight in enumerate([9, -20, 15])])
    assert ng.evaluate("Pendulum-v1", genome, device=device).fitness[0] < -1000
    config = {"ppo": {"minibatches": 16, "epochs": 5, "rate": 0.01, "gamma": 0.95}, "limits.stop_at": -300.0}
    assert tune(genome, "Pendulum-v1", config, device=device).solved


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
@pytest.mark.parametrize(
    "space", [spaces.Discrete(2), spaces.MultiDiscrete([2, 2]), spaces.MultiBinary(2), spaces.Box(-2, 2, (2,))], ids=str
)
def test_every_kind_of_action_is_learned(space, activation):
    outputs = spaces.flatdim(space)
    genome = ng.Genome(1, outputs, [ng.Node(i, activation=activation, bias=8 * (-1) ** i) for i in range(outputs)])
    assert tune(genome, functools.partial(Cue, space), CUE, workers=0).test_score == 1


def test_one_reward_that_is_not_a_number_costs_only_its_rollout():
    clock = itertools.count()

    def faulty():
        return TransformReward(Cue(), lambda reward: np.nan if next(clock) == 1000 else reward)

    result = tune(ng.Genome(1, 2), faulty, CUE | {"limits.generations": 1}, workers=0)
    assert (result.test_score, 0.5 < result.population.fitness[0] <= 1) == (1, True)


def test_reinforce_learns():
    assert tune(ng.Genome(1, 2), Cue, CUE | {"ppo.algorithm": "reinforce"}, workers=0).test_score == 1


def test_a_recurrent_actor_learns_to_remember():
    forgetful = linear(1, 2, [2], [(-1, 2, 0.0), (2, 2, 0.7, True), (2, 0, 0.5), (2, 1, -0.5)])
    assert tune(forgetful, functools.partial(Cue, delay=2), CUE | {"ppo.hidden": 0}, workers=0).test_score == 1


@pytest.mark.parametrize(("hidden", "rounding"), [(0, 0), (3, 1e-5)])
def test_before_any_update_the_actor_acts_as_the_policy_did(hidden, rounding, device):
    """Widening gives a node a new id, and with that its sum a new order."""
    given, config = ng.load(EVOLVED), QUICK | {"ppo.rate": 0.0, "ppo.hidden": hidden}
    result = tune(config=config, steps=1, device=device)
    actor = ng.Policy(result.population[0], None, given.action_space, normalization=result.champion.normalization)
    assert (len(actor.genome.nodes) > len(given.genome.nodes)) == bool(hidden)
    for seen in np.random.default_rng(0).normal(size=(50, 3)):
        assert abs(actor.act(seen) - given.act(seen)) <= rounding


def test_a_ruinous_rate_returns_the_policy_that_was_given(device):
    given = ng.evolve("CartPole-v1", seed=0, progress=False, device=device).champion
    config = QUICK | {"ppo.rate": 30.0, "ppo.kl_limit": None, "limits": {"generations": 2, "stop_at": "task"}}
    result = tune(given, config=config, device=device)
    assert ng.evaluate("CartPole-v1", result.population, device=device).fitness[0] < 100
    assert (result.champion.genome, result.solved, result.stopped_by) == (given.genome, True, "generations")


def test_steps_count_for_every_genome(device):
    genomes = ng.Evolution(ng.Config(population=5), inputs=3, outputs=1, seed=0).ask()
    result = tune(genomes, "Pendulum-v1", QUICK | {"validation.screening_episodes": 12}, steps=1500, device=device)
    training, validation = 5 * (300 + 600), 12 * 200 * (5 + 3)  # the screening has all the episodes
    assert result.env_steps == training + validation
    assert (result.stopped_by, len(result.population), result.population.fitness.shape) == ("steps", 5, (5,))


def test_fine_tuning_resumes_exactly_in_an_ordinary_folder(device):
    config = QUICK | {"evaluation.normalize": True, "record.ancestry": True}
    whole = tune(config=config | {"limits.generations": 4}, device=device)
    tune(config=config | {"limits.generations": 2}, device=device, out="run")
    parts = ng.resume("run", config={"limits.generations": 4}, progress=False)
    assert (without_timings(parts), list(parts.population)) == (without_timings(whole), list(whole.population))
    assert ng.load("run").genome == whole.champion.genome
    assert {"kl", "clip_fraction", "explained_variance"} < json.loads(
        Path("run/metrics.jsonl").read_text().split("\n")[0]
    ).keys()
    with pytest.raises(ng.UsageError, match=r"ppo\.critic_width applies when fine-tuning starts"):
        ng.resume("run", config={"ppo.critic_width": 5})


def test_a_version_1_fine_tuning_run_resumes():
    shutil.copytree(ROOT / "tests/fixtures/tuning-v1", "run")
    stored = [json.loads(line)["kl"] for line in Path("run/metrics.jsonl").read_text().splitlines()]
    result = ng.resume("run", config={"limits.generations": 3}, progress=False)
    assert ([metrics.kl for metrics in result.history[:2]], result.generations) == (stored, 3)


def test_workers_change_nothing():
    config = CUE | {"ppo.steps": 600, "evaluation.normalize": True}
    here, there = (tune([ng.Genome(1, 2), linear(1, 2, [], [(-1, 0, 1)])], Cue, config, workers=n) for n in (0, 2))
    assert (without_timings(here), list(here.population)) == (without_timings(there), list(there.population))


def test_the_hybrid_hands_tuned_weights_on_and_counts_its_steps(device):
    seen = []
    result = evolve_hybrid(4, device=device, callbacks=[seen.append])
    assert [metrics.kl is not None for metrics in result.history] == [False, True, False, True]
    linear_outputs = [sum(genome.nodes[3].activation == "identity" for genome in each.population) for each in seen]
    assert linear_outputs[:3] == [0, 0, 2]
    assert seen[1].env_steps - seen[0].env_steps >= 20 * 200 + 2 * (320 + 600)


def test_the_hybrid_resumes_exactly_and_shows_in_the_report(device):
    whole = evolve_hybrid(5, device=device)
    evolve_hybrid(2, device=device, out="run")
    parts = ng.resume("run", config={"limits.generations": 5}, progress=False)
    assert (without_timings(parts), list(parts.population)) == (without_timings(whole), list(whole.population))
    assert "Plot of ppo" in ng.report("run").read_text(encoding="utf-8")
    assert [axes.lines[0].get_xdata().tolist() for axes in plots.ppo("run").axes] == [[2, 4]] * 3


def hybrid_within(limits, ppo, **arguments):
    config = QUICK | {"population": 10, "evaluation.episodes": 1, "validation.episodes": 2, "limits": limits}
    config["ppo"] = SMALL | {"every": 1, "epochs": 1} | ppo
    return ng.evolve("Pendulum-v1", config=config, seed=0, **({"progress": False, "device": "cpu"} | arguments))


@pytest.mark.parametrize(("limit", "horizon", "trains"), [(9000, 150, True), (9000, 2048, True), (2000, 150, False)])
def test_a_round_of_the_hybrid_ends_at_the_limit_of_steps(limit, horizon, trains, device):
    result = hybrid_within({"steps": limit}, {"steps": 100_000, "horizon": horizon}, device=device)
    rounding, validation = 2 * 300, 1200
    assert limit <= result.env_steps <= limit + rounding + validation
    assert (result.stopped_by, result.generations, result.history[0].kl is not None) == ("steps", 1, trains)


def test_so_does_one_of_fine_tuning():
    config = QUICK | {"validation.episodes": 1, "ppo": SMALL | {"steps": 6000, "epochs": 1}}
    assert 8000 <= tune(config=config, steps=8000).env_steps <= 8000 + 320 + 200
    long_rollouts = config | {"ppo.horizon": 2048, "ppo.steps": 100_000}
    assert 3000 <= tune(config=long_rollouts, steps=3000).env_steps <= 4600  # a pilot and validation come on top


def test_a_round_ends_on_time_and_shows_how_far_it_is(capsys):
    endless = {"steps": 10**9}
    hybrid_within({"generations": 1}, {})  # compiling would take the time
    hybrid = hybrid_within({"seconds": 0.5}, endless, progress=True)
    tuned = tune(config=QUICK | {"ppo": SMALL | endless, "limits.seconds": 0.1}, progress=True)
    assert [(each.stopped_by, each.generations) for each in (hybrid, tuned)] == [("seconds", 1)] * 2
    assert re.search(r"generation 1: PPO, [\d,]+ of 1,000,000,\d+ steps", capsys.readouterr().err)


@pytest.mark.parametrize("steps", [3000, 10_000])
def test_a_round_that_a_limit_cut_short_is_played_whole_when_the_run_goes_on(steps):
    ppo = {"steps": 5000, "horizon": 500, "epochs": 1, "minibatches": 1}

    def tune_within(limits, ppo, **arguments):
        return tune(config=QUICK | {"validation.episodes": 2, "ppo": SMALL | ppo, "limits": limits}, **arguments)

    for run in (hybrid_within, tune_within):
        whole, cut = run({"steps": 20_000}, ppo), run({"steps": steps}, ppo, out=run.__name__)
        assert without_timings(cut)[-1] not in without_timings(whole)
        assert len(Path(cut.folder, "metrics.jsonl").read_text().splitlines()) == cut.generations
        assert ng.load(cut.folder).genome == cut.champion.genome
        resumed = ng.resume(cut.folder, config={"limits.steps": 20_000}, progress=False)
        assert (without_timings(resumed), resumed.test_score) == (without_timings(whole), whole.test_score)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evolve_hybrid(1, "xor"), "xor"),
        (lambda: tune(ng.Genome(2, 1), "xor"), "PPO needs an environment.*xor is not one"),
        (lambda: tune(ROOT / "tests/fixtures/dataset-v1/price.json"), "fitted to a dataset"),
        (lambda: tune(ng.Genome(3, 1)), "do not say which task"),
        (lambda: tune(task="CartPole-v1"), "needs 4 inputs"),
        (lambda: tune(3), "takes a policy"),
        (lambda: tune(steps=0), "limits.steps must be at least 1"),
        (lambda: tune(config={"ppo": {"horizon": 10**7, "environments": 10**6}}), "a rollout of .* GiB"),
        (lambda: tune(callbacks=[lambda generation: generation.inject([])]), "none can be injected"),
        (lambda: plots.ppo(EVOLVED), "PPO did not run"),
    ],
)
def test_what_cannot_be_tuned_is_refused(call, message):
    with pytest.raises(ng.UsageError, match=message):
        call()
