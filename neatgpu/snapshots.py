"""A search's state as plain data: copied after each generation, and stored in an archive exactly as it was."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neatgpu.config.settings import Config, config_from_section, config_section
from neatgpu.errors import UsageError
from neatgpu.genome.genome import Genome, individual_from_section, individual_section
from neatgpu.genome.population import Population, population_from_section, population_section
from neatgpu.kernels.devices import is_gpu_array, to_host
from neatgpu.policy.normalization import Normalization, normalization_section
from neatgpu.storage.migrations import Section

PlainState = dict[str, Any]


class _Kind(NamedTuple):
    """One of our immutable classes that a state may hold."""

    type: type
    write: Callable[[Any], Section]
    read: Callable[[Section], Any]


_KINDS = {
    "config": _Kind(Config, config_section, config_from_section),
    "genome": _Kind(Genome, individual_section, individual_from_section),
    "normalization": _Kind(Normalization, normalization_section, lambda section: Normalization(**section)),
    "population": _Kind(Population, population_section, partial(population_from_section, in_checkpoint=True)),
}
_OURS = tuple(kind.type for kind in _KINDS.values())
_IMMUTABLE = frozenset([type(None), bool, int, float, str, bytes, *_OURS])
_PLAIN_DATA = (
    "None, numbers, text, bytes, arrays of numbers, lists, tuples and dicts of those, "
    "and ng.Genome, ng.Population, ng.Normalization and ng.Config"
)


class _NotPlainError(Exception):
    def __init__(self, value: object) -> None:
        self.value, self.path = value, ""


def snapshot(state: PlainState, owner: str) -> PlainState:
    """A copy that later changes to `state` cannot reach, or an error that says which part is not plain data."""
    try:
        copied: PlainState = _copied(state)
    except _NotPlainError as error:
        kind = type(error.value).__name__ + (f" of {error.value.dtype}" if hasattr(error.value, "dtype") else "")
        advice = "; draw from context.rng, which has no state to save" * isinstance(error.value, np.random.Generator)
        raise UsageError(
            f"{owner}{error.path} has the type {kind}, but a state holds only {_PLAIN_DATA}{advice}"
        ) from None
    except RecursionError:
        raise UsageError(f"{owner} contains itself, so it cannot be saved") from None
    return copied


def _copied(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {_copied(key): _copied_item(key, item) for key, item in value.items()}
    if kind is list or kind is tuple:
        return kind([item if type(item) in _IMMUTABLE else _copied_item(i, item) for i, item in enumerate(value)])
    if kind in _IMMUTABLE:
        return value
    if (kind is np.ndarray or isinstance(value, np.generic) or is_gpu_array(value)) and value.dtype.kind in "biufc":
        return value.copy()
    if isinstance(value, _OURS):
        return value
    raise _NotPlainError(value)


def _copied_item(key: object, value: object) -> Any:
    try:
        return value if type(value) in _IMMUTABLE else _copied(value)
    except _NotPlainError as error:
        error.path = f"[{key!r}]{error.path}"
        raise


class ObjectTable:
    """Turns snapshots into what an archive holds, and back. Each of our objects is stored once, in `sections`."""

    def __init__(self, sections: list[Section] | None = None) -> None:
        self.sections = sections or []
        self._objects: dict[int, object] = {}  # by their place among the sections
        self._places: dict[int, int] = {}  # by the objects' ids

    def stored(self, value: Any) -> Any:
        if isinstance(value, _OURS):
            return {"$object": self._place_of(value)}
        if isinstance(value, dict):
            if all(isinstance(key, str) and not key.startswith("$") for key in value):
                return {key: self.stored(item) for key, item in value.items()}
            return {"$pairs": [[self.stored(key), self.stored(item)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            items = list(map(self.stored, value))
            return items if isinstance(value, list) else {"$tuple": items}
        if isinstance(value, np.generic):
            return {"$scalar": np.array(value)}
        return {"$bytes": np.frombuffer(value, np.uint8)} if isinstance(value, bytes) else to_host(value)

    def loaded(self, stored: Any) -> Any:
        match stored:
            case {"$object": place}:
                return self._object_at(place)
            case {"$pairs": pairs}:
                return {self.loaded(key): self.loaded(item) for key, item in pairs}
            case {"$tuple": items}:
                return tuple(map(self.loaded, items))
            case {"$scalar": array}:
                return array[()]
            case {"$bytes": array}:
                return array.tobytes()
            case dict():
                return {key: self.loaded(item) for key, item in stored.items()}
        return list(map(self.loaded, stored)) if isinstance(stored, list) else stored

    def _place_of(self, value: object) -> int:
        if id(value) not in self._places:
            name = next(name for name, kind in _KINDS.items() if isinstance(value, kind.type))
            self._places[id(value)], self._objects[len(self.sections)] = len(self.sections), value
            self.sections.append({name: _KINDS[name].write(value)})
        return self._places[id(value)]

    def _object_at(self, place: int) -> object:
        if place not in self._objects:
            ((name, section),) = self.sections[place].items()
            self._objects[place] = _KINDS[name].read(section)
        return self._objects[place]


class UnreadObjects(ObjectTable):
    """Loads a state with each of our objects left as its stored section."""

    def _object_at(self, place: int) -> object:
        return next(iter(self.sections[place].values()))
