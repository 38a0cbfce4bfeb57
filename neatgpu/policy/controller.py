"""Stepping a policy's network through observations, one at a time."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.cpu.actor import Actor
from neatgpu.kernels.layout import Array
from neatgpu.policy.masks import Masking
from neatgpu.policy.parts import PolicyParts
from neatgpu.policy.schema import in_target_units
from neatgpu.policy.spaces import action_writer, observation_reader


class Controller:
    """A network with its recurrent state, which takes and gives values in the form of a policy's spaces."""

    def __init__(self, parts: PolicyParts, actor: Actor) -> None:
        self.actor, self._schema, self._action_space = actor, parts.schema, parts.action_space
        self._read = observation_reader(parts.observation_space)
        self._write = None if parts.action_space is None else action_writer(parts.action_space)

    def act(self, observation: Any, mask: object = None) -> Any:
        allowed = None if mask is None else self._allowed(mask)
        self._step("observation", observation, self._read)
        if allowed is not None:
            self._masking.restrict(self.actor, allowed)
        if self._write is None:
            return in_target_units(self._schema, self.actor.outputs)
        return self._write(self.actor.action)

    def forward(self, inputs: ArrayLike) -> Array:
        self._step("inputs", inputs, np.asarray)
        return in_target_units(self._schema, self.actor.outputs)

    @functools.cached_property
    def _masking(self) -> Masking:
        masking = None if self._action_space is None else Masking(self._action_space)
        if masking is None or not masking.has_choices:
            raise UsageError(f"a mask needs an action space with choices, and this policy's is {self._action_space}")
        return masking

    def _allowed(self, mask: object) -> Array:
        return self._masking.allowed(mask, "mask")

    def _step(self, name: str, given: object, read: Callable[[Any], Array]) -> None:
        try:
            flat = read(given)
        except (ValueError, TypeError, KeyError, IndexError):
            flat = np.array(None)
        if flat.dtype.kind not in "biuf":
            raise UsageError(f"{name} must be numbers in the form that the task gives them, got {describe(given)}")
        if flat.shape != (self.actor.inputs,):
            raise UsageError(f"{name} must have shape ({self.actor.inputs},), got {flat.shape}")
        self.actor.step(flat)
