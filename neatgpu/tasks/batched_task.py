"""Environments that play a whole population at once, and how their work spreads over a cluster."""

import abc
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from neatgpu.genome.population import Population
from neatgpu.kernels.devices import is_gpu_array, to_device
from neatgpu.kernels.episodes import Outcomes
from neatgpu.kernels.exploration import Experience, Noise
from neatgpu.kernels.flat import FlatPopulation, as_they_are_now, part_of
from neatgpu.policy.policy import Policy
from neatgpu.tasks.task import EpisodicTask, Evaluation, Trial, evaluation_of
from neatgpu.workers.crew import Crew
from neatgpu.workers.pool import Pool

_Arrays = TypeVar("_Arrays", Experience, Noise)


class BatchedTask(EpisodicTask):
    steps_in_lockstep = False  # a batch takes as long as its longest episode, so small ones waste time

    @abc.abstractmethod
    def outcomes(self, networks: FlatPopulation, trial: Trial) -> Outcomes:
        """Of every network in every episode, on the host."""

    def evaluate(self, population: Population, trial: Trial) -> Evaluation:
        return evaluation_of(self.outcomes(population.flatten(), trial), trial)


class _Job(NamedTuple):
    networks: FlatPopulation
    trial: Trial
    noise: Noise | None  # on the host; without it the networks are scored


class _Share:
    """A worker's own copy of the task."""

    def __init__(self, make_task: Callable[[], BatchedTask]) -> None:
        self._task = make_task()

    def __call__(self, job: _Job, heartbeat: Callable[[], None]) -> Outcomes | Experience:
        if job.noise is None:
            return self._task.outcomes(job.networks, job.trial)
        return moved(self._task.explore(job.networks, job.trial, moved(job.noise, job.trial.device)), "cpu")

    def close(self) -> None:
        self._task.close()


class SpreadTask(BatchedTask):
    """Workers on the run's kind of device each play some of the networks. A batch may take any time."""

    def __init__(self, task: BatchedTask, make_task: Callable[[], BatchedTask], crew: Crew) -> None:
        self.name, self.description, self.threshold = task.name, task.description, task.threshold
        self.inputs, self.outputs, self.uses_gpu = task.inputs, task.outputs, task.uses_gpu
        self.observation_space, self.action_space = task.observation_space, task.action_space
        self._task, make_share = task, functools.partial(_Share, make_task)
        self._pools = {device: crew.pool(make_share, None, device) for device in ("cpu", "cuda")}

    def outcomes(self, networks: FlatPopulation, trial: Trial) -> Outcomes:
        return Outcomes._make(self._gathered(networks, trial, None))

    def explore(self, networks: FlatPopulation, trial: Trial, noise: Noise) -> Experience:
        experience = Experience._make(self._gathered(as_they_are_now(networks), trial, moved(noise, "cpu")))
        return moved(experience, "cuda" if is_gpu_array(noise.draws) else "cpu")

    def test(self, population: Population, trial: Trial) -> Evaluation:
        return self._task.test(population, trial)

    def succeeds(self, policy: Policy) -> bool | None:
        return self._task.succeeds(policy)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()
        self._task.close()

    def _gathered(self, networks: FlatPopulation, trial: Trial, noise: Noise | None) -> list[Any]:
        pool, jobs = self._pools[trial.device], []
        whole = trial.device == "cuda" or self._task.steps_in_lockstep
        for part in _one_part_each(pool, len(networks)) if whole else pool.parts_for(len(networks)):
            own = noise and noise._replace(scales=noise.scales[part.start : part.stop])
            jobs.append(_Job(part_of(networks, part.start, part.stop), trial, own))
        return [np.concatenate(column) for column in zip(*pool.map(jobs), strict=True)]


def _one_part_each(pool: Pool, items: int) -> list[range]:
    count = min(pool.size(), items)
    return list(itertools.starmap(range, itertools.pairwise(items * i // count for i in range(count + 1))))


def moved(arrays: _Arrays, device: str) -> _Arrays:
    return type(arrays)(*(to_device(each, device) for each in arrays))
