"""PPO alone: each generation is a round of training for the same actors."""

import math

import numpy as np

from neatgpu.config.schema import differences
from neatgpu.config.settings import FINE_TUNING
from neatgpu.errors import UsageError, whole_number
from neatgpu.genome.population import NO_PARENT, Metadata, Population, population_of, with_metadata
from neatgpu.kernels.layout import Array
from neatgpu.learning.improver import Allowance, Improvement
from neatgpu.learning.ppo import Learners, new_learners
from neatgpu.learning.ppo_improver import PPOImprover
from neatgpu.search.contract import SearchContext
from neatgpu.search.extended import ExtendedSearch, SearchArguments
from neatgpu.snapshots import PlainState
from neatgpu.storage.archive import column
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.task import Evaluation, Trial, require_sizes

_FIXED_AT_THE_START = ("ppo.hidden", "ppo.critic_width", "ppo.critic_layers", "ppo.spread", "ppo.calibrate")
_ARRAYS = ("log_spreads", "moments", "updates", "return_sums")


class FineTuning(ExtendedSearch):
    """Trains the given genomes. Its rollouts score them, so it asks for nothing."""

    name = FINE_TUNING
    uses_encoding = False

    def __init__(self, arguments: SearchArguments) -> None:
        if any(arguments.hooks):
            raise UsageError("fine-tuning breeds nothing, so it takes no mutation, distance, selection or ranking")
        self._genomes = arguments.genomes

    def start(self, context: SearchContext) -> None:
        self._context, self._improver = context, PPOImprover(context.task, context.config, context.device)
        if self._genomes is not None:  # a resumed run has them in its state
            self._adopt(_numbered(population_of(self._genomes)), None)
            require_sizes(context.task, (self._actors.inputs, self._actors.outputs), "the genomes")

    def given_networks(self) -> Population:
        return self._actors

    def ask(self) -> Batch:
        return Batch(self._actors[:0])

    def tell(self, evaluation: Evaluation) -> None:
        """Nothing was asked for, so there is nothing to learn from."""

    def candidates(self) -> Batch:
        return self.ask()

    def improve(self, trial: Trial, allowance: Allowance) -> Improvement:
        context, improver, learners, steps = self._context, self._improver, self._learners, 0
        if learners is None:  # validating the given policy may take a small limit whole, and must not prevent training
            allowance = allowance._replace(steps=context.config.limits.steps or math.inf)
            improver = improver.fitting(allowance.steps / len(self._actors))
            learners, steps = improver.prepared(self._actors, trial.normalization, 0)
        learners, done = improver.train(
            learners, trial.normalization, context.generation, trial.track_observations, allowance
        )
        if done.scores is None or not np.isfinite(done.scores).any():
            raise UsageError(f"{context.task.name} gave rewards that are not finite, so there is nothing to learn from")
        self._adopt(_numbered(done.population, done.scores), learners)
        return done._replace(population=self._actors, steps=steps + done.steps)

    def last_generation(self) -> Batch:
        return Batch(self._actors)

    def state(self) -> PlainState:
        learners = self._learners
        training = learners and {name: getattr(learners, name) for name in ("critics", "rollouts", *_ARRAYS)}
        return {"config": self._context.config, "actors": self._actors, "training": training}

    def restore(self, state: PlainState) -> None:
        actors, training = state["actors"], state["training"]
        require_sizes(self._context.task, (actors.inputs, actors.outputs), "the run's genomes")
        if training is None:
            return self._adopt(_numbered(actors), None)
        for key in differences(state["config"], self._context.config).keys() & _FIXED_AT_THE_START:
            raise UsageError(
                f"{key} applies when fine-tuning starts, so it cannot change now; fine-tune the champion anew"
            )
        return self._adopt(actors, _learners_from(training, actors))

    def _adopt(self, actors: Population, learners: Learners | None) -> None:
        self._actors, self._learners = actors, learners
        self.description = f"fine-tuning {len(actors):,} genome{'s' * (len(actors) > 1)}"


def _numbered(genomes: Population, scores: Array | None = None) -> Population:
    """The genomes as one species, each with its place for its id."""
    count = len(genomes)
    metadata = Metadata(np.arange(count), np.full((count, 2), NO_PARENT), scores, np.zeros(count, np.int64))
    return with_metadata(genomes, metadata)


def _learners_from(training: PlainState, actors: Population) -> Learners:
    critics = training["critics"]
    if (len(critics), critics.inputs, critics.outputs) != (len(actors), actors.inputs, 1):
        raise UsageError("it is damaged: its critics do not fit its actors")
    blank = new_learners(actors, critics, column("log_spreads", training["log_spreads"], np.float32, (len(actors), -1)))
    expected = {name: getattr(blank, name) for name in _ARRAYS}
    arrays: PlainState = {name: column(name, training[name], own.dtype, own.shape) for name, own in expected.items()}
    return blank._replace(rollouts=whole_number("rollouts", training["rollouts"]), **arrays)
