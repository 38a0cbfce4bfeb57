"""Every back end against the float64 reference, and against values worked by hand."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.layout import AGGREGATIONS

from support import grown, linear, reference_step, wide


def outputs(genomes, x, device):
    return ng.Population(genomes).flatten().to(device).forward(x)


def trajectory(genome, inputs, device):
    networks, state, seen = ng.Population([genome]).flatten().to(device), None, []
    for value in inputs:
        y, state = networks.step([[value]], state)
        seen.append(float(y[0, 0, 0]))
    return seen


def assert_matches_reference(population, x, device, steps=3):
    networks, state, expected_state = population.flatten().to(device), None, None
    for step in range(steps):
        y, state = networks.step(x + step, state)
        expected, expected_state = reference_step(population, x + step, expected_state)
        assert y.dtype == np.float32
        assert_allclose(y, expected, rtol=2e-4, atol=2e-5)
        assert_allclose(state, expected_state, rtol=2e-4, atol=2e-5)


def test_a_network_worked_by_hand(device):
    nodes = [ng.Node(0, bias=0.5, response=2.0, activation="identity"), ng.Node(7, bias=-1.0, activation="relu")]
    links = [
        ng.Connection(-1, 7, 3.0),
        ng.Connection(-2, 7, 1.0),
        ng.Connection(7, 0, 0.25),
        ng.Connection(-2, 0, -1.0),
    ]
    genome = ng.Genome(2, 1, nodes, [*links, ng.Connection(-1, 0, 100.0, enabled=False)])
    x = [[1.0, 2.0], [-1.0, 0.5]]
    assert outputs([genome], x, device).tolist() == [[[-1.5], [-0.5]]]
    assert reference_step(ng.Population([genome]), x)[0].tolist() == [[[-1.5], [-0.5]]]


AT_MINUS_HALF = {
    "sigmoid": 0.37754067,
    "sigmoid_steep": 0.07943855,
    "gauss": 0.77880078,
    "hat": 0.5,
    "tanh": -0.46211716,
    "sin": -0.47942554,
    "softplus": 0.47407698,
    "softplus_steep": 0.01577795,
    "relu": 0.0,
    "elu": -0.39346934,
    "lelu": -0.0025,
    "selu": -0.69175819,
    "identity": -0.5,
    "clamped": -0.5,
    "inv": -2.0,
    "log": -16.11809565,
    "exp": 0.60653066,
    "square": 0.25,
    "cube": -0.125,
    "abs": 0.5,
}


def test_every_activation(device):
    genomes = [ng.Genome(1, 1, [ng.Node(0, activation=name)], [ng.Connection(-1, 0)]) for name in BUILT_IN]
    x = np.array([-0.5, 0.0, 1e-3, 0.7, -3.0, 3.0, -100.0, 100.0, math.inf, -math.inf, math.nan])[:, None]
    y = outputs(genomes, x, device)
    assert_allclose(y[:, 0, 0], [AT_MINUS_HALF[name] for name in BUILT_IN], rtol=1e-5)
    assert_allclose(y, reference_step(ng.Population(genomes), x)[0], rtol=1e-5, atol=1e-7, equal_nan=True)
    assert np.isnan(y[:, -1]).all()


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([2, -5, 1], [-2, -10, 2, -5, -2 / 3, 1, -5]),
        ([4, 1, 1, -2], [4, -8, 4, -2, 1, 1, 4]),
        ([3, 1], [4, 3, 3, 1, 2, 2, 3]),
        ([], [0, 1, 0, 0, 0, 0, 0]),
        ([math.nan, 1, 2], [math.nan] * 7),
        ([1, math.nan, 2], [math.nan] * 7),
        ([1, 2, math.nan], [math.nan] * 7),
    ],
)
def test_every_aggregation(terms, expected, device):
    links = [ng.Connection(-1 - i, 0) for i in range(len(terms))]
    genomes = [ng.Genome(4, 1, [ng.Node(0, activation="identity", aggregation=name)], links) for name in AGGREGATIONS]
    x = [[*terms, 9, 9, 9, 9][:4]]
    assert_allclose(outputs(genomes, x, device).ravel(), expected, rtol=1e-6)
    assert_allclose(reference_step(ng.Population(genomes), x)[0].ravel(), expected)


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("rows", [1, 5, 131])
def test_genomes_after_200_mutations(recurrent, rows, device):
    population = ng.Population(grown(seed, 200, recurrent) for seed in range(6))
    assert population.flatten().connection_offsets[-1] > 50
    assert_matches_reference(population, np.random.default_rng(0).normal(size=(rows, 3)), device)


def test_each_genome_can_have_its_own_rows(device):
    population = ng.Population(grown(seed, recurrent=True) for seed in range(9))
    assert_matches_reference(population, np.random.default_rng(0).normal(size=(9, 20, 3)), device)


def test_a_hidden_node_without_inputs_gives_its_bias(device):
    genome = linear(1, 1, [5], [(5, 0, 2.0)]).replace_node(5, bias=0.75)
    assert outputs([genome], [[9.0]], device).item() == 1.5


def test_no_connections_at_all(device):
    genome = ng.Genome(2, 2, [ng.Node(1, bias=0.5)])
    assert_allclose(outputs([genome], [[1.0, 2.0]], device), [[[0.0, math.tanh(0.5)]]], rtol=1e-6)


def test_an_output_can_feed_another_node(device):
    genome = linear(1, 2, [9], [(-1, 1, 2.0), (1, 9, 3.0), (9, 0, 5.0)])
    assert outputs([genome], [[1.0]], device).tolist() == [[[30.0, 2.0]]]


def test_a_self_loop_remembers_until_the_state_is_cleared(device):
    genome = linear(1, 1, [], [(-1, 0, 1.0), (0, 0, 0.5, True)])
    assert trajectory(genome, [1, 0], device) == [1.0, 0.5]
    assert trajectory(genome, [0, 0], device) == [0.0, 0.0]
    networks = ng.Population([genome]).flatten().to(device)
    assert networks.forward([[1.0]]).item() == networks.forward([[1.0]]).item() == 1.0


def test_forward_connections_act_at_once_and_recurrent_ones_a_step_later(device):
    assert trajectory(linear(1, 1, [5], [(-1, 5, 1.0), (5, 0, 1.0)]), [1, 0, 0], device) == [1, 0, 0]
    assert trajectory(linear(1, 1, [5], [(-1, 5, 1.0), (5, 0, 1.0, True)]), [1, 0, 0], device) == [0, 1, 0]
    assert trajectory(linear(1, 1, [5], [(-1, 5, 1.0, True), (5, 0, 1.0, True)]), [1, 0, 0], device) == [0, 0, 1]


def test_step_leaves_the_given_state_alone(device):
    networks = ng.Population([linear(1, 1, [], [(-1, 0, 1.0), (0, 0, 1.0, True)])]).flatten().to(device)
    state = networks.step([[1.0]])[1]
    assert networks.step([[1.0]], state)[0].item() == networks.step([[1.0]], state)[0].item() == 2.0


def test_an_exploding_loop_leaves_its_neighbours_untouched(device):
    calm, exploding = (linear(1, 1, [], [(-1, 0, 1.0), (0, 0, weight, True)]) for weight in (0.5, 30.0))
    networks, state = ng.Population([calm, exploding, calm]).flatten().to(device), None
    for _ in range(1000):
        y, state = networks.step([[1.0]], state)
    assert y.ravel().tolist() == [2.0, math.inf, 2.0]


def test_one_genome_of_5000_nodes_among_1000_tiny_ones(device):
    tiny = [grown(seed, 4) for seed in range(10)]
    genomes = [*tiny * 50, wide(5000), *tiny * 50]
    population = ng.Population(genomes)
    assert_matches_reference(population, np.random.default_rng(0).normal(size=(2, 3)), device, steps=2)
    genes = sum(len(genome.connections) + len(genome.nodes) for genome in genomes)
    assert sum(part.nbytes for part in population.flatten()._layout[1:-1]) < 24 * genes


def test_sizes_on_both_sides_of_each_mapping(device):
    population = ng.Population(wide(hidden, seed=hidden) for hidden in (1, 78, 82, 100, 330, 340, 600, 1550, 1900))
    assert_matches_reference(population, np.random.default_rng(0).normal(size=(35, 3)), device, steps=2)


def test_many_rows_of_networks_of_every_size(device):
    """On the GPU a thread then takes several rows at once, and several such bundles in turn."""
    shapes = ng.Population([*(grown(seed, recurrent=True) for seed in range(5)), wide(30), wide(120), wide(1900)])
    x, copies = np.random.default_rng(0).normal(size=(7, 3)), np.r_[np.arange(8), np.arange(3000) % 5]
    networks, rows = shapes[copies].flatten().to(device), np.arange(1501) % 7
    second = networks.step(x[rows], networks.step(x[rows])[1])[0]
    few = shapes.flatten().to(device)
    assert_array_equal(second, few.step(x, few.step(x)[1])[0][copies][:, rows])


def test_more_activations_than_a_quad_can_name(device):
    for i in range(14):
        ng.register_activation(f"shifted{i}", lambda z: z + 1.0)
    genome = linear(1, 1, [], [(-1, 0, 2.0)]).replace_node(0, activation="shifted13")
    assert outputs([genome], [[3.0]], device).item() == 7.0


def test_a_chain_3000_nodes_deep(device):
    ids = [-1, *range(1, 3001), 0]
    genome = linear(1, 1, ids[1:-1], [(source, target, -1.0) for source, target in itertools.pairwise(ids)])
    assert outputs([genome], [[2.0]], device).item() == -2.0


def test_a_row_has_the_same_bits_in_any_batch(device):
    genomes, x = [grown(seed) for seed in range(8)], np.random.default_rng(0).normal(size=(300, 3))
    assert_array_equal(outputs(genomes, x, device)[3, 200], outputs(genomes[3:4], x[200:201], device)[0, 0])


def test_an_empty_batch(device):
    assert outputs([grown()], np.zeros((0, 3)), device).shape == (1, 0, 2)


SLOPE = 0.25


def leaky_swish(z):
    return z / (1 + math.exp(-z)) if abs(z) < 5 else SLOPE * z


def test_registered_activations(device):
    ng.register_activation("leaky_swish", leaky_swish)
    ng.register_activation("double", lambda z: 2 * z), ng.register_activation("half", lambda z: z / 2)
    nodes = [ng.Node(i, activation=name) for i, name in enumerate(["leaky_swish", "double", "half"])]
    genome = ng.Genome(1, 3, nodes, [ng.Connection(-1, i) for i in range(3)])
    assert_allclose(outputs([genome], [[1.0], [8.0]], device)[0], [[0.7310586, 2, 0.5], [2, 16, 4]], rtol=1e-6)


def test_registering_a_name_again_replaces_its_function(device):
    for factor in (2.0, 3.0):
        ng.register_activation("scaled", (lambda k: lambda z: k * z)(factor))
        genome = ng.Genome(1, 1, [ng.Node(0, activation="scaled")], [ng.Connection(-1, 0)])
        assert outputs([genome], [[1.0]], device).item() == factor


@pytest.mark.parametrize(
    ("name", "function", "message"),
    [("tanh", leaky_swish, "built-in"), ("a b", leaky_swish, "identifier"), ("f", 3, "def or lambda")],
)
def test_bad_registrations(name, function, message):
    with pytest.raises(ng.UsageError, match=message):
        ng.register_activation(name, function)


@pytest.mark.parametrize("x", [np.zeros(3), np.zeros((4, 2)), np.zeros((3, 4, 3)), np.zeros((2, 1, 1, 3))])
def test_a_wrong_shape_is_named(x):
    with pytest.raises(ng.UsageError, match=r"x must have shape \(batch, 3\) or \(2, batch, 3\), got"):
        outputs([grown(), grown(1)], x, "cpu")


@pytest.mark.parametrize("x", [None, "abc", [[1, 2, 3], [1]]])
def test_inputs_must_be_numbers(x):
    with pytest.raises(ng.UsageError, match="x must be a rectangular array of numbers"):
        outputs([grown()], x, "cpu")


def test_a_wrong_state_is_named():
    with pytest.raises(ng.UsageError, match=r"state must have shape \(0, 1\)"):
        ng.Population([grown()]).flatten().step(np.zeros((1, 3)), np.zeros((2, 2)))


@pytest.mark.gpu
def test_cupy_in_stays_on_the_gpu():
    import cupy

    population = ng.Population(grown(seed, recurrent=True) for seed in range(5))
    x = np.random.default_rng(0).normal(size=(3, 7))
    y, state = population.flatten().step(cupy.asarray(x).T)
    y, state = population.flatten().step(cupy.asarray(x).T, state)
    assert isinstance(y, cupy.ndarray)
    assert isinstance(state, cupy.ndarray)
    assert_allclose(y.get(), reference_step(population, x.T, reference_step(population, x.T)[1])[0], atol=1e-5)


def test_a_users_activation_never_gets_the_padding_of_a_row():
    def mantissa(z):
        while abs(z) < 1:  # for ever, at the padding's 0
            z *= 2
        return z

    ng.register_activation("mantissa", mantissa)
    nodes = [ng.Node(i, activation="mantissa") for i in (0, 1)]
    genome = ng.Genome(1, 2, nodes, [ng.Connection(-1, i, 0.375) for i in (0, 1)])
    assert_array_equal(ng.Policy(genome).forward([1.0]), [1.5, 1.5])
