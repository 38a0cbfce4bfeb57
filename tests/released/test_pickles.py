"""What users pickled with a release holds our module paths, which must go on working. Never regenerate these."""

import pickle

import pytest

import neatgpu as ng
import neatgpu.interop.neat as neat

from support import ROOT

FIXTURES = ROOT / "tests/fixtures"


def test_a_pickled_winner_with_its_network_and_config():
    stored = pickle.loads((FIXTURES / "neat-python-v1/winner.pickle").read_bytes())
    winner, config = stored["winner"], stored["config"]
    assert (winner.key, winner.fitness, winner.size()) == (75, 0.9997913643683205, (2, 5))
    for network in (stored["network"], neat.nn.RecurrentNetwork.create(winner, config)):
        assert [*network.activate([1, 0]), *network.activate([0, 0])] == pytest.approx([4.6685e-06, 0.999796], rel=1e-4)
    assert len(neat.Population(config).population) == 10


def test_a_pickled_result_with_its_policy_population_and_config():
    result = pickle.loads((FIXTURES / "result-v1.pickle").read_bytes())
    assert (result.test_score, result.history[-1].evaluations) == (-978.3148982189439, 8)
    assert result.champion.act([0.6, 0.8, -1]) == pytest.approx([1.997722])
    best = result.population[[3, 1]]
    assert best.fitness == pytest.approx([-1123.24877932, -1216.97018318])
    assert best.flatten().forward([[0.6, 0.8, -1]]).ravel() == pytest.approx([0.99310213, 0.9986834])
    assert result.population.flatten().forward([[0.6, 0.8, -1]])[3, 0, 0] == pytest.approx(0.99310213)
    assert ng.evolve("Pendulum-v1", config=result.config, progress=False).generations == 2


def test_pickled_evolutions_and_a_neat_python_population_go_on():
    stored = pickle.loads((FIXTURES / "evolutions-v1.pickle").read_bytes())
    expected = [([10, 15, 15, 15, 17, 17], -5.0776567), ([7, 14, 15, 14, 15, 15], 7.5556574)]
    for evolution, (parents, total) in zip(stored["evolutions"], expected, strict=True):
        outputs = evolution.ask().flatten().forward([[1, 0], [0, 1]])[:, :, 0]
        evolution.tell(outputs.sum(axis=1), behaviours=outputs)
        assert evolution.ask().parents[:, 0].tolist() == parents
        assert evolution.ask().flatten().parameters.sum() == pytest.approx(total, rel=1e-5)
    stored["population"].run(lambda genomes, _: [setattr(genome, "fitness", key % 3) for key, genome in genomes], 2)
    assert stored["population"].generation == 10
