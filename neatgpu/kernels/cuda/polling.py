"""Ending a loop on the host by flags on the GPU, without letting the GPU run dry."""

from collections.abc import Iterator

from neatgpu.kernels.cuda.transfer import downloading, keep_for_queued_work
from neatgpu.kernels.layout import Array

_INTERVAL, _QUEUED = 16, 4


def rounds_while_any(flags: Array, most: int) -> Iterator[int]:
    """Count rounds while any flag on the GPU is set.

    It goes on for some rounds after the last flag is cleared, and waits only with later rounds in the queue.
    """
    for count in range(1, most + 1):
        yield count
        if count % _INTERVAL == _INTERVAL - _QUEUED:
            seen = downloading(flags)
            arrival = keep_for_queued_work(seen)  # the loop may end before we look
        elif count % _INTERVAL == 0:
            arrival.synchronize()
            if not seen.any():
                return
