"""Rollouts alone: CartPole on one core beside a Numba loop that plays one episode at a time, and Pendulum on a GPU."""

import math

import numba
import numpy as np

import neatgpu as ng
from neatgpu.environments import cartpole, pendulum
from neatgpu.kernels.flat import layout_of
from neatgpu.tasks.compiled_task import CompiledTask

from timing.genomes import balancer, grown
from timing.measurement import SPECIES, Measurement, cupy_mib, milliseconds_of

_GENOMES, _REPEATS, _LIMIT = 200, 20, cartpole.cartpole.max_steps
_step = numba.njit(cartpole.step, inline="always")


def _population() -> ng.Population:
    rng = np.random.default_rng(0)
    return ng.Population(balancer(rng) for _ in range(_GENOMES))


def _measured(play, population: ng.Population) -> Measurement:
    """`play` returns the length of each genome's episodes."""
    lengths, connections = play(), len(population.flatten().weights) / len(population)
    counts = {"steps": float(lengths.sum()), "full_length": float((lengths == _LIMIT).all(axis=1).mean())}
    return Measurement(min(milliseconds_of(play, _REPEATS)), connections=connections, **counts)


def ours(episodes: int) -> Measurement:
    population, task, trial = _population(), CompiledTask(cartpole.cartpole), ng.Trial(seeds=tuple(range(episodes)))
    return _measured(lambda: task.evaluate(population, trial).scores, population)


def on_the_gpu(population: int, connections: int) -> Measurement:
    """The networks are flat and on the card already, and each of Pendulum's episodes has 200 steps."""
    genomes = grown(SPECIES, connections, 3, 1)[np.arange(population) * SPECIES // population]
    task, trial = CompiledTask(pendulum.pendulum), ng.Trial(seeds=tuple(range(5)), device="cuda")
    times = milliseconds_of(lambda: task.evaluate(genomes, trial), _REPEATS)
    return Measurement(min(times), gpu_mib=cupy_mib())


@numba.njit(fastmath=True, error_model="numpy")
def _episode(points, weights, ends, biases, outputs, start, values):
    state = start.copy()
    for steps in range(1, _LIMIT + 1):
        for i in range(4):
            values[i] = state[i]
        begin = np.uint32(0)
        for n in range(len(biases)):
            total = biases[n]
            for c in range(begin, ends[n]):
                total += weights[c] * values[points[c]]
            values[4 + n], begin = math.tanh(total), ends[n]
        if _step(state, int(values[outputs[1]] > values[outputs[0]]))[1]:
            return steps
    return _LIMIT


def scalar_loop(episodes: int) -> Measurement:
    population, networks = _population(), []
    starts = [cartpole.reset(np.random.default_rng(seed)) for seed in range(episodes)]
    for genome in population:
        flat = ng.Population([genome]).flatten()
        ends, outputs = layout_of(flat).neurons["connections_end"].astype(np.uint32), layout_of(flat).output_points[0]
        networks.append((flat.connection_points.astype(np.uint32), flat.weights, ends, flat.biases, outputs))
    values = np.empty(4 + max(len(network[3]) for network in networks), np.float32)
    return _measured(lambda: np.array([[_episode(*each, s, values) for s in starts] for each in networks]), population)
