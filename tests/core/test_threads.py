"""The queue for cores is made up here, so nothing depends on the machine's load."""

import os
import sys
import threading
import time

import pytest
import torch

from gluonts_tfc.core import threads

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It acts on Linux alone.")


@pytest.fixture(autouse=True)
def two_threads_on_four_cpus(monkeypatch):
    monkeypatch.setattr(threads, "_crowded_until", 0.0)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4))
    torch.set_num_threads(2)
    torch.ones(2**16)  # starts this thread's own helper
    yield
    torch.set_num_threads(1)


def tasks():
    return set(os.listdir("/proc/self/task"))


def comes_true(condition):
    return any(condition() or time.sleep(0.01) for _ in range(1_000))


def test_spare_threads_outnumber_the_cpus_and_leave_even_after_an_error(monkeypatch):
    monkeypatch.setattr(threads, "_queued_seconds", lambda: {"1": time.monotonic()})
    before, environment = tasks(), dict(os.environ)
    with pytest.raises(KeyError), threads.sharing_cores():
        # The watcher and three holders, whose helpers bring OpenMP's two threads to five.
        assert comes_true(lambda: len(tasks() - before) == 7)
        assert torch.get_num_threads() == 2
        raise KeyError
    assert comes_true(lambda: tasks() <= before)
    assert torch.get_num_threads() == 2 and os.environ == environment


def test_a_quiet_machine_gets_no_spare_threads(monkeypatch):
    counts, before = [], threading.active_count()
    monkeypatch.setattr(threads, "_outnumber_cpus", lambda *_: counts.append("spare"))
    monkeypatch.setattr(
        threads, "_queued_seconds", lambda: counts.append(threading.active_count()) or {"1": 5.0}
    )
    with threads.sharing_cores():
        assert comes_true(lambda: len(counts) > 4)
    assert set(counts) == {before + 1}


def test_the_kernel_reports_this_threads_wait():
    assert threads._queued_seconds()[str(threading.get_native_id())] >= 0
