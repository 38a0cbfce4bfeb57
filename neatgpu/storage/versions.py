"""The versions of the libraries that a run went through."""

import importlib.metadata
import platform
import sys


def versions() -> dict[str, str]:
    found = {name: importlib.metadata.version(name) for name in ("neatgpu", "numpy", "numba", "gymnasium", "networkx")}
    cupy = {"cupy": sys.modules["cupy"].__version__} if sys.modules.get("cupy") else {}
    return {**found, **cupy, "python": platform.python_version()}
