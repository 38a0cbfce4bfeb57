"""Generations of TensorNEAT's pipeline, with the settings that its examples use for each task."""

import time

import jax
import networkx as nx
import numpy as np
from tensorneat.algorithm import NEAT
from tensorneat.algorithm.hyperneat import HyperNEATFeedForward, MLPSubstrate
from tensorneat.algorithm.hyperneat.hyperneat import HyperNEATNode
from tensorneat.common import ACT, AGG
from tensorneat.genome import BiasNode, DefaultGenome
from tensorneat.pipeline import Pipeline
from tensorneat.problem import XOR3d
from tensorneat.problem.rl import GymNaxEnv

from timing.measurement import SPECIES, TIMED, WARM_UP, Measurement

_TIGHT = {"max_nodes": 16, "max_conns": 32}
_SAMPLED_GENOMES = 100


class _Watched(Pipeline):
    """Keeps times and a few numbers of each generation. Our own counting is left out of the times."""

    def __init__(self, *arguments, **settings) -> None:
        super().__init__(*arguments, **settings, generation_limit=WARM_UP + TIMED, fitness_target=np.inf)
        self.rows, self.fitness, self.resumed, self.ready_at = [], [], time.time(), None

    def analysis(self, state, population, fitness) -> None:
        stepped = time.time()
        super().analysis(state, population, fitness)
        ended = time.time()
        self.ready_at = self.ready_at or ended
        species = np.count_nonzero(np.asarray(state.species.member_count) > 0)
        every = len(fitness) // _SAMPLED_GENOMES
        sizes = [self._expressed(genes) for genes in np.asarray(population[1])[::every]]
        self.rows.append((ended - self.resumed, stepped - self.generation_timestamp, species, np.mean(sizes)))
        self.fitness.append(fitness)
        self.resumed = time.time()

    def _expressed(self, genes: np.ndarray) -> int:
        graph, outputs = nx.DiGraph(), getattr(self.algorithm, "neat", self.algorithm).genome.output_idx.tolist()
        graph.add_nodes_from(outputs)
        graph.add_edges_from(genes[~np.isnan(genes[:, 0]), :2].astype(int).tolist())
        return len(graph.in_edges(set(outputs).union(*(nx.ancestors(graph, output) for output in outputs))))


def cartpole(population: int, tight: bool = False) -> Measurement:
    measurement, fitness = _timed(_controllers(4, 2, population, tight), GymNaxEnv("CartPole-v1", repeat_times=5))
    measurement.steps, measurement.full_length = 5 * float(fitness.sum()) / TIMED, float(np.mean(fitness == 500))
    return measurement


def acrobot(population: int, tight: bool = False) -> Measurement:
    measurement, fitness = _timed(_controllers(6, 3, population, tight), GymNaxEnv("Acrobot-v1"))
    measurement.steps = float(np.minimum(1 - fitness, 500).sum()) / TIMED  # the last step of a success costs nothing
    return measurement


def parity(population: int) -> Measurement:
    genome = DefaultGenome(3, 1, max_nodes=7, output_transform=ACT.sigmoid)
    return _timed(NEAT(genome, population, SPECIES, survival_threshold=0.01), XOR3d())[0]


def hyperneat(population: int) -> Measurement:
    """Its substrate's fourth input is the bias. At commit ee20490 its nodes fail on a mask, so we skip NaN instead."""
    unmasked = HyperNEATNode.forward
    HyperNEATNode.forward = lambda *arguments, valid_mask=None, **named: unmasked(*arguments, **named)
    cppns = NEAT(DefaultGenome(4, 1, output_transform=ACT.tanh), population, SPECIES, survival_threshold=0.01)
    substrate = MLPSubstrate(layers=[4, 5, 5, 5, 1], coor_range=(-5.0, 5.0, -5.0, 5.0))
    functions = {"aggregation": jax.numpy.nansum, "activation": ACT.tanh, "output_transform": ACT.sigmoid}
    return _timed(HyperNEATFeedForward(substrate, cppns, **functions), XOR3d())[0]


def solve_cartpole() -> None:
    pipeline = Pipeline(_controllers(4, 2, 1000, False), GymNaxEnv("CartPole-v1", repeat_times=5), fitness_target=500)
    pipeline.auto_run(pipeline.setup())
    print("solved" if pipeline.best_fitness >= 500 else "failed")


def _controllers(inputs: int, outputs: int, population: int, tight: bool) -> NEAT:
    node = BiasNode(activation_options=ACT.tanh, aggregation_options=AGG.sum)
    genome = DefaultGenome(
        inputs, outputs, node_gene=node, output_transform=jax.numpy.argmax, **_TIGHT if tight else {}
    )
    return NEAT(genome, population, SPECIES, compatibility_threshold=1.0)


def _timed(algorithm, problem) -> tuple[Measurement, np.ndarray]:
    pipeline = _Watched(algorithm, problem)
    pipeline.auto_run(pipeline.setup())
    whole, step, species, connections = np.mean(pipeline.rows[WARM_UP:], axis=0).tolist()
    measurement = Measurement(
        1e3 * whole,
        {"compiled step": 1e3 * step, "log": 1e3 * (whole - step)},
        species=species,
        connections=connections,
        ready_at=pipeline.ready_at,
        gpu_mib=(jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0) / 2**20,
    )
    return measurement, np.array(pipeline.fitness[WARM_UP:], np.float64)
