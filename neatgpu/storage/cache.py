"""Files of compiled code. One that is missing, damaged or cannot be written costs only the time to compile again."""

import contextlib
import hashlib
import logging
from collections.abc import Iterator
from pathlib import Path

_CHECKSUM_BYTES = 32


def read_cached(file: Path) -> bytes | None:
    """What `write_cached` put in a file, if it is still whole."""
    try:
        stored = file.read_bytes()
    except OSError:
        return None
    contents = stored[_CHECKSUM_BYTES:]
    return contents if hashlib.sha256(contents).digest() == stored[:_CHECKSUM_BYTES] else None


def write_cached(file: Path, contents: bytes) -> None:
    """Write a file, inside `caching_in`. A process that reads it half written sees a wrong checksum."""
    try:
        file.write_bytes(hashlib.sha256(contents).digest() + contents)
    except OSError:
        file.unlink(missing_ok=True)  # on a full disk, the run's own files need the room
        raise


@contextlib.contextmanager
def caching_in(folder: Path) -> Iterator[None]:
    """Turn the system's refusals inside the block into a note that names the cache which holds `folder`."""
    try:
        yield
    except OSError as error:
        note_no_cache(f"cannot write {folder.parent}: {error.strerror}")


def note_no_cache(reason: str, variable: str = "NUMBA_CACHE_DIR") -> None:
    message = "compiled code is not kept for later runs (%s); set %s to a folder for it"
    logging.getLogger("neatgpu").info(message, reason, variable)
