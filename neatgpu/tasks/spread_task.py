"""Spreading an environment that plays many networks at once over workers or a cluster."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from neatgpu.genome.population import Population
from neatgpu.kernels.devices import is_gpu_array, to_device
from neatgpu.kernels.episodes import Codec, Outcomes
from neatgpu.kernels.exploration import Experience, Noise
from neatgpu.kernels.flat import FlatPopulation, as_they_are_now, part_of
from neatgpu.kernels.layout import Array
from neatgpu.kernels.pending import Pending, ready
from neatgpu.policy.policy import Policy
from neatgpu.tasks.episodic_task import EpisodicTask
from neatgpu.tasks.task import Evaluation, Trial
from neatgpu.workers.options import WorkerOptions
from neatgpu.workers.pool import Pool

_Arrays = TypeVar("_Arrays", Experience, Noise)


class _Job(NamedTuple):
    networks: FlatPopulation
    trial: Trial
    terms: Codec | Noise  # to be scored with, or on the host to explore with


class _Share:
    """A worker's own copy of the task."""

    def __init__(self, make_task: Callable[[], EpisodicTask]) -> None:
        self._task = make_task()

    def __call__(self, job: _Job, heartbeat: Callable[[], None]) -> Outcomes | Experience:
        if isinstance(job.terms, Codec):
            return self._task.outcomes(job.networks, job.terms, job.trial).result()
        return moved(self._task.explore(job.networks, job.trial, moved(job.terms, job.trial.device)), "cpu")

    def close(self) -> None:
        self._task.close()


class SpreadTask(EpisodicTask):
    """An environment whose networks are spread over workers.

    Workers on the run's kind of device each play some of the networks. A batch may take any time.
    """

    def __init__(
        self, task: EpisodicTask, make_task: Callable[[], EpisodicTask], worker_options: WorkerOptions
    ) -> None:
        self.name, self.description, self.threshold = task.name, task.description, task.threshold
        self.inputs, self.outputs, self.uses_gpu = task.inputs, task.outputs, task.uses_gpu
        self.observation_space, self.action_space = task.observation_space, task.action_space
        self.time_limit, self.self_play = task.time_limit, task.self_play
        self._task, make_share = task, functools.partial(_Share, make_task)
        self._pools = {device: worker_options.pool(make_share, None, device) for device in ("cpu", "cuda")}

    def outcomes(self, networks: FlatPopulation, codec: Codec, trial: Trial) -> Pending[Outcomes]:
        return ready(Outcomes._make(self._gathered(networks, trial, codec)))

    def explore(self, networks: FlatPopulation, trial: Trial, noise: Noise) -> Experience:
        experience = Experience._make(self._gathered(as_they_are_now(networks), trial, moved(noise, "cpu")))
        return moved(experience, "cuda" if is_gpu_array(noise.draws) else "cpu")

    def test(self, population: Population, trial: Trial) -> Evaluation:
        self._close_pools()  # the real environment's workers may need the cluster's CPUs that these hold
        return self._task.test(population, trial)

    def succeeds(self, policy: Policy) -> bool | None:
        return self._task.succeeds(policy)

    def close(self) -> None:
        self._close_pools()
        self._task.close()

    def _close_pools(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _gathered(self, networks: FlatPopulation, trial: Trial, terms: Codec | Noise) -> list[Array]:
        pool, jobs = self._pools[trial.device], []
        whole = trial.device == "cuda" or self._task.steps_in_lockstep
        for part in _one_part_each(pool, len(networks)) if whole else pool.parts_for(len(networks)):
            jobs.append(_Job(part_of(networks, part.start, part.stop), trial, terms.part(part.start, part.stop)))
        return [np.concatenate(column) for column in zip(*pool.map(jobs), strict=True)]


def _one_part_each(pool: Pool, items: int) -> list[range]:
    count = min(pool.size(), items)
    return list(itertools.starmap(range, itertools.pairwise(items * i // count for i in range(count + 1))))


def moved(arrays: _Arrays, device: str) -> _Arrays:
    return type(arrays)(*(to_device(each, device) for each in arrays))
