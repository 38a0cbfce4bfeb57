"""Any fitness function as a task."""

import copy
import functools
import numbers
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.errors import UsageError, describe, real_number
from neatgpu.genome.genome import checked_sizes
from neatgpu.genome.population import Population
from neatgpu.genome.registry import Registered, adopt_genes, registered_genes
from neatgpu.genome.scores import per_genome
from neatgpu.kernels.activations import Activation, adopt_activations, registered_activations
from neatgpu.kernels.flat import FlatPopulation, actor
from neatgpu.kernels.layout import Array
from neatgpu.policy.normalization import Normalization
from neatgpu.policy.policy import policy_on
from neatgpu.policy.spaces import codec_of
from neatgpu.tasks.task import Evaluation, Task, Trial
from neatgpu.workers.options import WorkerOptions
from neatgpu.workers.pool import Pool


class FitnessFunction(Task):
    """A task made from a function that returns the fitness. Higher is better.

    Args:
        function: It gets a cleared `Policy` for each genome, and returns a number. It runs in this process unless the
            run is given `workers`. To give behaviours or objectives too, it returns an `Evaluation`.
        inputs, outputs: The sizes of the networks.
        threshold: The fitness that counts as solved.
        batched: Whether the function instead gets the whole `FlatPopulation`, on the run's device, and returns an array
            of fitness. That is far faster.
        noisy: Whether the function takes a seed as its second argument. It is then called once for each episode, and
            champions are validated.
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
        self._pool = Pool(functools.partial(_Scorer, function))

    def evaluate(self, population: Population, trial: Trial) -> Evaluation:
        calls: list[tuple[int, ...]] = [(seed,) for seed in trial.seeds] if self.noisy else [()]
        if self._batched:
            networks = _normalizing(population.flatten().to(trial.device), trial.normalization)
            returned = [_batch_result(self._function(networks, *arguments), len(population)) for arguments in calls]
            columns = _Result._make(_stacked(name, own, axis=1) for name, own in _by_field(returned))
        else:
            parts = self._pool.parts_for(len(population))
            shared = calls, trial.normalization, registered_activations(), registered_genes()
            jobs = [_Job(population[part.start : part.stop], *shared) for part in parts]
            returned = [result for part in self._pool.map(jobs) for result in part]
            tables = (_stacked(name, own, axis=0) for name, own in _by_field(returned))
            columns = _Result._make(
                None if own is None else own.reshape(len(population), len(calls), *own.shape[1:]) for own in tables
            )
        with np.errstate(invalid="ignore", over="ignore"):
            fitness, behaviours, objectives = (None if own is None else own.mean(axis=1) for own in columns)
        return Evaluation(fitness, scores=columns.fitness, behaviours=behaviours, objectives=objectives)  # type: ignore[arg-type]

    def close(self) -> None:
        self._pool.close()


def is_called_for_each_genome(task: Task) -> TypeGuard[FitnessFunction]:
    return isinstance(task, FitnessFunction) and not task._batched


def in_workers(task: FitnessFunction, worker_options: WorkerOptions, timeout: float | None) -> FitnessFunction:
    spread = copy.copy(task)
    spread._pool = worker_options.pool(functools.partial(_Scorer, task._function), timeout)
    return spread


class _Normalizing(FlatPopulation):
    """Networks that normalise what a batched function gives them."""

    _normalization: Normalization

    def _as_inputs(self, x: ArrayLike) -> Array:
        return self._normalization.apply(super()._as_inputs(x))


def _normalizing(networks: FlatPopulation, normalization: Normalization | None) -> FlatPopulation:
    if normalization is None:
        return networks
    normalizing = _Normalizing.__new__(_Normalizing)
    vars(normalizing).update(vars(networks), _normalization=normalization)
    return normalizing


class _Result(NamedTuple):
    """What one call of the function returned."""

    fitness: Any
    behaviours: Any = None
    objectives: Any = None


def _batch_result(returned: object, count: int) -> _Result:
    if not isinstance(returned, Evaluation):
        return _Result(per_genome("the function's result", returned, count))
    given = {name: getattr(returned, name) for name in _Result._fields}
    return _Result(
        **{name: per_genome(name, own, count, rows=name != "fitness") for name, own in given.items() if own is not None}
    )


def _single_result(returned: object) -> _Result:
    if not isinstance(returned, Evaluation):
        return _Result(_number(returned))
    given = {name: getattr(returned, name) for name in _Result._fields[1:]}
    rows = {name: per_genome(name, [own], 1, rows=True)[0] for name, own in given.items() if own is not None}
    return _Result(_number(returned.fitness), **rows)


def _by_field(results: list[_Result]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    return zip(_Result._fields, zip(*results, strict=True), strict=True)


def _stacked(name: str, parts: tuple[Any, ...], axis: int) -> Array | None:
    if all(part is None for part in parts):
        return None
    if len({None if part is None else np.shape(part) for part in parts}) > 1:
        raise UsageError(f"the fitness function must return as many {name} from every call")
    return np.stack(parts, axis)


class _Job(NamedTuple):
    population: Population
    calls: list[tuple[int, ...]]  # the further arguments of each call
    normalization: Normalization | None
    activations: dict[str, Activation]
    genes: Registered


class _Scorer:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def close(self) -> None:
        pass

    def __call__(self, job: _Job, heartbeat: Callable[[], None]) -> list[_Result]:
        adopt_activations(job.activations)
        adopt_genes(job.genes)
        networks, codec = job.population.flatten(), codec_of(job.population.inputs, None, job.normalization)
        results = []
        for i, genome in enumerate(job.population):
            policy = policy_on(actor(networks, i, codec), genome, job.normalization)
            for arguments in job.calls:
                heartbeat()
                policy.reset()
                results.append(_single_result(self._function(policy, *arguments)))
        return results


def _number(value: object) -> float:
    number = value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value
    if not isinstance(number, numbers.Real):
        raise UsageError(f"the fitness function must return a number, got {describe(value)}")
    return float(number)
