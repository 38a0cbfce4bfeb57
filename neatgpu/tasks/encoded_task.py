"""A task as genomes meet it through an encoding. The generation loop cannot tell it from another."""

import dataclasses

from neatgpu.config.settings import Config
from neatgpu.encoding.choice import encoding_of
from neatgpu.encoding.encoding import Encoding
from neatgpu.errors import UsageError, describe, quantity
from neatgpu.genome.genome import Genome, checked_sizes
from neatgpu.genome.population import Population
from neatgpu.kernels.pending import Pending
from neatgpu.policy.normalization import Normalization
from neatgpu.policy.policy import Policy, with_genotype
from neatgpu.tasks.batch import Batch, with_population
from neatgpu.tasks.scoring import submit
from neatgpu.tasks.task import BatchTask, Evaluation, Task, Trial


def encoded(task: Task, config: Config, own: Encoding | None) -> Task:
    """The task under the user's encoding, or the one that the settings name. The caller still closes `task`."""
    if own is None:
        named = encoding_of(config)
        return task if named is None else EncodedTask(task, named)
    if not isinstance(own, Encoding):
        raise UsageError(f"encoding must be an ng.Encoding, got {describe(own)}; built-in ones are set in the config")
    if config.encoding == "hyperneat" or config.ppo.every or config.learning.steps:
        raise UsageError('an encoding of your own cannot work with "hyperneat", ppo.every or learning.steps')
    return EncodedTask(task, own)


def name_of(own: Encoding | None) -> str | None:
    return None if own is None else type(own).__name__


class EncodedTask(BatchTask):
    def __init__(self, task: Task, encoding: Encoding) -> None:
        self.inner, self._encoding = task, encoding
        self.inputs, self.outputs = checked_sizes(*encoding.genome_sizes(task.inputs, task.outputs))
        self.name, self.description, self.threshold = task.name, task.description, task.threshold
        self.noisy, self.self_play, self.uses_gpu = task.noisy, task.self_play, task.uses_gpu
        self.observation_space, self.action_space = task.observation_space, task.action_space

    def submit(self, batch: Batch, trial: Trial) -> Pending[Evaluation]:
        # Validation expresses on the CPU, as `make_policy` does, so that it scores the very network that is saved.
        networks = self._expressed(batch.population, trial.device if trial.stage == "training" else "cpu")
        if trial.stage == "training" and trial.opponents is not None:  # any others are networks already
            expressed = self._expressed(trial.opponents.population, "cpu")
            trial = dataclasses.replace(trial, opponents=with_population(trial.opponents, expressed))
        return submit(self.inner, with_population(batch, networks), trial)

    def test(self, population: Population, trial: Trial) -> Evaluation:
        return self.inner.test(self._expressed(population, "cpu"), trial)

    def make_policy(self, genome: Genome, normalization: Normalization | None) -> Policy:
        network = self._expressed(Population([genome]), "cpu")[0]
        return with_genotype(self.inner.make_policy(network, normalization), genome)

    def succeeds(self, policy: Policy) -> bool | None:
        return self.inner.succeeds(policy)

    def _expressed(self, genomes: Population, device: str) -> Population:
        wanted = len(genomes), self.inner.inputs, self.inner.outputs
        networks = self._encoding.express(genomes, self.inner.inputs, self.inner.outputs, device)
        if not isinstance(networks, Population) or (len(networks), networks.inputs, networks.outputs) != wanted:
            amounts = map(quantity, wanted, ("genome", "input", "output"))
            expected = "an ng.Population of {} with {} and {}".format(*amounts)
            raise UsageError(f"Encoding.express must return {expected}, got {describe(networks)}")
        return networks
