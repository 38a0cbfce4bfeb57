"""Lowered Python to CUDA C++. The only module that touches CuPy's private transpiler."""

import linecache
import math
import re
import warnings
from typing import Any

import cupy
import numpy as np
from cupyx import jit
from cupyx.jit import _compile, _cuda_types, _internal_types

from neatgpu.errors import UsageError
from neatgpu.kernels.cuda.subset import Lowered
from neatgpu.kernels.layout import Array

OPTIONS = ("-DCUPY_JIT_MODE", "--std=c++17", "-DCUB_DISABLE_BF16_SUPPORT")
_NUMBER = _cuda_types.Scalar(np.float32)
_ARRAY = _cuda_types.Ptr(_NUMBER)
_FILE = "<neatgpu lowered>"
_PRELUDE = """
@rawkernel
def wrap(index, size):
    whole = i32(index) + size if index < 0.0 else i32(index)
    if whole < 0 or whole >= size:
        fault[0] = 1.0
        return 0
    return whole
@rawkernel
def sign(x):
    return f32(1.0) if x > 0.0 else f32(-1.0) if x < 0.0 else x
"""


def device_function(name: str, lowered: Lowered, precision: type = np.float32) -> str:
    """C++ that defines `name`, with its helpers and tables in a namespace of their own.

    `precision` is that of its arguments. Library functions round to float32 whatever it is.
    """
    tables = lowered.program.tables
    scope: dict[str, Any] = {"cupy": cupy, "f32": np.float32, "i32": np.int32, "inf": math.inf, "nan": math.nan}
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # that the transpiler is experimental
        scope["rawkernel"] = jit.rawkernel(device=True)
    scope["fault"] = _internal_types.Data("index_fault", _ARRAY)
    scope |= {f"t{i}": _internal_types.Data(f"const_cast<float*>(t{i})", _ARRAY) for i in range(len(tables))}
    text = _PRELUDE + "".join(f"{line.text}  # {i}\n" for i, line in enumerate(lowered.program.lines))
    linecache.cache[_FILE] = (len(text), None, text.splitlines(keepends=True), _FILE)  # CuPy reads the source back
    exec(compile(text, _FILE, "exec"), scope)  # only definitions, in which no name or text is the user's
    kinds = [_ARRAY if shape else _cuda_types.Scalar(precision) for shape in lowered.shapes]
    try:
        result = _compile.transpile(scope[lowered.entry]._func, ["__device__"], "cuda", kinds, None)
    except Exception as error:
        marked = re.search(r"^> .*# (\d+)$", str(error), re.MULTILINE)
        origin = lowered.program.lines[int(marked[1]) if marked else -1].origin
        raise UsageError(f"{origin} cannot be compiled for the GPU: {str(error).splitlines()[0]}") from error
    definitions = [f"__device__ const float t{i}[] = {{{_literals(table)}}};" for i, table in enumerate(tables)]
    body = [line for line in result.code.splitlines() if not line.startswith("#include")]
    forwarding = f"template <class... A> __device__ auto {name}(A... a) {{ return {name}_::{result.func_name}(a...); }}"
    return "\n".join([f"namespace {name}_ {{", *definitions, *body, "}", forwarding, ""])


def _literals(table: Array) -> str:
    return ", ".join(_cuda_types.get_cuda_code_from_constant(value, _NUMBER) for value in table)
