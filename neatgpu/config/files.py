"""Reading and writing the project's text files, and the TOML form of settings."""

import contextlib
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from neatgpu.errors import UsageError, describe

StrPath = str | os.PathLike[str]
MAX_CONFIG_BYTES = 2**20


def read_text(path: StrPath, max_bytes: int) -> str:
    try:
        if Path(path).stat().st_size > max_bytes:
            raise UsageError(f"{path} is larger than the limit of {max_bytes // 2**20} MiB")
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"cannot read {path}: it is not UTF-8 text") from None


@contextlib.contextmanager
def writing(path: StrPath) -> Iterator[None]:
    """Turn the system's refusals inside the block into a message that names `path`."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def write_text(path: StrPath, text: str) -> None:
    """Replace the file in one step, so that a reader never sees half of it."""
    partial = Path(f"{os.fspath(path)}.partial")
    with writing(path):
        try:
            partial.write_text(text, encoding="utf-8")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def read_toml(path: StrPath) -> dict[str, Any]:
    text = read_text(path, MAX_CONFIG_BYTES)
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


def _without_null(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_null(item) for key, item in value.items()}
    return "none" if value is None else value
