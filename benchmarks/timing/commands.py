"""Whole commands, from the start of Python to a solved CartPole."""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing.measurement import Measurement, milliseconds_of


def _solve(arguments: list[str], environment: dict[str, str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = {"cwd": folder, "env": os.environ | environment, "check": True, "capture_output": True, "text": True}
        lines = subprocess.run([sys.executable, *arguments], **run).stdout.splitlines()
    if not any(line.startswith("solved") for line in lines):
        raise RuntimeError(f"{arguments} did not solve the task")


def _evolve(device: str, seed: int) -> list[str]:
    return ["-m", "neatgpu", "evolve", "CartPole-v1", "--seed", str(seed), "--device", device]


def warm(device: str) -> Measurement:
    seeds = itertools.count()
    return Measurement(statistics.median(milliseconds_of(lambda: _solve(_evolve(device, next(seeds)), {}), 5)))


def cold(device: str) -> Measurement:
    """The median of 5 seeds, each with empty caches."""
    times = []
    for seed in range(5):
        with tempfile.TemporaryDirectory() as caches:
            started = time.perf_counter()
            _solve(_evolve(device, seed), {"NUMBA_CACHE_DIR": f"{caches}/numba", "CUPY_CACHE_DIR": f"{caches}/cupy"})
            times.append(1e3 * (time.perf_counter() - started))
    return Measurement(statistics.median(times))


def tensorneat() -> Measurement:
    """JAX compiles at every start, unless it is given a folder to keep its code in. The first call finds that empty."""
    program = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r}); import timing.tensorneat_loop as loop"
    cache = str(Path(tempfile.gettempdir(), "jax"))
    keeping = {"JAX_COMPILATION_CACHE_DIR": cache, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    started = time.perf_counter()
    _solve(["-c", f"{program}; loop.solve_cartpole()"], keeping)
    return Measurement(1e3 * (time.perf_counter() - started))
