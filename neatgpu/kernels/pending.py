"""Results that the GPU may still be computing."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")


class Pending(Generic[T]):
    """A handle on a result. While it is `running`, the host is free for other work until it asks for that, once."""

    def __init__(self, result: Callable[[], T], running: bool = True) -> None:
        self.result, self.running = result, running

    def then(self, function: Callable[[T], U]) -> "Pending[U]":
        """The handle on what `function` makes of the result."""
        return Pending(lambda: function(self.result()), self.running)


def ready(value: T) -> Pending[T]:
    """The handle on a result that is there already."""
    return Pending(lambda: value, running=False)
