"""Numba's cache on disk, made so that nothing in it, or wrong with it, can stop a run.

Numba's own raises for a folder that it cannot write or an index that it cannot read, and runs damaged machine code.
"""

import contextlib
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from neatgpu.storage.cache import caching_in, note_no_cache, read_cached, write_cached

VERSIONS = f"{sys.implementation.cache_tag}-numba-{numba.__version__}-numpy-{np.__version__}"


def cache_root() -> Path | None:
    """The folder for all compiled code. There is none for a user without a home, unless a variable names one."""
    if chosen := numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME"):
        return Path(chosen, "neatgpu")
    home = os.path.expanduser("~")
    return None if home == "~" else Path(home, ".cache", "neatgpu")


def cache_folder(name: str) -> Path | None:
    root = cache_root()
    return root and root / name


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    def _load_index(self) -> dict[Any, str]:
        try:
            return dict(super()._load_index())
        except Exception:  # a damaged pickle can raise anything
            return {}

    def _load_data(self, name: str) -> Any:
        contents = read_cached(Path(self._data_path(name)))
        return contents and pickle.loads(contents)

    def _save_data(self, name: str, data: Any) -> None:
        write_cached(Path(self._data_path(name)), self._dump(data))


class FunctionCache(NullCache):  # type: ignore[misc]
    """One function's machine code, in the folder for `digest`."""

    def __init__(self, function: Callable[..., Any], digest: str) -> None:
        self._folder = cache_folder(digest)
        name = f"{function.__qualname__}-{function.__code__.co_firstlineno}-{VERSIONS}"
        stamp = hashlib.sha256(function.__code__.co_code).digest()
        self._files = _CheckedFiles(str(self._folder), name, stamp) if self._folder else None

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # all that our code needs; `context.refresh` would also import SciPy's linear algebra
        key, stored = (signature, context.codegen().magic_tuple()), None
        with contextlib.suppress(Exception):
            stored = self._files and self._files.load(key)
        # After a failed write, or two at once, the index may point at the code for another signature.
        return CompileResult._rebuild(context, *stored[1]) if stored and stored[0] == key else None

    def save_overload(self, signature: Any, result: Any) -> None:
        if self._folder is None or self._files is None:
            note_no_cache("there is no home folder")
        elif not result.library.has_dynamic_globals:  # those are addresses in this process
            key = signature, result.codegen.magic_tuple()
            with caching_in(self._folder):
                self._folder.mkdir(parents=True, exist_ok=True)
                self._files.save(key, (key, result._reduce()))
