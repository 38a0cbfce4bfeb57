import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import neatgpu as ng
from neatgpu.kernels import devices

from support import python


@pytest.fixture
def _no_gpu(monkeypatch):
    monkeypatch.setattr(devices, "gpu_status", lambda: devices.GpuStatus(False, "CuPy finds no GPU (no driver)"))


@pytest.mark.usefixtures("_no_gpu")
@pytest.mark.parametrize("task", ["xor", "FrozenLake-v1"])
def test_cuda_without_a_gpu_is_an_error(task):
    with pytest.raises(ng.UsageError, match="cuda was asked for, but CuPy finds no GPU"):
        ng.evolve(task, device="cuda")


@pytest.mark.usefixtures("_no_gpu")
def test_auto_says_what_it_chose_and_why(capsys):
    assert ng.evolve("xor", config={"limits.generations": 1}).device == "cpu"
    assert "device cpu: CuPy finds no GPU (no driver)" in capsys.readouterr().err


@pytest.mark.gpu
def test_auto_takes_the_gpu(capsys):
    assert ng.evolve("xor", config={"limits.generations": 1}).device == "cuda"
    assert "device cuda: found NVIDIA" in capsys.readouterr().err


def test_without_cupy_the_message_gives_the_install_line(monkeypatch):
    monkeypatch.setattr(devices.importlib.util, "find_spec", lambda name: None)
    assert 'pip install "neatgpu[cuda13]"' in devices.gpu_status.__wrapped__().description


def test_an_unknown_device_is_named():
    with pytest.raises(ng.UsageError, match="got 'tpu'"):
        ng.evolve("xor", device="tpu")


def test_importing_the_package_loads_no_heavy_optional_module():
    assert python("-c", "import sys, neatgpu; print({'cupy', 'matplotlib'} & set(sys.modules))").stdout == "set()\n"


@pytest.mark.parametrize("layer", ["default", "workqueue"])
def test_several_threads_and_forked_children_can_evolve(layer):
    code = """
import concurrent.futures, multiprocessing, neatgpu as ng
def best(_):
    config = {"population": 5000, "limits": {"generations": 10, "stop_at": None}}
    return ng.evolve("xor", config=config, seed=0, device="cpu", progress=False).test_score
scores = [best(0), *concurrent.futures.ThreadPoolExecutor(3).map(best, range(3))]
scores += multiprocessing.get_context("fork").Pool(2).map_async(best, range(2)).get(100)
print(len(scores), len(set(scores)))
"""
    assert python("-c", code, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS="3").stdout == "6 1\n"


@pytest.mark.gpu
def test_gpu_memory_does_not_grow_with_the_generations():
    import cupy

    held = []
    config = {"population": 200, "limits": {"generations": 300, "stop_at": None}, "mutation.add_node": 0}
    watch = [lambda generation: held.append(cupy.get_default_memory_pool().used_bytes())]
    ng.evolve("CartPole-v1", config=config, device="cuda", seed=0, callbacks=watch, progress=False)
    assert max(held[200:]) < max(held[:100]) + 2**18


@pytest.fixture
def machine(monkeypatch):
    """Stand in for CuPy and a card, and return what `auto` then chooses."""
    monkeypatch.setattr(os, "environ", os.environ | {"CUPY_CACHE_DIR": "kernels"})
    monkeypatch.setattr(devices.importlib.util, "find_spec", lambda name: True)
    monkeypatch.setattr(devices, "gpu_status", devices.gpu_status.__wrapped__)

    def choice(capability=90, installed=13, driver=13):
        card = {"name": b"Card", "major": capability // 10, "minor": capability % 10}
        runtime = SimpleNamespace(
            runtimeGetVersion=lambda: installed * 1000 + 20,
            driverGetVersion=lambda: driver * 1000,
            getDevice=lambda: 0,
            getDeviceProperties=lambda device: card,
        )
        nvrtc = SimpleNamespace(getSupportedArchs=lambda: (75 if installed == 13 else 50, 80, 90))
        monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(runtime=runtime, nvrtc=nvrtc)))
        return devices.choose_device("auto")

    return choice


def test_a_card_or_driver_too_old_for_the_installed_cuda_leaves_the_cpu_and_advice(machine):
    cure = 'uninstall cupy-cuda13x, then run: pip install "neatgpu[cuda12]"'
    assert machine(61) == ("cpu", f"Card (sm_61) is too old for CUDA 13, which needs sm_75; to use it, {cure}")
    with pytest.raises(ng.UsageError, match=r"cuda was asked for, but Card \(sm_61\) is too old"):
        devices.choose_device("cuda")
    assert machine(35, installed=12) == ("cpu", "Card (sm_35) is too old for CUDA 12, which needs sm_50")
    assert machine(driver=12) == ("cpu", f"the driver is for CUDA 12, and CuPy is for CUDA 13; update it, or {cure}")
    assert machine(75) == machine(61, installed=12) == ("cuda", "found Card")


def test_a_kernel_compiles_in_memory_once_cupys_cache_has_filled_up(monkeypatch):
    cupy = pytest.importorskip("cupy")
    from neatgpu.kernels.cuda.program import compiled

    def compile_and_save():
        if os.environ.get("CUPY_CACHE_IN_MEMORY") != "1":
            raise OSError("No space left on device")

    module = SimpleNamespace(compile=compile_and_save)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr("neatgpu.kernels.cuda.card.has_watchdog", lambda: False)
    monkeypatch.setattr(cupy, "RawModule", lambda code, options: module)
    assert compiled.__wrapped__(lambda: "") is module


def test_cupy_does_without_a_cache_that_cannot_be_written(machine):
    assert (machine().name, "CUPY_CACHE_IN_MEMORY" in os.environ) == ("cuda", False)
    Path("kernels").rmdir()
    Path("kernels").touch()
    assert (machine().name, os.environ["CUPY_CACHE_IN_MEMORY"]) == ("cuda", "1")
    assert Path(os.environ["CUPY_CACHE_DIR"]).is_dir()
