"""Work for the host to do while it would otherwise wait for the GPU."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

_offered: ContextVar[Callable[[], object] | None] = ContextVar("offered", default=None)


@contextlib.contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Offer `work` to the first long launch inside the block. Without one it is never called."""
    token = _offered.set(work)
    try:
        yield
    finally:
        _offered.reset(token)


def do_offered_work() -> None:
    work = _offered.get()
    if work is not None:
        _offered.set(None)
        work()
