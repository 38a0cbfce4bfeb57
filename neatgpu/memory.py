"""Checking that work fits in the free memory."""

import psutil

from neatgpu.errors import UsageError


def require_memory(size: int, purpose: str) -> None:
    """Refuse up front what the operating system would otherwise answer by killing the process."""
    if size < 2**28:
        return
    available = psutil.virtual_memory().available
    if size > available:
        raise UsageError(
            f"{purpose} needs about {size / 2**30:,.1f} GiB of memory, but only {available / 2**30:,.1f} GiB is free"
        )
