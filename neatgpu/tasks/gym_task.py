"""Any Gymnasium environment, stepped as it is by compiled CPU networks."""

import contextlib
import functools
import math
from collections.abc import Callable

import numpy as np

from neatgpu.config.run import EvaluationSettings
from neatgpu.errors import UsageError
from neatgpu.genome.genome import checked_sizes
from neatgpu.genome.population import Population
from neatgpu.kernels.array_coding import Encoder
from neatgpu.kernels.episodes import Codec, Outcomes
from neatgpu.kernels.exploration import Experience, Noise, Trace, experience_of
from neatgpu.kernels.flat import FlatPopulation, actor, part_of
from neatgpu.kernels.layout import Array
from neatgpu.kernels.pending import Pending, ready
from neatgpu.policy.spaces import flat_size
from neatgpu.tasks.episodic_task import STEPS_WITHOUT_A_TIME_LIMIT, EpisodicTask
from neatgpu.tasks.factories import sample_of
from neatgpu.tasks.gym_episode import Env
from neatgpu.tasks.gym_ids import threshold_of
from neatgpu.tasks.layers import layers_of, may_remember, time_limit_of, warn_of_statistics
from neatgpu.tasks.player import ExploringJob, Lane, Player, ScoringJob
from neatgpu.tasks.robots.gait import with_gaits
from neatgpu.tasks.step_limit import warn_if_cut
from neatgpu.tasks.task import Evaluation, Trial
from neatgpu.tasks.two_players import AgainstOpponent
from neatgpu.workers.options import WorkerOptions


class _FinalTest(Trial):
    """The trial whose episodes each have a new environment, as the champion will have in its user's hands."""


class GymTask(EpisodicTask):
    uses_gpu = False

    def __init__(
        self,
        factory: Callable[[], Env],
        settings: EvaluationSettings,
        worker_options: WorkerOptions,
        sample: Env | None = None,
    ) -> None:
        """Make the task. `sample` is what the factory has returned, if it has been called already."""
        with contextlib.closing(sample_of(factory) if sample is None else sample) as env:
            self.observation_space, self.action_space = env.observation_space, env.action_space
            spec, layers = env.unwrapped.spec, layers_of(env)
        warn_of_statistics(layers)
        self.name = spec.id if spec else type(env.unwrapped).__name__
        self.self_play = any(isinstance(layer, AgainstOpponent) for layer in layers)
        self.threshold, self.time_limit = threshold_of(spec), time_limit_of(layers)
        sizes = flat_size(self.observation_space, "observation"), flat_size(self.action_space, "action")
        self.inputs, self.outputs = checked_sizes(*sizes)
        self._is_endless, self._may_remember = not (settings.max_steps or time_limit_of(layers)), may_remember(layers)
        limit = STEPS_WITHOUT_A_TIME_LIMIT if self._is_endless else settings.max_steps or math.inf
        factory = functools.partial(with_gaits, factory) if settings.gaits else factory
        make_player = functools.partial(Player, factory, limit, settings.remake)
        self._pool = worker_options.pool(make_player, settings.worker_timeout)

    def outcomes(self, networks: FlatPopulation, codec: Codec, trial: Trial) -> Pending[Outcomes]:
        _compile_for_workers(networks, codec)
        count, jobs, remake = len(trial.seeds), [], isinstance(trial, _FinalTest) and self._may_remember
        opposition = self._opposition(trial)
        for part in self._pool.parts_for(len(networks) * count):
            first, last = part[0] // count, part[-1] // count
            episodes = [(item // count - first, trial.seeds[item % count]) for item in part]
            own = part_of(networks, first, last + 1), codec.part(first, last + 1)
            wanted = trial.track_observations, trial.behaviours
            jobs.append(ScoringJob(*own, episodes, *wanted, remake, opposition, trial.max_steps))
        shape = (len(networks), count)
        *parts, described = zip(*self._pool.map(jobs), strict=True)
        columns = [*map(np.concatenate, parts), _table([row for part in described for row in part], math.prod(shape))]
        scores, steps, moments, behaviours = (column.reshape(shape + column.shape[1:]) for column in columns)
        if self._is_endless:
            warn_if_cut(self.name, steps)
        return ready(Outcomes(scores, steps, behaviours, moments))

    def test(self, population: Population, trial: Trial) -> Evaluation:
        return self.evaluate(population, _FinalTest(**vars(trial)))

    def explore(self, networks: FlatPopulation, trial: Trial, noise: Noise) -> Experience:
        codec, (steps, _, count), seeds = self._codec(trial.normalization), noise.draws.shape, trial.seeds
        _compile_for_workers(networks, codec)
        turns = [[seeds[(lane + turn * count) % len(seeds)] for turn in range(len(seeds))] for lane in range(count)]
        jobs = []
        for part in self._pool.parts_for(len(networks) * count):
            first, places = part[0] // count, [divmod(item, count) for item in part]
            lanes = [Lane(own - first, turns[i], noise.scales[own] * noise.draws[..., i]) for own, i in places]
            jobs.append(ExploringJob(part_of(networks, first, part[-1] // count + 1), codec, lanes))
        traces = [trace for part in self._pool.map(jobs) for trace in part]
        tables = (np.stack(column).reshape(len(networks), count, steps, -1) for column in zip(*traces, strict=True))
        return experience_of(Trace._make(tables), Encoder(codec, "cpu"), trial.track_observations)

    def close(self) -> None:
        self._pool.close()


def _compile_for_workers(networks: FlatPopulation, codec: Codec) -> None:
    """Take one step here, so that the workers find the code in the cache."""
    actor(networks, 0, codec).step(np.zeros(networks.inputs, np.float32))


def _table(behaviours: list[Array | None], episodes: int) -> Array:
    """The episodes' behaviours as a table, with NaN for those that have none."""
    lengths = {len(row) for row in behaviours if row is not None} or {0}
    if len(lengths) > 1:
        raise UsageError(f'each episode must end with as many numbers in info["behaviour"], got {sorted(lengths)}')
    table = np.full((episodes, lengths.pop()), np.nan)
    for i, row in enumerate(behaviours):
        table[i] = np.nan if row is None else row
    return table
