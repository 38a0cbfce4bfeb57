"""Improving weights by gradient descent on a task's examples."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from neatgpu.config.learning import LearningSettings
from neatgpu.config.settings import Config, episode_count, run_seed
from neatgpu.errors import UsageError
from neatgpu.genome.population import Population
from neatgpu.kernels.cpu.random import Purpose, generator
from neatgpu.kernels.devices import as_float32, to_device
from neatgpu.kernels.flat import FlatPopulation, layout_of
from neatgpu.kernels.layout import Array, weight_mask
from neatgpu.learning.improver import Improvement, Improver
from neatgpu.learning.optimizers import SGD, Adam, Nesterov, Optimizer
from neatgpu.learning.trainer import Trainer
from neatgpu.tasks.seeds import episode_seeds
from neatgpu.tasks.task import Examples, Task, Trial


class GradientImprover(Improver):
    """Takes `learning.steps` of gradient descent on the task's examples."""

    def __init__(self, task: Task, config: Config, device: str) -> None:
        self._task, self._config = task, config
        seeds = episode_seeds(run_seed(config), Purpose.TRAINING, episode_count(config))
        self._examples(Trial(seeds=seeds, device=device))  # so that a task without any is refused before the run

    def improve(self, genomes: Population, trial: Trial, generation: int) -> Improvement:
        return Improvement(self.trained(genomes, trial, generation, Trainer))

    def trained(
        self, genomes: Population, trial: Trial, generation: int, kind: Callable[[FlatPopulation, Optimizer], Trainer]
    ) -> Population:
        settings, examples = self._config.learning, self._examples(trial)
        trainer = kind(genomes.flatten().to(trial.device), _optimizer(settings))
        rng = generator(run_seed(self._config), Purpose.MINIBATCH, generation)
        batches = _minibatches(examples, settings.batch, trial.device, rng)
        for step, (x, target) in enumerate(itertools.islice(batches, settings.steps)):
            # The rate falls to zero, so that a genome is scored where it settles, not on a minibatch's luck.
            rate = settings.rate * (1.0 - step / settings.steps)
            trainer.step(x, target, examples.cost, time_axis=examples.time_axis, rate=rate)
        return genomes.with_parameters(_within_bounds(trainer.networks, self._config))

    def _examples(self, trial: Trial) -> Examples:
        examples = self._task.examples(trial)
        if not isinstance(examples, Examples):
            raise UsageError(f"learning.steps needs a task with examples to learn from, and {self._task.name} has none")
        return examples


def _within_bounds(networks: FlatPopulation, config: Config) -> Array:
    """The parameters, clipped as mutation clips them."""
    values, weight, bias = networks.parameters, config.weight, config.bias
    is_weight = weight_mask(layout_of(networks))
    return np.where(is_weight, values.clip(weight.low, weight.high), values.clip(bias.low, bias.high))


def _optimizer(settings: LearningSettings) -> Optimizer:
    common: dict[str, Any] = {name: getattr(settings, name) for name in ("rate", "weight_decay", "gradient_clip")}
    if settings.optimizer == "adam":
        return Adam(beta1=settings.momentum, **common)
    return Nesterov(momentum=settings.momentum, **common) if settings.optimizer == "nesterov" else SGD(**common)


def _minibatches(examples: Examples, size: int | None, device: str, rng: np.random.Generator) -> Iterator[Any]:
    """Minibatches without end, which are the same for every genome. Sequences stay whole."""
    x, target = to_device(as_float32("x", examples.x), device), to_device(as_float32("target", examples.target), device)
    sequential = examples.time_axis is not None
    axis = int(sequential and examples.time_axis in (0, -3))
    if size is None or x.ndim != 2 + sequential or x.shape[axis] <= size:
        yield from itertools.repeat((x, target))
    if target.shape[: axis + 1] != x.shape[: axis + 1]:
        raise UsageError(f"the examples' x has shape {x.shape}, which their target's, {target.shape}, does not match")
    count = x.shape[axis]
    while size is not None:
        for rows in to_device(rng.permutation(count)[: count - count % size].reshape(-1, size), device):
            yield x.take(rows, axis), target.take(rows, axis)
