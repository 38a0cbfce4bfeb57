"""A compiled environment with two players, whose games run inside one kernel with both networks."""

import dataclasses
import functools

import numpy as np

from neatgpu.config.run import EvaluationSettings
from neatgpu.kernels.devices import is_gpu_array
from neatgpu.kernels.episodes import Codec, Episodes, Outcomes, Pairings, Physics
from neatgpu.kernels.exploration import Experience, Noise
from neatgpu.kernels.flat import FlatPopulation, as_they_are_now, dynamics_of
from neatgpu.kernels.layout import Array
from neatgpu.kernels.matches import matches
from neatgpu.kernels.pending import Pending
from neatgpu.memory import require_memory
from neatgpu.tasks.compiled_task import CompiledTask
from neatgpu.tasks.environment import CompiledEnvironment
from neatgpu.tasks.gym_task import GymTask
from neatgpu.tasks.seeds import by_seeds
from neatgpu.tasks.spread_task import SpreadTask, moved
from neatgpu.tasks.task import BatchTask, Trial
from neatgpu.tasks.two_players import move_generator, opponent_of, random_player, seat_of
from neatgpu.workers.options import WorkerOptions


class CompiledGame(CompiledTask):
    self_play = True

    def __init__(self, environment: CompiledEnvironment) -> None:
        super().__init__(environment)
        self._random_player = random_player(self.inputs, self.action_space)
        self._draws = by_seeds(functools.partial(_draws_of, (environment.max_steps, 1 + self.outputs)))

    def outcomes(self, networks: FlatPopulation, codec: Codec, trial: Trial) -> Pending[Outcomes]:
        # The GPU's kernel is compiled for one kind of neuron, and the two sides may have different ones.
        sides = networks, (self._opposition(trial) or self._random_player).networks
        on_cpu = any(dynamics_of(side) is not None for side in sides)
        return super().outcomes(networks, codec, dataclasses.replace(trial, device="cpu") if on_cpu else trial)

    def explore(self, networks: FlatPopulation, trial: Trial, noise: Noise) -> Experience:
        """Gather experience against the random player, in plain Python."""
        with GymTask(self._environment.to_gymnasium, EvaluationSettings(), WorkerOptions()) as plain:
            experience = plain.explore(as_they_are_now(networks), trial, moved(noise, "cpu"))
        return moved(experience, "cuda" if is_gpu_array(noise.draws) else "cpu")

    def _play(
        self, networks: FlatPopulation, physics: Physics, codec: Codec, episodes: Episodes, trial: Trial
    ) -> Pending[Outcomes]:
        opposition, seeds = self._opposition(trial) or self._random_player, np.array(trial.seeds, np.int64)
        pairings = Pairings(
            codec=opposition.codec,
            opponents=opponent_of(seeds, len(opposition.networks)),
            seats=seat_of(seeds),
            draws=self._draws(trial),
            random_moves=float(opposition.random_moves),
        )
        return matches(networks, opposition.networks, physics, codec, episodes, pairings)


def compiled_game(environment: CompiledEnvironment, worker_options: WorkerOptions) -> BatchTask:
    make_task = functools.partial(CompiledGame, environment)
    return SpreadTask(make_task(), make_task, worker_options) if worker_options.on_ray else make_task()


def _draws_of(shape: tuple[int, int], seeds: tuple[int, ...]) -> Array:
    require_memory(4 * len(seeds) * shape[0] * shape[1], f"the random moves of {len(seeds)} games")
    return np.stack([move_generator(seed).random(shape, np.float32) for seed in seeds])
