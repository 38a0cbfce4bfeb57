import os

import pytest
from hypothesis import HealthCheck, settings

from neatgpu.genome import aggregations, registry
from neatgpu.kernels import activations
from neatgpu.kernels.cpu import threads
from neatgpu.kernels.devices import gpu_status

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["OMP_WAIT_POLICY"] = "passive"  # idle threads would spin on the cores of the other test processes
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # compiling is all that its time goes to
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or the first process to use JAX takes most of the GPU


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, rather than skip, GPU tests without a GPU")
    parser.addoption("--slow", action="store_true", help="include the long runs, as --require-gpu does too")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not any(map(item.config.getoption, ("--slow", "--require-gpu"))):
        pytest.skip("a long run, which --slow includes")
    if item.get_closest_marker("gpu") and not gpu_status().usable:
        (pytest.fail if item.config.getoption("--require-gpu") else pytest.skip)(gpu_status().description)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def _own_folder_and_registry(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(activations, "_registered", dict(activations.BUILT_IN))
    monkeypatch.setattr(aggregations, "_added", {})
    monkeypatch.setattr(registry, "_attributes", {})
    monkeypatch.setattr(registry, "_models", {})


@pytest.fixture
def use_threads(monkeypatch):
    """Spread even the smallest job over a given number of threads, which breed ahead as they would beside a GPU."""
    monkeypatch.setattr("neatgpu.runs.loop._LEAVING_THE_CORES_FREE", {"cpu", "cuda"})

    def use(count):
        monkeypatch.setattr(threads, "thread_count", lambda: count)
        monkeypatch.setattr(threads, "_LEAST_PER_THREAD", 1)

    return use
