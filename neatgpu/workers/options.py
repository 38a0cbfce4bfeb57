"""From what a user asks for in the way of workers to a pool."""

from collections.abc import Callable
from typing import NamedTuple

from neatgpu.errors import UsageError, whole_number
from neatgpu.kernels.cpu.threads import thread_count
from neatgpu.workers.pool import Handler, Pool
from neatgpu.workers.processes import MAX_WORKERS, ProcessPool


class WorkerOptions(NamedTuple):
    workers: int | None = 0  # None is as many as there is room for
    on_ray: bool = False

    @property
    def was_asked_for(self) -> bool:
        return self.on_ray or bool(self.workers)

    def pool(self, make_handler: Callable[[], Handler], timeout: float | None, device: str = "cpu") -> Pool:
        if self.on_ray:
            from neatgpu.workers.actors import ActorPool

            return ActorPool(make_handler, self.workers, timeout, device)
        count = thread_count() if self.workers is None else self.workers
        return ProcessPool(make_handler, count, timeout) if count else Pool(make_handler)


def checked_worker_options(workers: int | None, on_ray: bool) -> WorkerOptions:
    count = None if workers is None else whole_number("workers", workers, high=MAX_WORKERS)
    if on_ray and count == 0:
        raise UsageError("workers=0 runs everything in this process, so it cannot go with ray")
    return WorkerOptions(count, on_ray)
