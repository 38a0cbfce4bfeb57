"""Whether a `Config` grew from a task's preset. That is no setting, so it is not compared or stored."""

from typing import TypeVar

from neatgpu.config.schema import Section

_Settings = TypeVar("_Settings", bound=Section)
_MARK = "_from_preset"


def from_preset(config: _Settings) -> _Settings:
    vars(config)[_MARK] = True
    return config


def is_from_preset(config: Section) -> bool:
    return _MARK in vars(config)
