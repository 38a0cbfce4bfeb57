"""A cache is only a cache: whatever is wrong with it, the code is compiled again."""

import errno
import logging
import os
from pathlib import Path

import numba
import pytest

from neatgpu.compiler import native
from neatgpu.kernels.cpu import jit
from neatgpu.kernels.cpu.cache import cache_root

from support import python

DAMAGES = {
    "emptied": lambda whole: b"",
    "cut short": lambda whole: whole[: len(whole) // 2],
    "a hole of zeros": lambda whole: whole[:100] + bytes(len(whole) // 2) + whole[100 + len(whole) // 2 :],
}
FUNCTION = "define i64 @answer() {\n ret i64 42\n}"


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    caplog.set_level(logging.INFO, "neatgpu")


def doubled(x):
    return 2 * x


def call_anew(x):
    """The result of a kernel in what might be a new process, and whether its code came from the cache."""
    kernel = jit.cached_jit(doubled, "digest")
    return kernel(x), bool(kernel._cache_hits)


def fill_the_disk(monkeypatch):
    def refuse(path, contents):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", refuse)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_is_replaced(damage, suffix):
    assert call_anew(4) == (8, False)
    (file,) = Path("cache").rglob(f"*.{suffix}")
    file.write_bytes(DAMAGES[damage](file.read_bytes()))
    assert [call_anew(4), call_anew(4)] == [(8, False), (8, True)]


def test_code_for_other_argument_types_is_never_run():
    call_anew(4)
    call_anew(0.25)
    for_ints, for_floats = sorted(Path("cache").rglob("*.nbc"))
    for_floats.write_bytes(for_ints.read_bytes())
    assert call_anew(0.25) == (0.5, False)


def test_a_full_disk_gives_a_note_and_keeps_no_half_file(monkeypatch, caplog):
    fill_the_disk(monkeypatch)
    assert call_anew(4) == (8, False)
    assert native._machine_code(FUNCTION, jit.machine_code_folder()) == native._compiled(FUNCTION)
    assert [file.suffix for file in Path("cache").rglob("*.*")] == [".nbi"]
    assert len(caplog.messages) == 2
    assert set(caplog.messages) == {
        f"compiled code is not kept for later runs (cannot write {cache_root()}: No space left on device); "
        "set NUMBA_CACHE_DIR to a folder for it"
    }


def test_a_folder_that_cannot_be_made(caplog):
    Path("cache").touch()
    assert call_anew(4) == (8, False)
    assert jit.cached_cfunc(lambda x: None, "digest", numba.int64).address
    assert "Not a directory" in caplog.text


@pytest.mark.parametrize("damage", DAMAGES)
def test_the_compilers_damaged_code_is_replaced(damage):
    code = native._machine_code(FUNCTION, jit.machine_code_folder())
    (file,) = Path("cache").rglob("*.o")
    whole = file.read_bytes()
    file.write_bytes(DAMAGES[damage](whole))
    assert (native._machine_code(FUNCTION, jit.machine_code_folder()), file.read_bytes()) == (code, whole)


def test_a_user_without_a_home():
    code = """
import logging, os, pwd
def unknown(uid):
    raise KeyError(uid)
pwd.getpwuid = unknown
for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "CUPY_CACHE_DIR"):
    os.environ.pop(name, None)
import neatgpu
from neatgpu.kernels import activations, devices
from neatgpu.kernels.cpu import activating, jit
logging.basicConfig(level=logging.INFO)
devices.gpu_status()
print(jit.kernel(lambda x: 2 * x)(4), activating.activation_address(activations.BUILT_IN["tanh"]) > 0)
"""
    done = python("-c", code)
    assert (done.stdout, os.listdir()) == ("8 True\n", [])
    assert "(there is no home folder); set NUMBA_CACHE_DIR" in done.stderr


def test_cached_code_loads_without_numbas_whole_library():
    """That would import SciPy's linear algebra, and cost a warm command a sixth of its time."""
    program = "import sys, neatgpu as ng; ng.Evolution(inputs=1, outputs=1).ask(); print('scipy.linalg' in sys.modules)"
    assert [python("-c", program).stdout.strip() for _ in range(2)] == ["True", "False"]
