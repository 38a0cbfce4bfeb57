"""Choosing between the CPU and the GPU, and moving arrays between them."""

import contextlib
import ctypes
import functools
import importlib.util
import sys
import threading
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np

from neatgpu.errors import UsageError, describe

DeviceName = Literal["cpu", "cuda"]


class Device(NamedTuple):
    name: DeviceName
    reason: str


class GpuStatus(NamedTuple):
    usable: bool
    description: str  # the card's name, or why there is none to use


def install_hint(extra: str) -> str:
    return f'in the neatgpu folder, run: pip install ".[{extra}]"'


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(f"this needs the {extra} extra ({error}); {install_hint(extra)}") from None


@functools.cache
def gpu_status() -> GpuStatus:
    if importlib.util.find_spec("cupy") is None:
        return GpuStatus(False, f"CuPy is not installed ({install_hint('cuda13')}, or cuda12 for a CUDA 12 driver)")
    threading.Thread(target=_start_driver).start()
    try:
        import cupy

        properties = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
    except (ImportError, RuntimeError) as error:
        return GpuStatus(False, f"CuPy finds no GPU ({str(error).strip().splitlines()[0]})")
    return GpuStatus(True, properties["name"].decode())


def _start_driver() -> None:
    """Start the CUDA driver while CuPy is imported. CuPy would do the same afterwards, and report any failure."""
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuInit(0)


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
    runtime = importlib.import_module("cupy").cuda.runtime
    current = runtime.getDevice()

    def wake() -> None:
        with contextlib.suppress(RuntimeError):
            runtime.setDevice(current)
            runtime.free(0)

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
