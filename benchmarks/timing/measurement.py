"""What the timing of one system on one piece of work gives."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field

WARM_UP, TIMED = 5, 50  # generations
SPECIES = 20
# TensorNEAT's chances per child. Every system gets them, so that genomes grow alike.
PEER_MUTATION = {"add_connection": 0.2, "delete_connection": 0.2, "add_node": 0.1, "delete_node": 0.1}


@dataclass
class Measurement:
    """Of one generation, or one call. All but the last four are means."""

    milliseconds: float
    phases: dict[str, float] = field(default_factory=dict)  # in milliseconds
    species: float | None = None
    connections: float | None = None  # expressed ones
    steps: float | None = None
    full_length: float | None = None  # the share of genomes whose episodes all lasted to the time limit
    ready_at: float | None = None  # the wall clock at the end of the first generation
    start_seconds: float | None = None
    host_mib: float | None = None
    gpu_mib: float | None = None


def cupy_mib() -> float:
    """What CuPy's pool holds. CuPy must be imported already, as it is after any work on the GPU."""
    return sys.modules["cupy"].get_default_memory_pool().total_bytes() / 2**20


def milliseconds_of(work: Callable[[], object], repeats: int) -> list[float]:
    """Of each call, after one to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        times.append(1e3 * (time.perf_counter() - started))
    return times[1:]
