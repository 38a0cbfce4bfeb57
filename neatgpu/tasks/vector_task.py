"""A Gymnasium vector environment, stepped as one batch on the device where its arrays live."""

from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym

from neatgpu.config.run import EvaluationSettings
from neatgpu.errors import UsageError, describe, quantity, whole_number
from neatgpu.genome.genome import checked_sizes
from neatgpu.genome.population import Population
from neatgpu.kernels.devices import array_module, is_gpu_array
from neatgpu.kernels.episodes import Codec, Outcomes
from neatgpu.kernels.exploration import Experience, Noise
from neatgpu.kernels.flat import FlatPopulation, as_they_are_now, part_of
from neatgpu.kernels.pending import Pending, ready
from neatgpu.policy.spaces import flat_size
from neatgpu.tasks.episodic_task import STEPS_WITHOUT_A_TIME_LIMIT, EpisodicTask
from neatgpu.tasks.global_generators import seeded_generators
from neatgpu.tasks.gym_ids import threshold_of
from neatgpu.tasks.layers import layers_of, may_remember, time_limit_of, warn_of_statistics
from neatgpu.tasks.lockstep import Actors, Explorer, Scorer, play
from neatgpu.tasks.old_gym import naming_old_methods
from neatgpu.tasks.simulator import Simulator, VectorEnv, obeying_no_limit, seeds_each_lane
from neatgpu.tasks.spread_task import moved
from neatgpu.tasks.step_limit import warn_if_cut
from neatgpu.tasks.task import Evaluation, Trial


class Simulators:
    """Makes vector environments as they are needed, and keeps one of each size."""

    def __init__(self, factory: Callable[..., VectorEnv], sized: bool, sample: VectorEnv | None = None) -> None:
        """Keep a factory. If it is `sized`, the factory takes `num_envs`. `sample` is what it has returned already."""
        self._factory, self._sized = factory, sized
        self._made = {} if sample is None else {_checked(sample).num_envs: sample}
        self._set_aside: list[VectorEnv] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulators, (self._factory, self._sized)

    def sample(self) -> VectorEnv:
        return next(iter(self._made.values())) if self._made else self.of(1, False)

    def most_lanes(self, wish: int) -> int:
        return wish if self._sized else self.sample().num_envs

    def of(self, lanes: int, or_more: bool) -> VectorEnv:
        fitting = [size for size in self._made if size == lanes or not self._sized or (or_more and size > lanes)]
        if fitting:
            return self._made[min(fitting)]
        with seeded_generators():
            env = self._factory(num_envs=lanes) if self._sized else self._factory()
        if not isinstance(env, gym.vector.VectorEnv) or (self._sized and env.num_envs != lanes):
            raise UsageError(f"the factory must return a VectorEnv with num_envs={lanes}, got {describe(env)}")
        self._made[env.num_envs] = env
        return env

    def renew(self) -> None:
        """Make new ones from now on. The old ones stay open, since the factory may have no others."""
        self._set_aside += self._made.values()
        self._made = {}

    def close(self) -> None:
        self.renew()
        while self._set_aside:
            self._set_aside.pop().close()


class VectorTask(EpisodicTask):
    steps_in_lockstep = True

    def __init__(self, simulators: Simulators, settings: EvaluationSettings) -> None:
        env = simulators.sample()
        self.layers = layers_of(env)
        warn_of_statistics(self.layers)
        self.observation_space, self.action_space = env.single_observation_space, env.single_action_space
        sizes = flat_size(self.observation_space, "observation"), flat_size(self.action_space, "action")
        self.inputs, self.outputs = checked_sizes(*sizes)
        spec = env.unwrapped.spec
        self.name = spec.id if spec else type(env.unwrapped).__name__
        own_limit, self._given_limit = time_limit_of(self.layers), settings.max_steps
        self.threshold, self.time_limit = threshold_of(spec), own_limit
        if own_limit is not None:
            whole_number("max_episode_steps", own_limit, low=1)
        self._is_endless = not (settings.max_steps or own_limit)
        self._max_steps = settings.max_steps or own_limit or STEPS_WITHOUT_A_TIME_LIMIT
        if isinstance(self.layers[-1], gym.Env) and not settings.max_steps:  # other lanes may have longer limits
            self._max_steps = max(self._max_steps, STEPS_WITHOUT_A_TIME_LIMIT)
        with seeded_generators(), naming_old_methods(env):
            self.uses_gpu = Simulator(env, [0], "cuda").device == "cuda"
        # Another size may take long to compile, while spare lanes cost a GPU little, and change no seeded episode.
        self._spares_lanes = self.uses_gpu and seeds_each_lane(env)
        self._simulators, self._lanes = simulators, simulators.most_lanes(settings.batch_size)

    @seeded_generators()
    def outcomes(self, networks: FlatPopulation, codec: Codec, trial: Trial) -> Pending[Outcomes]:
        columns, max_steps = [], min(self._max_steps, trial.max_steps or self._max_steps)
        for first in range(0, len(trial.seeds), self._lanes):
            rows, seeds = [], trial.seeds[first : first + self._lanes]
            for _, actors, simulator in self._batches(networks, codec, trial, seeds, one_episode=True):
                play(simulator, scorer := Scorer(actors, simulator, trial, max_steps))
                rows.append(scorer.outcomes())
            columns.append(_joined(rows))
        outcomes = Outcomes._make(_joined(columns, axis=1))
        if self._is_endless:
            warn_if_cut(self.name, outcomes.steps)
        return ready(outcomes)

    def test(self, population: Population, trial: Trial) -> Evaluation:
        if may_remember(self.layers):
            self._simulators.renew()
        return self.evaluate(population, trial)

    @seeded_generators()
    def explore(self, networks: FlatPopulation, trial: Trial, noise: Noise) -> Experience:
        each, codec, parts = noise.draws.shape[2], self._codec(trial.normalization), []
        if each > self._lanes:
            raise UsageError(
                f"ppo.environments is {each}, but a batch of {self.name} has only {quantity(self._lanes, 'lane')}"
            )
        for own, actors, simulator in self._batches(as_they_are_now(networks), codec, trial, trial.seeds[:each]):
            share = moved(noise.part(own.start, own.stop), simulator.device)
            play(simulator, explorer := Explorer(actors, simulator, share, self._given_limit))
            parts.append(explorer.experience(trial.track_observations))
        return moved(Experience._make(_joined(parts)), "cuda" if is_gpu_array(noise.draws) else "cpu")

    def close(self) -> None:
        self._simulators.close()

    def _batches(
        self, networks: FlatPopulation, codec: Codec, trial: Trial, seeds: tuple[int, ...], one_episode: bool = False
    ) -> Iterator[tuple[slice, Actors, Simulator]]:
        """Cut the networks into as few batches of one size as hold them all. Each is reset when its turn comes."""
        turns = -(-len(networks) // (self._lanes // len(seeds)))
        size = -(-len(networks) // turns)
        env = obeying_no_limit(self._simulators.of(size * len(seeds), self._spares_lanes))
        for first in range(0, len(networks), size):
            own = slice(first, min(first + size, len(networks)))
            part = networks if turns == 1 else part_of(networks, own.start, own.stop)
            simulator = Simulator(env, seeds * len(part), trial.device, one_episode)
            yield own, Actors(part, codec.part(own.start, own.stop), simulator.device), simulator


def _checked(env: VectorEnv) -> VectorEnv:
    for name in ("num_envs", "single_observation_space", "single_action_space"):
        if not hasattr(env, name):
            raise UsageError(f"the vector environment {type(env).__name__} must set {name}")
    return env


def _joined(parts: list[Any], axis: int = 0) -> Any:
    """Concatenate named tuples of arrays, field by field."""
    xp = array_module(parts[0][0])
    return parts[0]._make(xp.concatenate(column, axis) for column in zip(*parts, strict=True))
