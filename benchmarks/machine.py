"""What the benchmarks say about where they ran, and how they judge a figure."""

import importlib
import platform
import re
from pathlib import Path

from neatgpu.kernels.cpu.threads import thread_count
from neatgpu.kernels.devices import gpu_status


def hardware(device: str = "cpu", threads: int | None = None) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    threads = threads or thread_count()
    cpu = f"{model[1] if model else platform.processor()}, {threads} thread{'s' * (threads > 1)}"
    return f"{gpu_status().description}; {cpu}" if device == "cuda" else cpu


def wait_for(device: str) -> None:
    if device == "cuda":
        importlib.import_module("cupy").cuda.Device().synchronize()


def verdict(target: str, met: bool) -> bool:
    print(f"target {'met' if met else 'MISSED'}: {target}")
    return met
