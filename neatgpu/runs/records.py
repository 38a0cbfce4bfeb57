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
    """One generation in numbers: an entry of `Result.history`, and a line of a run's `metrics.jsonl`.

    The file has `null` for a number that is not finite, and leaves out a field that is None. Time in which the host
    works during a launch on the GPU counts for the phase of that work.

    Attributes:
        generation: The generation's number, from 1.
        best_fitness: The highest finite fitness on the training episodes.
        mean_fitness: The mean of the finite fitness values on those episodes.
        non_finite: How many genomes had a fitness of NaN or infinity.
        species: The number of species.
        species_sizes: The number of genomes in each species, by its id.
        champion_score: The champion's mean score on the validation episodes.
        mean_connections: The mean number of expressed connections in a genome.
        mean_neurons: The mean number of expressed hidden and output nodes in a genome.
        evaluations: How many genomes have been scored in training since the start of the run.
        env_steps: The environment steps of training and validation since the start of the run.
        seconds: The time since the start of the run.
        reproduce_seconds: This generation's time for breeding. With a GPU, other threads breed and flatten a large
            population of classic NEAT during other phases. Then only the run's wait for them counts, all of it here.
        flatten_seconds: Its time for turning genomes into networks.
        evaluate_seconds: Its time for scoring them.
        speciate_seconds: Its time for sorting them into species.
        validate_seconds: Its time for validating the champion's challengers.
        learn_seconds: Its time for gradient steps and PPO.
        kl: How far PPO's updates moved a policy, as a KL divergence. This and the next two are medians over genomes and
            rollouts, and are None unless PPO ran in this generation.
        clip_fraction: The share of PPO's samples whose ratio was clipped.
        explained_variance: The share of the variance of the returns that PPO's critic predicts.
        species_scores: With `search = "es"`, the running score of each species, by its id.
        coverage: With MAP-Elites, the share of the map's cells that have an elite.
        qd_score: With MAP-Elites, the sum of the elites' fitness above `map_elites.floor`.
    """

    generation: int
    best_fitness: float
    mean_fitness: float
    non_finite: int
    species: int
    species_sizes: dict[str, int]
    champion_score: float
    mean_connections: float
    mean_neurons: float
    evaluations: int
    env_steps: int
    seconds: float
    reproduce_seconds: float
    flatten_seconds: float
    evaluate_seconds: float
    speciate_seconds: float
    validate_seconds: float
    learn_seconds: float = 0.0
    kl: float | None = None
    clip_fraction: float | None = None
    explained_variance: float | None = None
    species_scores: dict[str, float] | None = None
    coverage: float | None = None
    qd_score: float | None = None


@dataclass(frozen=True, kw_only=True)
class Generation(Metrics):
    """What a callback gets: every field of `Metrics`, and the objects that the history does not keep.

    Attributes:
        population: The generation's genomes, with their fitness.
        champion: The `Policy` that has validated best so far.
        inject: `inject(genomes)` puts one or more genomes, unchanged, into the next generation. A run with your own
            `Search` refuses it.
    """

    population: Population = field(repr=False)
    champion: Policy = field(repr=False)
    inject: Callable[[Genome | Iterable[Genome]], None] = field(repr=False)


Callback = Callable[[Generation], object]


@dataclass(frozen=True)
class Tradeoff:
    """A member of the Pareto front.

    Attributes:
        policy: Its `Policy`.
        objectives: Its objectives on the validation episodes, by name.
    """

    policy: Policy
    objectives: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Result:
    """What a run found, and what that cost.

    Attributes:
        solved: Whether the champion's `test_score` reaches the target, and it passes any test of the task's own. A
            number in `limits.stop_at` takes the place of the task's threshold and test.
        champion: The `Policy` that validated best.
        test_score: Its mean score on the test episodes, which are played in the real environment.
        validation_score: Its mean score on the validation episodes.
        stopped_by: What ended the run: `"target"`, `"generations"`, `"steps"`, `"seconds"` or `"callback"`.
        generations: The number of generations.
        evaluations: How many genomes were scored in training.
        env_steps: The environment steps of training and validation.
        test_steps: The environment steps after the last generation, which are mostly those of the test.
        seconds: How long the run took.
        device: Where it ran: `"cpu"` or `"cuda"`.
        folder: The folder of its files, or None.
        has_target: Whether anything says what counts as solved: a threshold, a test or `limits.stop_at`. Without that,
            no run is solved.
        config: The complete settings, with the seed that was used.
        population: The last generation, with its fitness.
        history: A `Metrics` for each generation.
        ancestry: With `record.ancestry`, a networkx `DiGraph` of the champion and its ancestors, by id. A node has the
            `generation` of its birth, and its `fitness`, `species` and expressed `connections` then. Edges lead from
            parent to child, and `fitter` marks the parent whose structure the child took.
        front: With `selection.objectives`, a `Tradeoff` for each member of the Pareto front, in the order of the first
            objective from its best.
        archives: The populations that the run has kept, by name: `"novelty"`, the Pareto `"front"`, the `"elites"` of
            MAP-Elites, whose `species` are their cells, the `"hall_of_fame"` of self-play, or those of your `ranking`.
        map_bounds: With MAP-Elites, the pair `(low, high)` for each axis of the map.
    """

    solved: bool
    champion: Policy
    test_score: float
    validation_score: float
    stopped_by: str
    generations: int
    evaluations: int
    env_steps: int
    test_steps: int
    seconds: float
    device: str
    folder: Path | None
    has_target: bool = True
    config: Config = field(repr=False)
    population: Population = field(repr=False)
    history: tuple[Metrics, ...] = field(repr=False)
    ancestry: "nx.DiGraph[int] | None" = field(repr=False)
    front: tuple[Tradeoff, ...] = field(default=(), repr=False)
    archives: dict[str, Population] = field(default_factory=dict, repr=False)
    map_bounds: tuple[tuple[float, float], ...] = field(default=(), repr=False)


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
