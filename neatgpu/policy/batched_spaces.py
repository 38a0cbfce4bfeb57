"""Spaces as a vector environment has them, with a first axis for its lanes, in arrays of either device."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from neatgpu.errors import UsageError, quantity
from neatgpu.kernels.devices import array_module, to_device
from neatgpu.kernels.dlpack import taken
from neatgpu.kernels.layout import Array
from neatgpu.policy.spaces import Space, leaf_heads


def parts_of(space: Space, value: Any) -> Iterator[tuple[Any, Any]]:
    """Each innermost space, with its part of the value."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from parts_of(part, value[key])
    else:
        yield space, value


def batch_reader(space: Space, lanes: int, device: str) -> Callable[[Any], Any]:
    """A function from the observations of all lanes to (lanes, inputs), flattened as Gymnasium does it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        readers = [(key, batch_reader(part, lanes, device)) for key, part in parts]
        return lambda batch: _side_by_side([read(batch[key]) for key, read in readers])

    def rows(batch: Any) -> Any:
        array = taken(batch, device)
        if array.shape[:1] != (lanes,) or array.size != lanes * math.prod(space.shape or ()):
            raise UsageError(
                f"the environment gave observations of shape {array.shape} for {quantity(lanes, 'lane')} of {space}"
            )
        return array.reshape(lanes, -1)

    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return rows
    heads = leaf_heads(space)
    columns = to_device(np.repeat(np.arange(len(heads)), heads["count"]), device)
    options = to_device(np.concatenate([head["centre"] + np.arange(head["count"]) for head in heads]), device)
    return lambda batch: rows(batch)[:, columns] == options


def _side_by_side(tables: list[Any]) -> Any:
    return array_module(tables[0]).concatenate([table.astype(np.float64) for table in tables], axis=1)


def batch_of_actions(space: Space, numbers: Array, give: Callable[[Any], Any]) -> Any:
    """Turn (lanes, heads) into new arrays of the space's own types, each of which goes through `give`."""
    first = 0

    def next_part(part: Space) -> Any:
        nonlocal first
        if isinstance(part, spaces.Dict):
            return {key: next_part(each) for key, each in part.spaces.items()}
        if isinstance(part, spaces.Tuple):
            return tuple(map(next_part, part.spaces))
        shape, dtype = part.shape or (), np.dtype(part.dtype)
        own = numbers[:, first : first + math.prod(shape)]
        first += math.prod(shape)
        rounded = own if dtype.kind == "f" else array_module(own).rint(own)
        return give(rounded.astype(dtype, order="C").reshape(len(numbers), *shape))

    return next_part(space)
