"""Zip files of arrays, which hold populations, evolutions and checkpoints. docs/formats.md describes them."""

import contextlib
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


def write_archive(path: StrPath, sections: Section) -> None:
    """`sections` is what JSON can hold, with NumPy arrays anywhere inside."""
    arrays: dict[str, Any] = {}

    def set_aside(array: Any) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = array
        return {_ARRAY: name}

    contents = json.dumps(ARCHIVE.header() | sections, default=set_aside)
    arrays[_CONTENTS] = np.frombuffer(contents.encode(), np.uint8)
    with replacing(path, durable=True) as file:
        np.savez(file, allow_pickle=False, **arrays)


@contextlib.contextmanager
def opened_archive(path: StrPath, needed: str) -> Iterator[Section]:
    """The sections of a file that must have the one `needed`. Faults found inside the block name the file."""
    with loading(path):
        try:
            sections = _sections(path)
        except (zipfile.BadZipFile, EOFError, NotImplementedError, RuntimeError) as error:
            raise UsageError(f"it is damaged, cut short or not written by neatgpu ({error})") from None
        if needed not in sections:
            raise UsageError(f"it holds no {needed}, only: {', '.join(list(sections)[2:])}")
        yield sections


def _sections(path: StrPath) -> Section:
    with zipfile.ZipFile(path) as archive:
        if f"{_CONTENTS}.npy" not in archive.namelist():
            raise UsageError("it is not a file saved by neatgpu")
        require_memory(2 * sum(member.file_size for member in archive.infolist()), "it")

        def array(name: str) -> Any:
            with archive.open(f"{name}.npy") as member:
                return np.lib.format.read_array(member, allow_pickle=False)

        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"wrong checksum of {damaged}")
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
