"""What all tasks share that play episodes in an environment."""

import abc
import functools
from collections.abc import Callable

import numpy as np

from neatgpu.kernels.episodes import Codec, Outcomes, mean_scores_and_steps
from neatgpu.kernels.exploration import Experience, Noise
from neatgpu.kernels.flat import FlatPopulation
from neatgpu.kernels.layout import Array
from neatgpu.kernels.pending import Pending
from neatgpu.policy.normalization import Normalization, merged
from neatgpu.policy.spaces import Space, codec_of
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.task import BatchTask, Evaluation, Trial
from neatgpu.tasks.two_players import Opposition

STEPS_WITHOUT_A_TIME_LIMIT = 10_000


class EpisodicTask(BatchTask):
    """An environment, in which networks are scored, and can gather experience to learn from."""

    noisy = True
    steps_in_lockstep = False  # a batch takes as long as its longest episode, so small ones waste time
    time_limit: int | None = None  # the steps of the longest episode, where that is known
    observation_space: Space
    action_space: Space

    @abc.abstractmethod
    def outcomes(self, networks: FlatPopulation, codec: Codec, trial: Trial) -> Pending[Outcomes]:
        """Let every network play every episode of the trial. The outcomes arrive on the host."""

    @abc.abstractmethod
    def explore(self, networks: FlatPopulation, trial: Trial, noise: Noise) -> Experience:
        """Play the trial's episodes as kernels/exploration.py describes."""

    def submit(self, batch: Batch, trial: Trial) -> Pending[Evaluation]:
        own = batch.normalizations
        codec = self._codec(trial.normalization) if own is None else codec_of(self.inputs, self.action_space, *own)
        pending = self.outcomes(batch.population.flatten(), codec, trial)
        return pending.then(functools.partial(_evaluation_of, trial=trial, centres=None if own is None else codec.mean))

    def _opposition(self, trial: Trial) -> Opposition | None:
        """The trial's opponents, or None if a game is to be played against the random player."""
        if trial.opponents is None:
            return None
        codec = codec_of(self.inputs, self.action_space, *trial.opponents.normalizations or [trial.normalization])
        return Opposition(trial.opponents.population.flatten(), codec, trial.random_moves)

    @functools.cached_property
    def _codec(self) -> Callable[[Normalization | None], Codec]:
        return functools.lru_cache(1)(functools.partial(codec_of, self.inputs, self.action_space))


def _evaluation_of(outcomes: Outcomes, trial: Trial, centres: Array | None) -> Evaluation:
    """Sum the episodes up. `centres` are the means of the networks' own normalizations, if they have any."""
    (fitness, steps), normalization = mean_scores_and_steps(outcomes), None
    with np.errstate(invalid="ignore", over="ignore"):
        if trial.track_observations and trial.normalization is not None:
            moments = outcomes.moments if centres is None else _shifted(outcomes, centres - trial.normalization.mean)
            normalization = merged(trial.normalization, moments, outcomes.steps)
        return Evaluation(
            fitness=fitness,
            steps=steps,
            scores=outcomes.scores,
            lengths=outcomes.steps,
            behaviours=outcomes.behaviours.mean(axis=1) if outcomes.behaviours.size else None,
            normalization=normalization,
        )


def _shifted(outcomes: Outcomes, shifts: Array) -> Array:
    """The moments as they would be if each network's offsets had been larger by its shift."""
    sums, squares = outcomes.moments[:, :, 0], outcomes.moments[:, :, 1]
    shift, steps = shifts[:, None], outcomes.steps[:, :, None]
    return np.stack([sums + steps * shift, squares + shift * (2 * sums + steps * shift)], axis=2)
