"""Reading and writing TOML."""

import tomllib
from collections.abc import Mapping
from typing import Any

import tomli_w

from neatgpu.errors import UsageError, describe
from neatgpu.storage.files import StrPath


def parsed_toml(text: str, path: StrPath) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}{_offending_line(text, str(error))}") from None


def _offending_line(text: str, message: str) -> str:
    """The line that tomllib's message points at, which shows the key."""
    lines = text.splitlines()
    _, located, place = message.rpartition("(at line ")
    return f": {describe(lines[int(place.split(',')[0]) - 1] if located else lines[-1])}"


def toml_text(values: Mapping[str, Any]) -> str:
    return tomli_w.dumps(_without_null(values))


def _without_null(value: object) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_null(item) for key, item in value.items()}
    return "none" if value is None else value
