"""The contract between a search algorithm and the run loop."""

import abc

import numpy as np

from neatgpu.config.settings import Config, run_seed
from neatgpu.kernels.cpu.random import Purpose, generator
from neatgpu.snapshots import PlainState
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.task import Evaluation, Task


class SearchContext:
    """What a search knows of its run. The run makes it, and keeps it up to date.

    Attributes:
        task: The `Task`, with its `inputs` and `outputs`. Under an encoding those are the genomes', while a
            normalization has the size of the task's `observation_space`.
        config: The run's settings.
        device: `"cpu"` or `"cuda"`.
    """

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
        """A NumPy `Generator` that follows from the seed and the generation alone, so it has no state to save."""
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

    A run calls `start`, then `restore` if it resumes, and then `ask` and `tell` once in each generation.

    Attributes:
        name: What the run calls it, which by default is its class's name. Resuming needs a search of the same name.
        needs_behaviours: Whether every evaluation must have behaviours.
    """

    name: str
    needs_behaviours: bool = False

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        cls.name = vars(cls).get("name", cls.__name__)

    @abc.abstractmethod
    def start(self, context: SearchContext) -> None:
        """Set up for a new run, which the `SearchContext` in `context` describes."""

    @abc.abstractmethod
    def ask(self) -> Batch:
        """The `Batch` of networks to score. Its size and topologies may change between generations."""

    @abc.abstractmethod
    def tell(self, evaluation: Evaluation) -> None:
        """Learn from the batch's `evaluation`, which has `fitness`, and `scores` and `lengths` for each episode.

        Higher is better, and a network that failed has NaN. Only a first generation in which all fail ends the run.
        """

    @abc.abstractmethod
    def state(self) -> PlainState:
        """All that has changed since `start`, as a dict of plain data. It is taken between generations.

        Plain data is None, numbers, text, bytes, arrays of numbers, `Genome`, `Population`, `Normalization` and
        `Config`, and lists, tuples and dicts of those.
        """

    @abc.abstractmethod
    def restore(self, state: PlainState) -> None:
        """Go on from `state`, which the method of that name returned. A CuPy array comes back as a NumPy one."""

    def candidates(self) -> Batch | None:
        """A `Batch` that challenges the champion, such as a distribution's mean. With None the generation's best do.

        It is asked for after `tell` or `restore`, and needs its own `normalizations` if it is to have any.
        """
        return None
