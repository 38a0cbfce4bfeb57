"""Frozen settings sections that check their own types and ranges."""

import dataclasses
import functools
import math
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, Self, TypeVar

import numpy as np

from neatgpu.config.frozen import EMPTY, FrozenDict
from neatgpu.errors import UsageError, describe, is_number, nearest
from neatgpu.storage.toml import MAX_DEPTH

T = TypeVar("T")
LARGEST_VALUE = 1e30  # leaves room in float32
_MISMATCH = object()
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a finite number", str: "a name"}


class SettingError(UsageError):
    """A refused value. Enclosing sections lengthen the key as the error passes through them."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"setting {self.key} {self.problem}"


def bounded(default: T, low: float, high: float = 2**63 - 1) -> T:
    """A numeric field that must lie from `low` to `high`."""
    return dataclasses.field(default=default, metadata={"range": (low, high)})


def probability(default: float) -> float:
    return bounded(default, 0, 1)


Tables = FrozenDict[FrozenDict[Any]]


def tables(like: "type[Section]") -> Tables:
    """A field of tables under names of the user's. Each holds only the keys of a `like` section that it changes."""
    return dataclasses.field(default=EMPTY, metadata={"like": like})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Section:
    """A table of settings. A nested section may be given as a dict of changes to its defaults."""

    def __new__(cls, **values: Any) -> Self:
        for key in values.keys() - _field_types(cls).keys():
            raise cls._unknown(key)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = _checked(field, _field_types(type(self))[field.name], getattr(self, field.name))
            object.__setattr__(self, field.name, value)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with `changes` applied. Keys are nested (`{"genome": {"hidden": 2}}`) or dotted."""
        leaves = dict(dotted(changes))
        for key in leaves.keys() - set(self._keys()):
            if not isinstance(getattr(self, key.partition(".")[0], None), FrozenDict):
                raise self._unknown(key)
        direct: dict[str, Any] = {}
        nested: dict[str, dict[str, Any]] = {}
        for key, value in leaves.items():
            name, dot, rest = key.partition(".")
            if dot:
                nested.setdefault(name, {})[rest] = value
            else:
                direct[name] = value
        for name, values in nested.items():
            child = getattr(self, name)
            direct[name] = (
                _updated_child(name, child, values) if isinstance(child, Section) else dict(dotted(child)) | values
            )
        return dataclasses.replace(self, **direct)

    @classmethod
    def _keys(cls) -> Iterator[str]:
        for name, kind in _field_types(cls).items():
            yield from (f"{name}.{key}" for key in kind._keys()) if _is_section(kind) else [name]

    @classmethod
    def _unknown(cls, key: str) -> SettingError:
        keys = list(cls._keys())
        last = key.rpartition(".")[2]
        misplaced = [known for known in keys if known.endswith(f".{last}") or known == last]
        inside = [known for known in keys if known.startswith(f"{key}.")]
        shown = key if len(key) <= 100 else describe(key)
        return SettingError(
            shown, f"does not exist; the nearest valid key is {nearest(key, inside or misplaced or keys)}"
        )


_field_types: Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)


def differences(old: Section, new: Section) -> dict[str, Any]:
    """The settings of `new` that differ from `old`, by dotted key."""
    before = dict(dotted(dataclasses.asdict(old)))
    return {key: value for key, value in dotted(dataclasses.asdict(new)) if value != before.get(key)}


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def dotted(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Section):
            value = dataclasses.asdict(value)
        if isinstance(value, Mapping) and prefix.count(".") < MAX_DEPTH:
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _updated_child(name: str, child: Any, changes: Mapping[str, Any]) -> Any:
    try:
        return child.updated(changes)
    except SettingError as error:
        raise SettingError(f"{name}.{error.key}", error.problem) from None


def _checked_tables(name: str, like: type[Section], given: object) -> Tables:
    if not isinstance(given, Mapping):
        raise SettingError(name, f"must be a table of settings for each name, got {describe(given)}")
    checked: dict[str, dict[str, object]] = {}
    fields = {field.name: field for field in dataclasses.fields(like)}
    for path, value in dotted(given):
        table, dot, key = path.partition(".")
        if not dot:
            raise SettingError(f"{name}.{table}", f"must be a table of settings, got {describe(value)}")
        try:
            if key not in fields:
                raise like._unknown(key)
            checked.setdefault(table, {})[key] = _checked(fields[key], _field_types(like)[key], value)
        except SettingError as error:
            raise SettingError(f"{name}.{table}.{error.key}", error.problem) from None
    return FrozenDict({table: FrozenDict(values) for table, values in checked.items()})


def _checked(field: dataclasses.Field[Any], kind: Any, given: object) -> object:
    if "like" in field.metadata:
        return _checked_tables(field.name, field.metadata["like"], given)
    if _is_section(kind) and isinstance(given, Mapping):
        return _updated_child(field.name, field.default, given)
    value = _converted(kind, given)
    if value is _MISMATCH:
        raise SettingError(field.name, f"must be {_expectation(kind)}, got {describe(given)}")
    if "range" in field.metadata and value is not None:
        low, high = field.metadata["range"]
        if not low <= value <= high:
            bound = f"at least {low}" if value < low else f"at most {high:,}"
            raise SettingError(field.name, f"must be {bound}, got {describe(given)}")
    return value


def _converted(kind: Any, value: Any) -> Any:
    """`value` in the plain form of `kind`, or `_MISMATCH`."""
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        if types.NoneType in options and isinstance(value, str) and value == "none":
            return None  # TOML has no null
        candidates = (_converted(option, value) for option in options)
        return next((candidate for candidate in candidates if candidate is not _MISMATCH), _MISMATCH)
    if origin is Literal:
        return value if isinstance(value, str) and value in options else _MISMATCH
    if origin is tuple:
        listed = value.tolist() if isinstance(value, np.ndarray) else value
        items = tuple(_converted(options[0], item) for item in listed) if isinstance(listed, list | tuple) else None
        return _MISMATCH if items is None or any(item is _MISMATCH for item in items) else items
    if kind in (int, float):
        return _number(kind, value)
    return value if isinstance(value, kind) else _MISMATCH


def _number(kind: type, value: Any) -> object:
    if not is_number(value, below=1e300):
        return _MISMATCH
    return kind(value) if kind is float or math.floor(value) == value else _MISMATCH


def _expectation(kind: Any) -> str:
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return " or ".join(_expectation(option) for option in options)
    if origin is Literal:
        return " or ".join(f'"{option}"' for option in options)
    if origin is tuple:
        return "a list of names" if options[0] is str else f"a list, each {_expectation(options[0])}"
    return '"none"' if kind is types.NoneType else _TYPE_NAMES.get(kind, "a table of settings")
