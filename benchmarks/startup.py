"""The wall time of `neatgpu evolve CartPole-v1`, with empty caches and then with warm ones.

python benchmarks/startup.py
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

from machine import hardware, verdict


def timed_run(folder: str, seed: int, device: str) -> float:
    command = [sys.executable, "-m", "neatgpu", "evolve", "CartPole-v1", "--seed", str(seed), "--device", device]
    environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/numba", "CUPY_CACHE_DIR": f"{folder}/cupy"}
    started = time.perf_counter()
    output = subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True, text=True).stdout
    if not output.startswith("solved"):
        sys.exit(f"seed {seed}: {output}")
    return time.perf_counter() - started


def main(device: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        cold, *warm = (timed_run(folder, seed, device) for seed in range(6))
    print(hardware(device))
    print(f"first run {cold:.1f} s; five later ones: median {statistics.median(warm):.1f} s, longest {max(warm):.1f} s")
    return verdict("45 s the first time and 5 s later", cold <= 45 and max(warm) <= 5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    sys.exit(not main(**vars(parser.parse_args())))
