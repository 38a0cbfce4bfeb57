"""Models and a user's aggregations in every kernel, against their own plain Python."""

import ctypes
import re
import shutil
import subprocess

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu.environments.t_maze import t_maze
from neatgpu.kernels.dynamics_reference import ReferenceNetwork
from neatgpu.kernels.flat import dynamics_of, layout_of, memory_slots, part_of
from neatgpu.kernels.layout import layout_part, most_values
from neatgpu.tasks.marshalling import physics_of

import gpu_on_host
import toy_models
from nvrtc import compile_for_hopper
from support import task_of, wide
from toy_models import grown_population

MODELS = ["toy", "leaky", None]
X = np.random.default_rng(0).uniform(-1, 1, (5, 9, 3)).astype(np.float32)  # steps, rows, inputs


@pytest.fixture(autouse=True)
def _registered():
    toy_models.register()


def expected_outputs(networks, x):
    """As (genomes, steps, rows, outputs)."""
    y = np.empty((len(networks), *x.shape[:2], networks.outputs))
    for genome, row in np.ndindex(len(networks), x.shape[1]):
        network = ReferenceNetwork(layout_part(layout_of(networks), genome, genome + 1), dynamics_of(networks))
        y[genome, :, row] = [network.step(inputs) for inputs in x[:, row]]
    return y


def stepped(networks, x):
    state, outputs = None, []
    for inputs in x:
        y, state = networks.step(inputs, state)
        outputs.append(y)
    return np.stack(outputs, axis=1)


@pytest.mark.parametrize("model", [*MODELS, "hebbian"])
def test_steps_sequences_and_losses_follow_the_plain_python(model, device):
    networks = grown_population(model).flatten().to(device)
    expected = expected_outputs(networks, X)
    assert len(dynamics_of(networks).folds) == 2
    assert_allclose(stepped(networks, X), expected, atol=2e-4)
    assert_allclose(networks.forward(X, time_axis=0), expected, atol=2e-4)
    assert_allclose(networks.forward(np.tile(X[0], (15, 1)))[:, -9:], expected[:, 0], atol=2e-4)
    loss = networks.loss(X, np.zeros((5, 9, 2)), time_axis=0)
    assert_allclose(loss, (expected**2).mean(axis=(1, 2, 3)), atol=2e-4)


def test_a_network_too_large_for_one_thread(device):
    plain = wide(400)
    networks = ng.Population([ng.Genome(3, 2, plain.nodes, plain.connections, model="toy")]).flatten().to(device)
    assert most_values(layout_of(networks)) > 2048
    assert_allclose(stepped(networks, X[:3, :1]), expected_outputs(networks, X[:3, :1]), atol=2e-4)


def test_a_weight_that_is_worked_out_by_hand():
    attributes = {"hebb_role": "plastic", "hebb_rate": 2.0, "hebb_a": 0.5}
    connections = [ng.Connection(-1, 0, 1.0, attributes=attributes), ng.Connection(-2, 0, 50.0)]
    genome = ng.Genome(2, 1, [ng.Node(0, activation="identity")], connections, model="hebbian")
    gate = next(each for each in genome.connections if each.source == -2)
    policy = ng.Policy(genome.replace_connection(gate, hebb_role="modulatory"))
    # The weight grows by pre * post while the second input is on, stays without it, and stops at 10.
    steps = [(1, 1), (1, 0), (1, 1), (1, 1), (1, 1), (1, 1)]
    assert [policy.forward(inputs)[0] for inputs in steps] == [1, 2, 2, 4, 8, 10]
    policy.reset()
    assert policy.forward([1, 0]) == [1]


def test_parts_and_parameter_vectors_keep_the_model():
    population = grown_population("toy")
    networks = population.flatten()
    expected = stepped(networks, X)
    sent = part_of(networks, 3, 7)
    assert_array_equal(stepped(sent, X), expected[3:7])
    vectors = [np.tile(population[[i]].flatten().parameters, (2, 1)) for i in range(len(population))]
    repeated = ng.Batch(population, vectors).population
    assert_array_equal(stepped(part_of(repeated.flatten(), 5, 9), X), expected[[2, 3, 3, 4]])
    assert repeated[5].model == "toy"


@pytest.mark.parametrize("episodes", [3, 40])
def test_the_episode_kernel_plays_as_a_policy_does(episodes, device):
    """CartPole's episodes end at different times, so lanes move with their state."""
    config = toy_models.restless_with("toy", population=6)
    population = ng.Evolution(config, inputs=4, outputs=2, seed=0).ask().mutate(config, seed=0)
    scores = [
        ng.evaluate("CartPole-v1", population, episodes=episodes, device=device, workers=0, config=changes).scores
        for changes in ({"evaluation.compiled": True}, {"evaluation.compiled": False})
    ]
    assert len(np.unique(scores[0])) > 3
    assert np.mean(scores[0] == scores[1]) > 0.95  # float32 physics on a card may end one a step apart


def test_the_gpus_episode_kernel_agrees_when_it_runs_on_the_host(monkeypatch):
    config = toy_models.restless_with("toy", population=6)
    population, task = (
        ng.Evolution(config, inputs=4, outputs=2, seed=0).ask().mutate(config, seed=0),
        task_of("CartPole-v1"),
    )
    expected = task.evaluate(population, ng.Trial(seeds=tuple(range(40)), device="cpu")).scores
    launches = gpu_on_host.pretend(monkeypatch)
    found = task.evaluate(population, ng.Trial(seeds=tuple(range(40)), device="cuda")).scores
    assert "solo" in launches
    assert np.mean(found == expected) > 0.95


def test_gradients_are_refused():
    for model, named in (("toy", "the model 'toy'"), (None, "your own aggregation 'rms'")):
        with pytest.raises(ng.UsageError, match=f"gradients cannot pass through {named}"):
            grown_population(model).flatten().loss_and_gradient(X[0], np.zeros((9, 2)))


def assigns_an_attribute(z, node):
    node.leak = z
    return z


def returns_nothing(weight, pre, connection, node):
    connection.trace = pre


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ({"neuron": assigns_an_attribute}, "node.leak = z.*leak is inherited"),
        ({"neuron": lambda z, node: node.leek}, "the node has no 'leek'; the model gives it 'leak', 'mood'"),
        ({"neuron": lambda z, node: z * (node.mood == "clam")}, "with 'calm', 'eager', and not with 'clam'"),
        ({"neuron": lambda z, node: z * node.mood}, "only be compared"),
        ({"neuron": lambda z, node: z if node.mood else 0.0}, "not a truth value"),
        ({"transmit": returns_nothing, "connection_state": ["trace"]}, "def returns_nothing.*must return one number"),
    ],
)
def test_a_mistake_in_a_model_names_its_line(functions, message):
    ng.register_model("wrong", attributes=["leak", "mood"], **functions)
    with pytest.raises(ng.UsageError, match=f"test_dynamics.py, line.*{message}"):
        ng.Policy(ng.Genome(1, 1, model="wrong")).forward([0.0])


def test_an_index_outside_a_table_gives_nan_in_its_own_row():
    ng.register_model("looking", neuron=lambda z, node: toy_models.TABLE[int(z)])
    genome = ng.Genome(1, 1, [ng.Node(0, activation="identity")], [ng.Connection(-1, 0)], model="looking")
    assert_allclose(ng.Population([genome]).flatten().forward([[1], [9], [2]]).ravel(), [-0.4, np.nan, 0.6])


def test_a_built_in_aggregation_other_than_the_sum_is_refused_where_a_model_makes_the_terms():
    with pytest.raises(ng.UsageError, match=r"'toy' has transmit or update.*not 'max'"):
        ng.Population([ng.Genome(1, 1, [ng.Node(0, aggregation="max")], model="toy")]).flatten()


def gpu_functions(networks):
    pytest.importorskip("cupy")
    from neatgpu.kernels.cuda import program

    return program, program.WithDynamics(tuple(networks._shape.activations.items()), dynamics_of(networks))


def test_nvrtc_compiles_the_kernels():
    program, functions = gpu_functions(grown_population("toy").flatten())
    assert compile_for_hopper(program.forward_source(functions))
    assert compile_for_hopper("#define WATCHED 1\n" + program.rollout_source(functions, physics_of(t_maze, "cuda")))


# A grid of one thread, which takes every job in turn.
_ONE_THREAD = """
#include <algorithm>
#include <math.h>
using std::min;
#define __device__
#define __global__
#define __shared__
#define __noinline__
#define __ldg(address) (*(address))
#define __syncthreads()
#define __syncthreads_and(own) (own)
#define __all_sync(mask, own) (own)
#define __shfl_xor_sync(mask, value, distance) (value)
#define __fdividef(a, b) ((a) / (b))
#define atomicCAS(address, old, fresh) 0
struct { unsigned x; } threadIdx{0}, blockIdx{0}, blockDim{1}, gridDim{1};
struct alignas(16) float4 { float of[4]; };
struct alignas(16) uint4 { unsigned of[4]; };
float4 block_values[1 << 16];
"""
_ENTRY = """
extern "C" void run(int mapping, Layout* layout, Work* work, Batch* batch) {
    (mapping == 0 ? solo : mapping == 1 ? wide : team)(*layout, *work, *batch);
}
"""


def record(*fields):
    return np.array([each.ctypes.data if isinstance(each, np.ndarray) else each for each in fields], np.int64)


@pytest.mark.parametrize("model", ["toy", "leaky"])
def test_the_gpus_forward_kernels_agree_when_they_run_on_the_host(model, tmp_path):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    networks = grown_population(model).flatten()
    program, functions = gpu_functions(networks)
    source = _ONE_THREAD + re.sub(r"\basm( volatile)?\(.*\);", ";", program.forward_source(functions)) + _ENTRY
    command = ["g++", "-w", "-std=c++17", "-shared", "-fPIC", "-xc++", "-", "-o", tmp_path / "host.so"]
    subprocess.run(command, input=source.encode(), check=True)
    run, own, (_, rows, _) = ctypes.CDLL(tmp_path / "host.so").run, layout_of(networks), X.shape
    arrays = own.offsets, own.connection_points, own.parameters, own.neurons, own.memory_points, own.output_points
    layout = record(3, 2, *arrays, own.extras.connection_attributes, own.extras.neuron_attributes)
    order, scratch = np.arange(len(networks)), np.zeros(most_values(own), np.float32)
    work, expected = record(order, len(order), 1, most_values(own), scratch, *[0] * 5), expected_outputs(networks, X)
    for mapping in range(3):
        y, state = np.zeros((len(order), rows, 2), np.float32), np.zeros((memory_slots(networks), rows), np.float32)
        for step, x in enumerate(X):
            run(mapping, *map(np.ctypeslib.as_ctypes, (layout, work, record(x, 0, 0, rows, 0, 2, y, state))))
            assert_allclose(y, expected[:, step], atol=2e-4)


def test_a_t_maze_life_shows_only_the_junction_and_the_reward():
    env, shares, changes = gym.make("neatgpu/TMaze-v0"), [], set()
    for seed in range(100):
        observation, arm, total, losses = env.reset(seed=seed)[0], 1.0, 0.0, []
        for trial in range(20):
            assert observation.tolist() == [1, 0]
            (junction, seen), reward, *_ = env.step(np.array([arm]))
            assert (junction, seen) == (0, 1 if reward else np.float32(0.2))
            arm, total, losses = arm if reward else -arm, total + reward, losses + [trial] * (not reward)
            observation, _, over, *_ = env.step(np.array([-arm]))
            assert over == (trial == 19)
        assert losses[:-1] in ([], [0])
        shares.append(total)
        changes.add(losses[-1])
    assert changes == set(range(5, 16))
    assert np.mean(shares) == pytest.approx(0.925, abs=0.01)  # the best that can be done: stay after a win, else shift
