import time
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from neatgpu.kernels.cpu import threads
from neatgpu.kernels.cpu.thread_pool import ThreadPool
from neatgpu.kernels.cpu.threads import ParallelKernel, Plan

from support import ROOT, python


class Job(NamedTuple):
    source: np.ndarray
    target: np.ndarray


@ParallelKernel
def add_mirrored(job, start, stop):
    """An item that runs twice, or before another thread's item of the last step, gives a wrong sum."""
    for i in range(start, stop):
        job.target[i] += job.source[len(job.source) - 1 - i] + 1


def chain(count, steps=4, nanoseconds=1000):
    rows = np.zeros((steps + 1, count), np.int64)
    planned = [add_mirrored.step(Job(rows[i], rows[i + 1]), count, nanoseconds) for i in range(steps)]
    return Plan(planned, lambda: rows[-1]), rows


@pytest.fixture(params=[False, True])
def _three_threads(request, monkeypatch, use_threads):
    pool = ThreadPool(3, watching=request.param)
    monkeypatch.setattr(threads, "_pool", lambda size: pool)
    use_threads(3)


@pytest.mark.usefixtures("_three_threads")
def test_every_item_runs_once_and_each_step_after_the_last():
    for count in [1, 2, 3, 23, 24, 25, 1000, 50_000] * 20:
        assert_array_equal(chain(count)[0].start().result(), np.full(count, 4))


@pytest.mark.usefixtures("_three_threads")
def test_the_work_goes_on_without_the_caller():
    plan, rows = chain(1000)
    pending, deadline = plan.start(), time.monotonic() + 30
    while not (rows[-1] == 4).all() and time.monotonic() < deadline:
        time.sleep(0.001)
    assert pending.running
    assert_array_equal(rows[-1], 4)


@pytest.mark.usefixtures("_three_threads")
def test_work_that_nobody_waits_for_is_finished_before_the_next():
    (first, rows), (second, _) = chain(200_000), chain(10)
    first.start()
    del first
    assert_array_equal(second.start().result(), 4)
    assert_array_equal(rows[-1], 4)


@pytest.mark.usefixtures("_three_threads")
def test_long_work_waits_for_the_caller_who_can_be_interrupted():
    plan, rows = chain(100, nanoseconds=1e10)
    pending = plan.start()
    assert not pending.running
    assert not rows.any()
    assert_array_equal(pending.result(), 4)


def test_numbas_own_limit_on_threads_is_kept(use_threads, monkeypatch):
    use_threads(8)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 8)
    monkeypatch.setattr(numba, "get_num_threads", lambda: 3)
    assert threads.threads_for(100, 1e9) == 3


def in_a_new_process(code):
    """With `chain` at hand. A hang ends it after a minute."""
    start = f"import faulthandler, os, signal, sys; sys.path += {[str(Path(__file__).parent), str(ROOT / 'tests')]!r}"
    start += "\nfrom test_thread_pool import chain; chain(9, 4, 1e6)[0].run()"
    start += "\nfaulthandler.dump_traceback_later(60, exit=True)\n"
    ended = python("-c", start + code, NUMBA_NUM_THREADS="2", OMP_WAIT_POLICY="active")
    assert ended.returncode == 0, ended.stderr
    return ended.stdout.split()


def test_a_child_that_is_forked_during_the_work_has_all_of_it():
    code = """
for _ in range(5):
    plan, rows = chain(2_000_000, 4, 1e7)
    plan.start()
    if not os.fork():
        os._exit(int(rows[-1].min()))
    print(os.waitstatus_to_exitcode(os.wait()[1]))
chain(2_000_000, 4, 1e7)[0].start()  # nor does it matter that the program ends during it
"""
    assert in_a_new_process(code) == ["4"] * 5


def test_a_signal_may_interrupt_it_anywhere_or_give_it_more_work():
    code = """
found, armed = set(), False
def handle(*_):
    global armed
    if armed:
        armed = False
        found.update(chain(100, 4, 1e6)[0].start().result().tolist())
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, handle)
for turn in range(1000):
    try:
        armed = True
        signal.setitimer(signal.ITIMER_REAL, 1e-6 * (1 + turn % 200))
        while armed:
            found.update(chain(100, 4, 1e6)[0].start().result().tolist())
    except KeyboardInterrupt:
        pass
print(*found)
"""
    assert in_a_new_process(code) == ["4"]


def test_a_run_in_a_daemon_thread_does_not_keep_the_program_alive():
    code = """
import threading, numpy as np, neatgpu as ng
networks = ng.Evolution(ng.Config(population=5000), inputs=2, outputs=1, seed=0).ask().flatten()
busy = threading.Event()
def work():
    while True:
        networks.forward(np.ones((8, 2)))
        busy.set()
threading.Thread(target=work, daemon=True).start()
print(busy.wait())
"""
    assert python("-c", code, NUMBA_NUM_THREADS="2", OMP_WAIT_POLICY="active").stdout == "True\n"
