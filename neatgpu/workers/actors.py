"""Ray actors that take jobs as they become free. Importing this module loads Ray."""

import collections
import concurrent.futures
import logging
import math
import pickle
import queue
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import ray

from neatgpu.errors import WorkerError
from neatgpu.workers.actor import Worker
from neatgpu.workers.parts import affordable_jobs, parts_of
from neatgpu.workers.pool import (
    GRACE_SECONDS,
    START_SECONDS,
    THREAD_LIMITS,
    Handler,
    Pool,
    pickled,
    recipe_for,
    unpacked,
)

_TRIES = 3  # of a job, which may itself be what ends its workers, and of a start
_RECOUNT_SECONDS = 5.0
_KINDS_OF_WORK = 4  # training, two rounds of validation and PPO take turns, and the slowest sets the size of jobs
_PATIENCE_SECONDS = 120.0  # without any worker, where there is no timeout


class _Reply(NamedTuple):
    actor: Any
    job: int | None  # None if it was only asked whether it is alive
    future: concurrent.futures.Future[Any]


class _Room(NamedTuple):
    actors: int
    cpus_each: int


def _room_for(device: str) -> _Room:
    """How many actors fit: one for each CPU, or for each GPU with a share of its node's CPUs."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if device == "cpu":
        return _Room(sum(int(node.get("CPU", 0)) for node in nodes), 1)
    shares = [int(node.get("CPU", 0) / node["GPU"]) for node in nodes for _ in range(int(node.get("GPU", 0)))]
    return _Room(len(shares), min(shares, default=1))


class ActorPool(Pool):
    """A pool of Ray actors. Without a `count` it follows the cluster as nodes come and go."""

    def __init__(
        self, make_handler: Callable[[], Handler], count: int | None, timeout: float | None, device: str
    ) -> None:
        super().__init__(make_handler)
        self._count, self._timeout, self._device = count, timeout, device
        self._room, self._counted = _Room(0, 1), -math.inf
        self._items = 0  # that the next jobs were cut from
        self._item_seconds: collections.deque[float] = collections.deque(maxlen=_KINDS_OF_WORK)
        self._forget_actors()

    def size(self) -> int:
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self._room, self._counted = _room_for(self._device), time.monotonic()
        return self._count or max(self._room.actors, 1)

    def parts_for(self, items: int) -> list[range]:
        self._items, seconds = items, items * max(self._item_seconds, default=math.inf)
        return parts_of(items, self.size(), affordable_jobs(seconds, self.size()))

    def close(self) -> None:
        actors, closing = self._actors, [actor.close.remote() for actor in self._idle]
        self._forget_actors()
        if closing:
            ray.wait(closing, num_returns=len(closing), timeout=GRACE_SECONDS)
        for actor in actors:
            ray.kill(actor)

    def _forget_actors(self) -> None:
        self._actors: set[Any] = set()
        self._unproven: set[Any] = set()  # those that have not answered yet, as when they wait for a CPU
        self._idle: list[Any] = []
        self._failed_starts = 0  # in a row, that left no actor
        self._replies: queue.SimpleQueue[_Reply] = queue.SimpleQueue()

    def _completed(self, jobs: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        waiting, tries, left = collections.deque(range(len(jobs))), [0] * len(jobs), len(jobs)
        items, self._items, busy = self._items, 0, 0.0
        self._fill_up(len(jobs))
        while left:
            while waiting and self._idle:
                actor, job = self._idle.pop(), waiting.popleft()
                self._await(actor, job, actor.run.remote(pickled(jobs[job])))
                tries[job] += 1
            reply = self._next_reply()
            if (error := reply.future.exception()) is not None:
                self._lose(reply.actor, error, 0 if reply.job is None else tries[reply.job])
                waiting.extendleft([] if reply.job is None else [reply.job])
                continue
            self._unproven.discard(reply.actor)
            self._idle.append(reply.actor)
            self._failed_starts = 0
            if reply.job is not None:
                outcome, seconds = pickle.loads(reply.future.result())
                left, busy = left - 1, busy + seconds
                yield reply.job, unpacked(*outcome)
        if items:
            self._item_seconds.append(busy / items)

    def _fill_up(self, most: int) -> None:
        if (missing := min(self.size(), most) - len(self._actors)) <= 0:
            return
        logging.getLogger("neatgpu").info("starting %d Ray workers", missing)
        threads = {"env_vars": dict.fromkeys(THREAD_LIMITS, str(max(self._room.cpus_each, 1)))}
        needs = {"num_cpus": self._room.cpus_each, "num_gpus": int(self._device == "cuda"), "runtime_env": threads}
        kind, recipe = ray.remote(Worker).options(**needs), recipe_for(self._make_handler)
        for _ in range(missing):
            actor = kind.remote(recipe, self._timeout, list(map(str, sys.path)))
            self._actors.add(actor)
            self._unproven.add(actor)
            self._await(actor, None, actor.answer.remote())

    def _await(self, actor: Any, job: int | None, call: Any) -> None:
        """Queue a call's reply when it comes. `ray.wait` would look at every pending call for each reply."""
        replies = self._replies
        call.future().add_done_callback(lambda future: replies.put(_Reply(actor, job, future)))

    def _next_reply(self) -> _Reply:
        patience = min(START_SECONDS + (self._timeout or _PATIENCE_SECONDS), 1e9)
        try:
            return self._replies.get(timeout=patience if self._actors == self._unproven else None)
        except queue.Empty:
            kind = "GPU" if self._device == "cuda" else "CPU"
            raise WorkerError(
                f"the Ray cluster had no free {kind} for {patience:g} s; `ray status` shows why"
            ) from None

    def _lose(self, actor: Any, error: BaseException, tries: int) -> None:
        ray.kill(actor)
        self._actors.remove(actor)
        if tries >= _TRIES:
            raise WorkerError(
                f"the same work ended {_TRIES} Ray workers, so the task crashes, or takes no step within "
                f"evaluation.worker_timeout; workers=0 without Ray runs it in this process. Ray says:\n\n{error}"
            )
        if actor in self._unproven:
            self._fail_to_start(actor, error)
            return
        logging.getLogger("neatgpu").info("a Ray worker was lost, and its work is done again")
        while self._idle:  # they may have gone with the same node, and must not count against a job
            other = self._idle.pop()
            self._await(other, None, other.answer.remote())
        self._fill_up(len(self._actors) + 1)

    def _fail_to_start(self, actor: Any, error: BaseException) -> None:
        """Another would most likely fail alike, so only the last is replaced at once: its node may just have died."""
        self._unproven.remove(actor)
        logging.getLogger("neatgpu").info("a Ray worker could not start: %s", error)
        if self._actors:
            return
        self._failed_starts += 1
        if self._failed_starts >= _TRIES:
            raise WorkerError(f"no Ray worker could start; each node needs this Python and neatgpu:\n\n{error}")
        self._fill_up(1)
