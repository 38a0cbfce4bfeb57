"""A finished policy back on its task, to score variants of its network there."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from neatgpu.config.run import EvaluationSettings
from neatgpu.errors import UsageError, describe
from neatgpu.genome.genome import Genome
from neatgpu.policy.policy import Policy, as_policy
from neatgpu.storage.files import StrPath
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.recipe import imported, parsed_recipe, policy_and_task
from neatgpu.tasks.resolve import TaskLike, resolve_task
from neatgpu.tasks.scoring import submit
from neatgpu.tasks.task import Evaluation, Task, Trial, require_same_data, require_sizes

Source = Policy | Genome | StrPath
Stage = Literal["training", "validation", "test"]


class Visit(NamedTuple):
    policy: Policy
    task: Task
    device: str = "cpu"

    def trial(self, seeds: tuple[int, ...], stage: Stage) -> Trial:
        """Conditions with the policy's normalization. A task without noise gets one episode."""
        seeds = seeds if self.task.noisy else seeds[:1]
        return Trial(seeds=seeds, device=self.device, normalization=self.policy.normalization, stage=stage)

    def score(self, batch: Batch, seeds: tuple[int, ...], stage: Stage) -> Evaluation:
        return submit(self.task, batch, self.trial(seeds, stage)).result()


@contextlib.contextmanager
def revisited(
    source: Source, task: TaskLike | None, env_args: Mapping[str, Any] | None = None, workers: int | None = None
) -> Iterator[Visit]:
    """The policy on `task`, or else on the one that it evolved on, with the arguments and time limit that it had."""
    if isinstance(task, Policy | Genome):  # the order that `evaluate` has
        raise UsageError("the policy comes first, and the task second")
    if not isinstance(source, Policy | Genome | str | os.PathLike):
        raise UsageError(f"expected a policy, a saved one or a genome, got {describe(source)}")
    if isinstance(source, str | os.PathLike) and isinstance(task, str):
        source, _ = policy_and_task(source, task)  # which first imports the task, for its activations
    policy = as_policy(source)
    own, arguments, max_steps = (
        imported(parsed_recipe(policy.recipe), task) if isinstance(task, str | None) else (task, {}, None)
    )
    with resolve_task(own, EvaluationSettings(max_steps=max_steps), {**arguments, **(env_args or {})}, workers) as made:
        require_sizes(made, (policy.genome.inputs, policy.genome.outputs), "the policy's networks")
        require_same_data(made, policy)
        yield Visit(policy, made)
