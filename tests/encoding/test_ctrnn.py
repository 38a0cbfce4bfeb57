import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import neatgpu as ng

from support import run_generations


def oscillator():
    """Three neurons with every kind of link: cycles, a self-loop, a doubled pair and a disabled one."""
    nodes = [
        ng.Node(0, bias=0.3, time_constant=0.7),
        ng.Node(1, bias=-0.2, response=1.5, time_constant=2.0, activation="sigmoid"),
        ng.Node(7, bias=0.5, time_constant=1.1),
    ]
    forward = [(-1, 7, 1.2), (-2, 0, -0.6), (7, 0, 2.0), (0, 1, 1.4)]
    recurrent = [(0, 7, -2.2), (7, 7, 1.3), (7, 0, 0.4), (1, 0, -0.8)]
    links = [ng.Connection(*each, recurrent=each in recurrent) for each in forward + recurrent]
    return ng.Genome(2, 2, nodes, [*links, ng.Connection(-1, 1, 9.0, enabled=False)])


def integrated(genome, inputs, step):
    """By SciPy, with each input held for a step."""
    neurons = genome.nodes[genome.inputs :]
    functions = {"tanh": math.tanh, "sigmoid": lambda z: 1 / (1 + math.exp(-z))}

    def given(states):
        return {n.id: functions[n.activation](n.bias + n.response * s) for n, s in zip(neurons, states, strict=True)}

    def slopes(time, states, x):
        values = given(states) | {-1 - i: value for i, value in enumerate(x)}
        sums = [
            sum(c.weight * values[c.source] for c in genome.connections if c.enabled and c.target == n.id)
            for n in neurons
        ]
        return (np.array(sums) - states) / [n.time_constant for n in neurons]

    states, outputs = np.zeros(len(neurons)), []
    for x in inputs:
        states = solve_ivp(slopes, (0, step), states, args=(x,), rtol=1e-9, atol=1e-9).y[:, -1]
        outputs.append([given(states)[i] for i in range(genome.outputs)])
    return np.array(outputs)


def expressed(genomes, **settings):
    population = ng.Population(genomes)
    encoding = ng.encoding_of(ng.Config(encoding="ctrnn", ctrnn=settings))
    return encoding.express(population, population.inputs, population.outputs)


def test_trajectories_converge_to_scipys(device):
    inputs = np.sin(np.arange(100)[:, None] * [0.1, 0.23])
    exact, errors = integrated(oscillator(), inputs, 0.1), []
    for substeps in (1, 10, 100):
        networks = expressed([oscillator()], step=0.1, substeps=substeps).flatten().to(device)
        errors.append(np.abs(networks.forward(inputs[:, None], time_axis=0)[0, :, 0] - exact).max())
    assert errors[2] < 0.003
    assert errors[0] > 8 * errors[1] > 64 * errors[2]


@pytest.mark.parametrize("time_constant", [1e-9, 0.3, 50.0])
def test_a_lone_neuron_is_exact_for_any_time_constant(time_constant):
    genome = ng.Genome(
        1, 1, [ng.Node(0, activation="identity", time_constant=time_constant)], [ng.Connection(-1, 0, 2.0)]
    )
    policy = ng.Policy(expressed([genome], step=0.5, substeps=3)[0])
    assert_allclose(
        [policy.forward([1.0])[0] for _ in range(4)], 2 - 2 * np.exp(-0.5 * np.arange(1, 5) / time_constant), rtol=1e-5
    )


def test_the_network_is_an_ordinary_genome():
    network = expressed([oscillator()])[0]
    network.save("network.json")
    assert ng.Genome.load("network.json") == network
    assert network.nodes[3].activation == "sigmoid"  # which decides how an action is decoded


@pytest.mark.parametrize("encoding", ["ctrnn", "direct"])
def test_time_constants_evolve_only_where_they_count(encoding):
    config = ng.Config(encoding=encoding, time_constant={"low": 0.5, "high": 1.5})
    evolution = ng.Evolution(config, inputs=2, outputs=1, seed=0)
    first, *_, last = (
        {node.time_constant for genome in each for node in genome.nodes} for each in run_generations(evolution, 8)
    )
    assert 0.5 <= min(last) <= max(last) <= 1.5
    assert (len(last - first) > 50) if encoding == "ctrnn" else (first == last == {1.0})


def test_time_constants_are_stored_and_checked():
    oscillator().save("genome.json")
    ng.Population([oscillator()]).save("population.npz")
    assert ng.Genome.load("genome.json") == ng.Population.load("population.npz")[0] == oscillator()
    assert ng.Genome.from_networkx(oscillator().to_networkx()) == oscillator()
    with pytest.raises(ng.UsageError, match="time constant of node 0 must be above 0"):
        oscillator().replace_node(0, time_constant=0)
