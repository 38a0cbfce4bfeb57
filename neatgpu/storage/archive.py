"""Zip files of arrays, which hold populations, evolutions and checkpoints."""

import contextlib
import io
import json
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from neatgpu.errors import UsageError
from neatgpu.memory import require_memory
from neatgpu.storage.files import StrPath, loading, replacing
from neatgpu.storage.formats import ARCHIVE
from neatgpu.storage.migrations import Section

_CONTENTS, _ARRAY = "contents", "$array"
_BOOKKEEPING = ("format", "version", "objects")


def write_archive(path: StrPath, sections: Section) -> None:
    """Save sections in an archive. `sections` is what JSON can hold, with NumPy arrays anywhere inside."""
    arrays: dict[str, Any] = {}

    def set_aside(array: NDArray[Any]) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = array
        return {_ARRAY: name}

    contents = json.dumps(ARCHIVE.header() | sections, default=set_aside)
    arrays[_CONTENTS] = np.frombuffer(contents.encode(), np.uint8)
    with replacing(path, durable=True) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_archive(path: StrPath, *needed: str) -> Section:
    """A file's sections in today's version. One of the `needed` must be among them."""
    with loading(path):
        try:
            sections = _sections(path)
        except (zipfile.BadZipFile, EOFError, NotImplementedError, RuntimeError) as error:
            raise UsageError(f"it is damaged, cut short or not written by neatgpu ({error})") from None
        if not sections.keys() & set(needed):
            held = ", ".join(name for name in sections if name not in _BOOKKEEPING)
            raise UsageError(f"it holds no {needed[0]}, only: {held}")
        return sections


@contextlib.contextmanager
def opened_archive(path: StrPath, *needed: str) -> Iterator[Section]:
    """Give the sections of `read_archive` to a block, inside which any fault names the file."""
    sections = read_archive(path, *needed)
    with loading(path):
        yield sections


def _sections(path: StrPath) -> Section:
    with zipfile.ZipFile(path) as archive:
        if f"{_CONTENTS}.npy" not in archive.namelist():
            raise UsageError("it is not a file saved by neatgpu")
        require_memory(2 * sum(member.file_size for member in archive.infolist()), "it")
        # Reading a member whole verifies its checksum, before NumPy believes its header.
        members = {member.filename: archive.read(member) for member in archive.infolist()}

    def array(name: str) -> NDArray[Any]:
        return np.lib.format.read_array(io.BytesIO(members[f"{name}.npy"]), allow_pickle=False)

    text = array(_CONTENTS).tobytes()
    version = ARCHIVE.version_in(json.loads(text), "a file saved by neatgpu")
    sections: Section = json.loads(text, object_hook=lambda part: array(part[_ARRAY]) if _ARRAY in part else part)
    ARCHIVE.migrate(sections, version)
    return sections


def column(
    name: str, value: object, dtype: DTypeLike, shape: tuple[int, ...], within: range | None = None
) -> NDArray[Any]:
    """A stored array, if it has the type and shape, -1 standing for any length, and its values lie `within`."""
    array = np.ascontiguousarray(value)
    fits = array.dtype == dtype and array.ndim == len(shape)
    fits = fits and all(wanted in (-1, found) for wanted, found in zip(shape, array.shape, strict=True))
    if not fits or (within is not None and array.size and not within.start <= array.min() <= array.max() < within.stop):
        raise UsageError(f"it is damaged: the array {name} does not fit the rest")
    return array
