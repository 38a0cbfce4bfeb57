"""Ray is only ever started by ray_cases.py, in a network namespace of its own."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import neatgpu as ng

import isolated
from support import python


@pytest.mark.slow
def test_on_a_real_cluster(tmp_path, device):
    if importlib.util.find_spec("ray") is None:
        pytest.skip("Ray is not installed")
    if not shutil.which("unshare") or subprocess.run([*isolated.UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made here")
    chosen = ["-m", "gpu", "--require-gpu"] if device == "cuda" else ["-m", "not gpu"]
    options = ["-q", "-p", "no:cacheprovider", *chosen, f"--basetemp={tmp_path / 'cases'}"]
    run = python(isolated.__file__, sys.executable, "-m", "pytest", Path(__file__).with_name("ray_cases.py"), *options)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("address", ["", 5, "ray://head:10001"])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(ng.UsageError, match="HOST:PORT"):
        ng.evolve("CartPole-v1", ray=address)
