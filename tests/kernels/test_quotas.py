"""A container's limits on cores and memory."""

from pathlib import Path
from types import SimpleNamespace

import numba
import pytest

import neatgpu as ng
from neatgpu import memory
from neatgpu.kernels.cpu import threads
from neatgpu.workers.options import WorkerOptions

MIB = 2**20
VERSION_2 = {"memory.max": 512 * MIB, "memory.current": 500 * MIB, "memory.stat": f"anon 1\ninactive_file {90 * MIB}"}
VERSION_1 = {
    "memory.limit_in_bytes": 512 * MIB,
    "memory.usage_in_bytes": 500 * MIB,
    "memory.stat": f"total_active_file {40 * MIB}\ntotal_inactive_file {50 * MIB}",
}
UNLIMITED = {"memory.max": "max", "memory.current": 0}


@pytest.fixture
def _one_core_of_many(monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 64)
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda cores: 1)
    threads.thread_count.cache_clear()
    yield
    threads.thread_count.cache_clear()


@pytest.mark.usefixtures("_one_core_of_many")
def test_threads_and_workers_keep_to_the_quota():
    assert (threads.threads_for(1000, 1e9), WorkerOptions(None).pool(object, None).size()) == (1, 1)


@pytest.mark.usefixtures("_one_core_of_many")
def test_the_users_own_count_of_threads_beats_the_quota(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "64")
    assert threads.thread_count() == 64


@pytest.mark.parametrize(
    ("own", "groups"),
    [
        ("0::/", {"": VERSION_2}),
        ("0::/job/step", {"job": VERSION_2, "job/step": UNLIMITED}),
        ("5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n0::/", {"memory": VERSION_1}),
    ],
)
def test_memory_is_checked_against_what_the_quota_leaves(own, groups, monkeypatch):
    Path("own").write_text(own + "\n")
    for group, files in groups.items():
        Path("groups", group).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            Path("groups", group, name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(memory, "_GROUPS", Path("groups"))
    monkeypatch.setattr(memory, "_credit", memory._Credit(0, 0.0))
    memory.require_memory(102 * MIB, "it")
    with pytest.raises(ng.UsageError, match=r"only 0\.1 GiB is free under the quota of this container or job"):
        memory.require_memory(103 * MIB, "it")


def test_one_look_at_the_memory_covers_only_a_share_of_it_for_a_moment(monkeypatch):
    looks, now = [], [0.0]
    monkeypatch.setattr(memory, "_credit", memory._Credit(0, 0.0))
    monkeypatch.setattr(memory, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(memory, "_room_under_quotas", lambda: looks.append(now[0]) or [800 * MIB])
    for now[0] in (0.0, 0.01, 0.02, 1.0):
        memory.require_memory(100 * MIB, "it")
    assert looks == [0.0, 0.02, 1.0]
