"""Action masks: which options of a choice are legal."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.array_coding import masked
from neatgpu.kernels.cpu.actor import Actor
from neatgpu.kernels.episodes import CHOICE
from neatgpu.kernels.layout import Array
from neatgpu.policy.spaces import Space, flat_size, heads_of

MASK_KEY = "action_mask"  # of an environment's info


class Masking:
    """Keeps the actions of a space to what a mask allows. Only choices have options to forbid."""

    def __init__(self, space: Space) -> None:
        self._space, heads = space, heads_of(space)
        self._choices = [
            (i, slice(first, first + count), centre)
            for i, (kind, first, count, centre) in enumerate(heads[["kind", "first", "count", "centre"]].tolist())
            if kind == CHOICE
        ]
        self.has_choices = bool(self._choices)
        self.unmaskable: Array = np.repeat(heads["kind"] != CHOICE, heads["count"])  # for each output

    def allowed(self, mask: object, name: str = f'info["{MASK_KEY}"]') -> Array:
        """A truth value for each output, from a mask that is flat already, or as `Space.sample` takes it."""
        try:
            flat = _flattened(self._space, mask)
        except (ValueError, TypeError, LookupError):
            expected = f"a 0 or 1 for each of the {len(self.unmaskable)} outputs of {self._space}"
            raise UsageError(f"{name} must have {expected}, got {describe(mask)}") from None
        allowed: Array = (flat != 0) | self.unmaskable
        return allowed

    def allowed_by(self, info: object) -> Array | None:
        """What an environment's info allows, or None if it has no mask."""
        mask = info.get(MASK_KEY) if self.has_choices and isinstance(info, dict) else None
        return None if mask is None else self.allowed(mask)

    def restrict(self, actor: Actor, allowed: Array) -> None:
        """After a step, choose again among the allowed options. Where there is none, the first is taken."""
        outputs = masked(actor.outputs, allowed)
        for head, options, first_action in self._choices:
            actor.action[head] = first_action + outputs[options].argmax()


def _flattened(space: Space, mask: Any) -> Array:
    if isinstance(mask, np.ndarray) and isinstance(space, spaces.Discrete):  # the usual case, which must be quick
        return _numbers(mask, int(space.n))
    size = flat_size(space, "action")
    if mask is None or isinstance(space, spaces.Box | spaces.MultiBinary):
        return np.ones(size)
    if isinstance(space, spaces.Dict) and isinstance(mask, Mapping):
        return np.concatenate([_flattened(part, mask[key]) for key, part in space.spaces.items()])
    if isinstance(space, spaces.Tuple) and not all(map(np.isscalar, mask)):
        return np.concatenate([_flattened(*pair) for pair in zip(space.spaces, mask, strict=True)])
    return _numbers(_end_to_end(mask), size)


def _end_to_end(mask: Any) -> Array:
    """A `MultiDiscrete` has a tuple of masks, which may differ in length."""
    return np.concatenate([_end_to_end(part) for part in mask]) if isinstance(mask, tuple | list) else np.ravel(mask)


def _numbers(mask: Array, size: int) -> Array:
    if mask.dtype.kind not in "biuf":
        raise TypeError
    return mask.reshape(size)
