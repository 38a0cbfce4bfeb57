"""The contract for whatever improves the weights of fixed topologies."""

import abc
import math
import time
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from neatgpu.genome.population import Population
from neatgpu.kernels.layout import Array
from neatgpu.policy.normalization import Normalization
from neatgpu.tasks.task import Trial


class Allowance(NamedTuple):
    """What a run's limits leave for a round of improving, and the way to show how far that is."""

    steps: float = math.inf
    deadline: float = math.inf  # on the clock of `time.perf_counter`
    show: Callable[[str], None] = lambda line: None

    def is_overdue(self) -> bool:
        return time.perf_counter() >= self.deadline


UNLIMITED = Allowance()


class Improvement(NamedTuple):
    """Genomes with better weights, and what it took to find those."""

    population: Population
    scores: Array | None = None  # that the genomes earned as they learned, if they played
    steps: int = 0  # in the environment
    diagnostics: Mapping[str, float] = MappingProxyType({})  # by their names in `Metrics`
    normalization: Normalization | None = None  # a newer one for the run
    cut_short: bool = False  # by the allowance, so under higher limits it would have gone otherwise


class Improver(abc.ABC):
    """Improves the weights of genomes on one task."""

    @abc.abstractmethod
    def improve(self, genomes: Population, trial: Trial, generation: int) -> Improvement:
        """One improved genome for each given one. `generation` keys the random numbers."""
