"""Running the compiler's CUDA C++ on the CPU, so that a machine without a GPU can check what it computes."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest

from neatgpu.compiler.cuda import device_function

_PRELUDE = """
#include <math.h>
#define __device__ extern "C"
#define keep_pace()
#define opaque(x) (x)
#define rough_div(a, b) ((a) / (b))
#define rough_sqrt sqrtf
#define __float_as_int(x) __builtin_bit_cast(int, x)
float index_fault[1];
"""


def host_functions(programs, folder):
    """For each program, a function of contiguous float32 arrays."""
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    source = _PRELUDE + "".join(device_function(f"f{i}", program) for i, program in enumerate(programs))
    library = folder / "host.so"
    subprocess.run(["g++", "-w", "-shared", "-fPIC", "-xc++", "-", "-o", library], input=source.encode(), check=True)
    functions = [getattr(ctypes.CDLL(library), f"f{i}") for i in range(len(programs))]
    return [lambda *arrays, f=f: f(*map(np.ctypeslib.as_ctypes, arrays)) for f in functions]
