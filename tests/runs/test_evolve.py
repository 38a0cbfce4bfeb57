import dataclasses
import json
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import neatgpu as ng
from neatgpu.environments.cartpole import cartpole

from support import XOR_X, XOR_Y, without_timings

ENDLESS = {"limits.stop_at": None, "population": 20, "validation.test_episodes": 2}


def quietly(task, config=None, **arguments):
    return ng.evolve(task, config=config, **({"seed": 0, "progress": False} | arguments))


def test_cartpole_is_solved_for_episodes_that_the_run_never_saw(device):
    result = quietly("CartPole-v1", device=device, out="run")
    policy, env, total = ng.load("run/champion.json"), gym.make("CartPole-v1"), 0
    for seed in range(100):
        policy.reset()
        observation, ended = env.reset(seed=seed)[0], False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
            total, ended = total + reward, terminated or truncated
    assert (result.solved, result.stopped_by, result.device) == (True, "target", device)
    assert total / 100 >= 475


@pytest.mark.parametrize("seed", range(3))
def test_xor_is_solved_by_growing_a_hidden_node(seed, device):
    result = quietly("xor", seed=seed, device=device)
    assert (result.solved, result.history[0].mean_neurons) == (True, 1)
    assert [result.champion.forward(x)[0] > 0.5 for x in XOR_X] == list(XOR_Y == 1)


def test_a_seed_fixes_the_run_for_any_thread_count(device, use_threads):
    config = ENDLESS | {
        "population": 100,
        "limits.generations": 8,
        "evaluation.normalize": True,
        "genome.recurrent": True,
    }
    runs = []
    for threads in (1, 4):
        use_threads(threads)
        runs.append(quietly("Pendulum-v1", config, device=device))
    assert (
        without_timings(runs[0]) == without_timings(runs[1]) != without_timings(quietly("Pendulum-v1", config, seed=1))
    )
    assert runs[0].champion.genome == runs[1].champion.genome


def test_the_run_folder_is_complete_and_repeats_the_run():
    result = quietly("CartPole-v1", ENDLESS | {"limits.generations": 4}, seed=None, out="a/b")
    lines = [json.loads(line) for line in Path("a/b/metrics.jsonl").read_text().splitlines()]
    summary = json.loads(Path("a/b/summary.json").read_text())
    assert [ng.Metrics(**line) for line in lines] == list(result.history)
    assert "kl" not in lines[0]
    assert [line["generation"] for line in lines] == [1, 2, 3, 4]
    for name in ("solved", "generations", "evaluations", "env_steps", "seconds", "test_score", "device"):
        assert summary[name] == getattr(result, name)
    assert (summary["evaluations"], summary["versions"]["neatgpu"]) == (80, ng.__version__)
    assert ng.load("a/b").genome == result.champion.genome
    assert without_timings(quietly("CartPole-v1", "a/b/config.toml", seed=None)) == without_timings(result)


def test_an_existing_run_is_never_overwritten_and_no_folder_means_no_files():
    quietly("xor")
    assert list(Path().iterdir()) == []
    quietly("xor", out="run")
    before = {file: file.read_bytes() for file in Path("run").iterdir()}
    with pytest.raises(ng.UsageError, match="run already holds a run"):
        quietly("xor", seed=1, out="run")
    assert {file: file.read_bytes() for file in Path("run").iterdir()} == before
    with pytest.raises(ng.UsageError, match="cannot write"):
        quietly("xor", out="run/summary.json")


def test_a_run_that_fails_keeps_its_champion():
    champions = []

    def crash(generation):
        champions.append(generation.champion)
        if generation.generation == 9:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        quietly("xor", ENDLESS, out="run", callbacks=[crash])
    assert ng.load("run").genome == champions[-1].genome != champions[0].genome


@pytest.mark.parametrize(("limit", "value"), [("generations", 3), ("steps", 30_000), ("seconds", 0.3)])
def test_each_limit_ends_the_run_at_the_first_generation_past_it(limit, value):
    result = quietly("CartPole-v1", ENDLESS | {f"limits.{limit}": value})
    field = {"generations": "generation", "steps": "env_steps", "seconds": "seconds"}[limit]
    assert result.stopped_by == limit
    assert [getattr(metrics, field) >= value for metrics in result.history] == [False] * (result.generations - 1) + [
        True
    ]


def test_without_limits_a_run_still_ends():
    assert quietly("xor", ENDLESS).generations == 500
    with pytest.raises(ng.UsageError, match="takes no environment steps"):
        quietly("xor", ENDLESS | {"limits.steps": 10})


def test_a_score_to_stop_at_replaces_the_tasks_own_test():
    result = quietly("xor", {"limits.stop_at": 8})
    assert (result.solved, result.stopped_by, 8 <= result.test_score < 9.5) == (True, "target", True)


def test_an_injected_genome_joins_although_the_gpu_let_the_host_breed_ahead(device):
    guest, seen = ng.Genome(4, 2, [ng.Node(77)]), []

    def watch(generation):
        seen.append(guest in generation.population and generation.population[-1].parents == ())
        if generation.generation == 2:
            generation.inject(guest)

    quietly("CartPole-v1", ENDLESS | {"limits.generations": 4}, callbacks=[watch], device=device)
    assert seen == [False, False, True, False]


def test_a_warm_start_keeps_the_normalization():
    first = quietly("MountainCar-v0")
    start = {"genomes": [first.champion.genome], "normalization": first.champion.normalization}
    assert quietly("MountainCar-v0", {"limits.generations": 1}, **start).test_score > -115


@pytest.mark.parametrize("compiled", [True, False])
def test_a_threshold_does_not_hold_for_shorter_episodes(compiled):
    config = {"population": 5, "limits.generations": 1, "evaluation": {"max_steps": 5, "compiled": compiled}}
    result = quietly("Acrobot-v1", config, workers=0)
    assert (result.test_score, result.solved) == (-5, False)


def test_callbacks_see_each_generation_and_can_inject_and_stop():
    guest, seen = ng.Genome(2, 1, [ng.Node(77)]), []

    def watch(generation):
        seen.append((generation.generation, guest in generation.population, generation.population.fitness.max()))
        generation.inject(guest)

    result = quietly("xor", ENDLESS, callbacks=[lambda generation: generation.generation == 3, watch])
    assert result.stopped_by == "callback"
    assert seen == [(i + 1, i > 0, result.history[i].best_fitness) for i in range(3)]


class Lottery(ng.Task):
    """A genome's true worth is its first weight, up to 1. Its bias buys it luck, as likely good as bad."""

    inputs, outputs, noisy, threshold = 1, 1, True, 0.9

    def __init__(self):
        self.seeds, self.steps = {"training": set(), "validation": set(), "test": set()}, 0

    def evaluate(self, population, trial, purpose=None):
        self.seeds[purpose or ("training" if len(population) > 3 else "validation")] |= set(trial.seeds)
        luck = np.array([np.random.default_rng(seed).normal() for seed in trial.seeds])
        worth = np.array([min(sum(each.weight for each in genome.connections[:1]), 1) for genome in population])
        scores = worth[:, None] + np.abs([genome.nodes[1].bias for genome in population])[:, None] * luck
        self.steps += scores.size
        return ng.Evaluation(scores.mean(axis=1), steps=scores.size, scores=scores)

    def test(self, population, trial):
        return self.evaluate(population, trial, "test")


def test_luck_in_training_does_not_solve_a_task_and_every_step_is_counted():
    task = Lottery()
    result = quietly(task, {"evaluation.episodes": 1, "weight": {"std": 0.01, "power": 0.05}, "mutation.add_node": 0})
    assert result.history[0].best_fitness > 0.9 or result.history[1].best_fitness > 0.9
    assert (result.solved, result.champion.genome.connections[0].weight > 0.85) == (True, True)
    assert sum(map(len, task.seeds.values())) == len(set.union(*task.seeds.values())) == result.generations + 200
    assert result.env_steps + result.test_steps == task.steps


def test_validation_rests_while_nothing_beats_a_plateau():
    level, calls, validated = [1.0], [], []

    def flat(networks, seed):
        calls.append(len(networks))
        return level * len(networks)

    task = ng.FitnessFunction(flat, inputs=1, outputs=1, batched=True, noisy=True)

    def watch(generation):
        validated.append(min(calls) < 20)
        calls.clear()
        level[0] += generation.generation == 3

    result = quietly(task, ENDLESS | {"limits.generations": 5}, callbacks=[watch])
    assert (validated, result.validation_score) == ([True, False, False, True, False], 2)


def test_a_success_test_must_be_passed_too():
    asked = []

    def has_a_hidden_node(policy):
        asked.append(policy)
        return len(policy.genome.nodes) > 6

    result = quietly(dataclasses.replace(cartpole, success=has_a_hidden_node))
    assert (result.solved, len(result.champion.genome.nodes) > 6, len(asked) > 1) == (True, True, True)
    assert not quietly(dataclasses.replace(cartpole, success=lambda policy: False), {"limits.generations": 15}).solved


@pytest.mark.parametrize("runners_up", [False, True])
def test_a_runner_up_that_passes_the_success_test_beats_a_higher_score(runners_up):
    class Fading(ng.FitnessFunction):
        """Every genome scores less than the one before, and those of the first generation fail the test."""

        def evaluate(self, population, trial):
            return ng.Evaluation([0.0] if trial.stage == "test" else -1.0 * population.ids)

        def succeeds(self, policy):
            return policy.genome.id >= 20

    task = Fading(lambda policy, seed: 0, inputs=1, outputs=1, noisy=True)
    config = {"population": 20, "selection.elitism": 0, "limits.generations": 3, "validation.runners_up": runners_up}
    result = quietly(task, config)
    assert (result.solved, result.validation_score < 0) == (runners_up, runners_up)


def test_a_success_test_also_holds_uncompiled():
    never = dataclasses.replace(cartpole, threshold=1, success=lambda policy: False)
    config = {"population": 5, "limits.generations": 1, "evaluation.compiled": False}
    assert not quietly(never, config, workers=0).solved


def test_a_general_preset_lies_over_the_tasks_own():
    assert ng.preset("hybrid") == ng.Config(ppo={"every": 2})
    assert ng.preset("hybrid", "MountainCar-v0") == ng.preset("MountainCar-v0").updated({"ppo.every": 2})
    assert ng.preset("hybrid", "BipedalWalker-v3").population == ng.preset("BipedalWalker-v3").population != 150


def test_a_config_is_complete_while_a_mapping_changes_the_preset():
    assert quietly("xor", {"limits.generations": 1}).config.genome == ng.preset("xor").genome != ng.Config().genome
    assert quietly("xor", ng.Config(limits={"generations": 1})).config.genome == ng.Config().genome


def test_evaluate_scores_any_genomes_and_names_a_mismatch():
    result = quietly("CartPole-v1")
    found = ng.evaluate("CartPole-v1", [result.champion.genome, ng.Genome(4, 2)], episodes=20)
    assert (found.scores.shape, found.fitness[0] > 450, found.fitness[1] < 12) == ((2, 20), True, True)
    with pytest.raises(ng.UsageError, match="Acrobot-v1 needs 6 inputs and 3 outputs, but the genomes have 4 and 2"):
        ng.evaluate("Acrobot-v1", result.champion)


def test_rare_validation_judges_the_last_generation_too_and_resumes_exactly():
    config = {"search": "neat", "population": 30, "validation": {"every": 4, "episodes": 10}, "limits.stop_at": None}

    def run(generations, out=None):
        return ng.evolve("Pendulum-v1", config=config | {"limits.generations": generations}, seed=0, out=out)

    whole, part = run(8), run(3, "run")
    training = whole.config.population * whole.config.evaluation.episodes * 200
    steps = np.diff([0, *(row.env_steps for row in whole.history)]) - training
    assert steps.tolist() == [6000, 0, 0, 6000, 0, 0, 0, 6000]  # three candidates, whose screening is all there is
    assert part.validation_score > part.history[-1].champion_score
    assert ng.load("run").genome == part.champion.genome
    assert without_timings(ng.resume("run", config={"limits.generations": 8})) == without_timings(whole)


def test_a_generation_that_was_bred_ahead_makes_way_for_injected_genomes(device, use_threads):
    guest, runs = ng.Genome(3, 1, [ng.Node(7)], [ng.Connection(7, 0)]), []
    for threads in (1, 3):
        use_threads(threads)
        inject = [lambda generation: generation.generation == 3 and generation.inject(guest)]
        runs.append(
            quietly(
                "Pendulum-v1", ENDLESS | {"limits.generations": 4, "search": "neat"}, device=device, callbacks=inject
            )
        )
    assert runs[1].population[-1] == guest
    assert list(runs[0].population) == list(runs[1].population)


def test_a_callback_can_pickle_its_generation_while_the_next_is_bred(use_threads):
    use_threads(3)
    copies = []
    quietly("xor", ENDLESS | {"limits.generations": 3}, callbacks=[lambda each: copies.append(pickle.dumps(each))])
    assert [pickle.loads(each).generation for each in copies] == [1, 2, 3]
