"""Cutting work into jobs."""

import math

_DISPATCH_SECONDS = 0.0015  # what a job on Ray costs the driver


def parts_of(items: int, workers: int, most_jobs: float = math.inf) -> list[range]:
    """`range(items)` in parts that get smaller, so that there are few and no worker waits long for the last."""
    parts, first, least = [], 0, math.ceil(items / most_jobs)
    while first < items:
        size = max(max(items - first, items // 16) // (3 * workers) + 1, least) if workers else items
        parts.append(range(first, min(first + size, items)))
        first += size
    return parts


def affordable_jobs(seconds: float, workers: int) -> float:
    """As many as the driver can send while workers do that many seconds of work.

    Where that would be fewer than the workers, it is best if sending all jobs takes as long as doing one.
    """
    sendable = seconds / _DISPATCH_SECONDS
    return max(sendable / workers, math.sqrt(sendable), 1.0)
