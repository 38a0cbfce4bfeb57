"""Generations of `ng.evolve`, with its validation, its display and its run folder."""

import itertools
import tempfile
import time

import numpy as np

import neatgpu as ng
from neatgpu.runs.clock import PHASES

from timing.genomes import balancer, grown
from timing.measurement import PEER_MUTATION, SPECIES, TIMED, WARM_UP, Measurement, cupy_mib

# Speciation rewards new structure, so even these rare mutations add a few connections.
_GENTLE = {
    "weight": {"power": 0.01, "std": 0.03, "replace": 0},
    "bias": {"power": 0.003, "replace": 0},
    "mutation": {"add_connection": 0.001, "add_node": 0.0003, "delete_node": 0, "delete_connection": 0, "toggle": 0},
    "crossover.keep_disabled": 0,
    "selection.connection_cost": 0,
}


class Parity(ng.Task):
    """XOR of three inputs, scored by the mean squared error."""

    name, inputs, outputs = "3-input XOR", 3, 1
    cases = np.array(list(itertools.product([0, 1], repeat=3)), np.float32)
    answers = cases.sum(axis=1) % 2

    def evaluate(self, population: ng.Population, trial: ng.Trial) -> ng.Evaluation:
        errors = population.flatten().to(trial.device).forward(self.cases)[:, :, 0] - self.answers
        return ng.Evaluation(np.einsum("ij,ij->i", errors, errors) / -len(self.cases))


def _like_the_peer(task: str, population: int, episodes: int) -> ng.Config:
    """The task's preset, with TensorNEAT's episodes and its chances of structural mutation."""
    changes = {"population": population, "evaluation.episodes": episodes, "mutation": PEER_MUTATION}
    return ng.preset(task).updated(changes)


def cartpole(population: int, device: str = "cuda") -> Measurement:
    return _timed("CartPole-v1", _like_the_peer("CartPole-v1", population, 5), device)


def cartpole_default(population: int, device: str = "cuda") -> Measurement:
    """What `neatgpu evolve CartPole-v1` does with this population, if it is not to stop."""
    return _timed("CartPole-v1", ng.preset("CartPole-v1").updated({"population": population}), device, species=None)


def cartpole_tuned(population: int) -> Measurement:
    """From a network that balances, and hardly mutates, so that nearly all episodes last their 500 steps."""
    founders = [balancer(np.random.default_rng(0))]
    config = ng.preset("CartPole-v1").updated(_GENTLE | {"population": population, "evaluation.episodes": 5})
    return _timed("CartPole-v1", config, "cuda", founders, full_score=500)


def acrobot(population: int, device: str = "cuda") -> Measurement:
    return _timed("Acrobot-v1", _like_the_peer("Acrobot-v1", population, 1), device)


def pendulum(population: int, connections: int) -> Measurement:
    """Its episodes have one length, whatever the network."""
    config = ng.preset("Pendulum-v1").updated(_GENTLE | {"population": population, "evaluation.episodes": 5})
    return _timed("Pendulum-v1", config, "cuda", grown(SPECIES, connections, 3, 1))


def xor_config(population: int) -> ng.Config:
    return ng.preset("xor").updated({"population": population, "mutation": PEER_MUTATION})


def xor(population: int) -> Measurement:
    return _timed("xor", xor_config(population), "cpu")


def parity(population: int, device: str = "cuda") -> Measurement:
    """With the share of parents that TensorNEAT has here, our networks grow as large as its own."""
    return _timed(Parity(), xor_config(population).updated({"selection.survival": 0.01}), device)


def hyperneat(population: int) -> Measurement:
    changes = {"population": population, "mutation": PEER_MUTATION, "hyperneat.hidden": [5, 5, 5]}
    return _timed(Parity(), ng.preset("hyperneat", "xor").updated(changes), "cuda")


def _timed(
    task, config: ng.Config, device: str, founders=None, full_score: float | None = None, species: int | None = SPECIES
) -> Measurement:
    ends, full = [], []

    def watch(generation: ng.Generation) -> None:
        ends.append(time.time())
        if full_score is not None:
            full.append(np.count_nonzero(generation.population.fitness == full_score) / config.population)

    limits = {"generations": WARM_UP + TIMED, "stop_at": None}
    config = config.updated({"speciation.target": species or config.speciation.target, "limits": limits})
    with tempfile.TemporaryDirectory() as out:
        run = {"seed": 0, "device": device, "genomes": founders, "callbacks": [watch], "out": out}
        history = ng.evolve(task, config=config, **run).history

    def mean(field: str) -> float:
        return float(np.mean([getattr(metrics, field) for metrics in history[WARM_UP:]]))

    milliseconds = 1e3 * (ends[-1] - ends[WARM_UP - 1]) / TIMED
    phases = {phase: 1e3 * mean(f"{phase}_seconds") for phase in PHASES if phase != "learn"}
    return Measurement(
        milliseconds,
        phases | {"log": milliseconds - sum(phases.values())},
        species=mean("species"),
        connections=mean("mean_connections"),
        steps=(history[-1].env_steps - history[WARM_UP - 1].env_steps) / TIMED or None,
        full_length=float(np.mean(full[WARM_UP:])) if full else None,
        ready_at=ends[0],
        gpu_mib=cupy_mib() if device == "cuda" else None,
    )
