"""Keeps torch's CPU threads quick while other programs hold some of the cores.

On Linux these threads spin for milliseconds while they wait for each other. That is fastest when
each has a core, and ruinous when one spins on the core that another needs. GNU OpenMP reads its
spin count only when torch is imported, but it all but stops spinning whenever it has more threads
than there are CPUs (see GOMP_SPINCOUNT in its manual). So while our threads queue for cores, we
keep spare ones asleep. Using fewer threads instead would make the rounding follow the load.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

import torch

_GRACE_SECONDS = 0.01  # quicker work pays for no measurement
_WATCH_SECONDS, _CALM_SECONDS = 0.05, 2.0
_CROWDED = 0.3  # threads that wait for a core, on average
_TASKS = Path("/proc/self/task")

_crowded_until = 0.0  # outlives a call, so that a run of short ones need not each find it out


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Stop torch's threads from spinning whenever cores are short. Also serves as a decorator."""
    threads = torch.get_num_threads()
    if threads == 1 or not _TASKS.exists():
        yield
        return
    done = Event()
    watcher = Thread(target=_watch, args=(threads, done), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _watch(threads: int, done: Event) -> None:
    global _crowded_until
    if time.monotonic() > _crowded_until:
        done.wait(_GRACE_SECONDS)
    while not done.is_set():
        if time.monotonic() < _crowded_until:
            _outnumber_cpus(threads, done, _crowded_until)
        elif _threads_in_queue(done) > _CROWDED:
            _crowded_until = time.monotonic() + _CALM_SECONDS


def _threads_in_queue(done: Event) -> float:
    """How many of this process's threads wait for a core, on average over the next moment."""
    start, before = time.monotonic(), _queued_seconds()
    done.wait(_WATCH_SECONDS)
    after = _queued_seconds()
    queued = sum(after[task] - before[task] for task in after.keys() & before.keys())
    return queued / max(time.monotonic() - start, _WATCH_SECONDS)


def _queued_seconds() -> dict[str, float]:
    """How long each thread of this process has been ready to run, but without a core."""
    seconds = {}
    for task in os.listdir(_TASKS):
        with suppress(OSError):  # the thread has just ended
            seconds[task] = int((_TASKS / task / "schedstat").read_bytes().split()[1]) / 1e9
    return seconds


def _outnumber_cpus(threads: int, done: Event, until: float) -> None:
    """Each Python thread that uses torch gets `threads - 1` helpers until it ends."""

    def hold_helpers() -> None:
        torch.ones(2**16)  # large enough to be shared out
        done.wait(until - time.monotonic())

    count = max(len(os.sched_getaffinity(0)) - threads, 0) // (threads - 1) + 1
    holders = [Thread(target=hold_helpers, daemon=True) for _ in range(count)]
    for holder in holders:
        holder.start()
    for holder in holders:
        holder.join()
