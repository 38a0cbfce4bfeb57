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
    """A genome, with what turns observations into its inputs and its outputs into actions.

    Without spaces, `act` takes and gives plain vectors. `recipe` records where the genome evolved, and a `Dataset`
    gives its champions a `schema`.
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
        return self._parts.genome

    @property
    def genotype(self) -> Genome:
        """What evolved: under an encoding the genome that stands for the network, and otherwise `genome` itself."""
        return self._parts.genotype or self.genome

    @property
    def observation_space(self) -> Space | None:
        return self._parts.observation_space

    @property
    def action_space(self) -> Space | None:
        return self._parts.action_space

    @property
    def normalization(self) -> Normalization | None:
        return self._parts.normalization

    @property
    def recipe(self) -> dict[str, Any] | None:
        """The `name`, `env_args` and `max_steps` of the task, if it can be made again from those."""
        return copy.deepcopy(self._parts.recipe)

    @property
    def features(self) -> tuple[str, ...] | None:
        """The names of the inputs, if it was fitted to a dataset."""
        return None if self._parts.schema is None else self._parts.schema.features

    @property
    def targets(self) -> tuple[str, ...] | None:
        return None if self._parts.schema is None else self._parts.schema.targets

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """The labels, in the order of `probabilities`, if it is a classifier."""
        return None if self._parts.schema is None else self._parts.schema.classes or None

    def with_genome(self, genome: Genome) -> "Policy":
        """A policy of another network, with the same spaces, normalization, columns and task.

        An encoding's `genotype` does not stand for the new network, so it is left behind.
        """
        genes_of(genome, "genome", (self.genome.inputs, self.genome.outputs))
        return Policy(**self._parts._replace(genome=genome, genotype=None)._asdict())

    def reset(self) -> None:
        """Clear the recurrent state. Call it at the start of each episode."""
        self._controller.actor.reset()

    def act(self, observation: Any, *, mask: Any = None) -> Any:
        """The action for one observation. A `mask` has a 1 for each legal option, and a 0 for each other."""
        return self._controller.act(observation, mask)

    def forward(self, inputs: ArrayLike) -> Array:
        """The raw outputs for one flat observation, which is normalised first. Advances the recurrent state.

        After a regression they are in the targets' units.
        """
        return self._controller.forward(inputs)

    def predict(self, x: Any) -> Array:
        """A label or a value for each row, or (rows, targets) for several targets.

        The columns of an array go by position, and those of a DataFrame or a mapping by name.
        """
        return prediction.predictions(self._parts, self._network, x)

    def probabilities(self, x: Any) -> Array:
        """Each class's probability, as (rows, classes), for the `x` of `predict`."""
        return prediction.probabilities(self._parts, self._network, x)

    def save(self, path: StrPath) -> None:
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
    """Read the policy in a `champion.json`, a run folder, a saved genome or neat-python's JSON export."""
    with opened_document(path) as document:
        return policy_from_section(document, genome_from_section(document["genome"]))


def as_policy(source: "Policy | Genome | StrPath") -> Policy:
    if isinstance(source, str | os.PathLike):
        return load(source)
    return source if isinstance(source, Policy) else Policy(source)
