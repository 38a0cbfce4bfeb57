"""Checking that work fits in the free memory."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

from neatgpu.errors import UsageError

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class _Accounts(NamedTuple):
    """Where a version of Linux's control groups keeps its figures."""

    limit: str
    used: str
    file_cache: tuple[str, ...]  # in memory.stat; it counts as used, and gives way to a process


_ACCOUNTS_BY_CONTROLLER = {
    "": _Accounts("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": _Accounts("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
}


class _Credit(NamedTuple):
    """What may be taken without another look, which costs as much as a tenth of a fast generation."""

    size: int
    until: float


_credit = _Credit(0, 0.0)
_CREDIT_SHARE, _CREDIT_SECONDS = 0.25, 0.1  # of what was free, and from then on


def require_memory(size: int, purpose: str) -> None:
    """Refuse up front what the operating system would otherwise answer by killing the process."""
    global _credit
    if size < 2**26:
        return
    if size <= _credit.size and time.monotonic() < _credit.until:
        _credit = _credit._replace(size=_credit.size - size)
        return
    on_machine = psutil.virtual_memory().available
    free = min([on_machine, *_room_under_quotas()])
    _credit = _Credit(int(_CREDIT_SHARE * free) - size, time.monotonic() + _CREDIT_SECONDS)
    if size > free:
        where = " under the quota of this container or job" * (free < on_machine)
        raise UsageError(
            f"{purpose} needs about {size / 2**30:,.1f} GiB of memory, but only {free / 2**30:,.1f} GiB is free{where}"
        )


def _room_under_quotas() -> Iterator[int]:
    """The bytes left in each control group around this process that has a limit."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in _ACCOUNTS_BY_CONTROLLER:
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                with contextlib.suppress(OSError, ValueError):  # hidden from a container, or its limit is "max"
                    yield _room_in(_GROUPS / controller / group, _ACCOUNTS_BY_CONTROLLER[controller])


def _room_in(group: Path, accounts: _Accounts) -> int:
    room = int((group / accounts.limit).read_text()) - int((group / accounts.used).read_text())
    with contextlib.suppress(OSError):
        statistics = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
        room += sum(int(statistics.get(name, 0)) for name in accounts.file_cache)
    return max(0, room)
