"""neatgpu info"""

import typer

from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.cpu.cache import cache_root
from neatgpu.kernels.cpu.threads import thread_count
from neatgpu.kernels.devices import choose_device
from neatgpu.kernels.layout import AGGREGATIONS
from neatgpu.storage.versions import versions
from neatgpu.tasks.registry import registered_tasks


def info_command() -> None:
    """Show the versions, the device that auto would choose, and the built-in tasks."""
    device = choose_device("auto")
    facts = {
        "versions": ", ".join(f"{name} {version}" for name, version in versions().items()),
        "device": f"{device.name}: {device.reason}",
        "threads": thread_count(),
        "cache": cache_root() or "none, as there is no home folder; NUMBA_CACHE_DIR names one",
        "tasks": ", ".join(registered_tasks()) + ", and any other Gymnasium id",
        "activations": ", ".join(sorted(BUILT_IN)),
        "aggregations": ", ".join(AGGREGATIONS),
    }
    for name, fact in facts.items():
        typer.echo(f"{name:<14}{fact}")
