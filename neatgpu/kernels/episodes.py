"""What the rollout kernels take and give. cuda/rollout.cu mirrors the records."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.kernels.cpu.jit import kernel
from neatgpu.kernels.layout import Array
from neatgpu.kernels.routines import Routine

# One head turns outputs into one number of the action.
CHOICE, RANGE, SWITCH = range(3)
HEAD = np.dtype(
    [
        ("kind", np.int32),
        ("first", np.int32),  # the first output it reads
        ("count", np.int32),
        ("centre", np.float64),  # CHOICE: centre + argmax. RANGE: centre + radius * output, from low to high
        ("radius", np.float64),
        ("low", np.float64),
        ("high", np.float64),
    ],
    align=True,
)


class Codec(NamedTuple):
    """How observations become inputs, `clip((observation - mean) * scale, limit)`, and outputs become actions.

    The first three have a row for each network, or a single one that all networks share.
    """

    mean: Array  # float64 (rows, inputs)
    scale: Array  # float64 (rows, inputs)
    limit: Array  # float64 (rows,)
    heads: Array  # HEAD

    def part(self, first: int, end: int) -> "Codec":
        """The codec of the networks from `first` up to `end`."""
        if len(self.limit) == 1:
            return self
        return Codec(self.mean[first:end], self.scale[first:end], self.limit[first:end], self.heads)


class Physics(NamedTuple):
    """A compiled environment's functions for one device, and the lengths of the arrays that they take.

    All take the state and the episode's constants first. After those, `observe` and `behaviour` take `out`, `step`
    takes the action, the noise and room for (reward, terminated), and `score` takes (total, steps) and room for itself.
    `action_mask` takes room for a number for each output, and `player` room for one.
    """

    observe: Routine
    step: Routine
    score: Routine | None
    behaviour: Routine | None
    state_size: int
    constant_size: int
    observation_size: int
    action_size: int
    noise_size: int
    behaviour_size: int
    discrete: bool  # step takes the action as an int
    action_mask: Routine | None = None
    mask_size: int = 0
    player: Routine | None = None  # only a game of two has it


class Episodes(NamedTuple):
    """The episodes that every network plays."""

    starts: Array  # float64 (episodes, state)
    constants: Array  # float64 (episodes, constants): the table, then the parameters
    noise: Array  # float32 (episodes, max_steps, noise)
    max_steps: int
    track_observations: bool


class Pairings(NamedTuple):
    """Whom every network meets in each episode of a game. cuda/matches.cu mirrors the record.

    Where a move's first draw is below `random_moves`, the other draws take the place of the opponent's outputs.
    """

    codec: Codec  # of the opponents
    opponents: Array  # int64 (episodes,)
    seats: Array  # int64 (episodes,): the player, 0 or 1, that the scored network is
    draws: Array  # float32 (episodes, max_steps, 1 + outputs), from 0 up to 1
    random_moves: float


class Outcomes(NamedTuple):
    """Each episode's summary. Every array starts with (genomes, episodes)."""

    scores: Array  # float64; NaN where the network gave an output that is not finite
    steps: Array  # int32
    behaviours: Array  # (..., behaviour)
    moments: Array  # (..., 2, inputs or 0): sums of observation - mean, and of its square


def index_fault() -> UsageError:
    return UsageError("the environment used an index outside an array; evaluation.compiled=false shows the line")


def empty_outcomes(shape: tuple[int, int], physics: Physics, episodes: Episodes, xp: ModuleType = np) -> Outcomes:
    """Room for the results of (genomes, episodes), in the memory of the array module `xp`."""
    tracked = physics.observation_size if episodes.track_observations else 0
    return Outcomes(
        xp.empty(shape, np.float64),
        xp.empty(shape, np.int32),
        xp.empty((*shape, physics.behaviour_size), np.float64),
        xp.zeros((*shape, 2, tracked), np.float64),
    )


def mean_scores_and_steps(outcomes: Outcomes) -> tuple[Array, int]:
    means = np.empty(len(outcomes.scores))
    return means, _sum_up(outcomes.scores, outcomes.steps, means)


@kernel
def _sum_up(scores: Array, steps: Array, means: Array) -> int:
    """Write each genome's mean score, and return the total of the steps. NumPy is slow on short rows."""
    all_steps = 0
    for genome in range(len(scores)):
        total = 0.0
        for episode in range(scores.shape[1]):
            total += scores[genome, episode]
            all_steps += steps[genome, episode]
        means[genome] = total / scores.shape[1]
    return all_steps
