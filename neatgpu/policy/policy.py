"""A genome that acts in an environment, or predicts from rows of data."""

import copy
import functools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.errors import UsageError, describe
from neatgpu.genome.document import opened_document, write_document
from neatgpu.genome.genome import (
    Genome,
    genes_of,
    genome_from_section,
    genome_section,
    individual_from_section,
    individual_section,
)
from neatgpu.genome.population import Population
from neatgpu.kernels.cpu.actor import Actor
from neatgpu.kernels.flat import FlatPopulation, actor
from neatgpu.kernels.layout import Array
from neatgpu.policy.batches import outputs_in_chunks
from neatgpu.policy.columns import columns_of, numbers_of
from neatgpu.policy.normalization import Normalization, normalization_section, normalized
from neatgpu.policy.schema import (
    Label,
    Schema,
    class_indices,
    class_probabilities,
    in_target_units,
    schema_from_section,
    schema_section,
)
from neatgpu.policy.spaces import (
    Space,
    action_writer,
    codec_of,
    flat_size,
    observation_reader,
    space_from_section,
    space_section,
)
from neatgpu.storage.files import StrPath

_SPACES = ("observation_space", "action_space")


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
        genes_of(genome, "genome")
        for role, space, size in (
            ("observation", observation_space, genome.inputs),
            ("action", action_space, genome.outputs),
        ):
            if space is not None and flat_size(space, role) != size:
                raise UsageError(f"the {role} space needs {flat_size(space, role)} values, but the genome has {size}")
        if schema is not None and (len(schema.features), schema.outputs) != (genome.inputs, genome.outputs):
            needs = f"the dataset needs {len(schema.features)} inputs and {schema.outputs} outputs"
            raise UsageError(f"{needs}, but the genome has {genome.inputs} and {genome.outputs}")
        self._genome, self._genotype, self._schema = genome, genotype, schema
        self._spaces = observation_space, action_space
        self._normalization = normalization
        self._recipe = None if recipe is None else dict(recipe)
        self._codec = codec_of(genome.inputs, action_space, normalization)
        self._read = observation_reader(observation_space)
        self._write = None if action_space is None else action_writer(action_space)

    def __repr__(self) -> str:
        return f"<Policy of {self._genome!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts from a cleared state."""
        parts = {name: getattr(self, f"_{name}") for name in ("normalization", "recipe", "schema", "genotype")}
        return functools.partial(Policy, **parts), (self._genome, *self._spaces)

    @property
    def genome(self) -> Genome:
        return self._genome

    @property
    def genotype(self) -> Genome:
        """What evolved: under an encoding the genome that stands for the network, and otherwise `genome` itself."""
        return self._genotype or self._genome

    @property
    def observation_space(self) -> Space | None:
        return self._spaces[0]

    @property
    def action_space(self) -> Space | None:
        return self._spaces[1]

    @property
    def normalization(self) -> Normalization | None:
        return self._normalization

    @property
    def recipe(self) -> dict[str, Any] | None:
        """The `name`, `env_args` and `max_steps` of the task, if it can be made again from those."""
        return copy.deepcopy(self._recipe)

    @property
    def features(self) -> tuple[str, ...] | None:
        """The names of the inputs, if it was fitted to a dataset."""
        return None if self._schema is None else self._schema.features

    @property
    def targets(self) -> tuple[str, ...] | None:
        return None if self._schema is None else self._schema.targets

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """The labels, in the order of `probabilities`, if it is a classifier."""
        return None if self._schema is None else self._schema.classes or None

    def reset(self) -> None:
        """Clear the recurrent state. Call it at the start of each episode."""
        self._actor.reset()

    def act(self, observation: Any) -> Any:
        """The action for one observation."""
        self._advance("observation", observation, self._read)
        return self._outputs if self._write is None else self._write(self._actor.action)

    def forward(self, inputs: ArrayLike) -> Array:
        """The raw outputs for one flat observation, which is normalised first. Advances the recurrent state.

        After a regression they are in the targets' units.
        """
        self._advance("inputs", inputs, np.asarray)
        return self._outputs

    def predict(self, x: Any) -> Array:
        """A label or a value for each row, or (rows, targets) for several targets.

        The columns of an array go by position, and those of a DataFrame or a mapping by name.
        """
        outputs = self._outputs_for(x)
        if self.classes:
            labels: Array = np.array(self.classes)[class_indices(outputs)]
            return labels
        values = in_target_units(self._schema, outputs)
        return values[:, 0] if values.shape[1] == 1 else values

    def probabilities(self, x: Any) -> Array:
        """(rows, classes), for the `x` of `predict`."""
        if not self.classes:
            raise UsageError("only a classifier has probabilities, and this policy was not fitted to classes")
        return class_probabilities(self._outputs_for(x))

    def save(self, path: StrPath) -> None:
        write_document(path, policy_sections(self))

    @functools.cached_property
    def _actor(self) -> Actor:
        return actor(self._network, 0, self._codec)

    @property
    def _outputs(self) -> Array:
        return in_target_units(self._schema, self._actor.outputs)

    @functools.cached_property
    def _network(self) -> FlatPopulation:
        return Population([self._genome]).flatten()

    def _outputs_for(self, x: Any) -> Array:
        features = fitted_features(self)
        inputs = normalized(self._normalization, numbers_of("x", columns_of("x", x, features), features))
        outputs = np.empty((len(inputs), self._genome.outputs), np.float32)
        for chunk, part in outputs_in_chunks(self._network, inputs):
            outputs[chunk] = part[0]
        finite = np.isfinite(outputs).all(axis=1)
        if not finite.all():
            raise UsageError(f"the network overflows on row {finite.argmin()} (from 0) of the data")
        return outputs

    def _advance(self, name: str, given: Any, read: Any) -> None:
        try:
            flat = read(given)
        except (ValueError, TypeError, KeyError, IndexError):
            flat = np.array(None)
        if flat.dtype.kind not in "biuf":
            raise UsageError(f"{name} must be numbers in the form that the task gives them, got {describe(given)}")
        if flat.shape != (self._genome.inputs,):
            raise UsageError(f"{name} must have shape ({self._genome.inputs},), got {flat.shape}")
        self._actor.step(flat)


def policy_on(network: Actor, genome: Genome) -> Policy:
    """A policy without spaces whose network is already flat."""
    policy = Policy(genome)
    vars(policy)["_actor"] = network
    return policy


def with_recipe(policy: Policy, recipe: Mapping[str, Any] | None) -> Policy:
    """For a policy that has just been made, which it changes."""
    policy._recipe = None if recipe is None else dict(recipe)
    return policy


def with_genotype(policy: Policy, genotype: Genome) -> Policy:
    """For a policy that has just been made, which it changes."""
    policy._genotype = genotype
    return policy


def schema_of(policy: Policy) -> Schema | None:
    return policy._schema


def fitted_features(policy: Policy) -> tuple[str, ...]:
    if policy.features is None:
        raise UsageError("this policy was not fitted to a dataset, so it has nothing to predict")
    return policy.features


def policy_sections(policy: Policy) -> dict[str, Any]:
    parts: dict[str, tuple[Any, Any]] = {
        "observation_space": (policy.observation_space, space_section),
        "action_space": (policy.action_space, space_section),
        "normalization": (policy.normalization, normalization_section),
        "dataset": (schema_of(policy), schema_section),
        "recipe": (policy.recipe, dict),
        "genome": (policy.genome, genome_section),
        "genotype": (policy._genotype, individual_section),
    }
    return {name: write(part) for name, (part, write) in parts.items() if part is not None}


def policy_from_sections(sections: dict[str, Any], genome: Genome) -> Policy:
    spaces = (space_from_section(sections[name]) if name in sections else None for name in _SPACES)
    normalization = Normalization(**sections["normalization"]) if "normalization" in sections else None
    schema = schema_from_section(sections["dataset"]) if "dataset" in sections else None
    genotype = individual_from_section(sections["genotype"]) if "genotype" in sections else None
    recipe = sections.get("recipe")
    return Policy(genome, *spaces, normalization=normalization, recipe=recipe, schema=schema, genotype=genotype)


def load(path: StrPath) -> Policy:
    """The policy in a `champion.json`, a run folder, a saved genome or neat-python's JSON export."""
    with opened_document(path) as document:
        return policy_from_sections(document, genome_from_section(document["genome"]))


def as_policy(source: "Policy | Genome | StrPath") -> Policy:
    if isinstance(source, str | os.PathLike):
        return load(source)
    return source if isinstance(source, Policy) else Policy(source)
