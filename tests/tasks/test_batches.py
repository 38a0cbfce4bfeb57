"""One topology with many parameter vectors, against the same networks scored one by one as genomes."""

import functools
import pickle
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu.kernels.devices import to_device
from neatgpu.kernels.flat import layout_of
from neatgpu.policy.spaces import codec_of
from neatgpu.tasks.lockstep import _decoder
from neatgpu.tasks.resolve import resolve_task
from neatgpu.tasks.scoring import submit
from neatgpu.workers import processes

from support import ROOT, XOR_X, XOR_Y, grown, sum_of_outputs, wide
from toy_batches import Puck, Pucks
from toy_envs import DRIFT, Echo

HOUSES = ng.Dataset.from_csv(ROOT / "tests/fixtures/dataset-v1/houses.csv", "price", features=["area", "age"])
VECTORS, EPISODES = 7, 3


def all_at_once(networks):
    return -np.abs(networks.forward(XOR_X)[:, :, 0] - XOR_Y).sum(axis=1)


def tasks_on(device):
    """Each kind with its inputs, outputs and further arguments."""
    return {
        "compiled": (DRIFT, 3, 2, {}),
        "uncompiled": (DRIFT, 3, 2, {"config": {"evaluation.compiled": False}, "workers": 0}),
        "Gymnasium": (Puck, 2, 2, {"workers": 0}),
        "vector": (functools.partial(Pucks, device=device), 2, 2, {"config": {"evaluation.batch_size": 7}}),
        "encoded": (DRIFT, 5, 2, {"config": {"encoding": "hyperneat"}}),
        "dataset": (HOUSES, 2, 1, {}),
        "own task": ("xor", 2, 1, {}),
        "function": (ng.FitnessFunction(sum_of_outputs, inputs=2, outputs=1, noisy=True), 2, 1, {}),
        "batched function": (ng.FitnessFunction(all_at_once, inputs=2, outputs=1, batched=True), 2, 1, {}),
    }


def vectors_for(genome, count=VECTORS, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (count, len(ng.Population([genome]).flatten().parameters)))


def genomes_with(genome, vectors):
    return [ng.Population([genome]).with_parameters(vector)[0] for vector in vectors]


def normalizations_for(inputs, count=VECTORS):
    rng = np.random.default_rng(1)
    return [ng.Normalization(rng.normal(size=inputs), rng.uniform(0.1, 2, inputs), limit=1 + i) for i in range(count)]


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("kind", tasks_on("cpu"))
def test_each_vector_scores_as_its_genome_does(kind, normalized, device):
    task, inputs, outputs, arguments = tasks_on(device)[kind]
    genome = grown(3, recurrent=kind != "encoded", inputs=inputs, outputs=outputs)
    if kind == "encoded" and normalized:
        inputs = 3  # of the networks, not of the genomes
    vectors, own = vectors_for(genome), normalizations_for(inputs) if normalized else [None] * VECTORS
    score = functools.partial(ng.evaluate, task, episodes=EPISODES, device=device, **arguments)
    found = score(genome, parameters=vectors, normalization=own if normalized else None)
    alone = [score(each, normalization=own[i]) for i, each in enumerate(genomes_with(genome, vectors))]
    assert_array_equal(found.fitness, [each.fitness[0] for each in alone])
    assert found.scores.shape == found.lengths.shape == (VECTORS, EPISODES)
    assert_allclose(found.scores.mean(axis=1), found.fitness)
    assert found.lengths.sum(axis=1).tolist() == [each.steps for each in alone]
    assert len(set(found.fitness)) > 1
    if normalized:
        assert (found.fitness != score(genome, parameters=vectors).fitness).any()


def test_several_topologies_of_every_size_and_parameters_on_the_device(device):
    genomes, counts = [grown(0, recurrent=True), wide(500), ng.Genome(3, 2), wide(150)], [40, 2, 1, 3]
    tables = [vectors_for(genome, count) / 4 for genome, count in zip(genomes, counts, strict=True)]
    whole = [each for genome, table in zip(genomes, tables, strict=True) for each in genomes_with(genome, table)]
    found = ng.evaluate(DRIFT, genomes, parameters=[to_device(table, device) for table in tables], device=device)
    assert_array_equal(found.scores, ng.evaluate(DRIFT, whole, device=device).scores)
    population = ng.Batch(genomes, tables).population
    assert (list(population[[45, 0, 41]]), population[42], list(population)) == (
        [whole[45], whole[0], whole[41]],
        whole[42],
        whole,
    )


@pytest.mark.parametrize("kind", ["compiled", "Gymnasium", "vector"])
def test_the_runs_statistics_do_not_depend_on_the_networks_own_means(kind, device):
    task, inputs, outputs, _ = tasks_on(device)[kind]
    genome, start = ng.Genome(inputs, outputs), ng.Normalization(np.full(inputs, 0.3), np.ones(inputs), 5)
    trial = ng.Trial(seeds=(1, 2), device=device, normalization=start, track_observations=True)
    with resolve_task(task, ng.Config().evaluation, {}, 0) as resolved:
        shared, own = (
            submit(resolved, ng.Batch(genome, vectors_for(genome), normalizations=each), trial).result().normalization
            for each in (None, normalizations_for(inputs))
        )
    assert own.count == shared.count > start.count
    assert_allclose([own.mean, own.variance], [shared.mean, shared.variance], atol=1e-9)


@pytest.mark.parametrize("kind", ["Gymnasium", "vector", "function"])
def test_workers_get_a_topology_once_with_each_job(kind, monkeypatch):
    task, inputs, outputs, _ = tasks_on("cpu")[kind]
    genome, sent, pickled = wide(60, inputs, outputs), [], processes.pickled
    vectors, own = vectors_for(genome, 400) / 4, normalizations_for(inputs, 2) * 200
    monkeypatch.setattr(processes, "pickled", lambda job: sent.append(pickled(job)) or sent[-1])
    score = functools.partial(
        ng.evaluate, task, genome, parameters=vectors, normalization=own, episodes=1, device="cpu"
    )
    assert_array_equal(score(workers=1).scores, score(workers=0).scores)
    topology = len(pickle.dumps(ng.Population([genome]))) + len(pickle.dumps(ng.Population([genome]).flatten()))
    assert 0 < len(sent) < 40
    assert sum(map(len, sent)) < 4.5 * vectors.size + len(sent) * (topology + 2000)


@pytest.mark.parametrize("kind", [str, Path])
def test_a_saved_policy_is_scored_from_its_path(kind):
    folder = ROOT / "tests/fixtures/run-v1"
    by_path, loaded = (ng.evaluate("Pendulum-v1", each, device="cpu") for each in (kind(folder), ng.load(folder)))
    assert by_path.scores.tolist() == loaded.scores.tolist()


def test_a_policy_lends_its_topology_and_normalization():
    policy = ng.load(ROOT / "tests/fixtures/run-v1")
    own = ng.Population([policy.genome]).flatten().parameters
    fitness = ng.evaluate("Pendulum-v1", policy, parameters=[own, -own], device="cpu").fitness
    assert fitness[0] == ng.evaluate("Pendulum-v1", policy, device="cpu").fitness[0] != fitness[1]


def test_a_batch_keeps_the_parameters_that_it_was_given_and_follows_a_new_activation():
    ng.register_activation("mine", lambda z: z)
    genome, vectors = ng.Genome(1, 1, [ng.Node(0, activation="mine")]), np.float32([[1], [2]])
    batch = ng.Batch(genome, vectors)
    vectors *= 3
    assert batch.population.flatten().forward([[0]]).ravel().tolist() == [1, 2]
    ng.register_activation("mine", lambda z: -z)
    assert ng.Batch(genome, vectors).population.flatten().forward([[0]]).ravel().tolist() == [-3, -6]


def test_actions_of_a_vector_environment_stay_inside_float64_bounds(device):
    space = spaces.Tuple([spaces.Box(-0.1, 0.1, (2,), np.float64), spaces.Discrete(3, start=4), spaces.MultiBinary(1)])
    genomes = [ng.Genome(1, 6), ng.Genome(1, 6, [ng.Node(i, activation="sigmoid") for i in range(6)])]
    outputs = np.float32([[[9, np.nan, 1, 2, 2, 0.25]] * 40] * 2)
    decode = _decoder(codec_of(1, space, None).heads, layout_of(ng.Population(genomes).flatten()), device)
    actions = to_device(decode(to_device(outputs, device)), "cpu")
    assert actions[:, [0, -1]].tolist() == [[[0.1, 0, 5, 1]] * 2, [[0.1, 0, 5, 0]] * 2]


GENOME = ng.Genome(2, 3, connections=[ng.Connection(-1, 0), ng.Connection(-2, 1, enabled=False)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"parameters": np.zeros((2, 5))}, r"shape \(2, 4\), as the genome expresses 4 parameters, got \(2, 5\)"),
        ({"parameters": np.zeros(4)}, r"shape \(vectors, n\).*got \(4,\); for a single vector, pass \[vector\]"),
        ({"parameters": np.zeros((0, 4))}, "at least one row"),
        ({"parameters": np.zeros((2, 2, 4))}, r"got \(2, 2, 4\)"),
        ({"parameters": [[0] * 4, [0] * 3]}, "a rectangular array of numbers"),
        ({"parameters": "weights"}, "a rectangular array of numbers"),
        ({"parameters": [[0] * 4, [0, 0, 1e60, 0]]}, "finite in float32, but row 1, column 2 is not"),
        ({"genomes": [GENOME] * 2, "parameters": np.zeros((2, 4))}, r"a list of 2 tables.*one of shape \(2, 4\)"),
        ({"genomes": [GENOME] * 2, "parameters": [[[0] * 4], [[0] * 3]]}, r"parameters\[1\] must have shape \(1, 4\)"),
        ({"parameters": np.zeros((3, 4)), "normalization": normalizations_for(2, 2)}, "list of 3 ng.Normal.*got 2"),
        ({"parameters": np.zeros((2, 4)), "normalization": normalizations_for(5, 2)}, "must have 2 entries, got 5"),
    ],
)
def test_what_does_not_fit_is_named(arguments, message):
    with pytest.raises(ng.UsageError, match=message):
        ng.evaluate(Echo, **({"genomes": GENOME, "workers": 0} | arguments))


def test_stand_in_behaviours_follow_each_normalization():
    houses = ng.Dataset.from_csv(ROOT / "tests/fixtures/dataset-v1/houses.csv", "price", features=["area", "age"])
    genome = ng.Genome(2, 1, connections=[ng.Connection(-1, 0, 0.01), ng.Connection(-2, 0, 0.01)])
    own = [ng.Normalization([0, 0], [100, 100]), ng.Normalization([90, 20], [900, 900])]
    together = ng.evaluate(houses, [genome] * 2, normalization=own, behaviours=True).behaviours
    apart = [ng.evaluate(houses, genome, normalization=each, behaviours=True).behaviours[0] for each in own]
    np.testing.assert_array_equal(together, apart)
    assert not np.allclose(*apart)


def test_a_policy_is_refused_with_what_to_pass():
    with pytest.raises(ng.UsageError, match=r"policy's \.genome"):
        ng.Batch(ng.Policy(ng.Genome(1, 1)), [[0]])
