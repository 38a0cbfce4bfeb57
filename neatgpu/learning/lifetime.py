"""What genomes learn from a task's examples between their birth and their scoring."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from neatgpu.config.settings import Config, LearningSettings
from neatgpu.errors import UsageError
from neatgpu.kernels.devices import as_float32, to_device
from neatgpu.kernels.flat import FlatPopulation, device_of, layout_of
from neatgpu.kernels.layout import Array, weight_mask
from neatgpu.learning.optimizers import SGD, Adam, Nesterov, Optimizer
from neatgpu.learning.trainer import Trainer
from neatgpu.tasks.task import Examples


def learned_parameters(networks: FlatPopulation, examples: Examples, config: Config, rng: np.random.Generator) -> Array:
    """The rate falls linearly to zero, so that a genome is scored where it settles, not on a minibatch's luck."""
    settings = config.learning
    trainer = Trainer(networks, _optimizer(settings))
    batches = _minibatches(examples, settings.batch, device_of(networks), rng)
    for step, (x, target) in enumerate(itertools.islice(batches, settings.steps)):
        rate = settings.rate * (1.0 - step / settings.steps)
        trainer.step(x, target, examples.cost, time_axis=examples.time_axis, rate=rate)
    return _within_bounds(trainer.networks, config)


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
    """Without end, and the same for every genome. Sequences stay whole."""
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
