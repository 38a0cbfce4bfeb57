"""Passing arrays to and from other libraries. Those on the GPU stay there, and nothing waits for them."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from neatgpu.kernels.devices import DeviceName, import_extra, is_gpu_array, to_device

_DLPACK_CUDA = 2


def home_of(array: Any) -> DeviceName:
    return "cuda" if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] == _DLPACK_CUDA else "cpu"


def taken(array: Any, device: str) -> Any:
    """Any library's array as CuPy's for "cuda", and else as NumPy's."""
    if is_gpu_array(array):
        return to_device(array, device)
    if home_of(array) == "cpu":
        return to_device(np.asarray(array), device)
    own = import_extra("cupy", "cuda13").from_dlpack(array).copy()
    from neatgpu.kernels.cuda.transfer import keep_for_queued_work

    keep_for_queued_work(array)  # JAX would reuse its memory at once, on a stream of its own
    return to_device(own, device)


def giver_like(sample: Any) -> Callable[[Any], Any]:
    """A function from a new NumPy or CuPy array to one of the library and device of `sample`."""
    home = home_of(sample)
    if is_gpu_array(sample) or isinstance(sample, np.ndarray) or not hasattr(sample, "__dlpack__"):
        return lambda array: to_device(array, home)
    if hasattr(sample, "__array_namespace__"):
        library = sample.__array_namespace__()
    else:  # PyTorch
        library = importlib.import_module(type(sample).__module__.partition(".")[0])
    return lambda array: library.from_dlpack(to_device(array, home))
