"""Reading and writing files, with errors that name them."""

import contextlib
import json
import math
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from neatgpu.errors import UsageError, describe

StrPath = str | os.PathLike[str]
MAX_CONFIG_BYTES = 2**20
_SECONDS_BEFORE_RETRIES = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0)


def read_text(path: StrPath, max_bytes: int, *, encoding: str = "utf-8-sig", advice: str = "") -> str:
    """Read a text file of at most `max_bytes`. `advice` ends the message for a file that is not in the encoding."""
    try:
        if Path(path).stat().st_size > max_bytes:
            raise UsageError(f"{path} is larger than the limit of {max_bytes // 2**20} MiB")
        return Path(path).read_text(encoding=encoding)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        name = encoding.upper().removesuffix("-SIG")
        raise UsageError(f"cannot read {path}: it is not {name} text{advice}") from None
    except LookupError:
        raise UsageError(f"unknown text encoding {describe(encoding)}") from None


@contextlib.contextmanager
def writing(path: StrPath) -> Iterator[None]:
    """Turn the system's refusals inside the block into a message that names `path`."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from None


@contextlib.contextmanager
def loading(path: StrPath) -> Iterator[None]:
    """Turn whatever a faulty file causes inside the block into a message that names it."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"cannot load {path}: it is cut short or is not JSON ({error})") from None
    except KeyError as error:
        raise UsageError(f"cannot load {path}: the field {error} is missing") from None
    except (ValueError, TypeError, AttributeError, IndexError, AssertionError, OverflowError, RecursionError) as error:
        raise UsageError(f"cannot load {path}: {error}") from None


@contextlib.contextmanager
def replacing(path: StrPath, *, durable: bool = False) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` in one step when it is complete. A durable one also outlasts a power cut."""
    partial = Path(f"{os.fspath(path)}.partial")
    with writing(path):
        try:
            with partial.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            _rename(partial, path)
        finally:
            partial.unlink(missing_ok=True)


def _rename(source: Path, target: StrPath) -> None:
    """Windows refuses for as long as a reader or a virus scanner has either file open."""
    for seconds in _SECONDS_BEFORE_RETRIES:
        with contextlib.suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


def write_text(path: StrPath, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def json_text(values: Mapping[str, object], indent: int | None = None) -> str:
    """A table as a line of JSON. JSON has no NaN or infinity, so those become null."""
    finite = {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in values.items()}
    return json.dumps(finite, indent=indent) + "\n"
