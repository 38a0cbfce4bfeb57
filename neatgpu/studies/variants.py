"""A study's variants: their settings, and the user's own code in them."""

import dataclasses
import functools
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from neatgpu.api.setup import layered_config, preset_for
from neatgpu.config.settings import CUSTOM_SEARCH, Config, ConfigLike, changed_config
from neatgpu.encoding.encoding import Encoding
from neatgpu.errors import UsageError, describe
from neatgpu.evolution.offspring import Hooks
from neatgpu.search.contract import Search
from neatgpu.search.registry import with_search_named
from neatgpu.tasks.resolve import TaskLike

ONLY_VARIANT = "base"
_SECTIONS = {field.name for field in dataclasses.fields(Config)}


class Variant(NamedTuple):
    """What a variant's runs give to `evolve`."""

    config: Config
    code: dict[str, Any]  # the hooks, search and encoding, by their arguments' names

    @property
    def code_names(self) -> dict[str, str]:
        """What a folder keeps of the code. The search's name is among the settings."""
        return {role: _name_of(own) for role, own in self.code.items() if role != "search"}


def variants_of(
    task: TaskLike, config: ConfigLike, variants: Mapping[str, ConfigLike] | None, search: Search | None
) -> dict[str, Variant]:
    """The variants that the arguments of `study` stand for, by name."""
    if variants is not None and not (isinstance(variants, Mapping) and variants):
        raise UsageError(f"variants must be a dict from names to changes of the settings, got {describe(variants)}")

    @functools.cache  # the config may be a pipe, which can be read only once
    def base_on(preset: str) -> Config:
        return with_search_named(layered_config(task, config, presets=preset), search)

    base = base_on(preset_for(task, config))

    def variant(given: ConfigLike) -> Variant:
        start, changes, code = _parts(given)
        if isinstance(start, Config) and not isinstance(config, Config):  # it takes the preset's place
            own = changed_config(start, config)
        else:
            own = changed_config(base_on(preset_for(task, config, start, changes)), start)
        own = with_search_named(own.updated(changes), code.get("search"))
        if search is not None and "search" not in code and own.search.startswith(CUSTOM_SEARCH):
            if own.search != base.search:
                raise UsageError(f"it names the search {own.search!r}, but search= is {search.name!r}")
            code["search"] = search
        return Variant(own.updated({"seed": None}), code)

    found = {}
    for name, given in (variants or {ONLY_VARIANT: None}).items():
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise UsageError(f"a variant's name must be one line of text, got {describe(name)}")
        try:
            found[name] = variant(given)
        except UsageError as error:
            raise UsageError(f"variant {describe(name)}: {error}") from None
    if search is not None and all(own.code.get("search") is not search for own in found.values()):
        advice = "a whole Config names its own search, so give a variant as a dict of changes"
        raise UsageError(f"no variant runs the search {search.name!r}; {advice}")
    return found


def comparable(arguments: object) -> Any:
    """Arguments as JSON can compare them. Of an object that text cannot hold, only the type is checked."""

    def plain(value: object) -> object:
        return value.tolist() if isinstance(value, np.generic | np.ndarray) else type(value).__name__

    return json.loads(json.dumps(arguments, default=plain, skipkeys=True), parse_constant=str)


def _parts(given: ConfigLike) -> tuple[ConfigLike, dict[str, Any], dict[str, Any]]:
    """A variant's `Config` or file, its changes to that, and its code."""
    if not isinstance(given, Mapping):
        return given, {}, {}
    code = {key: value for key, value in given.items() if _is_code(key, value)}
    changes = {key: value for key, value in given.items() if key not in code}
    for role in code.keys() & Hooks._fields:
        if not callable(code[role]):
            raise UsageError(f"{role} must be a function, got {describe(code[role])}")
    if "encoding" in code and not isinstance(code["encoding"], Encoding):
        raise UsageError(f"encoding must be a name or an instance of ng.Encoding, got {describe(code['encoding'])}")
    return changes.pop("config", None), changes, code


def _is_code(key: str, value: object) -> bool:
    """Most of these keys are settings too, so the value decides."""
    if key in Hooks._fields:
        return callable(value) or key not in _SECTIONS
    return key in ("search", "encoding") and not isinstance(value, str)


def _name_of(own: object) -> str:
    if isinstance(own, functools.partial):
        named = (f"{key}={value}" for key, value in sorted(comparable(own.keywords).items()))
        return f"{_name_of(own.func)}({', '.join([*map(str, comparable(own.args)), *named])})"
    return getattr(own, "__name__", type(own).__name__)
