"""What every task provides, and the records that pass in and out of it."""

import abc
import dataclasses
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from neatgpu.errors import UsageError, describe, quantity, whole_number
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population
from neatgpu.genome.scores import per_genome
from neatgpu.kernels.costs import Cost
from neatgpu.kernels.layout import Array
from neatgpu.kernels.pending import Pending
from neatgpu.policy.normalization import Normalization
from neatgpu.policy.policy import Policy, schema_of
from neatgpu.policy.spaces import Space
from neatgpu.tasks.batch import Batch


@dataclass(frozen=True, kw_only=True)
class Trial:
    """The conditions under which a population is scored. Every genome meets the same ones.

    Attributes:
        seeds: A seed for each episode.
        device: `"cpu"` or `"cuda"`.
        normalization: If there is one, a task gives its networks `normalization.apply(x)`. Where the networks of a
            batch have their own, the task is called once for each different one.
        track_observations: Whether the evaluation should report the normalization with this trial's observations added.
        stage: `"training"`, `"validation"` or `"test"`. `ng.evaluate` counts as a test.
        behaviours: Whether behaviours are wanted. For a task that returns none, the networks' outputs stand in.
        opponents: The `Batch` of networks to play against, for a task with `self_play`. With None the task plays a
            fixed panel of its own.
        random_moves: The chance that one of those opponents should move at random.
        max_steps: If there is a number, episodes end after so many steps at the latest, as `es.ramp` asks.
    """

    seeds: tuple[int, ...]
    device: str = "cpu"
    normalization: Normalization | None = None
    track_observations: bool = False
    stage: Literal["training", "validation", "test"] = "training"
    behaviours: bool = False
    opponents: Batch | None = None
    random_moves: float = 0.0
    max_steps: int | None = None


@dataclass(frozen=True, eq=False)
class Examples:
    """What networks can learn from by gradient descent. All networks share the same examples.

    Attributes:
        x, target, cost, time_axis: As for `FlatPopulation.loss`.
    """

    x: Any
    target: Any
    _: KW_ONLY
    cost: str | Cost = "mse"
    time_axis: int | None = None


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What a task found. Each array has one entry, or one row, for each genome, and only `fitness` is required.

    Attributes:
        fitness: Each genome's score. Higher is better, and a network that failed has NaN.
        steps: The environment steps that were taken, over all genomes and episodes.
        scores: The score of each episode, as (genomes, episodes). The fitness is their mean. Where a task gives none, a
            search sees the fitness as each episode's score, with a length of 0.
        lengths: The environment steps of each episode, as (genomes, episodes).
        solved: Whether each genome is a solution, from a task that knows one when it sees it.
        behaviours: What each genome did, as (genomes, n), for novelty search and MAP-Elites.
        objectives: Further scores, as (genomes, n), for `"task"` in `selection.objectives`. Higher is better.
        normalization: The trial's normalization with its observations added, if the trial asked for that.
        merit: A finer score that chooses a noisy task's champion, where the fitness is too coarse for that.
    """

    fitness: Array
    _: KW_ONLY
    steps: int = 0
    scores: Array | None = None
    lengths: Array | None = None
    solved: Array | None = None
    behaviours: Array | None = None
    objectives: Array | None = None
    normalization: Normalization | None = None
    merit: Array | None = None


class Task(abc.ABC):
    """Something to evolve networks for. A subclass sets `inputs` and `outputs`, and defines `evaluate`.

    A task is a context manager that closes itself.

    Attributes:
        inputs: The number of inputs that its networks must have.
        outputs: The number of outputs that they must have.
        name: What runs and reports call it.
        description: A line to show when a run starts.
        threshold: The mean score that counts as solved, or None.
        noisy: Whether scores depend on the trial's seeds or stage. If so, champions are validated and tested on others
            than those of training.
        self_play: Whether networks are scored against `Trial.opponents`. The run then draws those for training, as the
            section `self_play` of the settings says.
        uses_gpu: Set it to False if the task ignores `Trial.device`.
        observation_space, action_space: Gymnasium spaces to give to the champion, or None.
    """

    inputs: int
    outputs: int
    name: str = "task"
    description: str = ""
    threshold: float | None = None
    noisy: bool = False
    self_play: bool = False
    uses_gpu: bool = True
    observation_space: Space | None = None
    action_space: Space | None = None

    @abc.abstractmethod
    def evaluate(self, population: Population, trial: Trial) -> Evaluation:
        """Score every genome of `population` under the conditions of `trial`, and return an `Evaluation`."""

    def test(self, population: Population, trial: Trial) -> Evaluation:
        """Give the final score of `population` under `trial`, which by default is that of `evaluate`.

        A task that evaluates in a fast stand-in uses the real thing here.
        """
        return self.evaluate(population, trial)

    def examples(self, trial: Trial) -> Examples | None:
        """The `Examples` that genomes learn from before `trial`, with `learning.steps`. By default there are none."""
        return None

    def make_policy(self, genome: Genome, normalization: Normalization | None) -> Policy:
        """A new policy of `genome`, with all that a champion needs to work away from the task.

        `normalization` is the trial's. By default the policy gets that and the task's spaces.
        """
        return Policy(genome, self.observation_space, self.action_space, normalization=normalization)

    def succeeds(self, policy: Policy) -> bool | None:
        """Whether `policy` passes a costly test that a new champion must pass as well, or None if there is none."""
        return None

    def close(self) -> None:  # noqa: B027
        """Release processes and environments. The task takes them again if it is used again.

        It is called when a run or an `ng.evaluate` ends.
        """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Change(NamedTuple):
    """What sets a task apart from the one that its name stands for."""

    how: str
    old_threshold: float | None


class BatchTask(Task):
    """A built-in task that takes a whole `Batch`, and may go on scoring it while its caller does other work."""

    change: Change | None = None

    def prepare_trial(self, trial: Trial) -> None:
        """Do now the part of `submit` that needs no networks."""

    @abc.abstractmethod
    def submit(self, batch: Batch, trial: Trial) -> Pending[Evaluation]:
        """Start to score every network."""

    def evaluate(self, population: Population, trial: Trial) -> Evaluation:
        return self.submit(Batch(population), trial).result()


def checked(evaluation: object, genomes: int) -> Evaluation:
    """What a user's task returned, with NumPy arrays of the right shapes."""
    if not isinstance(evaluation, Evaluation):
        raise UsageError(f"Task.evaluate must return an ng.Evaluation, got {describe(evaluation)}")
    scores, lengths, solved = evaluation.scores, evaluation.lengths, evaluation.solved
    return dataclasses.replace(
        evaluation,
        fitness=per_genome("fitness", evaluation.fitness, genomes),
        steps=whole_number("steps", evaluation.steps),
        scores=None if scores is None else per_genome("scores", scores, genomes, rows=True),
        lengths=None if lengths is None else per_genome("lengths", lengths, genomes, rows=True).astype(np.int32),
        merit=None if evaluation.merit is None else per_genome("merit", evaluation.merit, genomes),
        solved=None if solved is None else per_genome("solved", solved, genomes) != 0,
    )


def require_sizes(task: Task, sizes: tuple[int, int], owners: str) -> None:
    if sizes != (task.inputs, task.outputs):
        needs = f"{task.name} needs {quantity(task.inputs, 'input')} and {quantity(task.outputs, 'output')}"
        raise UsageError(f"{needs}, but {owners} have {sizes[0]} and {sizes[1]}")


def require_same_data(task: Task, policy: Policy) -> None:
    """Raise unless a task has the data that a policy was fitted to.

    Under another dataset's labels, scaling or split, a score would look right and mean nothing.
    """
    fitted, offered = schema_of(policy), schema_of(task.make_policy(policy.genome, policy.normalization))
    if fitted is None and offered is not None:
        raise UsageError(f"the policy was not fitted to a dataset, so {task.name} cannot score it")
    if fitted is not None and (offered is None or offered.fingerprint != fitted.fingerprint):
        raise UsageError(
            f"{task.name} differs from the data that the policy was fitted to, in its rows, columns, split or scaling; "
            "predict applies a policy to other data"
        )
