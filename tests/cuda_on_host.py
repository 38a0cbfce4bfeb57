"""Running the compiler's CUDA C++ on the CPU, so that a machine without a GPU can check what it computes."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest

from neatgpu.compiler.cuda import device_function

_PRELUDE = '#include <math.h>\n#define __device__ extern "C"\n#define __noinline__\nfloat index_fault[1];\n'


def host_functions(programs, folder):
    """For each program, a function of contiguous float32 arrays."""
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    source = _PRELUDE + "".join(device_function(f"f{i}", program) for i, program in enumerate(programs))
    library = folder / "host.so"
    subprocess.run(["g++", "-w", "-shared", "-fPIC", "-xc++", "-", "-o", library], input=source.encode(), check=True)
    functions = [getattr(ctypes.CDLL(library), f"f{i}") for i in range(len(programs))]
    return [lambda *arrays, f=f: f(*map(np.ctypeslib.as_ctypes, arrays)) for f in functions]
