"""A genome that acts in an environment, or predicts from rows of data."""

import copy
import functools
import os
from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from neatgpu.genome.document import opened_document, write_document
from neatgpu.genome.genome import (
    Genome,
    genes_of,
    genome_from_section,
)
from neatgpu.genome.population import Population
from neatgpu.kernels.cpu.actor import Actor
from neatgpu.kernels.flat import FlatPopulation, actor
from neatgpu.kernels.layout import Array
from neatgpu.policy import prediction
from neatgpu.policy.controller import Controller
from neatgpu.policy.normalization import Normalization
from neatgpu.policy.parts import PolicyParts, parts_from_section, parts_section, require_matching
from neatgpu.policy.schema import (
    Label,
    Schema,
)
from neatgpu.policy.spaces import (
    Space,
    codec_of,
)
from neatgpu.storage.files import StrPath
from neatgpu.storage.migrations import Section


class Policy:
    """A genome, with what turns observations into its inputs and its outputs into actions. A champion is one.

    Args:
        genome: The network.
        observation_space, action_space: Gymnasium spaces. Without them, `act` takes and gives plain vectors.
        normalization: The scaling of the inputs, if the genome evolved with one.
        recipe: A record of the task that the genome evolved on. A run fills it in.
        schema: The columns and labels of the data that it was fitted to. A `Dataset` fills it in.
        genotype: Under an encoding, the genome that stands for the network.
    """

    def __init__(
        self,
        genome: Genome,
        observation_space: Space | None = None,
        action_space: Space | None = None,
        *,
        normalization: Normalization | None = None,
        recipe: Mapping[str, Any] | None = None,
        schema: Schema | None = None,
        genotype: Genome | None = None,
    ) -> None:
        recipe = None if recipe is None else dict(recipe)
        self._parts = PolicyParts(genome, observation_space, action_space, normalization, recipe, schema, genotype)
        require_matching(self._parts)

    def __repr__(self) -> str:
        return f"<Policy of {self.genome!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the parts alone, so that a copy starts from a cleared state."""
        return functools.partial(Policy, **self._parts._asdict()), ()

    @property
    def genome(self) -> Genome:
        """The network that runs."""
        return self._parts.genome

    @property
    def genotype(self) -> Genome:
        """What evolved. Under an encoding that is the genome which stands for the network, and otherwise `genome`."""
        return self._parts.genotype or self.genome

    @property
    def observation_space(self) -> Space | None:
        """The Gymnasium space of its observations, or None."""
        return self._parts.observation_space

    @property
    def action_space(self) -> Space | None:
        """The Gymnasium space of its actions, or None."""
        return self._parts.action_space

    @property
    def normalization(self) -> Normalization | None:
        """The scaling of its inputs, or None."""
        return self._parts.normalization

    @property
    def recipe(self) -> dict[str, Any] | None:
        """The `name`, `env_args` and `max_steps` of the task, if it can be made again from those."""
        return copy.deepcopy(self._parts.recipe)

    @property
    def features(self) -> tuple[str, ...] | None:
        """The name of each input of the network, or None unless it was fitted to a dataset."""
        return None if self._parts.schema is None else self._parts.schema.features

    @property
    def targets(self) -> tuple[str, ...] | None:
        """The names of the columns that it predicts, or None unless it was fitted to a dataset."""
        return None if self._parts.schema is None else self._parts.schema.targets

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """The sorted labels, in the order of `probabilities`, or None unless it is a classifier."""
        return None if self._parts.schema is None else self._parts.schema.classes or None

    def with_genome(self, genome: Genome) -> "Policy":
        """A policy of another `genome`, with the same spaces, normalization, columns and task.

        An encoding's `genotype` does not stand for the new network, so it is left behind.
        """
        genes_of(genome, "genome", (self.genome.inputs, self.genome.outputs))
        return Policy(**self._parts._replace(genome=genome, genotype=None)._asdict())

    def reset(self) -> None:
        """Clear the recurrent state. Call it at the start of each episode."""
        self._controller.actor.reset()

    def act(self, observation: Any, *, mask: Any = None) -> Any:
        """Return an action that lies in the action space, and advance the recurrent state.

        Args:
            observation: One observation, as the environment gives it.
            mask: A 1 for each legal option and a 0 for each other, either flat or as the action space's `sample` takes
                it. Each choice then goes to the legal option with the highest output, or to the first option if none is
                legal.
        """
        return self._controller.act(observation, mask)

    def forward(self, inputs: ArrayLike) -> Array:
        """Return the raw outputs for the flat vector `inputs`, and advance the recurrent state.

        The inputs are normalised first. After a regression the outputs are in the targets' units, and a classifier's
        are logits.
        """
        return self._controller.forward(inputs)

    def predict(self, x: Any) -> Array:
        """A label or a value for each row of `x`, or (rows, targets) for several targets.

        The policy must have been fitted to a dataset. The columns of an array go by position. Those of a DataFrame or a
        mapping go by name, and others are ignored.
        """
        return prediction.predictions(self._parts, self._network, x)

    def probabilities(self, x: Any) -> Array:
        """Each class's probability, as (rows, classes), for the `x` of `predict`."""
        return prediction.probabilities(self._parts, self._network, x)

    def save(self, path: StrPath) -> None:
        """Write the policy to `path` as JSON, which `load` reads."""
        write_document(path, parts_section(self._parts))

    @functools.cached_property
    def _network(self) -> FlatPopulation:
        return Population([self.genome]).flatten()

    @functools.cached_property
    def _controller(self) -> Controller:
        codec = codec_of(self.genome.inputs, self.action_space, self.normalization)
        return Controller(self._parts, actor(self._network, 0, codec))


def parts_of_policy(policy: Policy) -> PolicyParts:
    return policy._parts


def schema_of(policy: Policy) -> Schema | None:
    return policy._parts.schema


def actor_of_policy(policy: Policy) -> Actor:
    return policy._controller.actor


def policy_on(network: Actor, genome: Genome, normalization: Normalization | None) -> Policy:
    """A policy without spaces, on a network that is flat already."""
    policy = Policy(genome, normalization=normalization)
    policy._controller = Controller(policy._parts, network)
    return policy


def with_recipe(policy: Policy, recipe: Mapping[str, Any] | None) -> Policy:
    """Give a policy that has just been made the recipe of its task."""
    policy._parts = policy._parts._replace(recipe=None if recipe is None else dict(recipe))
    return policy


def with_genotype(policy: Policy, genotype: Genome) -> Policy:
    """Give a policy that has just been made the genome that stands for its network."""
    policy._parts = policy._parts._replace(genotype=genotype)
    return policy


def policy_from_section(section: Section, genome: Genome) -> Policy:
    return Policy(**parts_from_section(section, genome)._asdict())


def load(path: StrPath) -> Policy:
    """Read the `Policy` at `path`: a saved policy or genome, a run folder, or neat-python's JSON export."""
    with opened_document(path) as document:
        return policy_from_section(document, genome_from_section(document["genome"]))


def as_policy(source: "Policy | Genome | StrPath") -> Policy:
    if isinstance(source, str | os.PathLike):
        return load(source)
    return source if isinstance(source, Policy) else Policy(source)
