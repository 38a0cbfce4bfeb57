import numpy as np
import pytest

import neatgpu as ng

from support import FROZEN, XOR_X, XOR_Y, linear, run_generations, without_timings

X = np.random.default_rng(0).normal(size=(200, 2))


class Plane(ng.Task):
    inputs, outputs = 2, 1

    def examples(self, trial):
        return ng.Examples(X, 3 * X[:, 0] - X[:, 1] + 0.5)

    def evaluate(self, population, trial):
        examples = self.examples(trial)
        return ng.Evaluation(-population.flatten().loss(examples.x, examples.target))


class Delay(Plane):
    """Say the input of the step before."""

    inputs = 1

    def __init__(self, time_axis):
        x = np.random.default_rng(0).normal(size=(6, 40, 1))
        pair = (each.swapaxes(0, time_axis) for each in (x, np.concatenate([0 * x[:1], x[:-1]])))
        self.sequences = ng.Examples(*pair, time_axis=time_axis)

    def examples(self, trial):
        return self.sequences

    def evaluate(self, population, trial):
        x, target, time_axis = self.sequences.x, self.sequences.target, self.sequences.time_axis
        return ng.Evaluation(-population.flatten().loss(x, target, time_axis=time_axis))


def run(task, changes=None, **arguments):
    config = FROZEN | {"population": 6, "genome.output_activation": "identity", "crossover.rate": 0}
    config |= {"learning": {"steps": 100, "rate": 0.2, "batch": 32}, "limits.generations": 2} | (changes or {})
    return ng.evolve(task, config=config, seed=0, **{"progress": False, "device": "cpu"} | arguments)


def parameters(genomes):
    return ng.Population(genomes).flatten().parameters.reshape(len(genomes), -1)


@pytest.mark.parametrize("optimizer", ["adam", "nesterov", "sgd"])
@pytest.mark.parametrize("inheritance", ["lamarckian", "baldwinian"])
def test_learned_weights_are_scored_and_only_lamarck_hands_them_down(device, inheritance, optimizer):
    start = linear(2, 1, [], [(-1, 0, 0.25), (-2, 0, 0.25)])
    changes = {"learning.inheritance": inheritance, "learning.optimizer": optimizer}
    result = run(Plane(), changes, genomes=[start], device=device)
    assert result.history[0].mean_fitness > -1e-3
    assert result.history[0].learn_seconds > 0
    learned = parameters([result.champion.genome])
    np.testing.assert_allclose(sorted(learned[0]), [-1, 0.5, 3], atol=0.02)
    inherited = learned if inheritance == "lamarckian" else parameters([start])
    np.testing.assert_allclose(parameters(result.population), inherited.repeat(6, axis=0), atol=0.03)


def test_learning_keeps_to_the_bounds():
    assert parameters([run(Plane(), {"weight.high": 2}).champion.genome]).max() == 2


def test_a_genome_that_diverges_harms_no_other(device):
    chain = [(-1, 1, 1e20), (1, 2, 1e20), (2, 0, 1e20)]
    genomes = [linear(2, 1, [1, 2], chain), linear(2, 1, [], [(-1, 0, 1), (-2, 0, 1)])]
    with pytest.warns(RuntimeWarning, match="rank last"):
        result = run(Plane(), {"weight": {"rate": 0, "high": 1e30}}, genomes=genomes, device=device)
    assert result.history[0].non_finite == 3
    assert result.history[0].mean_fitness > -1e-3


@pytest.mark.parametrize("time_axis", [0, 1])
def test_sequences_are_learned_through_time(device, time_axis):
    start = linear(1, 1, [], [(-1, 0, 0.5), (-1, 0, 0.1, True), (0, 0, 0.3, True)])
    assert run(Delay(time_axis), {"learning.batch": 8}, genomes=[start], device=device).test_score > -1e-3


def test_a_run_that_learns_resumes_exactly(device):
    data = ng.Dataset(X, X[:, 0] * X[:, 1] > 0)
    changes = {"population": 20, "learning": {"steps": 5, "batch": 32}, "selection.connection_cost": 0.05}
    runs = [
        ng.evolve(data, config=changes | {"limits.generations": count}, seed=1, out=out, progress=False, device=device)
        for count, out in ((8, None), (4, "half"))
    ]
    resumed = ng.resume("half", task=data, config={"limits.generations": 8}, progress=False)
    assert without_timings(resumed) == without_timings(runs[0])
    assert resumed.champion.genome == runs[0].champion.genome


def test_a_task_without_examples_is_refused_before_a_folder_is_made(tmp_path):
    with pytest.raises(ng.UsageError, match=r"learning\.steps needs a task with examples.*CartPole-v1"):
        ng.evolve("CartPole-v1", config={"learning.steps": 5}, out="run", progress=False)
    assert not (tmp_path / "run").exists()


def test_parameters_that_are_told_are_inherited():
    evolution = ng.Evolution(ng.Config(**FROZEN, population=10), inputs=2, outputs=1, seed=0)
    asked = evolution.ask()
    with pytest.raises(ng.UsageError, match="parameters must be finite"):
        evolution.tell(np.arange(10), parameters=np.full(30, np.nan))
    evolution.tell(np.arange(10), parameters=np.full(30, 0.5))
    assert (evolution.best.id, evolution.best.species) == (asked.ids[9], asked.species[9])
    assert (parameters([evolution.best, *evolution.ask()]) == 0.5).all()
    assert (asked.flatten().parameters != 0.5).all()


def test_a_cost_on_connections_keeps_networks_small():
    def final_size(cost):
        evolution = ng.Evolution(ng.Config(selection={"connection_cost": cost}), inputs=2, outputs=1, seed=0)
        last = run_generations(evolution, 25, lambda genomes: -genomes.flatten().loss(XOR_X, XOR_Y))[-1]
        assert np.array_equal(last.fitness, -last.flatten().loss(XOR_X, XOR_Y))
        return len(last.flatten().weights)

    assert final_size(0.2) < 0.5 * final_size(0.0)


def test_merit_chooses_the_champion_among_equal_scores():
    class Coarse(ng.Task):
        inputs, outputs, noisy = 2, 1, True

        def evaluate(self, population, trial):
            fine = population.flatten().forward(XOR_X)[:, :, 0].sum(axis=1)
            return ng.Evaluation(fine) if trial.stage == "training" else ng.Evaluation(0 * fine, merit=fine)

    result = run(Coarse(), {"learning.steps": 0, "weight": {"rate": 1}, "limits.generations": 10})
    best = result.history[-1].best_fitness
    assert best > result.history[0].best_fitness
    assert ng.Population([result.champion.genome]).flatten().forward(XOR_X).sum() == pytest.approx(best)
    assert result.validation_score == 0
