"""What all pools have in common, and the one that runs its jobs in this process."""

import functools
import io
import marshal
import pickle
import traceback
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import cloudpickle
from numba.core import event

from neatgpu.errors import UsageError, WorkerError
from neatgpu.workers.parts import parts_of
from neatgpu.workers.registrations import adopt_registry, packed_registry

RESULT, MISTAKE, FAILURE = range(3)
START_SECONDS = 60.0  # what a new worker may take for its imports, or for compiling, on top of the timeout
GRACE_SECONDS = 2.0  # to close its environment
THREAD_LIMITS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Handler(Protocol):
    """Does one kind of job. It is made inside the worker and lives as long as that does."""

    def __call__(self, job: Any, heartbeat: Callable[[], None]) -> Any: ...

    def close(self) -> None: ...


class Pool:
    """Runs jobs through the handler that `make_handler` returns. After `close` it starts again if it is used."""

    def __init__(self, make_handler: Callable[[], Handler]) -> None:
        self._make_handler = make_handler
        self._local: Handler | None = None

    def size(self) -> int:
        """The number of its workers."""
        return 0

    def parts_for(self, items: int) -> list[range]:
        return parts_of(items, self.size())

    def map(self, jobs: Sequence[Any]) -> list[Any]:
        results = dict(self.as_completed(jobs))
        return [results[index] for index in range(len(jobs))]

    def as_completed(self, jobs: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Each job's index and result, as soon as it is done."""
        try:
            yield from self._completed(jobs)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        handler, self._local = self._local, None
        if handler is not None:
            handler.close()

    def _completed(self, jobs: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        self._local = self._local or self._make_handler()
        for index, job in enumerate(jobs):
            yield index, self._local(job, lambda: None)


class JobRunner:
    """A worker's side of a pool. Exceptions go back as text, since not all of them can be pickled."""

    def __init__(self, recipe: bytes) -> None:
        self._recipe = recipe
        self._handler: Handler | None = None

    def outcome(self, job: bytes, heartbeat: Callable[[], None]) -> tuple[int, Any]:
        try:
            self._handler = self._handler or pickle.loads(self._recipe)()
            return RESULT, self._handler(pickle.loads(job), heartbeat)
        except UsageError as error:
            return MISTAKE, str(error)
        except Exception:
            return FAILURE, traceback.format_exc()

    def close(self) -> None:
        if self._handler is not None:
            self._handler.close()


class _Compiling(event.Listener):  # type: ignore[misc]
    def __init__(self, allow: Callable[[float], None]) -> None:
        self._allow, self._depth = allow, 0

    def on_start(self, _: object) -> None:
        self._depth += 1
        if self._depth == 1:
            self._allow(START_SECONDS)

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._allow(0.0)


def allowing_for_compilation(allow: Callable[[float], None]) -> Any:
    """A block in which loading or compiling a kernel is no hang. `allow` gets the seconds to add to the timeout."""
    return event.install_listener("numba:compiler_lock", _Compiling(allow))


def unpacked(kind: int, content: Any) -> Any:
    """A job's result from its outcome, or the exception that it stands for."""
    if kind == MISTAKE:
        raise UsageError(content)
    if kind == FAILURE:
        raise WorkerError(f"the task raised an exception in a worker process:\n\n{content}")
    return content


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        """Pickle code with the name of its file, which cloudpickle would drop and a traceback needs."""
        if isinstance(value, types.CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def pickled(value: object) -> bytes:
    try:
        _Pickler(buffer := io.BytesIO()).dump(value)
        return buffer.getvalue()
    except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
        raise UsageError(
            f"the task or its search cannot be sent to worker processes ({error}); workers=0 runs it here"
        ) from None


def recipe_for(make_handler: Callable[[], Handler]) -> bytes:
    """What a `JobRunner` makes its handler from."""
    return pickled(functools.partial(_handler_with_registry, make_handler, packed_registry(pickled)))


def _handler_with_registry(make_handler: Callable[[], Handler], registry: list[bytes]) -> Handler:
    adopt_registry(registry)
    return make_handler()
