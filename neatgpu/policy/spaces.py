"""How Gymnasium's spaces meet a network's inputs and outputs."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.episodes import CHOICE, HEAD, RANGE, SWITCH, Codec
from neatgpu.kernels.layout import Array
from neatgpu.policy.normalization import Normalization, limit_of, require_entries, scale_of

Space = spaces.Space[Any]
_Leaf = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def _leaves(space: Space, role: str) -> Iterator[_Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces:
            yield from _leaves(part, role)
    elif isinstance(space, _Leaf):
        yield space
    else:
        raise UsageError(
            f"the {role} space {type(space).__name__} is not supported; "
            "use Box, Discrete, MultiDiscrete, MultiBinary, or a Dict or Tuple of those"
        )


def flat_size(space: Space, role: str) -> int:
    """The inputs or outputs that a space needs: one for each number, and one for each option of a choice."""
    return sum(spaces.flatdim(leaf) for leaf in _leaves(space, role))


def observation_reader(space: Space | None) -> Callable[[Any], Any]:
    """A function from an observation to its flat vector."""
    if space is None or isinstance(space, spaces.Box):
        return np.ravel if space is not None and len(space.shape) != 1 else np.asarray
    return lambda observation: spaces.flatten(space, observation)


def codec_of(inputs: int, action_space: Space | None, *normalizations: Normalization | None) -> Codec:
    """The codec with one normalization for all networks, or with one for each."""
    heads = np.zeros(0, HEAD) if action_space is None else heads_of(action_space)
    rows = {each: _scaling(inputs, each) for each in set(normalizations)}
    mean, scale, limit = map(np.array, zip(*(rows[each] for each in normalizations), strict=True))
    return Codec(mean, scale, limit, heads)


def _scaling(inputs: int, normalization: Normalization | None) -> tuple[Array, Array, float]:
    if normalization is None:
        return np.zeros(inputs), np.ones(inputs), math.inf
    require_entries(normalization, inputs)
    return normalization.mean, scale_of(normalization), limit_of(normalization)


def heads_of(space: Space) -> Array:
    heads = np.concatenate([leaf_heads(leaf) for leaf in _leaves(space, "action")])
    heads["first"] = np.cumsum(heads["count"]) - heads["count"]
    return heads


def whole_ranges(space: Space) -> list[bool]:
    """For each number of an action, whether it comes from a Box of integers, and so is rounded."""
    return [
        isinstance(leaf, spaces.Box) and np.dtype(leaf.dtype).kind != "f"
        for leaf in _leaves(space, "action")
        for _ in range(math.prod(leaf.shape or ()))
    ]


def leaf_heads(space: _Leaf) -> Array:
    heads = np.zeros(math.prod(space.shape or ()), HEAD)
    if isinstance(space, spaces.MultiBinary):
        heads["kind"], heads["count"] = SWITCH, 1
    elif isinstance(space, spaces.Box):
        low, high, bounded = _range_of(space)
        lower, upper = np.where(bounded, low, -1.0), np.where(bounded, high, 1.0)
        heads["kind"], heads["count"], heads["low"], heads["high"] = RANGE, 1, low, high
        heads["centre"], heads["radius"] = np.clip((lower + upper) / 2, low, high), (upper - lower) / 2
    else:
        options = space.n if isinstance(space, spaces.Discrete) else space.nvec
        heads["kind"], heads["count"], heads["centre"] = CHOICE, np.ravel(options), np.ravel(space.start)
    return heads


def _range_of(space: spaces.Box) -> tuple[Array, Array, Array]:
    """The bounds to clip to, and whether both are meant. Those at the end of a wide type's range say "none"."""
    low, high = space.low.ravel().astype(np.float64), space.high.ravel().astype(np.float64)
    dtype, end = np.dtype(space.dtype), 1e38
    if dtype.kind in "iu" and dtype.itemsize >= 4:
        end = np.iinfo(dtype.name).max * (1 - 2.0**-24)  # even in float32 this does not round to beyond the type
        low, high = low.clip(-end, end), high.clip(-end, end)
    return low, high, (np.abs(low) < end) & (np.abs(high) < end)


def action_writer(space: Space) -> Callable[[Array], Any]:
    """A function from the numbers that the heads give to a new action of the space's own type."""
    if isinstance(space, spaces.Discrete):
        return lambda numbers: int(numbers.item())
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = list(space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces)
        ends = np.cumsum([0, *(len(heads_of(part)) for part in parts)]).tolist()
        writers = list(zip(map(action_writer, parts), map(slice, ends, ends[1:]), strict=True))
        if isinstance(space, spaces.Tuple):
            return lambda numbers: tuple(write(numbers[own]) for write, own in writers)
        keyed = dict(zip(space.spaces, writers, strict=True))
        return lambda numbers: {key: write(numbers[own]) for key, (write, own) in keyed.items()}
    shape, dtype = space.shape or (), np.dtype(space.dtype)
    if dtype.kind == "f" and len(shape) == 1:
        return lambda numbers: numbers.astype(dtype)
    if dtype.kind == "f":
        return lambda numbers: numbers.astype(dtype).reshape(shape)
    return lambda numbers: np.rint(numbers).astype(dtype).reshape(shape)


def space_section(space: Space) -> dict[str, Any]:
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "spaces": [[key, space_section(part)] for key, part in space.spaces.items()]}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "spaces": [space_section(part) for part in space.spaces]}
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start), "dtype": str(space.dtype)}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
    dtype = np.dtype(space.dtype).name
    if isinstance(space, spaces.MultiDiscrete):
        return {"type": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist(), "dtype": dtype}
    assert isinstance(space, spaces.Box)
    low, high = (
        np.where(np.isfinite(bound), bound.astype(object), np.array(None)).tolist() for bound in (space.low, space.high)
    )
    return {"type": "Box", "low": low, "high": high, "dtype": dtype}


def space_from_section(section: dict[str, Any]) -> Space:
    match section["type"]:
        case "Dict":
            return spaces.Dict([(key, space_from_section(part)) for key, part in section["spaces"]])
        case "Tuple":
            return spaces.Tuple([space_from_section(part) for part in section["spaces"]])
        case "Discrete":
            return spaces.Discrete(section["n"], start=section["start"], dtype=section["dtype"])
        case "MultiBinary":
            return spaces.MultiBinary(section["n"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(section["nvec"], dtype=section["dtype"], start=section["start"])
        case "Box":
            low, high = (_bound(section, side, none) for side, none in (("low", -np.inf), ("high", np.inf)))
            return spaces.Box(low, high, dtype=section["dtype"])
    raise UsageError(f"unknown space type {describe(section['type'])}")


def _bound(section: dict[str, Any], side: str, unbounded: float) -> Array:
    """One side of a stored Box. JSON has no infinity, so null stands for it."""
    values = np.array(section[side], object)
    return np.where(np.equal(values, np.array(None)), unbounded, values).astype(section["dtype"])
