"""Choosing between the CPU and the GPU, and moving arrays between them."""

import contextlib
import ctypes
import functools
import importlib.util
import os
import sys
import tempfile
import threading
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np

from neatgpu.errors import UsageError, describe
from neatgpu.storage.cache import note_no_cache

DeviceName = Literal["cpu", "cuda"]
_OLDEST_FOR_CUDA_12 = 50  # compute capability
_ROOM_FOR_KERNELS = 2**21
_DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"


class Device(NamedTuple):
    name: DeviceName
    reason: str


class GpuStatus(NamedTuple):
    usable: bool
    description: str  # the card's name, or why there is none to use


def install_hint(extra: str) -> str:
    return f'run: pip install "neatgpu[{extra}]"'


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(f"this needs the {extra} extra ({error}); {install_hint(extra)}") from None


@functools.cache
def gpu_status() -> GpuStatus:
    if importlib.util.find_spec("cupy") is None:
        return GpuStatus(False, f"CuPy is not installed ({install_hint('cuda13')}, or cuda12 for a CUDA 12 driver)")
    _check_cupy_cache()
    threading.Thread(target=_start_driver).start()
    try:
        return _status_of(importlib.import_module("cupy").cuda)
    except (ImportError, RuntimeError, OSError) as error:
        return GpuStatus(False, f"CuPy finds no GPU ({str(error).strip().splitlines()[0]})")


def _status_of(cuda: Any) -> GpuStatus:
    installed, driver = cuda.runtime.runtimeGetVersion() // 1000, cuda.runtime.driverGetVersion() // 1000
    to_cuda_12 = f"uninstall cupy-cuda{installed}x, then {install_hint('cuda12')}"
    if 0 < driver < installed:
        cure = "update it" + f", or {to_cuda_12}" * (driver == 12)
        return GpuStatus(False, f"the driver is for CUDA {driver}, and CuPy is for CUDA {installed}; {cure}")
    card = cuda.runtime.getDeviceProperties(cuda.runtime.getDevice())
    name, capability = card["name"].decode(), 10 * card["major"] + card["minor"]
    if capability < (oldest := min(cuda.nvrtc.getSupportedArchs(), default=0)):
        problem = f"{name} (sm_{capability}) is too old for CUDA {installed}, which needs sm_{oldest}"
        return GpuStatus(False, problem + f"; to use it, {to_cuda_12}" * (capability >= _OLDEST_FOR_CUDA_12))
    return GpuStatus(True, name)


def _check_cupy_cache() -> None:
    """CuPy fails, at its import or at any kernel, if it cannot write its cache. So try that first."""
    if os.environ.get("CUPY_CACHE_IN_MEMORY") == "1" and os.path.isdir(os.environ.get("CUPY_CACHE_DIR", "")):
        return  # as in a worker whose parent has been here
    folder = Path(os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache"))
    if folder.parts[:1] == ("~",):
        keep_gpu_code_in_memory("there is no home folder")
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(bytes(_ROOM_FOR_KERNELS))
    except OSError as error:
        keep_gpu_code_in_memory(f"cannot write {folder}: {error.strerror}")


def keep_gpu_code_in_memory(reason: str) -> None:
    """Make CuPy do without its cache on disk. It still wants the name of a folder that exists."""
    note_no_cache(reason, "CUPY_CACHE_DIR")
    os.environ.update(CUPY_CACHE_IN_MEMORY="1", CUPY_CACHE_DIR=sys.prefix)


def _start_driver() -> None:
    """Start the CUDA driver while CuPy is imported. CuPy would do the same afterwards, and report any failure."""
    with contextlib.suppress(OSError):
        ctypes.CDLL(_DRIVER).cuInit(0)


def choose_device(request: str) -> Device:
    """Resolve "auto", "cpu" or "cuda", and say why."""
    if request not in ("auto", "cpu", "cuda"):
        raise UsageError(f'device must be "auto", "cpu" or "cuda", got {describe(request)}')
    if request == "cpu":
        return Device("cpu", "as asked")
    gpu = gpu_status()
    if request == "cuda" and not gpu.usable:
        raise UsageError(f"device cuda was asked for, but {gpu.description}")
    return Device("cuda", f"found {gpu.description}") if gpu.usable else Device("cpu", gpu.description)


def wake_gpu() -> None:
    """Let the driver set itself up while the caller does other things. Any failure shows again at the first launch."""
    current = importlib.import_module("cupy").cuda.runtime.getDevice()

    def wake() -> None:  # not through CuPy, which would hold the interpreter's lock meanwhile
        with contextlib.suppress(OSError):
            ctypes.CDLL(_DRIVER).cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), current)

    threading.Thread(target=wake).start()


def is_gpu_array(value: object) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(value, cupy.ndarray)


def array_module(value: object) -> ModuleType:
    """The module of an array: CuPy for its own, else NumPy."""
    return sys.modules["cupy"] if is_gpu_array(value) else np


def to_device(array: Any, device: str) -> Any:
    """An array of either kind as CuPy's for "cuda", and else as NumPy's."""
    return importlib.import_module("cupy").asarray(array) if device == "cuda" else to_host(array)


def copy_across(array: Any) -> Any:
    """A copy of an array on the other device."""
    if is_gpu_array(array):
        return array.get()
    copy = importlib.import_module("cupy").empty(array.shape, array.dtype)
    copy.set(array)  # the driver stages a megabyte in half the time that cupy.asarray takes
    return copy


def to_host(value: object) -> object:
    """A CuPy array as a NumPy one; anything else as it is."""
    return value.get() if is_gpu_array(value) else value  # type: ignore[attr-defined]


def as_float32(name: str, value: Any) -> Any:
    """A contiguous float32 array on the device where `value` lives."""
    if is_gpu_array(value):
        return value.astype(np.float32, order="C", copy=False)
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise UsageError(f"{name} must be a rectangular array of numbers, got {describe(value)}")
    return np.require(array, np.float32, ["C", "A", "W"])
