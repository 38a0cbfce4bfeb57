"""NEAT, with novelty, several objectives and learning by gradient where the settings ask for them."""

from collections.abc import Iterable

from neatgpu.config.settings import population_size
from neatgpu.errors import whole_number
from neatgpu.evolution import pareto
from neatgpu.evolution.evolution import Evolution, restored, start_breeding, state_of, work_ahead
from neatgpu.evolution.ranking import wants_behaviours
from neatgpu.evolution.state import plain_state, state_from_plain
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population, population_of_one
from neatgpu.kernels.layout import Array
from neatgpu.learning.gradient_improver import GradientImprover
from neatgpu.search.contract import SearchContext
from neatgpu.search.extended import Assessor, ExtendedSearch, FrontMember, SearchArguments
from neatgpu.search.front import validated_front
from neatgpu.snapshots import PlainState
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.task import Evaluation, Trial

_LAST_CANDIDATES = 20  # for the front, from the last generation


class NEAT(ExtendedSearch):
    """Runs an `Evolution`."""

    name = "neat"

    def __init__(self, arguments: SearchArguments) -> None:
        self._arguments = arguments
        self._inherited: Array | None = None  # the learned parameters, under Lamarckian inheritance

    def start(self, context: SearchContext) -> None:
        task, config, (genomes, hooks) = context.task, context.config, self._arguments
        self._context, self.description = context, f"population {population_size(config):,}, classic NEAT"
        self._evolution = Evolution(
            config, inputs=task.inputs, outputs=task.outputs, genomes=genomes, **hooks._asdict()
        )
        self._learner = GradientImprover(task, config, context.device) if config.learning.steps else None
        self.needs_behaviours = wants_behaviours(config, state_of(self._evolution).hooks)
        self.keeps_elites = self._learner is None

    def ask(self) -> Batch:
        return Batch(self._evolution.ask())

    def prepare(self, batch: Batch, trial: Trial) -> Batch:
        if self._learner is None:
            return batch
        learned = self._learner.improve(batch.population, trial, self._context.generation).population
        if self._context.config.learning.inheritance == "lamarckian":
            self._inherited = learned.flatten().parameters
        return Batch(learned)

    def work_ahead(self) -> None:
        work_ahead(self._evolution)

    def start_breeding(self) -> None:
        start_breeding(self._evolution)

    def tell(self, evaluation: Evaluation) -> None:
        behaviours, objectives = evaluation.behaviours, evaluation.objectives
        self._evolution.tell(
            evaluation.fitness, behaviours=behaviours, objectives=objectives, parameters=self._inherited
        )

    def last_generation(self) -> Batch:
        told = state_of(self._evolution).told
        assert told is not None
        return Batch(told)

    def state(self) -> PlainState:
        return plain_state(state_of(self._evolution))

    def restore(self, state: PlainState) -> None:
        stored, generation = state_from_plain(state), self._context.generation
        whole_number("the evolution's generation", stored.generation, low=generation, high=generation)
        self._evolution = restored(stored, self._context.config, self._arguments.hooks)

    def inject(self, genomes: Genome | Iterable[Genome]) -> None:
        self._evolution.inject(genomes)

    def archives(self) -> dict[str, Population]:
        return self._evolution.archives

    def front(self, champion: Genome, assess: Assessor) -> list[FrontMember]:
        if not self._context.config.selection.objectives:
            return []
        candidates = self._evolution.top(_LAST_CANDIDATES) + population_of_one(champion)
        candidates += self.archives().get(pareto.ARCHIVE, candidates[:0])
        return validated_front(candidates, assess, self._context.config)
