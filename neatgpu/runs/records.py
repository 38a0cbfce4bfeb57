"""What a run reports. Later releases may add fields."""

import math
from collections.abc import Callable, Iterable
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from neatgpu.config.settings import Config
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population
from neatgpu.policy.policy import Policy


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """One generation in numbers: an entry of `Result.history` and a line of metrics.jsonl."""

    generation: int  # from 1
    best_fitness: float
    mean_fitness: float  # of the finite ones
    non_finite: int
    species: int
    species_sizes: dict[str, int]  # by species id
    champion_score: float  # on the validation episodes
    mean_connections: float  # expressed ones
    mean_neurons: float
    evaluations: int  # this and the next two count from the start of the run
    env_steps: int
    seconds: float
    reproduce_seconds: float
    flatten_seconds: float
    evaluate_seconds: float
    speciate_seconds: float
    validate_seconds: float
    learn_seconds: float = 0.0
    kl: float | None = None  # this and the next two are None unless PPO ran in this generation
    clip_fraction: float | None = None
    explained_variance: float | None = None
    species_scores: dict[str, float] | None = None  # by species id, where species race
    coverage: float | None = None  # this and the next are of MAP-Elites: the share of cells with an elite
    qd_score: float | None = None


@dataclass(frozen=True, kw_only=True)
class Generation(Metrics):
    """What a callback gets: the numbers, and the objects that the history does not keep."""

    population: Population = field(repr=False)
    champion: Policy = field(repr=False)
    inject: Callable[[Genome | Iterable[Genome]], None] = field(repr=False)  # into the next generation


Callback = Callable[[Generation], object]


@dataclass(frozen=True)
class Tradeoff:
    """A member of the Pareto front."""

    policy: Policy
    objectives: dict[str, float]  # on the validation episodes


@dataclass(frozen=True, kw_only=True)
class Result:
    solved: bool
    champion: Policy
    test_score: float
    validation_score: float
    stopped_by: str  # "target", "generations", "steps", "seconds" or "callback"
    generations: int
    evaluations: int
    env_steps: int  # training and validation
    test_steps: int
    seconds: float
    device: str
    folder: Path | None
    has_target: bool = True  # without a threshold, a test or `limits.stop_at`, no run can be solved
    config: Config = field(repr=False)  # complete, with the seed that was used
    population: Population = field(repr=False)  # the last one, with its fitness
    history: tuple[Metrics, ...] = field(repr=False)
    ancestry: "nx.DiGraph[int] | None" = field(repr=False)  # of the champion, with record.ancestry
    front: tuple[Tradeoff, ...] = field(default=(), repr=False)  # with selection.objectives
    archives: dict[str, Population] = field(default_factory=dict, repr=False)  # what the search has kept
    map_bounds: tuple[tuple[float, float], ...] = field(default=(), repr=False)  # of MAP-Elites, for each axis


def figures_of(population: Population) -> dict[str, Any]:
    """The fields of `Metrics` that describe a scored population."""
    networks, finite = population.flatten(), population.fitness[np.isfinite(population.fitness)]
    sizes = np.bincount(population.species)
    living = sizes.nonzero()[0]
    return {
        "best_fitness": float(finite.max()) if len(finite) else math.nan,
        "mean_fitness": float(finite.sum()) / len(finite) if len(finite) else math.nan,
        "non_finite": len(population) - len(finite),
        "species": len(living),
        "species_sizes": dict(zip(map(str, living.tolist()), sizes[living].tolist(), strict=True)),
        "mean_connections": int(networks.connection_offsets[-1]) / len(population),
        "mean_neurons": int(networks.neuron_offsets[-1]) / len(population),
    }


def metrics_section(metrics: Metrics) -> dict[str, Any]:
    return {name: value for name, value in vars(metrics).items() if value is not None}


def metrics_from(stored: dict[str, Any]) -> Metrics:
    """A generation's metrics from their stored form.

    JSON's null stands for a number that is not finite. A field with a default may be missing.
    """
    names = [each.name for each in fields(Metrics) if each.default is MISSING or each.name in stored]
    values: dict[str, Any] = {name: math.nan if stored[name] is None else stored[name] for name in names}
    return Metrics(**values)
