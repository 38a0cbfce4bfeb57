"""Numba compilation with a cache that cannot go stale.

Numba watches only the file that defines a function, so an edit to a callee elsewhere would be missed. Each
function is therefore cached in a folder named after the text of every neatgpu module that its own imports reach.
"""

import functools
import hashlib
import re
import types
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.core.errors import NumbaExperimentalFeatureWarning

from neatgpu.kernels.cpu.cache import FunctionCache, cache_folder
from neatgpu.kernels.cpu.linking import LinkedOnly

F = TypeVar("F", bound=Callable[..., Any])

# Without the runtime (_nrt) a kernel cannot allocate, and in return counts no references to its arrays: those
# atomic updates cost more than a small genome's work and make threads fight over cache lines.
OPTIONS = {"error_model": "numpy", "_nrt": False}
# For the outermost function of a job. The arrays that it is given still count no references.
WITH_ALLOCATION = OPTIONS | {"_nrt": True}
# For a function that only compiled code calls.
CALLEE = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": LinkedOnly}

# Numba says this while it ranks a helper's versions for genes with and without a user's attributes. The exact one wins.
warnings.filterwarnings("ignore", r"Record\(.* has been considered a subtype", NumbaExperimentalFeatureWarning)

_PACKAGES = Path(__file__).parents[3]
_IMPORT = re.compile(r"^from (neatgpu\.[\w.]+) import", re.MULTILINE)


def machine_code_folder() -> Path | None:
    """Where the compiler keeps what it has made."""
    return cache_folder("programs")


@functools.cache
def source_digest(module: str) -> str:
    """A hash of the module's text and of the modules it imports from."""
    path = _PACKAGES.joinpath(*module.split(".")).with_suffix(".py")
    text = path.read_text(encoding="utf-8") if path.is_file() else ""
    return digest_of(text, *map(source_digest, _IMPORT.findall(text)))


def digest_of(*texts: str) -> str:
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:16]


def rebound(template: Callable[..., Any], bindings: Mapping[str, object], tag: str) -> Callable[..., Any]:
    """A copy of `template` with other globals and its own name in the cache, where a closure is never found."""
    function = types.FunctionType(template.__code__, template.__globals__ | dict(bindings))
    function.__qualname__ = f"{template.__name__}_{tag}"
    return function


def cached_jit(function: Callable[..., Any], digest: str, **options: object) -> Any:
    """`numba.njit`, with the machine code kept in the folder for `digest`."""
    compiled = numba.njit(function, **options)
    compiled._cache = FunctionCache(function, digest)
    return compiled


def cached_cfunc(function: Callable[..., Any], digest: str, *argument_types: object) -> Any:
    """The same for `numba.cfunc`, of a function that returns nothing."""
    compiled = CFunc(function, (argument_types, numba.void), locals={}, options=dict(OPTIONS))
    compiled._cache = FunctionCache(function, digest)
    compiled.compile()
    return compiled


def kernel(function: F) -> F:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    digest = source_digest(function.__module__)
    return cast(F, cached_jit(function, digest, nogil=True, no_cfunc_wrapper=True, **OPTIONS))


def helper(function: F, boundscheck: bool = False) -> F:
    """Compile a function that only kernels call, into each of its callers."""
    return cast(F, numba.njit(function, forceinline=True, boundscheck=boundscheck, **CALLEE, **OPTIONS))


def allocator(function: F) -> F:
    """Compile a helper that makes a thread's working memory."""
    return cast(F, numba.njit(function, **CALLEE, **WITH_ALLOCATION))


def slicer(function: F) -> F:
    """Compile a helper that returns part of an array.

    Without its runtime, Numba allows that only if it pastes the code in.
    """
    return cast(F, numba.njit(function, inline="always", **OPTIONS))


@helper
def at(index: int) -> Any:
    """An index that is known not to be negative, which spares Numba's test for that."""
    return np.uint32(index)
