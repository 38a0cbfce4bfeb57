"""What the kernels that gather experience take and give. cuda/experience.cuh mirrors the records.

A network plays in several lanes for a fixed number of steps. Noise is added to its outputs before they are decoded,
which draws the action: Gumbel noise makes the largest output a sample of the softmax. A lane whose episode ends begins
another, so lane `l` of `L` plays the episodes `l`, `l + L`, ..., and goes round when they run out.
"""

from typing import NamedTuple

import numpy as np

from neatgpu.kernels.array_coding import Encoder
from neatgpu.kernels.devices import array_module
from neatgpu.kernels.episodes import Outcomes
from neatgpu.kernels.layout import Array

ENDINGS = ("RUNNING", "TERMINATED", "TRUNCATED")
RUNNING, TERMINATED, TRUNCATED = range(len(ENDINGS))


class Noise(NamedTuple):
    """The exploration noise, as contiguous float32 arrays on the networks' device."""

    draws: Array  # (steps, outputs, lanes), the same for every network
    scales: Array  # (genomes, outputs)

    def part(self, first: int, end: int) -> "Noise":
        """The noise of the networks from `first` up to `end`."""
        return Noise(self.draws, self.scales[first:end])


class Experience(NamedTuple):
    """What networks saw and did as they explored. All but the last are float32 (genomes, steps, width, lanes)."""

    inputs: Array
    following: Array  # the inputs after the step; at an episode's end, those of its last observation
    samples: Array  # the outputs with their noise, and -inf for the options that a mask forbade
    rewards: Array
    endings: Array
    moments: Array  # float64 (genomes, lanes, 2, inputs or 0): sums of observation - mean, and of its square


class Exploration(NamedTuple):
    """What a rollout kernel takes in addition when it gathers experience."""

    noise: Noise
    experience: Experience


def new_exploration(noise: Noise, outcomes: Outcomes, inputs: int) -> Exploration:
    """Room for the experience, on the device of the noise. It shares its moments with `outcomes`."""
    (steps, outputs, lanes), genomes, xp = noise.draws.shape, len(noise.scales), array_module(noise.draws)
    tables = (xp.empty((genomes, steps, width, lanes), np.float32) for width in (inputs, inputs, outputs, 1, 1))
    return Exploration(noise, Experience._make([*tables, outcomes.moments]))


class Trace(NamedTuple):
    """Experience that is gathered outside the kernels, as float64 (..., steps, width).

    Observations are as the task gave them.
    """

    observations: Array
    following: Array
    samples: Array
    rewards: Array
    endings: Array


def experience_of(trace: Trace, encoder: Encoder, track_observations: bool) -> Experience:
    """The experience in a trace whose tables start with (genomes, lanes), and lie on the encoder's device."""
    xp, tracked = array_module(trace.observations), trace.observations.shape[-1] * track_observations
    offsets = encoder.centred(trace.observations)[..., :tracked]
    moments = xp.stack([offsets.sum(axis=2), (offsets * offsets).sum(axis=2)], axis=2)
    tables = (encoder(trace.observations), encoder(trace.following), *trace[2:])
    return Experience._make(
        [*(xp.ascontiguousarray(each.transpose(0, 2, 3, 1), np.float32) for each in tables), moments]
    )
