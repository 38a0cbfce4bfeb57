"""The fitness that a script assigns to its genomes."""

import math
import numbers
import sys
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from neatgpu.errors import UsageError, describe
from neatgpu.interop.neat.genome import DefaultGenome

# An evolution ranks infinite fitness last and neat-python first, so it is told this in its place.
_TOLD_FOR_INFINITY = sys.float_info.max


def mean(values: Iterable[float]) -> float:
    """The mean, which is NaN for infinities of both signs, where `statistics.fmean` raises."""
    listed = list(map(float, values))
    return sum(listed) / len(listed)


CRITERIA: dict[str, Callable[[Iterable[float]], float]] = {"max": max, "min": min, "mean": mean}


def assigned_fitness(members: Mapping[int, DefaultGenome]) -> list[float]:
    """Each genome's fitness. One in an array or a tensor becomes a float on the genome too, for the reporters."""
    for key, genome in members.items():
        if genome.fitness is None:
            unset = sum(each.fitness is None for each in members.values())
            raise UsageError(f"the fitness function left genome {key} without a fitness, and {unset} in all")
        if not isinstance(genome.fitness, float | numbers.Real):
            value = np.asarray(genome.fitness)
            if value.size != 1 or value.dtype.kind not in "biuf":
                raise UsageError(f"the fitness of genome {key} must be one number, got {describe(genome.fitness)}")
            genome.fitness = float(value.item())
    return [float(genome.fitness) for genome in members.values()]  # type: ignore[arg-type]


def meets(criterion: str, fitness: list[float], threshold: float) -> bool:
    """Whether a generation ends the run. NaN counts as the worst fitness, wherever it stands."""
    return CRITERIA[criterion](-math.inf if math.isnan(value) else value for value in fitness) >= threshold


def to_told(fitness: float) -> float:
    return _TOLD_FOR_INFINITY if fitness == math.inf else fitness


def from_told(told: float) -> float:
    return math.inf if told == _TOLD_FOR_INFINITY else told
