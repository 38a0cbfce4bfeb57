"""The program that a worker process runs. It is started afresh, so the user's script needs no main guard."""

import contextlib
import functools
import os
import pickle
import signal
import time
from typing import IO

from neatgpu.workers.pool import JobRunner, allowing_for_compilation

ALIVE = -2  # beside the kinds of outcome; it comes with the seconds to add to the timeout


def main(heartbeat_seconds: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends the workers
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # an environment that prints must not write into the replies
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the parent has gone
        _serve(requests, replies, heartbeat_seconds)


def _serve(requests: IO[bytes], replies: IO[bytes], heartbeat_seconds: float) -> None:
    last_reply = time.monotonic()

    def reply(kind: int, content: object = 0.0) -> None:
        nonlocal last_reply
        replies.write(pickle.dumps((kind, content)))
        replies.flush()
        last_reply = time.monotonic()

    def heartbeat() -> None:
        if time.monotonic() - last_reply > heartbeat_seconds:
            reply(ALIVE)

    recipe = pickle.load(requests)
    reply(ALIVE)  # the imports are done, so the timeout applies from here
    with contextlib.closing(JobRunner(recipe)) as runner, allowing_for_compilation(functools.partial(reply, ALIVE)):
        while True:
            reply(*runner.outcome(pickle.load(requests), heartbeat))
