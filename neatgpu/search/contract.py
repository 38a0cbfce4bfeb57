"""The contract between a search algorithm and the run loop. docs/own-search.md shows it in use."""

import abc

import numpy as np

from neatgpu.config.settings import Config, run_seed
from neatgpu.kernels.cpu.random import Purpose, generator
from neatgpu.snapshots import PlainState
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.task import Evaluation, Task


class SearchContext:
    """What a search knows of its run: the `task`, the `config` and the `device`. The run keeps it up to date."""

    def __init__(self, task: Task, config: Config, device: str) -> None:
        self.task, self.config, self.device = task, config, device
        self._generation: int | None = None  # None while the search starts
        self._rng: np.random.Generator | None = None

    @property
    def generation(self) -> int:
        """How many generations were finished before this one."""
        return self._generation or 0

    @property
    def rng(self) -> np.random.Generator:
        """Random numbers that follow from the seed and the generation alone, so they have no state to save."""
        if self._rng is None:
            self._rng = self._fresh_rng()
        return self._rng

    def _fresh_rng(self) -> np.random.Generator:
        counters = () if self._generation is None else (self._generation,)
        return generator(run_seed(self.config), Purpose.SEARCH, *counters)


def enter_generation(context: SearchContext, generation: int) -> None:
    """Move the context on. Its generator stays the same object, so a search may hold on to it."""
    context._generation = generation
    if context._rng is not None:
        context._rng.bit_generator.state = context._fresh_rng().bit_generator.state


class Search(abc.ABC):
    """An algorithm that proposes networks and learns from their scores. The run does the rest.

    A run calls `start`, then `restore` if it resumes, and then `ask` and `tell` in turn.
    """

    name: str  # what the run calls it, by default its class's name. Resuming needs a search of the same name
    needs_behaviours: bool = False  # whether each evaluation must have behaviours

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        cls.name = vars(cls).get("name", cls.__name__)

    @abc.abstractmethod
    def start(self, context: SearchContext) -> None:
        """Set up for a new run."""

    @abc.abstractmethod
    def ask(self) -> Batch:
        """The networks to score in this generation."""

    @abc.abstractmethod
    def tell(self, evaluation: Evaluation) -> None:
        """Learn from the scores of the batch. Higher is better, and a network that failed has NaN."""

    @abc.abstractmethod
    def state(self) -> PlainState:
        """All that has changed since `start`, as a dict of plain data. It is taken between generations."""

    @abc.abstractmethod
    def restore(self, state: PlainState) -> None:
        """Go on from what `state` returned."""

    def candidates(self) -> Batch | None:
        """The networks that challenge the champion after `tell` or `restore`. With None they are the batch's best."""
        return None
