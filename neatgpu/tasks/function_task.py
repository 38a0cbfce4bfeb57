"""Any fitness function as a task."""

import copy
import functools
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neatgpu.errors import UsageError, describe, real_number
from neatgpu.genome.genome import checked_sizes
from neatgpu.genome.population import Population
from neatgpu.genome.scores import per_genome
from neatgpu.kernels.activations import Activation, adopt_activations, registered_activations
from neatgpu.kernels.flat import actor
from neatgpu.kernels.layout import Array
from neatgpu.policy.policy import policy_on
from neatgpu.policy.spaces import codec_of
from neatgpu.tasks.pool import Pool
from neatgpu.tasks.task import Evaluation, Task, Trial


class FitnessFunction(Task):
    """`function(policy) -> float`, called for each genome. Higher is better.

    With `batched=True` it gets the whole `FlatPopulation`, on the run's device, and returns an array of fitness.
    With `noisy=True` it takes a seed as well and is called once for each episode.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        inputs: int,
        outputs: int,
        threshold: float | None = None,
        batched: bool = False,
        noisy: bool = False,
    ) -> None:
        if not callable(function):
            raise UsageError(f"the fitness function must be a function, got {describe(function)}")
        self.inputs, self.outputs = checked_sizes(inputs, outputs)
        self.name = getattr(function, "__name__", "fitness")
        self.threshold = None if threshold is None else real_number("threshold", threshold)
        self.noisy, self.uses_gpu = noisy, batched
        self._function, self._batched = function, batched
        self._pool = Pool(functools.partial(_Scorer, function), 0, None)

    def evaluate(self, population: Population, trial: Trial) -> Evaluation:
        calls: list[tuple[int, ...]] = [(seed,) for seed in trial.seeds] if self.noisy else [()]
        if self._batched:
            networks = population.flatten().to(trial.device)
            returned = (self._function(networks, *arguments) for arguments in calls)
            scores = np.stack([per_genome("the function's result", each, len(population)) for each in returned], axis=1)
        else:
            parts = self._pool.parts_for(len(population))
            jobs = [_Job(population[part.start : part.stop], calls, registered_activations()) for part in parts]
            scores = np.concatenate(self._pool.map(jobs))
        with np.errstate(invalid="ignore", over="ignore"):
            return Evaluation(scores.mean(axis=1), scores=scores)

    def close(self) -> None:
        self._pool.close()


def in_workers(task: FitnessFunction, workers: int, timeout: float | None) -> FitnessFunction:
    spread = copy.copy(task)
    spread._pool = Pool(functools.partial(_Scorer, task._function), workers, timeout)
    return spread


class _Job(NamedTuple):
    population: Population
    calls: list[tuple[int, ...]]  # the further arguments of each call
    activations: dict[str, Activation]


class _Scorer:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def close(self) -> None:
        pass

    def __call__(self, job: _Job, heartbeat: Callable[[], None]) -> Array:
        adopt_activations(job.activations)
        networks, codec = job.population.flatten(), codec_of(job.population.inputs, None, None)
        scores = np.empty((len(networks), len(job.calls)))
        for i, genome in enumerate(job.population):
            policy = policy_on(actor(networks, i, codec), genome)
            for j, arguments in enumerate(job.calls):
                heartbeat()
                policy.reset()
                scores[i, j] = _number(self._function(policy, *arguments))
        return scores


def _number(value: Any) -> float:
    number = value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value
    if not isinstance(number, numbers.Real):
        raise UsageError(f"the fitness function must return a number, got {describe(value)}")
    return float(number)
