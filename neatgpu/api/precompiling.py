"""A first run's head start: while it compiles its first generation, a second process compiles what comes after.

Numba compiles on one core, so the two share nothing but the cache. The run never waits for the other process, and
compiles whatever it does not find there.
"""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.evolution.evolution import Evolution
from neatgpu.kernels.cpu.cache import VERSIONS, cache_folder
from neatgpu.kernels.cpu.jit import source_digest
from neatgpu.kernels.cpu.threads import thread_count
from neatgpu.policy.policy import Policy

_POPULATION = 1000  # enough for breeding to spread over the threads


@contextlib.contextmanager
def precompiling() -> Iterator[None]:
    """Fill the cache during the block, if a core is spare and no run of this code has done so before."""
    process = None
    with contextlib.suppress(OSError):
        if thread_count() > 1 and _claim_first_run():
            process = _start_rehearsal()
    try:
        yield
    finally:
        if process is not None:
            process.kill()
            process.wait()


def _claim_first_run() -> bool:
    """Leave a mark in the cache. Raises `FileExistsError` if another run has."""
    if (folder := cache_folder(source_digest(__name__))) is None:
        return False
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"precompiled-{VERSIONS}").touch(exist_ok=False)
    return True


def _start_rehearsal() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-c", f"from {__name__} import rehearse; rehearse()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONSAFEPATH": "1"}
    nowhere = subprocess.DEVNULL
    return subprocess.Popen(command, env=environment, stdin=nowhere, stdout=nowhere, stderr=nowhere)


def rehearse() -> None:
    """Speciate, breed and act, in the order in which a run first needs to."""
    evolution = Evolution(Config(population=_POPULATION), inputs=4, outputs=2, seed=0)
    for _ in range(2):
        evolution.tell(np.arange(len(evolution.ask())))
    Policy(evolution.ask()[0]).act(np.zeros(4, np.float32))
