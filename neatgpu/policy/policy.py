"""A genome that acts in an environment."""

import copy
import functools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.config.files import StrPath
from neatgpu.errors import UsageError, describe
from neatgpu.genome.document import opened_document, write_document
from neatgpu.genome.genome import Genome, genes_of, genome_from_section, genome_section
from neatgpu.genome.population import Population
from neatgpu.kernels.cpu.actor import Actor
from neatgpu.kernels.flat import actor
from neatgpu.kernels.layout import Array
from neatgpu.policy.normalization import Normalization, normalization_section
from neatgpu.policy.spaces import (
    Space,
    action_writer,
    codec_of,
    flat_size,
    observation_reader,
    space_from_section,
    space_section,
)

_SPACES = ("observation_space", "action_space")


class Policy:
    """A genome, with what turns observations into its inputs and its outputs into actions.

    Without spaces, `act` takes and gives plain vectors. `recipe` records where the genome evolved.
    """

    def __init__(
        self,
        genome: Genome,
        observation_space: Space | None = None,
        action_space: Space | None = None,
        *,
        normalization: Normalization | None = None,
        recipe: Mapping[str, Any] | None = None,
    ) -> None:
        genes_of(genome, "genome")
        for role, space, size in (
            ("observation", observation_space, genome.inputs),
            ("action", action_space, genome.outputs),
        ):
            if space is not None and flat_size(space, role) != size:
                raise UsageError(f"the {role} space needs {flat_size(space, role)} values, but the genome has {size}")
        self._genome = genome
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
        rebuild = functools.partial(Policy, normalization=self._normalization, recipe=self._recipe)
        return rebuild, (self._genome, *self._spaces)

    @property
    def genome(self) -> Genome:
        return self._genome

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

    def reset(self) -> None:
        """Clear the recurrent state. Call it at the start of each episode."""
        self._actor.reset()

    def act(self, observation: Any) -> Any:
        """The action for one observation."""
        self._advance("observation", observation, self._read)
        return self._actor.outputs if self._write is None else self._write(self._actor.action)

    def forward(self, inputs: ArrayLike) -> Array:
        """The raw outputs for one flat observation, which is normalised first. Advances the recurrent state."""
        self._advance("inputs", inputs, np.asarray)
        return self._actor.outputs

    def save(self, path: StrPath) -> None:
        write_document(path, policy_sections(self))

    @functools.cached_property
    def _actor(self) -> Actor:
        return actor(Population([self._genome]).flatten(), 0, self._codec)

    def _advance(self, name: str, given: Any, read: Any) -> None:
        try:
            flat = read(given)
        except (ValueError, TypeError, KeyError, IndexError):
            flat = np.array(None)
        if flat.dtype.kind not in "biuf":
            raise UsageError(f"{name} must be numbers in the form that the task gives them, got {describe(given)}")
        if flat.shape != (self._genome.inputs,):
            raise UsageError(f"{name} must have shape ({self._genome.inputs},), got {flat.shape}")
        self._actor.observation[:] = flat
        self._actor.step()


def policy_on(network: Actor, genome: Genome) -> Policy:
    """A policy without spaces whose network is already flat."""
    policy = Policy(genome)
    vars(policy)["_actor"] = network
    return policy


def policy_sections(policy: Policy) -> dict[str, Any]:
    parts: dict[str, tuple[Any, Any]] = {
        "observation_space": (policy.observation_space, space_section),
        "action_space": (policy.action_space, space_section),
        "normalization": (policy.normalization, normalization_section),
        "recipe": (policy.recipe, dict),
        "genome": (policy.genome, genome_section),
    }
    return {name: write(part) for name, (part, write) in parts.items() if part is not None}


def policy_from_sections(sections: dict[str, Any], genome: Genome) -> Policy:
    spaces = (space_from_section(sections[name]) if name in sections else None for name in _SPACES)
    normalization = Normalization(**sections["normalization"]) if "normalization" in sections else None
    return Policy(genome, *spaces, normalization=normalization, recipe=sections.get("recipe"))


def load(path: StrPath) -> Policy:
    """The policy in a `champion.json`, a run folder, a saved genome or neat-python's JSON export."""
    with opened_document(path) as document:
        return policy_from_sections(document, genome_from_section(document["genome"]))


def as_policy(source: "Policy | Genome | StrPath") -> Policy:
    if isinstance(source, str | os.PathLike):
        return load(source)
    return source if isinstance(source, Policy) else Policy(source)
