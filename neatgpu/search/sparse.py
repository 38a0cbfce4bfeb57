"""The smallest good model of a dataset: networks grow by mutation, and shrink as they learn."""

import functools

import numpy as np

from neatgpu.config.settings import Config, population_size
from neatgpu.errors import UsageError, whole_number
from neatgpu.genome.population import (
    NO_PARENT,
    Metadata,
    Population,
    columns_of,
    metadata_of,
    population_from,
    population_of,
    with_metadata,
)
from neatgpu.genome.scores import best_of_each_species, comparable
from neatgpu.genome.start import first_genes
from neatgpu.kernels.devices import to_host
from neatgpu.kernels.layout import Array
from neatgpu.learning.gradient_improver import GradientImprover
from neatgpu.learning.shrinking import Penalty, ShrinkingTrainer
from neatgpu.search.contract import SearchContext
from neatgpu.search.description_length import brevity, counted, decays, error_length, hidden_counts
from neatgpu.search.extended import ExtendedSearch, SearchArguments
from neatgpu.search.thinning import without_weak_connections
from neatgpu.snapshots import PlainState
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.dataset import Dataset, Evidence, evidence_of, loss_from
from neatgpu.tasks.task import Evaluation, Task, Trial, require_sizes

_LEAST_WEIGHT = 0.02
_WEAKEST_LASSO, _STRONGEST_LASSO = 0.03, 1.0  # in roots of what a connection costs for each row
_RESTING_SHARE = 0.25  # of the children, which only learn on


class Sparse(ExtendedSearch):
    """A species is a number of hidden nodes, and keeps its network of the least description length."""

    name = "sparse"

    def __init__(self, arguments: SearchArguments) -> None:
        arguments.refuse_hooks(self.name)
        self._given = None if arguments.genomes is None else population_of(arguments.genomes)
        self._elites: Population | None = None  # the best first
        self._next_id = 0

    def settled(self, config: Config, task: Task, device: str) -> Config:
        if not isinstance(task, Dataset):
            raise UsageError(f'search = "sparse" is for datasets, and {task.name} is none')
        return super().settled(config, task, device)

    def start(self, context: SearchContext) -> None:
        task, config = context.task, context.config
        if not isinstance(task, Dataset):
            raise UsageError('search = "sparse" learns the weights themselves, so it cannot go with encoding=')
        if self._given is not None:
            require_sizes(task, (self._given.inputs, self._given.outputs), "the genomes")
        self._context, self._dataset, self._size = context, task, population_size(config)
        self._evidence = evidence_of(task, Trial(seeds=(0,), device=context.device))
        self._rows = counted(self._evidence[0].rows)
        self._learner = GradientImprover(task, config, context.device)
        self.description = f"population {self._size:,}, search sparse"

    def ask(self) -> Batch:
        config, rng, size = self._context.config, self._context.rng, self._size
        parents, resting = np.full((size, 2), NO_PARENT), np.arange(size) < _RESTING_SHARE * size
        if self._elites is None:
            genomes = self._founders()
        else:
            odds = 1 / np.arange(1, len(self._elites) + 1)
            chosen = self._elites[rng.choice(len(odds), size, p=odds / odds.sum())]
            grown, parents[:, 0] = chosen[~resting], chosen.ids
            for _ in range(config.sparse.mutations):
                grown = grown.mutate(config, seed=rng)
            genomes = chosen[resting] + grown
        strengths = np.exp(rng.uniform(np.log(_WEAKEST_LASSO), np.log(_STRONGEST_LASSO), size)) * (
            ~resting if self._elites else 1
        )
        price = config.sparse.connection / self._rows + config.selection.connection_cost
        self._lasso = strengths * np.sqrt(price)
        return Batch(with_metadata(genomes, Metadata(self._next_id + np.arange(size), parents)))

    def prepare(self, batch: Batch, trial: Trial) -> Batch:
        ridge = decays(batch.population.flatten(), self._context.config) / self._rows
        penalty = Penalty(self._lasso, ridge, 2 / self._dataset.outputs * self._is_regression)
        trainer = functools.partial(ShrinkingTrainer, penalty=penalty)
        learned = self._learner.trained(batch.population, trial, self._context.generation, trainer)
        genes, metadata = columns_of(learned)
        self._last = population_from(without_weak_connections(genes, _LEAST_WEIGHT), metadata)
        return Batch(self._last)

    def tell(self, evaluation: Evaluation) -> None:
        comparable(evaluation.fitness, refuse_hopeless=self._elites is None)
        metadata = metadata_of(self._last)
        metadata.fitness, metadata.species = evaluation.fitness, hidden_counts(self._last.flatten())
        rivals = self._last if self._elites is None else self._elites + self._last
        scores = self._brevity(rivals, loss_from(self._dataset, rivals.fitness), self._evidence[:1])
        leaders = best_of_each_species(rivals.species, scores)
        self._elites, self._next_id = rivals[leaders[: self._size]], self._next_id + self._size

    def candidates(self) -> Batch | None:
        assert self._elites is not None
        return Batch(self._elites[: self._context.config.validation.candidates])

    def merit(self, population: Population) -> Array | None:
        """A few validation rows alone would choose by luck, so the training rows and the size count too."""
        networks = population.flatten()
        losses = [to_host(networks.loss(each.x, each.target, each.cost)) for each, _ in self._evidence]
        loss = np.average(np.array(losses, np.float64), axis=0, weights=[each.rows for each in self._evidence])
        return self._brevity(population, loss, self._evidence)

    def last_generation(self) -> Batch:
        return Batch(self._last)

    def state(self) -> PlainState:
        return {"elites": self._elites, "next_id": self._next_id}

    def restore(self, state: PlainState) -> None:
        self._elites, self._next_id = state["elites"], whole_number("next_id", state["next_id"])

    @property
    def _is_regression(self) -> bool:
        return self._dataset.kind == "regression"

    def _founders(self) -> Population:
        """The user's genomes, or else one in four without hidden nodes, since a linear model is often the best."""
        config, task, rng = self._context.config, self._dataset, self._context.rng
        if self._given is not None:
            return self._given[np.arange(self._size) % len(self._given)]
        linear = max(self._size // 4, 1)
        starts = (config.updated({"genome.hidden": 0}), linear), (config, self._size - linear)
        first, second = (first_genes(own, task.inputs, task.outputs, count, rng) for own, count in starts)
        return population_from(first, Metadata()) + population_from(second, Metadata())

    def _brevity(self, population: Population, loss: Array, evidence: list[Evidence]) -> Array:
        errors = error_length(loss, self._is_regression, self._dataset.outputs)
        return brevity(population.flatten(), errors, sum(each.rows for each in evidence), self._context.config)
