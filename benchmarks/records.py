"""Keeping each finished run of a long benchmark, so that it can be stopped and started again.

A record is used again only by the same code: the package with its presets, the scripts that hold the settings, and the
libraries that the results depend on.
"""

import functools
import hashlib
import importlib.metadata
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import neatgpu
import neatgpu.environments

_SOURCES = {".py", ".toml", ".cu", ".cuh"}
_LIBRARIES = {"box2d", "gymnasium", "mujoco", "neat-python", "numba", "numpy", "stable-baselines3"}


@functools.cache
def _code_key() -> str:
    packages = [Path(package.__file__).parent for package in (neatgpu, neatgpu.environments)]
    files = [file for folder in packages for file in sorted(folder.rglob("*")) if file.suffix in _SOURCES]
    loaded = {Path(vars(module).get("__file__") or "").resolve() for module in list(sys.modules.values())}
    files += sorted(loaded.intersection(Path(__file__).resolve().parent.glob("*.py")))
    versions = {f"{each.name} {each.version}" for each in importlib.metadata.distributions() if _matters(each)}
    return hashlib.sha256(repr([*map(Path.read_bytes, files), sorted(versions)]).encode()).hexdigest()[:12]


def _matters(library: importlib.metadata.Distribution) -> bool:
    return library.name.lower().replace("_", "-") in _LIBRARIES


def record_file(folder: Path, name: str) -> Path:
    """`name` must hold whatever the caller varies, such as the task and the seed."""
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{name} {_code_key()}.json"


def kept(folder: Path, name: str, run: Callable[[], Any]) -> Any:
    file = record_file(folder, name)
    if not file.exists():
        file.write_text(json.dumps(run()))
    return json.loads(file.read_text())
