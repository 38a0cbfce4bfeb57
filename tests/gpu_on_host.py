"""The GPU's episode kernels and the code that launches them, run on the CPU through g++.

Threads run one after another, and a team has one thread. So this checks the logic, the records and the use of shared
memory, but no barrier.
"""

import ctypes
import functools
import re
import shutil
import subprocess
import tempfile
from types import SimpleNamespace

import numpy as np
import pytest

_SHARED_BYTES = 24 * 1024  # so little that small networks need teams
_PRELUDE = """
#include <algorithm>
#include <math.h>
using std::max, std::min;
#define __device__
#define __global__
#define __noinline__
#define __ldg(address) (*(address))
#define __syncthreads()
#define __syncthreads_and(own) (own)
#define __all_sync(mask, own) (own)
#define __shfl_xor_sync(mask, value, distance) (value)
#define __fdividef(a, b) ((a) / (b))
#define __float_as_int(x) __builtin_bit_cast(int, x)
#define __int_as_float(x) __builtin_bit_cast(float, x)
struct uint4 { unsigned parts[4]; };
struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
char* block_values;
unsigned long long ticks;
unsigned long long atomicCAS(unsigned long long* address, int, unsigned long long value) { return *address = value, 0; }

template <class... Records>
bool launch(void (*kernel)(Records...), unsigned blocks, unsigned threads, char* shared, char* bytes, int size) {
    if (size != (sizeof(Records) + ...)) return false;
    auto next = [&](int length) { return (bytes += length) - length; };
    struct Call { Call(void (*kernel)(Records...), Records... records) { kernel(records...); } };
    gridDim.x = blocks, blockDim.x = threads, block_values = shared;
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x)
        for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x, bytes -= size)
            Call{kernel, *(Records*)next(sizeof(Records))...};
    return true;
}
"""
_LAUNCHER = """
extern "C" bool launch_{0}(unsigned blocks, unsigned threads, char* shared, char* bytes, int size) {{
    return launch({0}, blocks, threads, shared, bytes, size);
}}"""


@functools.cache
def _library(source):
    source = re.sub(r'asm volatile\("mov.u64 %0, %%globaltimer.*', "now = ticks += 20000000;", source)
    source = re.sub(r'asm( volatile)?\(".*"(\(\w+\))?\);|extern __shared__ .*', "", source)
    launchers = "".join(map(_LAUNCHER.format, ["write_quads", "solo", *["team"] * ("#define TEAMS 1" in source)]))
    with tempfile.TemporaryDirectory() as folder:
        command = ["g++", "-std=c++17", "-w", "-shared", "-fPIC", "-xc++", "-", "-o", f"{folder}/kernels.so"]
        subprocess.run(command, input=(_PRELUDE + source + launchers).encode(), check=True)
        return ctypes.CDLL(f"{folder}/kernels.so")


class _Module:
    def __init__(self, launches, source, *arguments):
        self._launches, self._library = launches, _library(f"#define WATCHED 1\n{source(*arguments)}")

    def get_global(self, name):
        flag = np.ctypeslib.as_array((ctypes.c_float * 1).in_dll(self._library, name))
        return SimpleNamespace(array=flag, memset_async=lambda value, size: flag.fill(value))

    def get_function(self, name):
        def kernel(grid, block, records, shared_mem=0):
            shared, packed = np.full(shared_mem + 4096, 0xFF, np.uint8), b"".join(each.tobytes() for each in records)
            launch = getattr(self._library, f"launch_{name}")
            launch.restype, threads = ctypes.c_bool, 1 if name == "team" else block[0]
            assert shared_mem <= _SHARED_BYTES
            assert launch(grid[0], threads, shared.ctypes, packed, len(packed)), "the records have other sizes"
            assert (shared[shared_mem:] == 0xFF).all(), "it wrote beyond its shared memory"
            self._launches.append(name)

        return kernel


class _Upload:
    def __init__(self, arrays):
        self._copies = [np.array(each, order="C") for each in arrays]
        self.pointers = [each.ctypes.data for each in self._copies]


def _device_bytes(size):
    memory = np.zeros(size, np.uint8)
    return SimpleNamespace(ptr=memory.ctypes.data, memory=memory)


def pretend(monkeypatch, watchdog=False):
    """Make the device "cuda" run here. Returns a list that gathers the names of the kernels that are launched."""
    pytest.importorskip("cupy")
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    from neatgpu.kernels import flat
    from neatgpu.kernels.cuda import card, launching, matches, networks, transfer

    launches, stream = [], SimpleNamespace(is_capturing=lambda: False)
    cupy = SimpleNamespace(empty=np.empty, zeros=np.zeros, ndarray=lambda size, dtype, flag: flag.array)
    cupy.cuda = SimpleNamespace(get_current_stream=lambda: stream)
    stand_ins = {
        "cupy": cupy,
        "compiled": functools.partial(_Module, launches),
        "Upload": _Upload,
        "device_bytes": _device_bytes,
        "downloading": lambda array: array,
        "keep_for_queued_work": lambda memory: SimpleNamespace(synchronize=lambda: None),
        "record": lambda *fields: transfer.record(*(f.ctypes.data if isinstance(f, np.ndarray) else f for f in fields)),
        "_attributes": lambda: {"MaxSharedMemoryPerBlockOptin": _SHARED_BYTES, "KernelExecTimeout": watchdog},
        "spare_bytes": lambda: 2**20,
    }
    for module in (card, launching, matches, networks):
        for name in stand_ins.keys() & vars(module).keys():
            monkeypatch.setattr(module, name, stand_ins[name])
    monkeypatch.setattr(flat, "choose_device", lambda name: SimpleNamespace(name=name))
    return launches
