"""Winning back the score that a removal has cost, by changing the weights that are left."""

from collections.abc import Iterator

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.evolution.strategy import Strategy, utilities
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population
from neatgpu.genome.scores import comparable
from neatgpu.kernels.activations import registered_activations, registered_slopes
from neatgpu.kernels.cpu.random import Purpose, generator
from neatgpu.learning.gradient_improver import GradientImprover
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.revisiting import Visit
from neatgpu.tasks.seeds import episode_seeds
from neatgpu.tasks.task import Evaluation, Examples, Task, Trial

_BOUTS, _GENERATIONS, _PAIRS = 4, 15, 24
_STEP = 0.1  # of a parameter's size
_DESCENT = {"learning": {"steps": 200}}


class _Imitation(Task):
    """A task whose examples have the policy's own outputs as their targets.

    Further descent on the true targets would overfit them, and some of that would get past a small validation set.
    """

    def __init__(self, visit: Visit, examples: Examples) -> None:
        self._task, network = visit.task, Population([visit.policy.genome]).flatten().to(visit.device)
        outputs = network.forward(examples.x, time_axis=examples.time_axis)[0]
        self._examples = Examples(examples.x, outputs, time_axis=examples.time_axis)

    def evaluate(self, population: Population, trial: Trial) -> Evaluation:
        return self._task.evaluate(population, trial)

    def examples(self, trial: Trial) -> Examples:
        return self._examples


def retuned(visit: Visit, genome: Genome, episodes: int, seed: int) -> Iterator[Genome]:
    """The genome after each of a few bouts: of gradient descent if the task has examples, and otherwise of an ES."""
    trial = visit.trial(episode_seeds(seed, Purpose.TRAINING, episodes), "training")
    functions, slopes = registered_activations(), registered_slopes()
    examples = visit.task.examples(trial)
    if examples is None or any(functions[node.activation] not in slopes for node in genome.nodes):
        yield from _evolved(visit, genome, episodes, seed)
        return
    teacher = _Imitation(visit, examples) if visit.task.noisy else visit.task
    improver = GradientImprover(teacher, Config().updated({"seed": seed, **_DESCENT}), visit.device)
    for bout in range(_BOUTS):
        yield (genome := improver.improve(Population([genome]), trial, bout).population[0])


def _evolved(visit: Visit, genome: Genome, episodes: int, seed: int) -> Iterator[Genome]:
    population, rng = Population([genome]), generator(seed, Purpose.SEARCH)
    start = population.flatten().parameters
    strategy = Strategy(start, _STEP * (np.abs(start) + np.abs(start).mean() + 0.01) / 2, np.zeros_like(start))
    for generation in range(_BOUTS * _GENERATIONS):
        half = rng.standard_normal((_PAIRS, len(start)), np.float32)
        deviates, seeds = np.concatenate([half, -half]), episode_seeds(seed, Purpose.TRAINING, episodes, generation)
        fitness = visit.score(Batch(genome, strategy.samples(deviates)), seeds, "training").fitness
        strategy = strategy.updated(deviates, utilities(comparable(fitness), [len(fitness)]))
        if (generation + 1) % _GENERATIONS == 0:
            yield population.with_parameters(strategy.mean)[0]
