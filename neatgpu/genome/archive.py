"""Zip files of arrays, which hold populations, evolutions and checkpoints. docs/formats.md describes them."""

import contextlib
import json
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from neatgpu.config.files import StrPath, check_version, loading, replacing
from neatgpu.errors import UsageError
from neatgpu.kernels.devices import require_memory

FORMAT, VERSION = "neatgpu-archive", 1
_CONTENTS, _ARRAY = "contents", "$array"


def write_archive(path: StrPath, sections: dict[str, Any]) -> None:
    """`sections` is what JSON can hold, with NumPy arrays anywhere inside."""
    arrays: dict[str, Any] = {}

    def set_aside(array: Any) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = array
        return {_ARRAY: name}

    contents = json.dumps({"format": FORMAT, "version": VERSION, **sections}, default=set_aside)
    arrays[_CONTENTS] = np.frombuffer(contents.encode(), np.uint8)
    with replacing(path, durable=True) as file:
        np.savez(file, allow_pickle=False, **arrays)


@contextlib.contextmanager
def opened_archive(path: StrPath, needed: str) -> Iterator[dict[str, Any]]:
    """The sections of a file that must have the one `needed`. Faults found inside the block name the file."""
    with loading(path):
        try:
            sections = _sections(path)
        except (zipfile.BadZipFile, EOFError, NotImplementedError, RuntimeError) as error:
            raise UsageError(f"it is damaged, cut short or not written by neatgpu ({error})") from None
        if needed not in sections:
            raise UsageError(f"it holds no {needed}, only: {', '.join(list(sections)[2:])}")
        yield sections


def _sections(path: StrPath) -> dict[str, Any]:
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
        check_version(json.loads(text), FORMAT, VERSION, "a file saved by neatgpu")
        sections: dict[str, Any] = json.loads(
            text, object_hook=lambda part: array(part[_ARRAY]) if _ARRAY in part else part
        )
        return sections
