"""Reading and writing TOML."""

import re
import tomllib
from collections.abc import Mapping
from typing import Any

import tomli_w

from neatgpu.errors import UsageError, describe
from neatgpu.storage.files import StrPath

MAX_DEPTH = 16
_MAX_KEYS = 2000
_MAX_WORD_LENGTH = 1000

# Each ends at the end of its line or of the text if it is not closed, so that nothing is scanned twice.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?'''
    r"""|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+""",
    re.DOTALL,
)
_DOTTED_KEY_OR_NUMBER = re.compile(r"[\w-]++(?:[ \t]*+\.[ \t]*+[\w-]++)*+")
_KEY_OR_HEADER = re.compile(r"=|^[ \t]*+\[[^,\n]*+$", re.MULTILINE)


def parsed_toml(text: str, path: StrPath) -> dict[str, Any]:
    require_within_limits(text, path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}{_offending_line(text, str(error))}") from None


def require_within_limits(text: str, source: StrPath) -> None:
    """Refuse text on which tomllib would spend gigabytes, or fail with an error that is not its own."""
    bare = _STRING_OR_COMMENT.sub("s", text)
    for word in _DOTTED_KEY_OR_NUMBER.findall(bare):
        if word.count(".") >= MAX_DEPTH:
            raise UsageError(f"{source} has a key of more than {MAX_DEPTH} parts: {describe(word)}")
        if len(word) > _MAX_WORD_LENGTH:
            raise UsageError(f"{source} has a key or number of over {_MAX_WORD_LENGTH:,} characters: {describe(word)}")
    depth = 0
    for bracket in re.findall(r"[][{}]", bare):
        depth += 1 if bracket in "[{" else -1
        if depth > MAX_DEPTH:
            raise UsageError(f"{source} has lists or tables nested more than {MAX_DEPTH} deep")
    if len(_KEY_OR_HEADER.findall(bare)) > _MAX_KEYS:
        raise UsageError(f"{source} has more than {_MAX_KEYS:,} keys")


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
