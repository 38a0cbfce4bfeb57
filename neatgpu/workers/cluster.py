"""Starting or joining a Ray cluster."""

import concurrent.futures
import contextlib
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from types import ModuleType

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.cpu.threads import thread_count
from neatgpu.kernels.devices import import_extra

_KNOCK_SECONDS, _JOIN_SECONDS = 5.0, 20.0
_QUIETLY = {"logging_level": logging.ERROR}
# Despite its name, on any system the second keeps a new instance on the loopback address.
_LOCAL = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextlib.contextmanager
def joined(address: str | None) -> Iterator[bool]:
    """Start or join a cluster for the block, and say whether there is one.

    A connection that the caller has made with `ray.init` is used, and left open.
    """
    if address is None:
        yield False
        return
    if not isinstance(address, str) or not address.strip() or "://" in address:
        raise UsageError(f'ray must be "local", "auto" or the HOST:PORT of a cluster\'s head, got {describe(address)}')
    with _environment(_LOCAL if address == "local" else {}):
        ray = import_extra("ray", "ray")
        if ray.is_initialized():
            yield True
            return
        if address == "local":
            _start(ray)
        else:
            _join(ray, address)
        try:
            yield True
        finally:
            ray.shutdown()


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    added = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def _start(ray: ModuleType) -> None:
    logging.getLogger("neatgpu").info("starting Ray")
    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init("local", num_cpus=thread_count(), include_dashboard=False, **_QUIETLY)
    finally:
        if signal.getsignal(signal.SIGTERM) != handler:  # Ray's own would keep a run from saving itself
            signal.signal(signal.SIGTERM, handler)


def _join(ray: ModuleType, address: str) -> None:
    try:
        host, _, port = address.rpartition(":")
        if host:
            socket.create_connection((host.strip("[]"), int(port)), _KNOCK_SECONDS).close()
        _connect(ray, address)
    except Exception as error:
        advice = "`ray start` must have made this machine one of its nodes"
        raise UsageError(f"cannot join the Ray cluster at {address} ({error}); {advice}") from None


def _connect(ray: ModuleType, address: str) -> None:
    """Connect with a time limit. It happens in a thread, since Ray goes on trying for many minutes."""
    done: concurrent.futures.Future[None] = concurrent.futures.Future()

    def connect() -> None:
        try:
            ray.init(address, **_QUIETLY)
        except Exception as error:
            if done.set_running_or_notify_cancel():
                done.set_exception(error)
            return
        if done.set_running_or_notify_cancel():
            done.set_result(None)
        else:  # too late: a later run must not find this connection
            ray.shutdown()

    threading.Thread(target=connect, daemon=True).start()
    concurrent.futures.wait([done], _JOIN_SECONDS)
    if done.cancel():
        raise TimeoutError(f"no answer in {_JOIN_SECONDS:g} s")
    done.result()
