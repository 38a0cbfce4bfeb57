"""The further steps that built-in searches may take. They are not public, so they can still change."""

import abc
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from neatgpu.config.settings import Config, population_size
from neatgpu.errors import UsageError
from neatgpu.evolution.offspring import Hooks
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population
from neatgpu.kernels.layout import Array
from neatgpu.learning.improver import Allowance, Improvement
from neatgpu.search.contract import Search
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.task import Evaluation, Task, Trial

# Scores genomes on the first so many validation episodes.
Assessor = Callable[[Population, int], Evaluation]


class SearchArguments(NamedTuple):
    """What the user gave for a built-in search, beside the settings."""

    genomes: Iterable[Genome] | None = None
    hooks: Hooks = Hooks()

    def refuse_hooks(self, search: str) -> None:
        for name in (name for name, hook in self.hooks._asdict().items() if hook is not None):
            raise UsageError(f'{name}= is a hook of classic NEAT, so it cannot go with search = "{search}"')


class FrontMember(NamedTuple):
    """A genome on the Pareto front, with its objectives by name."""

    genome: Genome
    objectives: dict[str, float]


class ExtendedSearch(Search):
    """A search as the run loop sees it. Each further step does nothing unless a subclass needs it.

    The run keeps its `state` uncopied while the next generation goes on, so nothing in it may be edited later.
    """

    description: str  # shown when the run starts
    uses_encoding = True  # False if it works on the networks themselves, whatever the config's encoding
    keeps_elites = False  # a genome that comes back under its id is unchanged, so it need not be screened again
    always_improves = False  # even once the target is met, since a run that goes on would miss it

    def settled(self, config: Config, task: Task, device: str) -> Config:
        """The settings with what they leave open decided, so that the run records it."""
        return config.updated({"population": population_size(config)})

    def given_networks(self) -> Population | None:
        """The networks that the search sets out to improve, of which the best is the first champion."""
        return None

    def episode_limit(self) -> int | None:
        """The steps after which this generation's training episodes end, if that is sooner than the task's limit."""
        return None

    def prepare(self, batch: Batch, trial: Trial) -> Batch:
        """The networks to score in place of those that were asked for, such as after learning."""
        return batch

    def work_ahead(self) -> None:
        """Do some of the next `tell` or `ask` now, while the GPU is busy."""

    def start_breeding(self) -> None:
        """After `tell`, hand some of the next `ask` to other threads, which work while the run validates and logs."""

    def merit(self, population: Population) -> Array | None:
        """What the champion is chosen by, where the search has a measure of its own in place of the task's."""
        return None

    def improve(self, trial: Trial, allowance: Allowance) -> Improvement | None:
        """Improve some weights once the generation has been validated. The results challenge the champion too."""
        return None

    @abc.abstractmethod
    def last_generation(self) -> Batch:
        """The generation to report, with its ids, parents, fitness and species."""

    def figures(self) -> dict[str, Any]:
        """The fields of the generation's `Metrics` that only this search has."""
        return {}

    def inject(self, genomes: Genome | Iterable[Genome]) -> None:
        """Take a callback's genomes into the next generation."""
        raise UsageError(f"the search {self.name!r} keeps to its own genomes, so none can be injected")

    def archives(self) -> dict[str, Population]:
        """The populations that the search has kept, by name."""
        return {}

    def resting_ids(self) -> list[int]:
        """The genomes that may still breed or win, even if they are in no generation. Their ancestry is kept."""
        return []

    def map_bounds(self) -> tuple[tuple[float, float], ...]:
        """The lowest and highest behaviour along each axis of the search's map, if it has one."""
        return ()

    def front(self, champion: Genome, assess: Assessor) -> list[FrontMember]:
        """The Pareto front at the end of a run, if the search has several objectives."""
        return []
