"""Compiling CUDA source as CuPy would, on a machine without a GPU."""

import pytest


def compile_for_hopper(source):
    """The cubin. Fails the test with NVRTC's log if there is an error."""
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    from neatgpu.kernels.cuda.program import OPTIONS

    # CuPy adds -ftz, and folders of headers, which the kernels do not use.
    options = [text.encode() for text in (*OPTIONS, "-ftz=true", "--gpu-architecture=sm_90")]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])  # not bytes: Python shares those of length 1
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, cubin)
    return bytes(cubin)
