"""neat.ParallelEvaluator"""

import functools
import pickle
import random
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import cloudpickle

from neatgpu.errors import whole_number
from neatgpu.genome.aggregations import add_aggregations, added_aggregations
from neatgpu.interop.neat.population import Genomes
from neatgpu.interop.neat.uncovered import StandIn
from neatgpu.kernels.activations import adopt_activations, registered_activations
from neatgpu.workers.processes import MAX_WORKERS, ProcessPool


class _Scorer:
    def __init__(
        self, function: Callable[..., float], seed: int | None, initialize: Callable[[], object] | None
    ) -> None:
        self._function, self._seed = function, seed
        if initialize is not None:
            initialize()

    def close(self) -> None:
        pass

    def __call__(self, job: Any, heartbeat: Callable[[], None]) -> list[float]:
        activations, aggregations, pickled = job
        adopt_activations(activations)  # first, because genomes name theirs
        add_aggregations(aggregations)
        genomes, config = pickle.loads(pickled)
        scores = []
        for key, genome in genomes:
            heartbeat()
            if self._seed is not None:
                random.seed(self._seed + key)
            scores.append(self._function(genome, config))
        return scores


class ParallelEvaluator(StandIn):
    """Scores genomes in worker processes."""

    def __init__(
        self,
        num_workers: int,
        eval_function: Callable[..., float],
        timeout: float | None = None,
        initializer: Callable[..., object] | None = None,
        initargs: Sequence[object] = (),
        maxtasksperchild: int | None = None,
        seed: int | None = None,
    ) -> None:
        if maxtasksperchild is not None:
            warnings.warn("maxtasksperchild has no effect here: a worker lives until close", stacklevel=2)
        initialize = None if initializer is None else functools.partial(initializer, *initargs)
        workers = whole_number("num_workers", num_workers, low=1, high=MAX_WORKERS)
        self._pool = ProcessPool(functools.partial(_Scorer, eval_function, seed, initialize), workers, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.close()

    def evaluate(self, genomes: Genomes, config: object) -> None:
        parts = [genomes[part.start : part.stop] for part in self._pool.parts_for(len(genomes))]
        jobs = [(registered_activations(), added_aggregations(), cloudpickle.dumps((part, config))) for part in parts]
        for part, scores in zip(parts, self._pool.map(jobs), strict=True):
            for (_, genome), score in zip(part, scores, strict=True):
                genome.fitness = score
