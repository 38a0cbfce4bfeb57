"""What a `Config` remembers of the preset that it grew from. It is no setting, so it is not compared or stored."""

from collections.abc import Mapping
from typing import Any, TypeVar

from neatgpu.config.schema import Section, dotted

_Settings = TypeVar("_Settings", bound=Section)
_TARGET_OWNER = "_target_owner"  # only the descendants of a preset have this attribute


def from_preset(config: _Settings, target_owner: str | None) -> _Settings:
    """Mark new settings as a preset's. `target_owner` is the task for which the preset has set `limits.stop_at`."""
    vars(config)[_TARGET_OWNER] = target_owner
    return config


def is_from_preset(config: Section) -> bool:
    return _TARGET_OWNER in vars(config)


def target_owner(config: Section) -> str | None:
    """The task whose preset has given `limits.stop_at` its number, or None if the user has."""
    return vars(config).get(_TARGET_OWNER)


def names_a_target(changes: Mapping[str, Any]) -> bool:
    return "limits.stop_at" in dict(dotted(changes))


def with_origin_of(old: Section, new: _Settings, changes: Mapping[str, Any]) -> _Settings:
    return from_preset(new, None if names_a_target(changes) else target_owner(old)) if is_from_preset(old) else new
